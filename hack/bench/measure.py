"""What every benchmark shares. A benchmark is a module of this package whose `measure()` yields `Result`s."""

import statistics
import time
from dataclasses import dataclass


@dataclass
class Result:
    """One figure of ours, beside its floor or peer from the same run."""

    name: str
    ours: float
    reference: float
    reference_name: str
    unit: str = "s"
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self):
        return self.ours / self.reference

    @property
    def met(self):
        return (self.at_most is None or self.ratio <= self.at_most) and self.ratio >= (self.at_least or 0)


def seconds(work, *, times=3):
    """The median time that `work()` takes."""
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)
