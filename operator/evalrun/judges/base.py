"""What a judge is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from evalrun.api.case import Trial
from evalrun.api.charges import Account
from evalrun.results.records import AgentResult, Verdict


@dataclass(frozen=True, slots=True)
class Evidence:
    trial: Trial
    result: AgentResult
    """Already redacted."""
    workspace: Path | None = None
    """The agent's workspace as it left it. All that is in it is hostile."""
    baseline: AgentResult | None = None
    """The baseline's result for the same case, if a judge is pairwise and the baseline has one."""


class Scorer(Protocol):
    """One judge of the spec, ready to work."""

    async def prepare(self) -> None:
        """Raise `RunError` if the judge could never work. This runs before any spend."""

    async def score(self, evidence: Evidence, account: Account) -> Verdict:
        """Raise `Fault` when there is no verdict, and `RunError` for what ends the run."""

    async def close(self) -> None: ...
