"""A pool, with what its tables, its figures and the page all draw on. Each is worked out once."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from spgrow.comparison.pairs import dataset_ratios
from spgrow.comparison.pool import Pool
from spgrow.comparison.standings import by_dataset
from spgrow.report.figures.bands import bands, own_curves, own_levels


@dataclass(frozen=True)
class Subject:
    """`suffix` follows the names of its suites and datasets, where a report has several pools."""

    pool: Pool
    suffix: str

    @cached_property
    def errors(self) -> pl.DataFrame:
        return by_dataset(self.pool)

    @cached_property
    def bands(self) -> pl.DataFrame:
        return bands(self.pool)

    @cached_property
    def curves(self) -> pl.DataFrame:
        return own_curves(self.bands)

    @cached_property
    def levels(self) -> pl.DataFrame:
        return own_levels(self.pool, self.errors)

    @cached_property
    def against_reference(self) -> dict[str, pl.DataFrame]:
        """By model: its ratio on each dataset."""
        pool = self.pool
        rivals = [model for model in pool.models if model != pool.reference]
        return {model: dataset_ratios(pool, model, pool.reference) for model in rivals}
