"""The Ray tasks. They write nothing, so running one twice is harmless.

Each imports its work when it runs, which spares the driver Numba and Optuna.
"""

from typing import Any

import ray


def _job(name: str, *arguments: Any) -> Any:
    from spgrow.search import jobs

    return getattr(jobs, name)(*arguments)


def task(cpus: float, gpus: float) -> Any:
    """The scheduler does the retrying, since it has to learn which trial a worker died of.

    Told of GPUs here, rather than in `options`, Ray gives each job a new process. An old one
    would stay on the GPU that it first saw, whichever is reserved for it.
    """
    return ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=0)(_job)
