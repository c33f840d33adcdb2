"""Problems whose answer is known. No model can do better than the noise, `NOISE ** 2`."""

from collections.abc import Callable

import numpy as np

from spgrow.data.dataset import Dataset, Floats
from spgrow.data.source import Source
from spgrow.data.suites.entry import Entry, series, table
from spgrow.names import seed_for

ROWS = 500
INPUTS = 5
TEACHER_NEURONS = 3
NOISE = 0.1  # its standard deviation, beside a signal's 1
DIGITS = 6  # rounding keeps the hash the same where a processor's last bits differ

Signal = Callable[[Floats, np.random.RandomState], Floats]


def _problem(name: str, origin: str, signal: Signal, credit: str = "spgrow") -> Entry:
    def build(_: Source) -> Dataset:
        random = np.random.RandomState(seed_for(name))  # the one stream that NumPy never changes
        x = random.uniform(-1, 1, (ROWS, INPUTS)).round(DIGITS)
        y = signal(x, random)
        y = y / (y.std() or 1) + NOISE * random.standard_normal(ROWS)
        return table(x, y.round(DIGITS))

    return Entry(name, f"generated: {origin}", credit, build)


def _sums(x: Floats, random: np.random.RandomState) -> Floats:
    """(rows, neurons), with biases small enough that each hyperplane cuts through the rows."""
    weights = random.standard_normal((INPUTS, TEACHER_NEURONS))
    return x @ weights + random.uniform(-0.5, 0.5, TEACHER_NEURONS)


def _sp_teacher(x: Floats, random: np.random.RandomState) -> Floats:
    gate = 1 / (1 + np.exp(-5 * _sums(x, random)))
    return np.asarray((gate * _sums(x, random) + (1 - gate) * _sums(x, random)).sum(axis=1))


def _relu_teacher(x: Floats, random: np.random.RandomState) -> Floats:
    return np.asarray(np.maximum(_sums(x, random), 0) @ (-1.0) ** np.arange(TEACHER_NEURONS))


def _friedman(x: Floats, _: np.random.RandomState) -> Floats:
    a, b, c, d, e = (x.T + 1) / 2
    return np.asarray(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


def _mackey_glass(source: Source) -> Dataset:
    """dx/dt = 0.2 x(t-17) / (1 + x(t-17)^10) - 0.1 x(t), by Euler steps of 0.1, read every 6."""
    delay, stride, warm_up = 170, 60, 50
    x = [1.2] * (delay + 1)
    for _ in range((ROWS + warm_up) * stride):
        past = x[-delay - 1]
        fifth = past * past * past * past * past  # `**` may round otherwise, and chaos grows that
        x.append(x[-1] + 0.1 * (0.2 * past / (1 + fifth * fifth) - 0.1 * x[-1]))
    return series(np.round(x[::stride][-ROWS:], DIGITS), source, lags=4, horizon=2)


FRIEDMAN = _problem("friedman", "Friedman's first function", _friedman, "Friedman (1991)")
MACKEY_GLASS = Entry(
    "mackey-glass", "generated: a chaotic delay equation", "Mackey and Glass (1977)", _mackey_glass
)


def synthetic() -> list[Entry]:
    return [
        _problem("sp-teacher", f"{TEACHER_NEURONS} SP neurons, k = 5", _sp_teacher),
        _problem("relu-teacher", f"{TEACHER_NEURONS} ReLU neurons", _relu_teacher),
        _problem("linear", "a linear function", lambda x, random: _sums(x, random)[:, 0]),
        _problem("noise", "noise alone", lambda x, _: np.zeros(len(x))),
        FRIEDMAN,
        MACKEY_GLASS,
    ]
