"""The untuned estimators beside LightGBM, CatBoost and RealMLP-TD, on suites of real tables.

    python -m benchmarks.accuracy SUITE... [--models grown,deep,lightgbm] [--cache FILE]

Test RMSE or log loss over LightGBM's, and CPU seconds to fit and predict, on one split of each
table, capped at 10,000 rows. RealMLP takes most of an hour, so with --cache the peers' results are
kept in that file, and are not measured again. It needs lightgbm, catboost and pytabkit.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy_models import OURS, PEERS, Case
from benchmarks.measuring import cpu_seconds, header, row
from spgrow.data.loading import load
from spgrow.data.source import Source

MODELS = PEERS | OURS
REFERENCE = "lightgbm"


def cases(suite):
    """By name, the smallest first."""
    found = {}
    for dataset in sorted(load([Source(suite=suite)], Path()).datasets, key=lambda d: d.rows):
        categories = [column.kind == "category" for column, _ in dataset.schema.features]
        found[dataset.name] = Case.of(
            dataset.x, dataset.y, categories, dataset.task != "regression"
        )
    return found


def measured(model, tables, cache):
    """A frame of error and seconds, by table."""
    kept = {}
    if model in PEERS and cache and cache.exists():
        records = map(json.loads, cache.read_text().splitlines())
        kept = {record["table"]: record for record in records if record["model"] == model}
    missing = [name for name in tables if name not in kept]
    if missing:
        MODELS[model](tables[missing[0]])  # so that no table is charged for imports or compiling
    for name in missing:
        seconds, predictions = cpu_seconds(lambda name=name: MODELS[model](tables[name]))
        error = tables[name].error(predictions)
        kept[name] = {"table": name, "model": model, "error": error, "seconds": seconds}
        if model in PEERS and cache:
            with cache.open("a") as file:
                print(json.dumps(kept[name]), file=file)
    return pd.DataFrame([kept[name] for name in tables]).set_index("table")


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def show(suite, results):
    reference = results[REFERENCE]
    ratios = pd.DataFrame(
        {model: found.error / reference.error for model, found in results.items()}
    )
    header(f"`{suite}`: error / LightGBM's", *ratios)
    for table, values in ratios.iterrows():
        row(table, *(f"{value:.3f}" for value in values))
    header(
        f"`{suite}`",
        "error / LightGBM's, geometric mean",
        "worst",
        "on",
        "CPU seconds",
        "CPU / LightGBM's, geometric mean",
    )
    for model, found in results.items():
        ratio = ratios[model]
        errors = f"{geometric_mean(ratio):.3f}", f"{ratio.max():.2f}", ratio.idxmax()
        slower = geometric_mean(found.seconds / reference.seconds)
        row(model, *errors, f"{found.seconds.sum():.1f}", f"{slower:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", default=["regression", "classification"])
    parser.add_argument("--models", default=",".join(MODELS))
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    models = dict.fromkeys([REFERENCE, *options.models.split(",")])
    if unknown := set(models) - set(MODELS):
        parser.error(f"the models are {', '.join(MODELS)}, not {', '.join(unknown)}")
    for suite in options.suites:
        tables = cases(suite)
        classes = any(case.classes for case in tables.values())
        able = [model for model in models if not (classes and model == "grown")]
        show(suite, {model: measured(model, tables, options.cache) for model in able})


if __name__ == "__main__":
    main()
