"""`spgrow predict` and `spgrow export`: a saved model at work outside its study."""

import io
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from spgrow.atomic import replacing
from spgrow.cli.table_options import spelling_options
from spgrow.data.source import Spelling, explain
from spgrow.errors import InputError, SpgrowError

ModelPath = Annotated[Path, typer.Argument(help="A file from a study's models/ folder.")]
NeuronFile = Annotated[
    str | None,
    typer.Option(metavar="FILE.py[:NAME]", help="Your own neuron, if the model asks for it."),
]


@spelling_options
def predict(
    model: ModelPath,
    table: Annotated[Path, typer.Argument(help="Rows to predict, or a series to carry on.")],
    spelling: dict[str, Any],
    out: Annotated[Path | None, typer.Option(help="Write this CSV or .parquet file.")] = None,
    neuron: NeuronFile = None,
) -> None:
    """Predict a table's rows, or forecast a series past its last row, and print CSV."""
    from spgrow.model import Model

    try:
        how = Spelling(**spelling)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    prediction = Model.load(model, neuron).prediction(table, how)
    for note in prediction.notes:
        print(f"note: {note}", file=sys.stderr)
    if out is None:
        sys.stdout.write(prediction.frame.write_csv())
    elif out.suffix.lower() == ".parquet":
        prediction.frame.write_parquet(content := io.BytesIO())
        _write(out, content.getvalue(), model, table)
    else:
        _write(out, prediction.frame.write_csv().encode(), model, table)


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
