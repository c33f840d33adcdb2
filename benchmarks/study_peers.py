"""The strongest stack that we know for many small trials: JAX, Optuna in memory and MLflow.

    python -m benchmarks.study_peers FOLDER PART

It is one of two processes, each of which takes every other search of FOLDER/rows.npz and logs to
a store of its own, FOLDER/peer-PART.db. It prints each search's best value, as JSON.
A trial's whole growth is one compiled call, and a run is one `log_batch`.
"""

import gc
import json
import os
import sys
import time
from pathlib import Path

from spgrow.tracking.environment import QUIET

TRIALS, NEURONS, STEPS = 40, 16, 200
K, RATE = (1.0, 20.0), (0.01, 0.3)
PROCESSES = 2


def compiled_growth():
    """The paper's growth by Adam. Rows are columns here, which XLA vectorises better."""
    import jax
    import jax.numpy as jnp

    def neuron(theta, x, k):
        gate, plus, minus = theta[:-2].reshape(3, -1) @ x
        return theta[-2] * (minus + jax.nn.sigmoid(k * gate) * (plus - minus)) + theta[-1]

    @jax.jit
    def grow(x, y, val_x, val_y, k, rate, seed):
        def stage(residuals, theta):
            y, val_y = residuals
            size = y.std()
            target = y / size

            def step(state, count):
                theta, mean, square = state
                slope = jax.grad(lambda t: jnp.mean((neuron(t, x, k) - target) ** 2))(theta)
                mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
                move = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
                return (theta - rate * move, mean, square), None

            zero = jnp.zeros_like(theta)
            theta = jax.lax.scan(step, (theta, zero, zero), jnp.arange(1.0, STEPS + 1))[0][0]
            y, val_y = y - size * neuron(theta, x, k), val_y - size * neuron(theta, val_x, k)
            return (y, val_y), jnp.stack([jnp.mean(y**2), jnp.mean(val_y**2)])

        shape, bound = (NEURONS, 3 * len(x) + 2), len(x) ** -0.5
        starts = jax.random.uniform(jax.random.key(seed), shape, minval=-bound, maxval=bound)
        return jax.lax.scan(stage, (y, val_y), starts)[1]

    return grow


def main(folder, part):
    gc.disable()  # for the imports alone
    import jax
    import mlflow
    import numpy as np
    import optuna
    import sqlalchemy
    from mlflow.entities import Metric, Param

    gc.freeze()
    gc.enable()

    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
    def without_waiting_for_the_disk(connection, _):
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")

    jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    grow, client = compiled_growth(), mlflow.MlflowClient(f"sqlite:///{folder}/peer-{part}.db")
    experiment = client.create_experiment(str(time.time()), str(folder / "artifacts"))

    def search(seed, x, y, val_x, val_y):
        centre, spread = x.mean(0), x.std(0)
        x, val_x = (np.c_[(rows - centre) / spread, np.ones(len(rows))].T for rows in (x, val_x))
        rows = [jax.numpy.asarray(a, "float32") for a in (x, y - y.mean(), val_x, val_y - y.mean())]

        def objective(trial):
            k = trial.suggest_float("k", *K, log=True)
            rate = trial.suggest_float("learning_rate", *RATE, log=True)
            curve = np.asarray(grow(*rows, k, rate, seed * TRIALS + trial.number))
            run, now = client.create_run(experiment).info.run_id, int(1000 * time.time())
            metrics = [
                Metric(name, value, now, neurons)
                for name, values in zip(("train_mse", "val_mse"), curve.T.tolist(), strict=True)
                for neurons, value in enumerate(values, 1)
            ]
            client.log_batch(run, metrics, [Param(n, str(v)) for n, v in trial.params.items()])
            client.set_terminated(run)
            return float(curve[:, 1].min())

        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(objective, TRIALS)
        return study.best_value

    searches = list(enumerate(zip(*np.load(folder / "rows.npz").values(), strict=True)))
    print(json.dumps([search(seed, *rows) for seed, rows in searches[part::PROCESSES]]), flush=True)


if __name__ == "__main__":
    # Each process has a core to itself, on which XLA's threads would only be in the way.
    one_thread = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    os.environ.update(QUIET, XLA_FLAGS=one_thread, OMP_NUM_THREADS="1", JAX_PLATFORMS="cpu")
    main(Path(sys.argv[1]), int(sys.argv[2]))
    os._exit(0)  # nor is it charged for tearing down its modules
