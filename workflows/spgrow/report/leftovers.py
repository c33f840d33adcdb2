"""The files of an earlier report that a new one does not replace, and would contradict."""

from collections.abc import Collection
from pathlib import Path

from spgrow.report.figures.files import SUFFIXES
from spgrow.report.tables.formats import FORMATS

_FIGURES = "comparisons ratios ranks predictions search paper-* datasets/*"
_TABLES = (
    "models comparisons baselines suites suite-errors reach budgets paper"
    " datasets errors failures skipped scores scores-*"
)


def leftovers(folder: Path, kept: Collection[str]) -> list[Path]:
    """The folder may hold a user's files too. Ours have our names, and come in all our formats."""
    found = []
    for part, patterns, suffixes in (("figures", _FIGURES, SUFFIXES), ("tables", _TABLES, FORMATS)):
        first = next(iter(suffixes))
        for pattern in patterns.split():
            for path in folder.glob(f"{part}/{pattern}.{first}"):
                formats = [path.with_suffix(f".{suffix}") for suffix in suffixes]
                replaced = path.relative_to(folder).as_posix() in kept
                if not replaced and all(each.is_file() for each in formats):
                    found += formats
    return found
