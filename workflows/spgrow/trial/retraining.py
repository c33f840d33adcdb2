"""A search's winner, retrained on fresh seeds. Only here do networks meet test rows."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sp_core.growth import grow, widest
from sp_core.networks.grown import Network
from sp_core.neurons import resolve
from sp_core.rows.problem import Problem
from sp_core.settings.grown import WIDEST, Settings
from sp_core.settings.schedules import widths
from spgrow.data.dataset import Dataset
from spgrow.data.encoding import Encoder
from spgrow.model import Model

_PREDICTIONS_KEPT = 200


def matched(settings: Settings, rivals: Sequence[Settings], inputs: int) -> Settings:
    """The same growth, continued for as long as it has no more parameters than a rival can."""
    budget = max(
        resolve(rival.neuron).parameters(inputs, _widths(rival, inputs)[-1], rival.skip)
        for rival in rivals
    )
    onward = settings.schedule if isinstance(settings.schedule, str) else "double"
    further = replace(settings, schedule=onward, max_neurons=WIDEST, max_parameters=budget)
    own = _widths(settings, inputs)
    schedule = (*own, *(width for width in _widths(further, inputs) if width > own[-1]))
    return replace(
        settings, schedule=schedule, max_neurons=schedule[-1], max_parameters=None, patience=None
    )


def _widths(settings: Settings, inputs: int) -> list[int]:
    return widths(settings.schedule, max(1, widest(settings, inputs)))


class Retraining:
    """Networks grown on all of a split's training rows. Without test rows, test errors are NaN."""

    def __init__(self, train: Dataset, test: Dataset | None) -> None:
        self.train, self.test = train, test
        self.encoder = Encoder.fit(train)
        self.problem = Problem(*self.encoder.pair(train))

    def curve(self, settings: Settings, seed: int) -> Iterator[tuple[Network, float, float, float]]:
        """Each stage's network, with the CPU seconds so far and its training and test errors."""
        rows, encoder = self.test, self.encoder
        test = (encoder.inputs(rows), rows.y - encoder.base(rows)) if rows else None
        seconds, clock = 0.0, time.process_time()
        for stage in grow(self.problem, settings, seed):
            seconds += time.process_time() - clock
            network = stage.network
            error = np.mean((network.predict(test[0]) - test[1]) ** 2) if test else math.nan
            yield network, seconds, stage.train_mse, float(error)
            clock = time.process_time()

    def predictions(self, network: Network) -> NDArray[np.float64]:
        """(rows, PREDICTION_COLUMNS) for an even sample of the test rows, or the training rows."""
        rows = self.test or self.train
        kept = np.linspace(0, rows.rows - 1, min(rows.rows, _PREDICTIONS_KEPT)).astype(np.int64)
        rows = rows.take(kept)
        predicted = self.encoder.base(rows) + network.predict(self.encoder.inputs(rows))
        return np.column_stack([kept, rows.y, predicted])


def final_model(dataset: Dataset, settings: Settings, neurons: int, seed: int) -> Model:
    """The model to take away: a winner's settings and width, trained on every row."""
    encoder = Encoder.fit(dataset)
    settings = replace(settings, max_neurons=neurons, max_parameters=None, patience=None)
    *_, last = grow(Problem(*encoder.pair(dataset)), settings, seed)
    return Model(dataset.schema, encoder, last.network)
