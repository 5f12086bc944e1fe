"""Waits that end on what has happened, however slow the machine is."""

import asyncio
from unittest.mock import patch

TIME_LIMIT = 600
"""For `timeoutSeconds`. Only `timed_out_once` reaches it."""


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def timed_out_once(running, condition):
    """Put the loop's clock forward by `TIME_LIMIT` as soon as the condition holds."""
    task, loop = asyncio.ensure_future(running), asyncio.get_running_loop()
    await until(lambda: task.done() or condition())
    clock = loop.time
    with patch.object(loop, "time", lambda: clock() + TIME_LIMIT):
        return await task
