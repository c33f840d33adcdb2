"""Which settings were searched, and how much each mattered."""

import polars as pl

from spgrow.comparison.pool import Pool
from spgrow.spec.space import searched

FEWEST_TRIALS = 10
_MOST_SEARCHES = 16


def settings(pool: Pool) -> dict[str, list[str]]:
    """The settings that were searched, by model."""
    origins = pool.sources.unique("model", keep="first", maintain_order=True)
    return {
        model: list(searched(pool.studies[study].study.space(own)))
        for model, study, own in origins.select("model", "study", "own_model").iter_rows()
    }


def searched_by_any(pool: Pool) -> list[str]:
    """In the order of the model that searches most."""
    fullest_first = sorted(settings(pool).values(), key=len, reverse=True)
    return list(dict.fromkeys(name for names in fullest_first for name in names))


def setting_column(pool: Pool, name: str) -> str:
    """Its column among the trials, which is another where one of ours has its name."""
    return f"setting_{name}" if f"setting_{name}" in pool.trials.columns else name


def importances(pool: Pool) -> dict[str, dict[str, float]]:
    """By model and setting: the mean over a sample of searches that is spread over the datasets."""
    searches = (
        pool.trials.filter(state="complete")
        .group_by("dataset", "split", "model")
        .len()
        .filter(pl.col("len") >= FEWEST_TRIALS)
        .join(pool.sources, on=["dataset", "model"])
        .sort("split", "dataset")
    )
    found = {}
    models = [model for model, names in settings(pool).items() if len(names) > 1]
    for model in models:
        own = searches.filter(model=model)
        most = max(_MOST_SEARCHES // len(models), 4)
        if own.height:
            sample = own.gather_every(max(own["dataset"].n_unique() // most, 1)).head(most)
            found[model] = _mean(pool, sample)
    return found


def _mean(pool: Pool, searches: pl.DataFrame) -> dict[str, float]:
    from spgrow.search.importance import mean_importances  # slow, so a tiny study is spared it

    keys = searches.select("study", "own_dataset", "split", "own_model").iter_rows()
    return mean_importances(pool.studies[study].optuna_study(*key) for study, *key in keys)
