"""Test RMSE on the UCI tables: the `uci` study beside scikit-learn's MLP and LightGBM.

    spgrow run uci && python -m benchmarks.uci [runs]

The peers get the study's splits. Inside each, they choose their settings on a fifth of the
training rows and are then trained on all of them. Their scores are kept in OUT/uci-peers.csv.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMRegressor, early_stopping
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import spgrow
from benchmarks.measuring import header, row
from spgrow import spec
from spgrow.data.loading import load
from spgrow.data.splits import folds, splits

SMALL = 2000  # rows, below which L-BFGS is the better of the MLP's solvers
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


def mse(model, rows):
    return float(np.mean((model.predict(rows.x) - rows.y) ** 2))


def tuned_mlp(fit, check):
    def mlp(alpha):
        solver = {"solver": "lbfgs", "max_iter": 1000}
        if fit.rows > SMALL:
            solver = {"learning_rate_init": 0.003, "max_iter": 500, "tol": 1e-5}
        network = MLPRegressor(alpha=alpha, random_state=0, **solver)
        scaled = make_pipeline(StandardScaler(), network)
        return TransformedTargetRegressor(scaled, transformer=StandardScaler())

    alphas = (1e-4, 1e-2) if fit.rows > SMALL else (0.01, 0.1, 1, 10)
    return min(map(mlp, alphas), key=lambda model: mse(model.fit(fit.x, fit.y), check))


def mlp_size(model):
    network = model.regressor_[-1]
    return sum(weights.size for weights in network.coefs_ + network.intercepts_)


def tuned_lightgbm(fit, check):
    def trees(leaves, leaf_rows):
        model = LGBMRegressor(
            num_leaves=leaves,
            min_child_samples=leaf_rows,
            n_estimators=2000,
            learning_rate=0.05,
            colsample_bytree=0.8,
            n_jobs=1,
            verbose=-1,
        )
        stop = early_stopping(100, verbose=False)
        return model.fit(fit.x, fit.y, eval_X=check.x, eval_y=check.y, callbacks=[stop])

    shapes = [(31, 20), (127, 10)] if fit.rows > SMALL else [(4, 2), (12, 2), (12, 10), (31, 5)]
    best = min((trees(*shape) for shape in shapes), key=lambda model: mse(model, check))
    return best.set_params(n_estimators=best.best_iteration_)


def lightgbm_size(model):
    """A value per leaf and a threshold per branch."""
    return sum(2 * tree["num_leaves"] - 1 for tree in model.booster_.dump_model()["tree_info"])


PEERS = {"MLP": (tuned_mlp, mlp_size), "LightGBM": (tuned_lightgbm, lightgbm_size)}


def peer_scores():
    study = spec.read("uci")
    for dataset in load(study.data, study.base).datasets:
        for number, split in enumerate(splits(dataset, study.splits, 0)):
            train, test = dataset.take(split.train), dataset.take(split.test)
            [fold] = folds(train, 1, number)
            for name, (tuned, size) in PEERS.items():
                model = tuned(train.take(fold.train), train.take(fold.test))
                start = time.process_time()
                model.fit(train.x, train.y)
                seconds = time.process_time() - start
                yield dataset.name, name, size(model), seconds, mse(model, test)


def main(out=Path("runs")):
    columns = ["dataset", "model", "parameters", "seconds", "test_mse"]
    if not (kept := out / "uci-peers.csv").exists():
        out.mkdir(exist_ok=True)
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            pl.DataFrame(peer_scores(), columns, orient="row").write_csv(kept)
    peers, results = pl.read_csv(kept), spgrow.load(out / "uci")
    picks = results.trials.filter(state="complete").sort("value").unique(SPLIT, keep="first")
    picked = results.scores.join(picks, [*SPLIT, "model"], "semi").with_columns(
        model=pl.lit(PICKED)
    )
    scores = pl.concat(
        [frame.select(columns) for frame in (results.scores, picked, peers)], how="vertical_relaxed"
    )
    models = [*results.study.models, PICKED, *PEERS]
    header("RMSE; parameters; CPU seconds", *models, "best published")
    for dataset in results.datasets["dataset"]:
        cells = (cell(scores.filter(dataset=dataset, model=model)) for model in models)
        row(dataset, *cells, PUBLISHED[dataset])


def cell(scores):
    rmse = scores["test_mse"].sqrt()
    error = f"{rmse.mean():#.3g} ± {rmse.std() / len(rmse) ** 0.5:.2g}"
    return f"{error}; {scores['parameters'].mean():,.0f}; {scores['seconds'].mean():.2f}"


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
