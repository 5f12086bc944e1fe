"""With its files lost, an agent would pass every check that something is absent from them."""

import re

from evalrun.api.judges import Judge
from evalrun.results.records import AgentResult, Verdict

_NAMES_FILES = re.compile(r"file|_content|case_dir")


def on_what_was_kept(judge: Judge, verdict: Verdict, result: AgentResult) -> Verdict:
    """Of a judge that missed the files, only the worst value stands."""
    worst = judge.score_range[0] if judge.score_range else 0
    if not result.files_lost or verdict.value in (None, worst) or not _reads_files(judge):
        return verdict
    return Verdict(error=f"it saw none of the agent's files: {result.failure}", rationale=verdict.rationale)


def _reads_files(judge: Judge) -> bool:
    """From the result, that is. A command works on the workspace itself."""
    if judge.check:
        return _NAMES_FILES.search(judge.check) is not None
    return judge.module is not None or judge.calls_model
