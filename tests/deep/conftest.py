import numpy as np
import pytest

from sp_core import DeepProblem, DeepSettings
from sp_core.deep import train


@pytest.fixture(scope="session")
def rows():
    """500 rows of a smooth target with a little noise. The last input has two values."""
    random = np.random.default_rng(0)
    x = np.c_[random.normal(size=(500, 3)), random.integers(2, size=500)]
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] + 0.1 * random.normal(size=500)


@pytest.fixture(scope="session")
def problems(rows):
    """By the number of classes: regression, and the same target cut in three."""
    x, y = rows
    return {0: DeepProblem(x, y), 3: DeepProblem(x, np.digitize(y, [0, 1]), classes=3)}


@pytest.fixture(scope="session")
def trained(problems):
    """Train quickly on the regression problem, or on another one, and return the epochs."""

    def run(on=problems[0], seed=0, **settings):
        quick = {"width": 7, "epochs": 2, "members": 2, "layers": 2, "batch_size": 100}
        return [epoch for (epoch,) in train([on], DeepSettings(**quick | settings), [seed])]

    return run
