"""How the calls to one model at one host wait together. Time is a parameter, in seconds on any steady clock."""

import math
from dataclasses import dataclass, field

OUTAGE_SECONDS = 60.0
OUTAGE_CALLS = 3
"""With this many calls given up and none answered, the fault is no longer one request's."""
RATE_WINDOW_SECONDS = 60.0
"""Providers count by the minute, so a limit that let a call through this recently will do so again."""


def backoff(failures: int, jitter: float) -> float:
    """The wait after this many failures. `jitter` is from 0 to 1."""
    return min(0.25 * 2.0 ** min(failures, 10), 20.0) * (0.5 + jitter)


@dataclass
class Pace:
    resume_at: float = -math.inf
    """No call starts before this."""
    in_flight: dict[object, float] = field(default_factory=dict)
    """When each open attempt began, oldest first."""
    _answered_at: float = -math.inf
    _paused_at: float = -math.inf
    _failing_since: float | None = None
    _waves: int = 0
    _given_up: int = 0

    @property
    def troubled(self) -> bool:
        """Whether other failures than rate limits should hold every call back, so that few trials are lost."""
        return self._given_up >= OUTAGE_CALLS

    def answered(self, now: float) -> None:
        self._answered_at, self._failing_since, self._waves, self._given_up = now, None, 0, 0

    def failed(self, now: float) -> None:
        if self._failing_since is None:
            self._failing_since = now

    def gave_up(self) -> None:
        self._given_up += 1

    def pause(self, began: float, now: float, asked: float | None, jitter: float) -> None:
        """Hold every call back. Attempts that were under way together lengthen the wait only once."""
        if began >= self._paused_at:
            self._paused_at, self._waves = now, self._waves + 1
            if asked is None:
                asked = backoff(self._waves, jitter)
        self.resume_at = max(self.resume_at, now + (asked or 0))

    def is_serving(self, refused_at: float, now: float) -> bool:
        """Whether other calls get through: one lately did, or one from before the refusal is still being answered."""
        oldest = next(iter(self.in_flight.values()), math.inf)
        return now - self._answered_at < RATE_WINDOW_SECONDS or oldest < refused_at

    def is_down(self, now: float, patience: float = OUTAGE_SECONDS) -> bool:
        return self.troubled and self._failing_since is not None and now - self._failing_since >= patience
