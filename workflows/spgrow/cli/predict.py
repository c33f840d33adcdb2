"""`spgrow predict` and `spgrow export`: a saved model at work outside its study."""

import io
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spgrow.atomic import replacing
from spgrow.cli.table_options import spelling_options
from spgrow.data.source import Spelling, validated
from spgrow.errors import InputError, SpgrowError

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^([=@].|[+-].*[(!|])"  # not a sign or a number, which are usual labels

ModelPath = Annotated[Path, typer.Argument(help="A file from a study's models/ folder.")]
NeuronFile = Annotated[
    str | None,
    typer.Option(metavar="FILE.py[:NAME]", help="Your own neuron, if the model asks for it."),
]


@spelling_options
def predict(
    model: Annotated[
        Path, typer.Argument(help="A study's folder, or a file from its models/ folder.")
    ],
    table: Annotated[Path, typer.Argument(help="Rows to predict, or a series to carry on.")],
    spelling: dict[str, Any],
    out: Annotated[Path | None, typer.Option(help="Write this CSV or .parquet file.")] = None,
    dataset: Annotated[
        str | None, typer.Option(help="Whose model to take, if the study has several datasets.")
    ] = None,
    neuron: NeuronFile = None,
) -> None:
    """Predict a table's rows, or forecast a series past its last row, and print CSV."""
    from spgrow.model import Model
    from spgrow.model.long_table import forecast_all

    how = validated(Spelling, spelling)
    if model.is_dir():
        from spgrow.cli.favoured import favoured_models

        models = favoured_models(model, dataset, neuron)
    elif dataset is None:
        models = [Model.load(model, neuron)]
    else:
        raise InputError("--dataset applies to a study's folder, not to a model's file.")
    if len(models) == 1:
        prediction = models[0].prediction(table, how)
    else:
        prediction = forecast_all(models, table, how)
    for note in prediction.notes:
        print(f"note: {note}", file=sys.stderr)
    if out is None:
        typer.echo(_csv(prediction.frame), nl=False)
    elif out.suffix.lower() == ".parquet":
        prediction.frame.write_parquet(content := io.BytesIO())
        _write(out, content.getvalue(), model, table)
    else:
        _write(out, _csv(prediction.frame), model, table)


def export(
    model: ModelPath,
    out: Annotated[Path | None, typer.Option(help="Default: beside the model, as .onnx.")] = None,
    neuron: NeuronFile = None,
) -> None:
    """Export a model, with its preprocessing, to ONNX."""
    from spgrow.model import Model

    if find_spec("onnx") is None:
        raise SpgrowError("Exporting needs the onnx package: pip install 'spgrow[onnx]'")
    content = Model.load(model, neuron).to_onnx().SerializeToString()
    out = out or model.with_suffix(".onnx")
    _write(out, content, model)
    print(out)


def _csv(frame: "pl.DataFrame") -> bytes:
    """UTF-8. Times are ISO 8601, and no label or id is one that a spreadsheet would run."""
    import polars as pl
    import polars.selectors as cs

    return (
        frame.with_columns(
            cs.string().str.replace(_FORMULA, "'$1"),
            cs.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z"),
            cs.by_dtype(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.f"),
        )
        .write_csv()
        .encode()
    )


def _write(out: Path, content: bytes, *inputs: Path) -> None:
    if out.exists() and any(map(out.samefile, inputs)):
        raise InputError(f"--out {out} would overwrite an input.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.exists() and not out.is_file():  # a pipe or a device must not be replaced
            out.write_bytes(content)
        else:
            with replacing(out.resolve()) as partial:
                partial.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
