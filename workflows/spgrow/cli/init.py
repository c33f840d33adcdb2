"""`spgrow init`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from spgrow.cli.table_options import table_options
from spgrow.errors import InputError


@table_options
def init(
    table: dict[str, Any],
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[TABLE]", help="Your table, with --target. Default: the starter suite."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="The study file to write.")] = Path("study.toml"),
) -> None:
    """Write a study file with every key explained."""
    from spgrow import spec
    from spgrow.learners.deep import Deep
    from spgrow.learners.grown import Grown
    from spgrow.spec.template import template

    if file and file.suffix == ".toml":
        out = file
        file = None
    if table and not file:
        raise InputError("Name the table too: spgrow init TABLE --target COLUMN")
    name, data, has_classes = out.stem, {"suite": "starter"}, False
    if file:
        from spgrow.data.loading import load

        study = spec.study_or_table(str(file), table)
        has_classes = load(study.data, study.base).datasets[0].task == "classification"
        name, data = study.name, {"file": Path(os.path.relpath(file, out.parent)).as_posix()}
    try:
        with out.open("x", encoding="utf-8") as written:
            written.write(template(name, data | table, Deep() if has_classes else Grown()))
    except FileExistsError:
        raise InputError(f"{out} exists already. Choose another name with --out.") from None
    typer.echo(f"Wrote {out}. Run it with: spgrow run {out}")
