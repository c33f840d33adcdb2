"""One search of SP networks on the usual stacks: python -m benchmarks.study_peers STACK FOLDER.

FOLDER holds rows.npz. Prints the moment at which each trial ended and its value, as JSON.
"""

import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import optuna
import torch

from spgrow.tracking.environment import QUIET

TRIALS, NEURONS, STEPS = 40, 16, 200
K, RATE = (1.0, 20.0), (0.01, 0.3)


def curve(folder, k, learning_rate):
    """The paper's growth with autograd and Adam. Yields (neurons, train MSE, validation MSE)."""
    torch.set_num_threads(1)
    x, y, val_x, val_y = (torch.tensor(a).float() for a in np.load(folder / "rows.npz").values())
    centre, spread = x.mean(0), x.std(0)
    x, val_x = (x - centre) / spread, (val_x - centre) / spread

    def neuron(rows, hidden, output):
        gate, plus, minus = hidden(rows).unbind(1)
        return output(torch.lerp(minus, plus, torch.sigmoid(k * gate))[:, None])[:, 0]

    y, val_y = y - y.mean(), val_y - y.mean()
    for neurons in range(1, NEURONS + 1):
        layers, size = (torch.nn.Linear(x.shape[1], 3), torch.nn.Linear(1, 1)), y.std()
        weights = [weight for layer in layers for weight in layer.parameters()]
        adam, target = torch.optim.Adam(weights, learning_rate, fused=True), y / size
        for _ in range(STEPS):
            adam.zero_grad()
            torch.nn.functional.mse_loss(neuron(x, *layers), target).backward()
            adam.step()
        with torch.no_grad():
            y, val_y = y - size * neuron(x, *layers), val_y - size * neuron(val_x, *layers)
        yield neurons, y.square().mean().item(), val_y.square().mean().item()


def ray_tune(folder):
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    from spgrow.execution.connection import connect

    def trainable(config):
        best = np.inf
        for neurons, train, val in curve(folder, **config):
            best = min(best, val)
            tune.report({"neurons": neurons, "train_mse": train, "val_mse": val, "best": best})

    tuner = tune.Tuner(
        trainable,
        param_space={"k": tune.loguniform(*K), "learning_rate": tune.loguniform(*RATE)},
        tune_config=tune.TuneConfig(
            metric="best",
            mode="min",
            search_alg=OptunaSearch(seed=0),
            num_samples=TRIALS,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            storage_path=str(folder / "tune"),
            verbose=0,
            callbacks=[MLflowLoggerCallback(f"sqlite:///{folder}/tune.db", experiment_name="tune")],
        ),
    )
    with connect(None, 2):  # the quiet local Ray, which also starts sooner than the usual one
        results = tuner.fit()
    return [(each.metrics["timestamp"], each.metrics["best"]) for each in results]


def plain_process(folder, uri, experiment):
    import mlflow
    from mlflow.entities import Metric, Param

    client, ended = mlflow.MlflowClient(uri), []

    def objective(trial):
        k = trial.suggest_float("k", *K, log=True)
        points = list(curve(folder, k, trial.suggest_float("learning_rate", *RATE, log=True)))
        run, now = client.create_run(experiment).info.run_id, int(1000 * time.time())
        metrics = [Metric("train_mse", train, now, n) for n, train, _ in points]
        metrics += [Metric("val_mse", val, now, n) for n, _, val in points]
        client.log_batch(run, metrics, [Param(k, str(v)) for k, v in trial.params.items()])
        client.set_terminated(run)
        ended.append((time.time(), min(val for *_, val in points)))
        return ended[-1][1]

    optuna.load_study(study_name="plain", storage=journal(folder)).optimize(objective, TRIALS // 2)
    return ended


def journal(folder):
    backend = optuna.storages.journal.JournalFileBackend(str(folder / "journal.log"))
    return optuna.storages.JournalStorage(backend)


def plain_processes(folder):
    import mlflow

    uri = f"sqlite:///{folder}/plain.db"
    experiment = mlflow.MlflowClient(uri).create_experiment("plain", str(folder / "artifacts"))
    optuna.create_study(study_name="plain", storage=journal(folder))
    with ProcessPoolExecutor(2) as pool:
        halves = [pool.submit(plain_process, folder, uri, experiment) for _ in range(2)]
        return [trial for half in halves for trial in half.result()]


STACKS = {"Ray Tune + Optuna + MLflow": ray_tune, "Optuna + torch, 2 processes": plain_processes}

if __name__ == "__main__":
    os.environ.update(QUIET)
    print(json.dumps(sorted(STACKS[sys.argv[1]](Path(sys.argv[2])))))
