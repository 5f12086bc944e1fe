"""A run in a run directory."""

from collections import defaultdict
from collections.abc import AsyncIterator

import orjson

from evalrun.api.base import Json
from evalrun.api.frozen import FrozenRun
from evalrun.api.status import RunStatus
from evalrun.bridge.run_directory import RunDirectory
from evalrun.bridge.storage import StorageError
from evalrun.cli.reading.source import Run


class DirectorySource:
    def __init__(self, directory: RunDirectory) -> None:
        self._directory = directory

    async def read(self) -> tuple[FrozenRun, RunStatus]:
        try:
            return await self._directory.read_run()
        except ValueError as error:
            raise self._damaged("run.json or summary.json", error) from error

    async def records(self, run: Run) -> list[Json]:
        records = {record["index"]: record for record in await self._rows("trials")}
        late = defaultdict(list)
        for charge in await self._rows("charges"):
            late[charge.pop("index")].append(charge)
        for index in late.keys() & records.keys():
            records[index]["agentCharges"] += late[index]
        if (counts := run.status.trials) and len(records) < counts.completed:
            raise StorageError(
                f"{self._directory.url} holds only {len(records)} of the run's {counts.completed} trials; "
                "restore its trials folder"
            )
        return [records[index] for index in sorted(records)]

    def results(self) -> AsyncIterator[bytes]:
        return self._directory.read_lines("outputs")

    async def results_of(self, records: list[Json]) -> dict[int, Json]:
        results: dict[int, Json] = {}
        for batch in {record["batch"] for record in records}:
            stored = await self._directory.read_outputs(batch)
            indexes = (record["index"] for record in records if record["batch"] == batch)
            results |= {index: orjson.loads(stored[index]) for index in indexes if index in stored}
        return results

    async def _rows(self, folder: str) -> list[Json]:
        try:
            return [orjson.loads(line) async for line in self._directory.read_lines(folder)]
        except orjson.JSONDecodeError as error:
            raise self._damaged(f"a file in {folder}/", error) from error

    def _damaged(self, what: str, error: ValueError) -> StorageError:
        cause = str(error).partition("\n")[0]
        return StorageError(f"{self._directory.url}: {what} is not as evalrun wrote it ({cause}); restore it")
