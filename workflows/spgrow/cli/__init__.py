"""The `spgrow` command. Each command imports what it needs when it runs, so that help is quick."""

import errno
import sys
from typing import Annotated

import typer

from spgrow.cli import datasets
from spgrow.cli.compare import compare
from spgrow.cli.init import init
from spgrow.cli.predict import export, predict
from spgrow.cli.run import run
from spgrow.cli.status import status
from spgrow.cli.submit import submit
from spgrow.cli.tracking import sync, ui
from spgrow.errors import InputError, SpgrowError
from spgrow.garbage import collect_seldom

app = typer.Typer(
    help="Does this neuron beat ReLU on my data, and at what cost? Try: spgrow run quickstart",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (run, init, status, compare, ui, sync, predict, export, submit):
    app.command()(command)
app.add_typer(datasets.app, name="datasets")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("spgrow"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_seldom()
    try:
        app(prog_name="spgrow")
    except SpgrowError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        typer.echo(
            "error: Memory ran out. Use fewer rows, inputs or --workers, or a larger machine. "
            "Whatever was stored is kept.",
            err=True,
        )
        sys.exit(1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " The disk is full: make room, then run the same command." if full else ""
        typer.echo(f"error: {error}.{advice}", err=True)
        sys.exit(1)
