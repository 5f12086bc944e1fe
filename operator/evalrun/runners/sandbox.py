"""What runners and judges need from a sidecar: confined processes, and a folder that both sides see."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


class SidecarLost(Exception):
    """The sidecar died, and every process in it with it."""


@dataclass(frozen=True, slots=True)
class Command:
    """A process to start. Besides the image's own files and /tmp, it reaches only the paths named here."""

    argv: Sequence[str]
    cwd: Path
    writable: Sequence[Path]
    readable: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    inherit: Sequence[str] | None = None
    """Exact names to take from the sidecar's environment, under `env`. None takes all of it."""
    timeout: float | None = None
    grace: float = 0
    """How long the process has between SIGINT and SIGKILL when it is stopped or times out."""


@dataclass(frozen=True, slots=True)
class Exit:
    """How a process ended. Everything that it started is dead by now."""

    code: int
    """Negative for a signal; 127 when the program could not start, with the cause in `stderr`."""
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    flooded: bool = False
    """It was stopped for printing more than the limit."""


class Process(Protocol):
    def write(self, data: bytes) -> None: ...

    def close_stdin(self) -> None: ...

    def lines(self) -> AsyncIterator[bytes]:
        """Standard output as it comes. What is read here is left out of `Exit.stdout`."""

    def stop(self) -> None:
        """End the process and its descendants, within the command's grace."""

    async def wait(self) -> Exit: ...


class Sandbox(Protocol):
    """Every method raises `SidecarLost` once the sidecar is gone."""

    @property
    def root(self) -> Path:
        """A writable folder that has the same path in the bridge and in the sidecar."""

    @property
    def confined(self) -> bool:
        """Whether the kernel keeps processes to their own paths."""

    def start(self, command: Command) -> AbstractAsyncContextManager[Process]:
        """Start a process, which is killed when the block ends."""

    async def run(self, command: Command, stdin: bytes = b"") -> Exit: ...

    async def empty_tmp(self) -> None:
        """Remove what earlier processes left in the sidecar's /tmp."""
