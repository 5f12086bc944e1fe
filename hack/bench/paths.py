"""Each runner, judge kind, dataset format and command with no cluster, beside the plainest run of the same size.

Figures are the CPU seconds of the whole process tree, so a busy machine moves them little. BENCH_TRIALS sets the size.
"""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.measure import Result
from standin.client import launch

TRIALS = int(os.environ.get("BENCH_TRIALS", "300"))
MODEL = "openai:/gpt-4o-mini"
GREET = "mkdir -p output; echo hello > output/greeting.txt"
CHECK = {"check": "return True, ''"}
JUDGES = {
    "a module": {"module": "judges", "function": "passes"},
    "a check with `if`": CHECK | {"if": "annotations['kind'] == 'major'"},
    "a command judge": {"command": ["true"]},
    "a builtin": {"builtin": "cost_budget"},
    "a model judge": {"rubric": "It greets.", "feedbackType": "bool"},
}


@dataclass
class Bench:
    folder: Path
    env: dict

    def cpu(self, *command):
        with (log := self.folder / "log").open("w") as out:
            child = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=out, stderr=out)
        _, code, usage = os.wait4(child.pid, 0)
        assert code == 0, log.read_text()[-2000:]
        return usage.ru_utime + usage.ru_stime

    def run(self, *options, script=GREET, judge=CHECK, transport="direct", **fields):
        spec = {
            "models": {"skill": "any-model", "judge": MODEL},
            "runner": {"type": "cli", "command": ["sh", "-c", script], "transport": transport},
            "dataset": {"path": "cases.jsonl"},
            "execution": {"concurrency": 8},
            "outputs": [{"path": "output"}],
            "judges": [{"name": "ok"} | judge],
        }
        run = {"apiVersion": "evalrun.dev/v1alpha1", "kind": "EvalRun", "metadata": {"name": "paths"}}
        (self.folder / "run.yaml").write_text(
            json.dumps(run | {"spec": {name: value for name, value in (spec | fields).items() if value}})
        )
        used = self.cpu("evalrun", "run", "run.yaml", *options)
        counts = json.loads((self.latest() / "summary.json").read_text())
        assert counts["trials"]["completed"] == counts["trials"]["total"], counts
        return used

    def latest(self):
        return max((self.folder / "evalrun-results").iterdir())


def write_source(folder):
    rows = [{"id": f"c{n}", "input": {"name": f"n{n}"}, "annotations": {"kind": "major"}} for n in range(TRIALS)]
    (folder / "judges.py").write_text("def passes(outputs):\n    return True\n")
    (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "cases.json").write_text(json.dumps(rows))
    (folder / "cases.yaml").write_text("".join(f"- {json.dumps(row)}\n" for row in rows))
    (folder / "cases.csv").write_text("id,name,annotations.kind\n" + "".join(f"{row['id']},n,major\n" for row in rows))
    for row in rows:
        (case := folder / "cases" / row["id"]).mkdir(parents=True)
        (case / "input.yaml").write_text(f"name: {row['id']}\n")
        (case / "annotations.yaml").write_text("kind: major\n")


def runs(bench):
    plain, first = bench.run(), bench.latest()
    bare = bench.cpu("sh", "-c", f"for n in $(seq {TRIALS}); do sh -c '{GREET}'; done")
    yield Result(f"{TRIALS:,} `cli` trials with a check", plain, bare, "the bare commands", "CPU s")

    def beside_plain(name, used):
        return Result(name, used, plain, "that run", "CPU s")

    for name, judge in JUDGES.items():
        yield beside_plain(f"With {name}", bench.run(judge=judge))
    pairwise = {"pairwise": True, "prompt": "Which is better?"}
    yield beside_plain("With a pairwise judge", bench.run("--baseline", first, judge=pairwise))
    yield beside_plain("Metered", bench.run(transport="metered", models={"skill": MODEL}))
    chat = {"runner": {"type": "chat"}, "execution": {"prompt": "{name}", "concurrency": 8}, "outputs": None}
    yield beside_plain("With the `chat` runner", bench.run(**chat, models={"skill": MODEL}))
    for path in ("cases.json", "cases.yaml", "cases.csv", "cases"):
        yield beside_plain(f"From `{path}`", bench.run(dataset={"path": path}))
    yield beside_plain("Reused whole", bench.run("--reuse", first))
    yield beside_plain("Reused, with a new check", bench.run("--reuse", first, judge={"check": "return 1 < 2"}))
    yield beside_plain("`evalrun show`", bench.cpu("evalrun", "show", first))
    yield beside_plain("`evalrun report`", bench.cpu("evalrun", "report", first))
    yield beside_plain("`evalrun compare`", bench.cpu("evalrun", "compare", first, bench.latest()))


def large_results(bench):
    few = {"path": "cases.jsonl", "limit": 10}
    small = bench.run(dataset=few)
    text = "yes 'A line of a long report, with some words.' | head -c"
    for name, script in (("30 MiB file", f"{GREET}; {text} 30M > output/a.txt"), ("5 MiB log", f"{text} 5M")):
        used = bench.run(script=script, dataset=few)
        yield Result(f"10 trials, each with a {name}", used, small, "with one line", "CPU s")


def measure():
    with launch("127.0.0.1") as standin, tempfile.TemporaryDirectory() as name:
        standin.configure(record="none")
        provider = {"OPENAI_API_KEY": standin.key(), "OPENAI_BASE_URL": standin.openai_url}
        bench = Bench(Path(name), {"PATH": os.environ["PATH"], "HOME": name} | provider)
        write_source(bench.folder)
        yield from runs(bench)
        yield from large_results(bench)
