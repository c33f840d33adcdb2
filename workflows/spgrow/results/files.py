"""The files that are made from the store: Parquet tables and saved models."""

from pathlib import Path

from spgrow.atomic import replacing
from spgrow.results.frames import Frames
from spgrow.results.models import model_path
from spgrow.results.store import reading

TABLES = ("trials", "curves", "scores", "budget_scores", "winner_curves")


def write_files(results: Frames) -> None:
    for table in TABLES:
        with replacing(results.folder / f"{table}.parquet") as draft:
            getattr(results, table).write_parquet(draft)
    _write_models(results.folder)


def _write_models(folder: Path) -> None:
    with reading(folder) as db:
        for table in ("winners", "baselines"):
            query = f"SELECT dataset, model, saved_model FROM {table} WHERE saved_model IS NOT NULL"
            for dataset, model, saved in db.execute(query):
                with replacing(model_path(folder, dataset, model)) as draft:
                    draft.write_bytes(saved)
