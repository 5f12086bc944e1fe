"""`evalrun run`, as a user calls it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.specs import document

EVALRUN = str(Path(sys.executable).with_name("evalrun"))


@dataclass
class Finished:
    code: int
    status: dict

    @property
    def reason(self):
        return self.status["outcome"]["reason"]

    @property
    def message(self):
        return self.status["outcome"]["message"]

    @property
    def directory(self):
        return Path(self.status["results"]["url"])

    def rows(self, folder="trials"):
        lines = (line for file in self.directory.glob(f"{folder}/*.jsonl") for line in file.read_bytes().splitlines())
        return sorted(map(json.loads, lines), key=lambda row: row["index"])


@dataclass
class Local:
    folder: Path

    def start(self, *flags, env=None, name="run", **fields):
        (self.folder / "run.yaml").write_text(yaml.safe_dump(document(name, **fields)))
        command = [EVALRUN, "run", "run.yaml", "-o", "json", *map(str, flags)]
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | (env or {}), stdout=subprocess.PIPE)

    def finish(self, process):
        output, _ = process.communicate()
        return Finished(process.returncode, json.loads(output))

    def run(self, *flags, **fields):
        return self.finish(self.start(*flags, **fields))


@pytest.fixture
def local(tmp_path):
    return Local(tmp_path)
