"""What the stores of a run have in common."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from evalrun.kube.errors import ApiError

T = TypeVar("T")
log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 900
_LONGEST_PAUSE_SECONDS = 5


class StorageError(Exception):
    """The run directory could not be read or written."""


async def patiently(operation: Callable[[], Awaitable[T]]) -> T:
    """Sit out an outage of the API server or the run directory, since the trials in hand are paid for."""
    give_up, pause = time.monotonic() + _PATIENCE_SECONDS, 0.1
    while True:
        try:
            return await operation()
        except (ApiError, StorageError) as error:
            # A new role binding, or a restarted API server, denies requests for a moment.
            lasting = isinstance(error, ApiError) and not error.transient and error.status not in (401, 403)
            if lasting or time.monotonic() > give_up:
                raise
            log.warning("trying again in %.1f s: %s", pause, error)
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
