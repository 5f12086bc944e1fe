"""A run's status in the terminal."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from evalrun.api.spec import Budget, RunSpec
from evalrun.api.status import Cost, JudgeStatus, RunStatus, TrialCounts

# Control characters, which start escape codes, and those that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow", "Succeeded": "green", "Failed": "red"}


def plain(text: str, style: str = "") -> Text:
    """Text from a user or an agent, which neither the terminal nor Rich may act on."""
    return Text(_UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text), style)


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd >= 1 or usd == 0 else f"${usd:.4f}" if usd >= 0.001 else f"${usd:.6f}"


def figure(scores: JudgeStatus, value: float | None) -> str:
    """A value on this judge's scale."""
    if value is None:
        return "-"
    return f"{value:.4g}" if scores.mean is not None else f"{value:.1%}"


def _spend(cost: Cost | None, budget: Budget) -> str:
    sides = (("agent", cost.agent.usd, budget.run_usd), ("judges", cost.judge.usd, budget.judge_usd)) if cost else ()
    return "  ".join(f"{side} {money(usd)}{f' of {money(cap)}' if cap else ''}" for side, usd, cap in sides if usd)


@contextmanager
def live_progress(console: Console, budget: Budget) -> Iterator[Callable[[RunStatus], None]]:
    """Yields a function that shows a status: as a bar on a terminal, and as a line for each new state in a log."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[counts]}"))
    bar = Progress(*columns, TimeElapsedColumn(), console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Starting", total=None, counts="")
    last: object = None

    def show(status: RunStatus) -> None:
        nonlocal last
        ready, trials = status.ready, status.trials or TrialCounts()
        state = ready.reason if ready else "Pending"
        if ready and status.phase == "Pending":
            state += f": {plain(ready.message).plain}"
        counts = f"{status.progress or ''}  {_spend(status.cost, budget)}".strip()
        bar.update(task, description=state, counts=counts, total=trials.total or None, completed=trials.completed)
        milestone = (state, trials.completed * 10 // max(trials.total, 1))
        if not console.is_terminal and milestone != last:
            console.print(Text(f"{state}  {counts}".strip()), soft_wrap=True)
        last = milestone

    with bar:
        yield show


def score_table(status: RunStatus, spec: RunSpec) -> Table:
    table = Table("Judge", "Score", "95% interval", "Scored", "Threshold", "Gate", box=box.SIMPLE_HEAD, pad_edge=False)
    for scores in status.judges or ():
        threshold = spec.thresholds.get(scores.name)
        gaps = [
            f"{count} {what}" for what, count in (("unscored", scores.unscored), ("skipped", scores.skipped)) if count
        ]
        against = "" if scores.baseline is None else f" (baseline {figure(scores, scores.baseline)})"
        table.add_row(
            plain(scores.name),
            figure(scores, scores.score) + against,
            " to ".join(figure(scores, end) for end in scores.interval or ()) or "-",
            _scored(scores.scored, gaps),
            ", ".join(f"{name} {value:g}" for name, value in threshold.to_json().items()) if threshold else "-",
            Text(scores.gate or "-", _COLOURS.get(scores.gate or "", "")),
        )
    return table


def _scored(count: int, gaps: list[str]) -> str:
    return f"{count} ({', '.join(gaps)})" if gaps else str(count)


def _bill(cost: Cost) -> str:
    judges = f" ({', '.join(cost.judge.sources)})" if cost.judge.sources else ""
    parts = [f"agent {money(cost.agent.usd)} ({cost.agent.source})", f"judges {money(cost.judge.usd)}{judges}"]
    parts.append(f"total {money(cost.total_usd)}")
    if cost.lost_attempts:
        parts.append(f"{cost.lost_attempts} lost attempts may have cost more")
    if cost.reused_usd:
        parts.append(f"reused results had cost {money(cost.reused_usd)}")
    return "Cost: " + ", ".join(parts)


def summary(name: str, status: RunStatus, spec: RunSpec) -> RenderableType:
    """Scores, the first failures, the bill and, last, the verdict."""
    lines: list[RenderableType] = [score_table(status, spec)] if status.judges else []
    for failure in status.failures or ():
        repeat = f" #{failure.repeat}" if spec.execution.repeats > 1 else ""
        lines.append(
            plain(f"✗ {failure.case}{repeat}, {failure.judge or 'agent'}: {' '.join(failure.message.split())}")
        )
    lines.extend(plain(f"Warning: {warning}", "yellow") for warning in status.warnings or ())
    if status.cost:
        lines.append(plain(_bill(status.cost)))
    if status.results:
        lines.append(plain(f"Results: {status.results.url}"))
    if ready := status.ready:
        verdict = plain(f"{name} {status.phase} ({ready.reason})", f"bold {_COLOURS.get(status.phase or '', 'yellow')}")
        lines.append(Text.assemble(verdict, plain(f": {ready.message}")))
    return Group(*lines)
