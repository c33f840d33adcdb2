"""The files that are made from the store: Parquet tables and saved models."""

from pathlib import Path

from spgrow.atomic import replacing
from spgrow.names import file_name
from spgrow.results.store import reading
from spgrow.results.tables import Results

TABLES = ("trials", "curves", "scores", "winner_curves")


def write_files(results: Results) -> None:
    for table in TABLES:
        with replacing(results.folder / f"{table}.parquet") as draft:
            getattr(results, table).write_parquet(draft)
    with reading(results.folder) as db:
        query = "SELECT dataset, model, saved_model FROM winners WHERE saved_model IS NOT NULL"
        for dataset, model, saved in db.execute(query):
            name = Path("models", file_name(dataset), f"{file_name(model)}.safetensors")
            with replacing(results.folder / name) as draft:
                draft.write_bytes(saved)
