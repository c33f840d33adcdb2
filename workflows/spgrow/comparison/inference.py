"""Tests and intervals for the gap between two models. A gap is a difference of log errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]

ALPHA = 0.05
TIE = math.log(1.01)  # errors within 1% of each other are equal in practice
SUITE = 6  # the fewest datasets on which Wilcoxon's test can reach ALPHA

_RESAMPLES = 2000
_LUCK_FREEDOM = 2  # the luck of a search is read off its best two or three trials


@dataclass(frozen=True)
class Gaps:
    """Each dataset's gap. The arrays are (datasets,); `variance` is NaN without replicates."""

    mean: Floats
    variance: Floats  # of the mean
    freedom: Floats

    @classmethod
    def of(cls, mean: Floats, spread: Floats, count: Floats, share: Floats, luck: Floats) -> "Gaps":
        """From `count` replicates with the sample variance `spread`.

        Splits share training rows, so their mean varies more than `spread / count`: Nadeau and
        Bengio add `share`, the test rows over the training rows. `luck` is the variance that all
        replicates have in common because they come from one search.
        """
        sampling = spread * (1 / count + share)
        parts, freedoms = (
            np.stack([sampling, luck]),
            np.stack([count - 1, 0 * count + _LUCK_FREEDOM]),
        )
        return cls(mean, sampling + luck, _satterthwaite(parts, freedoms))

    def intervals(self) -> tuple[Floats, Floats]:
        half = stats.t.isf(ALPHA / 2, self.freedom) * np.sqrt(self.variance)
        return self.mean - half, self.mean + half

    def p_values(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.abs(self.mean) / np.sqrt(self.variance)
        p: Floats = np.nan_to_num(2 * stats.t.sf(t, self.freedom), nan=1.0)
        return p


@dataclass(frozen=True)
class Inference:
    """The mean gap over datasets. The ends of its interval are NaN where there is none."""

    mean: float
    low: float
    high: float
    p: float
    wilcoxon: bool


def infer(gaps: Gaps, pairs: int) -> Inference:
    """Test the mean gap, as one of `pairs` tests that are corrected together.

    With too few datasets for Wilcoxon's test to pass that correction, the claim is narrowed to
    these very datasets, and must hold on each of them. The choice looks at no result.
    """
    count, mean = len(gaps.mean), float(gaps.mean.mean())
    wilcoxon = count >= datasets_needed(pairs)
    if wilcoxon:
        p = _signed_rank(gaps.mean)
    else:
        p = float(gaps.p_values().max()) if (gaps.mean * mean > 0).all() else 1.0
    if count >= SUITE:
        low, high = _bootstrap(gaps.mean)
    else:
        freedom = _satterthwaite(gaps.variance, gaps.freedom)
        whole = Gaps(np.array(mean), np.array(gaps.variance.sum() / count**2), freedom)
        low, high = map(float, whole.intervals())
    return Inference(mean, low, high, p, wilcoxon)


def datasets_needed(pairs: int) -> int:
    """The fewest datasets on which a clean sweep is significant after Holm's correction."""
    return math.ceil(1 + math.log2(pairs / ALPHA))


def critical_difference(models: int, datasets: int) -> float:
    """Nemenyi's least significant difference between two mean ranks."""
    q = stats.studentized_range.ppf(1 - ALPHA, models, np.inf)
    return float(q * math.sqrt(models * (models + 1) / (12 * datasets)))


def resample(count: int, statistic: Callable[[NDArray[np.int64]], Floats]) -> Floats:
    """`statistic` of bootstrap samples, which it gets as indices (resamples, count)."""
    return statistic(np.random.default_rng(0).integers(count, size=(_RESAMPLES, count)))


def tail(count: int) -> float:
    """The share of bootstrap samples to cut off at each end of a 95% interval.

    Plain percentiles are too narrow for few units; this is Hesterberg's expansion of them.
    """
    t = stats.t.isf(ALPHA / 2, count - 1)
    return float(stats.norm.sf(t * math.sqrt(count / (count - 1))))


def _bootstrap(values: Floats) -> tuple[float, float]:
    means = resample(len(values), lambda picks: values[picks].mean(axis=1))
    cut = tail(len(values))
    low, high = np.quantile(means, [cut, 1 - cut])
    return float(low), float(high)


def _signed_rank(values: Floats) -> float:
    """Wilcoxon's two-sided p, or 1 where the ranks and the mean favour different models."""
    values = values[values != 0]
    if (np.sign(values) @ stats.rankdata(np.abs(values))) * values.sum() <= 0:
        return 1.0
    return float(stats.wilcoxon(values, method="exact" if len(values) <= 50 else "approx").pvalue)


def _satterthwaite(variances: Floats, freedoms: Floats) -> Floats:
    """The degrees of freedom of a sum of variance estimates, along the first axis."""
    with np.errstate(divide="ignore", invalid="ignore"):
        freedom = variances.sum(axis=0) ** 2 / (variances**2 / freedoms).sum(axis=0)
    return np.asarray(np.nan_to_num(freedom, nan=1.0))
