"""Sets Python's cycle collector for a process that runs trials."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# By default it looks after every 700 new objects, so each call in flight is searched again and again.
_THRESHOLDS = (20_000, 2, 2)


@contextmanager
def starting_up() -> Iterator[None]:
    """Imports make many objects and no garbage, so these are searched neither meanwhile, nor later, nor at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*_THRESHOLDS)
        gc.enable()
