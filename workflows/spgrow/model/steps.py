"""A network with its encoder. A table's model has one, and a series' has one a step ahead."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sp_core.networks.deep import DeepNetwork
from sp_core.networks.grown import Network
from sp_core.rows.selection import Selection, blocks
from spgrow.data.dataset import Dataset, Floats
from spgrow.data.encoding import Encoder
from spgrow.data.splits import FEWEST_TO_FIT

NEARER_STEPS = 24  # with a network each; later ones are forecast from these steps' forecasts

AnyNetwork = Network | DeepNetwork
# From inputs, their target and the dataset that they come from, for its groups and classes.
Train = Callable[[Selection, Floats, Dataset], AnyNetwork]


@dataclass(frozen=True, eq=False)
class Step:
    encoder: Encoder
    network: AnyNetwork

    @classmethod
    def trained(cls, dataset: Dataset, train: Train) -> Self:
        encoder = Encoder.fit(dataset)
        return cls(encoder, train(*encoder.pair(dataset), dataset))

    def predict(self, x: Floats) -> Floats:
        """(rows, features) -> (rows,), or the probabilities (rows, classes)."""
        inputs = (self.encoder.encode(x[at]) for at in blocks(len(x)))
        output = np.concatenate([self.network.predict(block) for block in inputs])
        return output + self.encoder.offset(x) if len(self.encoder.last) else output


def nearer_datasets(dataset: Dataset) -> Iterator[Dataset]:
    """A series' windows with the targets 1, 2... steps ahead, short of its horizon.

    Those targets are found among the windows' own values, so no other row has a say.
    """
    series, origins = dataset.schema.series, dataset.origins
    if series is None or origins is None or series.horizon == 1:
        return

    def by_observation(at_origin: Floats, at_horizon: Floats) -> Floats:
        values = np.full(origins[-1] + series.horizon + 1, np.nan)
        values[origins], values[origins + series.horizon] = at_origin, at_horizon
        return values

    target = by_observation(dataset.feature(series.lags - 1), dataset.y)
    ahead = {
        place: by_observation(dataset.feature(place - 1), dataset.feature(place))
        for place, feature in enumerate(dataset.schema.features)
        if feature.lag < 0
    }
    for step in range(1, min(series.horizon - 1, NEARER_STEPS) + 1):
        known = np.flatnonzero(~np.isnan(target[origins + step]))
        if len(known) < FEWEST_TO_FIT:
            return
        part, ends = dataset.take(known), origins[known] + step
        if ahead:
            part = replace(part, cells=part.x)  # rows of its own, to be written to
        for place, values in ahead.items():
            part.x[:, place] = values[ends]
        yield replace(part, schema=dataset.schema.at(step), y=target[ends], seasonal=None)
