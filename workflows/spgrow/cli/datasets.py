"""`spgrow datasets`: the built-in suites, and how a table is read."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from spgrow.cli.table_options import table_options
from spgrow.data.source import Source, validated
from spgrow.names import table_name

if TYPE_CHECKING:
    from spgrow.data.suites.entry import Entry

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_TARGET = "target: mean {target_mean:.6g}, from {target_min:.6g} to {target_max:.6g}"
_SERIES = "{series:,} series, {windows:,} windows: {lags} lags, horizon {horizon}, season {season}"


class _ListsByDefault(TyperGroup):
    """Reads `datasets [SUITE]` as `datasets list [SUITE]`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_explicit = bool(args) and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_explicit else ["list", *args])


app = typer.Typer(
    cls=_ListsByDefault, help="List the suites or a suite's datasets, or show how a table is read."
)


@app.command("list")
def list_datasets(
    suite: Annotated[str | None, typer.Argument(help="A built-in suite.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the suites, or one suite's datasets. The word `list` may be left out."""
    from spgrow.data.suites import SUITES, entries

    records: list[dict[str, Any]]
    if suite is None:
        records = [
            {"suite": name, "datasets": len(one.entries()), "summary": one.summary}
            for name, one in SUITES.items()
        ]
    else:
        records = [_described(entry, suite) for entry in entries(suite)]
    if as_json:
        print(json.dumps(records, indent=2))
    elif suite is None:
        _print_table(list(records[0]), (record.values() for record in records))
    else:
        for record in records:
            size = "{rows:,} rows, {features} features, hash {hash:.16}"
            size = size if record["hash"] else "not yet downloaded, SHA-256 {file_sha256:.16}"
            print(f"{{name}}: {size}\n  {{origin}}\n  {{credit}}".format_map(record))


def _described(entry: "Entry", suite: str) -> dict[str, Any]:
    """Listing downloads nothing, so a size and a hash are known only for what is at hand."""
    from spgrow.data.loading import from_entry

    is_here = entry.download is None or entry.download.local()
    dataset = from_entry(entry, Source.model_validate({"suite": suite})) if is_here else None
    return {
        "name": entry.name,
        **{key: getattr(dataset, key, None) for key in ("rows", "features", "hash")},
        "origin": entry.origin,
        "credit": entry.credit,
        "file_sha256": entry.download and entry.download.sha256,
    }


@app.command()
@table_options
def show(
    path: Annotated[Path, typer.Argument(metavar="TABLE", help="A text, Parquet or Excel file.")],
    table: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """Show how a table is read: its rows, each column's role, and what is dropped and why."""
    source = validated(Source, {"file": str(path), **table})
    summary = _summary(path, source)
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print(f"{path}: {summary['rows']:,} rows, {summary['features']:,} features")
    if classes := summary.get("classes"):
        print("classes:", ", ".join(f"{label!r} {count:,}" for label, count in classes.items()))
    else:
        print(_TARGET.format_map(summary))
    if source.is_series:
        print(_SERIES.format_map(summary))
    _print_table(list(summary["columns"][0]), (use.values() for use in summary["columns"]))
    for note in summary["notes"]:
        print(f"note: {note}")


def _summary(path: Path, source: Source) -> dict[str, Any]:
    import numpy as np

    from spgrow.data.loading import chosen, finished, unusable
    from spgrow.data.reading import read_datasets

    reading = read_datasets(path, table_name(path), source)
    keys = chosen(list(reading.datasets), source)
    datasets = [finished(reading.datasets[key], source) for key in keys]
    first, target = datasets[0], reading.target
    notes = [*(reading.notes if source.id else first.notes)]
    notes += [f"{d.name} cannot be studied: {why}" for d in datasets if (why := unusable(d))]
    summary: dict[str, Any] = {
        "rows": len(target),
        "features": first.features,
        "target": first.schema.target,
        "task": first.task,
        "rows_without_target": reading.rows_without_target,
    }
    if classes := first.schema.classes:
        summary["classes"] = dict(
            zip(classes, np.bincount(target.astype(int)).tolist(), strict=True)
        )
    else:
        summary |= {
            "target_mean": float(target.mean()),
            "target_std": float(target.std()),
            "target_min": float(target.min()),
            "target_max": float(target.max()),
        }
    if series := first.schema.series:
        summary |= {
            "series": len(datasets),
            "windows": sum(dataset.rows for dataset in datasets),
            "lags": series.lags,
            "horizon": series.horizon,
            "season": series.season,
        }
    return summary | {
        "columns": [asdict(use) for use in reading.columns],
        "notes": notes,
        "hashes": [dataset.hash for dataset in datasets],
    }


def _print_table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        cells = ("" if cell is None else str(cell) for cell in row)
        # A name from a file must not steer the terminal.
        table.add_row(*(cell if cell.isprintable() else repr(cell) for cell in cells))
    Console(file=sys.stdout, markup=False, emoji=False, highlight=False).print(table)
