"""Hashes of what a run measures. Keys, Secret names, prices, run names and concurrency are no part of them."""

from collections.abc import Mapping
from hashlib import sha256

import orjson

from evalrun.api.base import Json
from evalrun.api.spec import RunSpec
from evalrun.results.progress import Fingerprints


def digest(value: object) -> str:
    return "sha256:" + sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()


def fingerprints(
    spec: RunSpec, *, models: Mapping[str, Json], judges: Mapping[str, Json], dataset: str, source: str
) -> Fingerprints:
    """`models` and `judges` hold identities, and `dataset` and `source` are digests."""
    # Defaults are left out, so that a field added in a later release changes no earlier run's fingerprint.
    written = spec.model_dump(mode="json", exclude_defaults=True, include={"runner", "execution", "hooks", "outputs"})
    execution = written.get("execution", {})
    parts = {
        "models": models,
        "runner": {name: value for name, value in written["runner"].items() if name != "apiKeyEnv"},
        "prompt": {name: execution[name] for name in ("skill", "prompt", "arguments", "steps") if name in execution},
        "environment": {variable.name: variable.value for variable in spec.execution.env},
        "limits": [spec.execution.timeout_seconds, spec.budget.trial_usd],
        "hooks": written.get("hooks", {}),
        "outputs": written.get("outputs", []),
        "dataset": [dataset, spec.dataset.workspace.files],
        "source": source,
    }
    part_digests = {name: digest(part) for name, part in parts.items()}
    judge_digests = {name: digest(identity) for name, identity in judges.items()}
    agent = digest(part_digests)
    return Fingerprints(run=digest([agent, judge_digests]), agent=agent, parts=part_digests, judges=judge_digests)
