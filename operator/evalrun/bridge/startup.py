"""Spares a process that runs trials the work that its imports would do for nothing."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

# By default the collector looks after every 700 new objects, so each call in flight is searched again and again.
_THRESHOLDS = (20_000, 2, 2)
_CA_BUNDLE = "SSL_CERT_FILE"


@contextmanager
def starting_up() -> Iterator[None]:
    with _no_collection(), _no_ca_bundle():
        yield


@contextmanager
def _no_collection() -> Iterator[None]:
    """Imports make many objects and no garbage, so these are searched neither meanwhile, nor later, nor at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*_THRESHOLDS)
        gc.enable()


@contextmanager
def _no_ca_bundle() -> Iterator[None]:
    """On import, aiohttp parses the system's bundle twice, for defaults that no client of ours uses."""
    if _CA_BUNDLE in os.environ:
        yield
        return
    os.environ[_CA_BUNDLE] = os.devnull
    try:
        yield
    finally:
        del os.environ[_CA_BUNDLE]
