"""The typical gap between two models, with its interval. A gap is the log of a ratio of losses.

Each interval is its test turned round, so it excludes 0 exactly when p is below the level.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtr, stdtrit

Floats = NDArray[np.float64]
Test = Literal["wilcoxon", "t over datasets", "t on each dataset"]

ALPHA = 0.05
TIE = math.log(1.01)  # a dataset on which two losses are within 1% is counted as a tie
SUITE = 6  # the fewest datasets on which Wilcoxon's test can reach ALPHA

_GRAIN = 1e-8  # gaps are rounded to this, so that round-off is no gap
_LUCK_FREEDOM = 2  # the luck of a search is read off its best two or three trials
_MOST_EXACT = 100  # with more datasets, the signed rank is as good as normal

# Wilcoxon's test is exact for symmetric gaps. Real ones are skewed, with a few large gains, and
# then it errs about this many times as often. So it is run at a level that much stricter.
_SKEW = 1.25


@dataclass(frozen=True)
class Gaps:
    """Each dataset's gap. The arrays are (datasets,); `error` is NaN without replicates."""

    gap: Floats
    error: Floats  # the standard error
    freedom: Floats

    @classmethod
    def between(cls, first: Floats, second: Floats, share: Floats, luck: Floats) -> "Gaps":
        """From positive losses (datasets, replicates), which are NaN where there is no result.

        The gap is that of the pooled losses, and its spread is the jackknife's. Splits share
        training rows, so the gap varies more than `spread / count`: Nadeau and Bengio add `share`,
        the test rows over the training rows. `luck` is the variance that all replicates have in
        common because they come from one search.
        """
        paired = ~np.isnan(first + second)
        first, second, count = (
            np.where(paired, first, 0),
            np.where(paired, second, 0),
            paired.sum(1),
        )
        gap = np.log(first.sum(1) / second.sum(1))
        with np.errstate(divide="ignore", invalid="ignore"):  # one replicate has no spread
            without = np.log(_sum_of_others(first) / _sum_of_others(second))
            centre = without.mean(1, where=paired, keepdims=True)
            spread = (count - 1) * np.sum((without - centre) ** 2, 1, where=paired)
            sampling = spread * (1 / count + share)
            variance = sampling + luck
            freedom = variance**2 / (sampling**2 / (count - 1) + luck**2 / _LUCK_FREEDOM)
        return cls(_rounded(gap), _rounded(np.sqrt(variance)), np.nan_to_num(freedom, nan=1.0))

    def intervals(self, tail: float) -> tuple[Floats, Floats]:
        """Each dataset's own interval, which misses on either side with the chance `tail`."""
        half = -stdtrit(self.freedom, tail) * self.error
        return self.gap - half, self.gap + half


@dataclass(frozen=True)
class Inference:
    """The ends of the interval are NaN where there is none. `p` is two-sided."""

    typical: float
    low: float
    high: float
    p: float
    test: Test


def infer(gaps: Gaps, alpha: float) -> Inference:
    """The Hodges-Lehmann estimate, with an interval that misses with the chance `alpha`.

    The choice of the test looks at no result.
    """
    count = len(gaps.gap)
    averages = _PairAverages(gaps.gap)
    typical = averages.median()
    if count < SUITE:
        return Inference(typical, *_on_each_dataset(gaps, alpha), "t on each dataset")
    if _wilcoxon_p(count, 0) > alpha:  # even a clean sweep would not pass
        return Inference(typical, *_over_datasets(gaps.gap, alpha), "t over datasets")
    return Inference(typical, *_wilcoxon(averages, count, alpha), "wilcoxon")


class _PairAverages:
    """The averages of all pairs of gaps, each gap with itself too. They are counted, not listed."""

    def __init__(self, gaps: Floats) -> None:
        self._grains = np.sort(np.rint(gaps / _GRAIN).astype(np.int64))
        self.size = len(gaps) * (len(gaps) + 1) // 2

    def up_to(self, total: int) -> int:
        """The number of pairs whose sum, in grains, is at most `total`."""
        grains = self._grains
        both_ways = int(grains.searchsorted(total - grains, "right").sum())
        with_itself = int(grains.searchsorted(total // 2, "right"))
        return (both_ways + with_itself) // 2

    def smallest(self, rank: int) -> float:
        """The average of this rank, from 1."""
        totals = range(2 * self._grains[0], 2 * self._grains[-1] + 1)
        return totals[bisect_left(totals, rank, key=self.up_to)] * _GRAIN / 2

    def median(self) -> float:
        return (self.smallest((self.size + 1) // 2) + self.smallest(self.size // 2 + 1)) / 2


def _wilcoxon(averages: _PairAverages, count: int, alpha: float) -> tuple[float, float, float]:
    """An average of exactly 0 counts against both models, so ties never make a winner."""
    size = averages.size
    rank = bisect_right(range(size), alpha, key=partial(_wilcoxon_p, count))
    against = min(averages.up_to(0), size - averages.up_to(-1))
    p = _wilcoxon_p(count, against)
    return averages.smallest(rank), averages.smallest(size + 1 - rank), p


def _over_datasets(gaps: Floats, alpha: float) -> tuple[float, float, float]:
    """Student's interval, widened to hold every gap: a win needs a clean sweep as well."""
    freedom, mean = len(gaps) - 1, gaps.mean()
    error = gaps.std(ddof=1) / math.sqrt(len(gaps))
    half = -stdtrit(freedom, alpha / 2) * error
    p = 1.0
    if (gaps * mean > 0).all():
        p = 2 * stdtr(freedom, -abs(mean) / error) if error else 0.0
    return min(mean - half, gaps.min()), max(mean + half, gaps.max()), float(p)


def _on_each_dataset(gaps: Gaps, alpha: float) -> tuple[float, float, float]:
    """For the typical gap of these very datasets: the span of their own intervals.

    The span misses only if each dataset whose true gap is at or beyond the typical one is missed.
    Among four or five datasets, at least two are.
    """
    beyond = 1 if len(gaps.gap) < 4 else 2
    low, high = gaps.intervals((alpha / 2) ** (1 / beyond))
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.nan_to_num(gaps.gap / gaps.error)
    weakest = min(stdtr(gaps.freedom, t).max(), stdtr(gaps.freedom, -t).max())
    return float(low.min()), float(high.max()), float(2 * weakest**beyond)


def _wilcoxon_p(count: int, against: int) -> float:
    """Where `against` of the pair averages of `count` gaps lie on the rarer side of 0."""
    if count <= _MOST_EXACT:
        tail = _signed_rank_tails(count)[against]
    else:
        mean = count * (count + 1) / 4
        tail = ndtr((against + 0.5 - mean) / math.sqrt(mean * (2 * count + 1) / 6))
    return float(2 * tail * _SKEW)


@cache
def _signed_rank_tails(count: int) -> Floats:
    """The chance that the ranks that a fair coin picks add up to at most 0, 1, 2 and so on."""
    chances = np.ones(1)
    for rank in range(1, count + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return np.cumsum(chances)


def _sum_of_others(losses: Floats) -> Floats:
    """Along each row. Taking a loss off the total would lose the rest beside a huge one."""
    padded = np.pad(losses, ((0, 0), (1, 1)))
    before, after = padded.cumsum(1), padded[:, ::-1].cumsum(1)[:, ::-1]
    return np.asarray(before[:, :-2] + after[:, 2:])


def _rounded(values: Floats) -> Floats:
    return np.rint(values / _GRAIN) * _GRAIN
