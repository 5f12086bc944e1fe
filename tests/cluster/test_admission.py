"""What the API server refuses by itself. Dry runs, or suspended runs, so that no pod starts."""

import re

import pytest

from tests.cluster.harness import CommandFailed
from tests.refusals import CLAUDE, REFUSALS
from tests.specs import cases, document

CLUSTER_ONLY = {
    "an agent with no image": (CLAUDE | {"runner": {"type": "codex"}}, "image is required"),
    "a path with no source": ({"dataset": {"path": "a.csv"}}, "set source.configMap, volume or git"),
    "a long name": ({"name": "x" * 64}, "at most 63 characters"),
}


def test_apply_refuses_each_wrong_spec_by_name(namespace):
    assert "created" in namespace.apply(document(), flags=["--dry-run=server"])
    for fields, words in (REFUSALS | CLUSTER_ONLY).values():
        with pytest.raises(CommandFailed, match=re.escape(words)):
            namespace.apply(document(**fields), flags=["--dry-run=server"])


def test_only_suspend_and_cancel_may_change_and_only_until_the_end(namespace):
    settings = {"judges": [{"name": "ok", "check": "return True", "arguments": {"a": {"b": 1}}}], "suspend": True}
    namespace.apply(document(**settings, outputs=[{"path": "out"}]))
    edits = {
        "dataset": cases(3),
        "budget": {"runUSD": 1},
        "outputs": None,
        "judges": [settings["judges"][0] | {"arguments": {"a": {"b": 2}}}],
    }
    for field, value in edits.items():
        with pytest.raises(CommandFailed, match=f"{field} cannot be changed"):
            namespace.patch("run", {"spec": {field: value}})
    namespace.patch("run", {"spec": {"cancel": True}})
    assert namespace.finished("run")["phase"] == "Cancelled"
    for switch, words in (("cancel", "cannot be undone"), ("suspend", "has finished")):
        with pytest.raises(CommandFailed, match=words):
            namespace.patch("run", {"spec": {switch: None}})
