"""Test RMSE of the `uci` study beside the best published figures.

    spgrow run uci && python -m benchmarks.uci [runs]

On each split, "as validation picks" is the model whose winning trial validated best.
"""

import sys
from pathlib import Path

import spgrow
from benchmarks.measuring import header, row

SPLIT = ["dataset", "split"]
PICKED = "as validation picks"
# The better test RMSE of a ReLU network with MC dropout (Gal) and of boosting (WGBoost's table 1).
PUBLISHED = {
    "yacht": 0.48,
    "energy": 0.42,
    "concrete": 4.15,
    "wine-quality-red": 0.61,
    "kin8nm": 0.079,
    "power-plant": 3.19,
    "naval-propulsion-plant": 0.00074,
    "protein-tertiary-structure": 4.09,
}


def main(out=Path("runs")):
    results = spgrow.load(out / "uci")
    picks = results.trials.filter(state="complete").sort("value").unique(SPLIT, keep="first")
    picked = results.scores.join(picks, [*SPLIT, "model"], "semi")
    models = [*results.study.models, "boosting"]
    header("table", "splits", *models, PICKED, "best published")
    for dataset, splits in results.datasets["dataset", "splits"].rows():
        scores = [results.scores.filter(model=model) for model in models] + [picked]
        errors = (each.filter(dataset=dataset)["test_mse"].sqrt().mean() for each in scores)
        row(dataset, splits, *(f"{error:#.3g}" for error in errors), PUBLISHED[dataset])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
