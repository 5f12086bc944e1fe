"""95% intervals for a mean over trials. The repeats of a case are alike, so the case is the unit of sampling."""

from collections.abc import Sequence
from math import inf, pi, sqrt, tan
from statistics import NormalDist
from typing import Self

from evalrun.api.base import Model

Interval = tuple[float, float]

_LEVEL = 0.975
_Z = NormalDist().inv_cdf(_LEVEL)
_ROUNDING = 1e-11
"""The share of a sum over 50,000 cases that may be rounding error."""


class Moments(Model):
    """Sums over cases, where a case has `n` scores that add up to `s`."""

    cases: int = 0
    n: float = 0
    s: float = 0
    nn: float = 0
    ns: float = 0
    ss: float = 0

    @classmethod
    def of(cls, total: float, count: int) -> Self:
        """One case."""
        return cls(cases=1, n=count, s=total, nn=count * count, ns=count * total, ss=total * total)

    def __add__(self, other: Self) -> "Moments":
        return Moments(**{name: value + getattr(other, name) for name, value in self.__dict__.items()})

    @property
    def mean(self) -> float:
        return self.s / self.n

    @property
    def variance_of_mean(self) -> float:
        """The cluster-robust estimate. With one score a case, it is the usual squared standard error."""
        residuals = self.ss - 2 * self.mean * self.ns + self.mean**2 * self.nn
        if residuals <= self.ss * _ROUNDING:
            return 0
        return residuals / self.n**2 * self.cases / (self.cases - 1)


def t_quantile(degrees: int) -> float:
    """Student's 97.5th percentile: exact up to two degrees of freedom, then by the Cornish-Fisher series."""
    if degrees == 1:
        return tan(pi * (_LEVEL - 0.5))
    if degrees == 2:
        return (2 * _LEVEL - 1) / sqrt(2 * _LEVEL * (1 - _LEVEL))
    terms = (
        _Z,
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return sum(term / degrees**power for power, term in enumerate(terms))


def mean_interval(moments: Moments, scale: Sequence[float] | None = None) -> Interval | None:
    """Student's interval, within the two ends of the scale. One case says nothing about the spread, so it has none."""
    if moments.cases < 2:
        return None
    mean, (low, high) = moments.mean, scale or (-inf, inf)
    if moments.variance_of_mean:
        margin = t_quantile(moments.cases - 1) * sqrt(moments.variance_of_mean)
        return max(mean - margin, low), min(mean + margin, high)
    # Equal cases show no spread, yet this share of cases could differ unseen, by as much as the scale allows.
    unseen = 1 - (1 - _LEVEL) ** (1 / moments.cases)
    return (mean - unseen * (mean - low), mean + unseen * (high - mean)) if scale else None


def rate_interval(moments: Moments) -> Interval | None:
    """Wilson's interval, over as many independent trials as the clustered ones are worth."""
    if not moments.cases:
        return None
    rate, size = min(max(moments.mean, 0), 1), float(moments.cases)
    if moments.cases > 1 and (variance := moments.variance_of_mean) > 0:
        worth = rate * (1 - rate) / variance * (_Z / t_quantile(moments.cases - 1)) ** 2
        size = max(size, min(worth, moments.n))
    centre = rate + _Z**2 / (2 * size)
    margin = _Z * sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
    scale = 1 + _Z**2 / size
    return (centre - margin) / scale, (centre + margin) / scale
