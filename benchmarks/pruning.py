"""What pruning saves of a deep study's CPU time on the -dev suites, and what it costs in error.

Default searches of ReLU and SP, on one split of tables cut to 1,000 rows. The time is that of all
jobs: trials, retraining and baselines. They run in this process, which counts its own CPU.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import header, row
from spgrow import spec
from spgrow.data.loading import load
from spgrow.results.datasets import splits_of
from spgrow.search.budgets import equal_seconds
from spgrow.search.jobs import RunTrials, ScoreBaselines, ScoreWinner
from spgrow.search.state import Search
from spgrow.trial.records import SearchKey


def run(task, prune):
    """CPU seconds of the trials and of the rest, and each search's test loss."""
    data = [{"suite": f"{task}-dev", "max_rows": 1000}]
    keys = {"name": "pruning", "task": task, "network": "deep", "prune": prune, "data": data}
    study = spec.from_keys(keys, Path())
    trying, scoring, losses = 0.0, 0.0, []
    for dataset in load(study.data, study.base).datasets:
        split, start = splits_of(study, dataset)[0], time.process_time()
        searches = [Search(study, SearchKey(dataset.name, 0, model)) for model in study.models]
        for search in searches:
            job = RunTrials(search.key, [], range(study.trials), math.inf)
            search.add(job.run(study, dataset, split))
        trying, start = trying + time.process_time() - start, time.process_time()
        seconds = equal_seconds((study.learner(s.key.model), s.trials.values()) for s in searches)
        for search in searches:
            job = ScoreWinner(search.key, search.winner(), search.others(seconds), saves=False)
            losses.append(job.run(study, dataset, split).scores["test_loss"].mean())
        ScoreBaselines(searches[0].key, saves=False).run(study, dataset, split)
        scoring += time.process_time() - start
    return trying, scoring, np.array(losses)


def main(*tasks):
    header("suite", "searches", "trials' time", "study's time", "test loss", "its standard error")
    for task in tasks or ("regression", "classification"):
        (trials, rest, loss), (all_trials, all_rest, all_loss) = run(task, True), run(task, False)
        gaps = np.log(loss / all_loss)
        shares = trials / all_trials, (trials + rest) / (all_trials + all_rest), np.exp(gaps.mean())
        error = gaps.std(ddof=1) / math.sqrt(len(gaps))
        row(f"{task}-dev", len(gaps), *(f"{share:.2f}" for share in (*shares, error)))


if __name__ == "__main__":
    main(*sys.argv[1:])
