"""One colour for each model: the same in the report, its figures and MLflow."""

import colorsys
from collections.abc import Iterator, Sequence
from itertools import count

ORANGE, BLUE = "#ff7f0e", "#1f77b4"  # as the paper that introduced SP draws ReLU and SP

_RESERVED = {"relu": ORANGE, "sp": BLUE}
# No orange and no mid blue, and each shows on white and on near black.
_PALETTE = (
    "#2ca02c",
    "#d62728",
    "#9467bd",
    "#17becf",
    "#e377c2",
    "#8c564b",
    "#b5b521",
    "#0b7a6b",
    "#b0177e",
    "#7f8fa6",
)
_GOLDEN = 0.6180339887  # of a turn: hues that are this far apart never bunch


def colours(models: Sequence[str]) -> dict[str, str]:
    """A distinct "#rrggbb" for each label. Adding a model at the end changes no other's."""
    others = _unreserved()
    return {model: _RESERVED.get(model) or next(others) for model in dict.fromkeys(models)}


def _unreserved() -> Iterator[str]:
    yield from _PALETTE
    taken = {*_RESERVED.values(), *_PALETTE}
    for step in count(1):
        lightness = 0.35 + 0.3 * (step * 2**0.5 % 1)
        channels = colorsys.hls_to_rgb(step * _GOLDEN % 1, lightness, 0.6)
        colour = "#" + bytes(round(255 * channel) for channel in channels).hex()
        if colour not in taken:
            taken.add(colour)
            yield colour
