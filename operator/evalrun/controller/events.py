"""Kubernetes events: the ones that the operator posts, and the warnings that say why a pod is stuck."""

import asyncio
import logging
import time
from datetime import datetime

from evalrun.api.base import API_VERSION, Json
from evalrun.api.names import RunId
from evalrun.api.reasons import shorten
from evalrun.controller.views import Cause
from evalrun.kube.client import Kube
from evalrun.kube.errors import ApiError
from evalrun.kube.resources import EVENTS, RUNS
from evalrun.providers.recent import Recent

WARNINGS_SECONDS = 3
_MESSAGE_LENGTH = 1024

logger = logging.getLogger(__name__)


class Events:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._posting: set[asyncio.Task[None]] = set()
        self._warnings: Recent[str, dict[str, Cause]] = Recent(self._list_warnings, WARNINGS_SECONDS)

    def post(self, run: RunId, cause: Cause, now: datetime, *, warning: bool) -> None:
        """In the background: an event is a courtesy, and no verdict waits for one."""
        moment = now.strftime("%Y-%m-%dT%H:%M:%SZ")
        event = {
            # kubectl lists the events of one second by name.
            "metadata": {"name": f"{run.child}.{time.time_ns():x}", "namespace": run.namespace},
            "involvedObject": {"apiVersion": API_VERSION, "kind": RUNS.kind, **run.to_json()},
            "type": "Warning" if warning else "Normal",
            "reason": cause.reason,
            "message": shorten(cause.message, _MESSAGE_LENGTH),
            "source": {"component": "evalrun"},
            "firstTimestamp": moment,
            "lastTimestamp": moment,
            "count": 1,
        }
        task = asyncio.create_task(self._create(event))
        self._posting.add(task)
        task.add_done_callback(self._posting.discard)

    async def warnings(self, namespace: str) -> dict[str, Cause]:
        """The latest warning about each object, by UID. All stuck runs of a namespace share one listing."""
        return await self._warnings.get(namespace)

    async def _list_warnings(self, namespace: str) -> dict[str, Cause]:
        events = [event async for event in self._kube.list(EVENTS, namespace, fields="type=Warning")]
        events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return {event["involvedObject"].get("uid", ""): Cause.of(event) for event in events}

    async def _create(self, event: Json) -> None:
        try:
            await self._kube.create(EVENTS, event)
        except ApiError as error:
            logger.debug("event not posted: %s", error)
