"""The Ray tasks. They write nothing, so running one twice is harmless.

Each imports its work when it runs, which spares the driver Numba and Optuna.
"""

from typing import Any

import ray


def _job(name: str, *arguments: Any) -> Any:
    from spgrow.search import jobs

    return getattr(jobs, name)(*arguments)


# The scheduler does the retrying, since it has to learn which trial a worker died of.
job = ray.remote(max_retries=0)(_job)
