"""A run's status and its trial records, as one JSON document."""

from evalrun.api.base import Json
from evalrun.cli.reading.source import Run
from evalrun.cli.reading.trials import read_trials
from evalrun.cli.reports.destination import as_json

FORMAT = 1


def document(run: Run, trials: list[Json]) -> bytes:
    status = run.status.to_json()
    return as_json({"format": FORMAT, "name": run.name, "status": status, "notes": run.notes, "trials": trials})


async def render(run: Run) -> bytes:
    return document(run, await read_trials(run))
