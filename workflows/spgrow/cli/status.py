"""`spgrow status`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from spgrow.cli.options import RUNS, Out, Stored, stored_studies

_REASONS_SHOWN = 5


def status(
    study: Stored = None,
    out: Out = RUNS,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line a study.")] = False,
) -> None:
    """Show progress, failures, time left and MLflow's backlog."""
    from spgrow.results.lock import is_running
    from spgrow.results.progress import duration, progress
    from spgrow.results.store import reading
    from spgrow.tracking.receipt import Receipt, waiting

    for folder in stored_studies(study, out):
        receipt = Receipt.read(folder)
        with reading(folder) as db:
            now, backlog = progress(db), waiting(db, receipt)
        state = "running" if is_running(folder) else "finished" if now.finished else "stopped"
        if as_json:
            tracking = {"runs_waiting": backlog, "tracking_error": receipt.error}
            typer.echo(json.dumps({**asdict(now), "state": state, **tracking}))
            continue
        left = f", about {duration(now.seconds_left)} left" if now.seconds_left else ""
        typer.echo(f"{now.name} ({folder}): {state}{left}")
        typer.echo(f"  trials    {now.trials_done:,} of {now.trials:,}")
        typer.echo(f"  searches  {now.searches_done:,} of {now.searches:,}")
        typer.echo(f"  failed    {sum(now.failures.values()):,}")
        for reason, count in list(now.failures.items())[:_REASONS_SHOWN]:
            typer.echo(f"    {count:,} {reason}")
        cause = f" ({receipt.error})" if receipt.error else ""
        typer.echo(f"  MLflow    {backlog:,} runs waiting{cause}")
