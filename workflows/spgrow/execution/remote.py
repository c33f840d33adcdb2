"""The one Ray task, which runs a job."""

from typing import Any

import ray

from spgrow.data.dataset import Dataset
from spgrow.data.splits import Split
from spgrow.garbage import collect_seldom
from spgrow.search.jobs import Job
from spgrow.spec import Study


def _job(job: Job, study: Study, dataset: Dataset, split: Split) -> Any:
    collect_seldom()
    return job.run(study, dataset, split)


def task(cpus: float, gpus: float) -> Any:
    """The scheduler does the retrying, since it has to learn which trial a worker died of.

    Told of GPUs here, rather than in `options`, Ray gives each job a new process. An old one
    would stay on the GPU that it first saw, whichever is reserved for it.
    """
    return ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=0)(_job)
