"""Bad input is refused by `kubectl apply`, or ends the run with a reason of its own and the cause."""

import pytest

from tests.cluster.harness import CommandFailed, manifest, wait_until
from tests.cluster.invariants import condition
from tests.cluster.specs import ALWAYS, chat_run, cli_run, model_keys


def assert_failed(status, reason, *words):
    ready = condition(status)
    assert (status["phase"], ready["reason"]) == ("Failed", reason), ready
    assert all(word in ready["message"] for word in words), ready


def assert_all_fail(namespace, *cases):
    """Each case is a run, its reason, and words of its message. They run side by side."""
    namespace.apply(*(run for run, *_ in cases))
    for run, *expected in cases:
        assert_failed(namespace.finished(run["metadata"]["name"]), *expected)


def test_apply_names_the_field_at_fault(namespace):
    refused = {
        "excution": {"excution": {}},
        "thresholds.*nobody": {"thresholds": {"nobody": {"minPassRate": 1}}},
        "same name.*ok": {"judges": [ALWAYS, ALWAYS]},
        "execution.shards": {"execution": {"shards": 0}},
    }
    for message, spec in refused.items():
        with pytest.raises(CommandFailed, match=message):
            namespace.apply(cli_run("bad", **spec))
    namespace.apply(cli_run("kept", suspend=True))
    with pytest.raises(CommandFailed, match="runner"):
        namespace.apply(cli_run("kept", "false", suspend=True))


def test_a_missing_secret_is_waited_for(namespace, standin):
    namespace.apply(chat_run("patient"), chat_run("hasty", execution={"startDeadlineSeconds": 1}))
    assert "model-keys" in condition(namespace.wait_reason("patient", "WaitingForSecret"))["message"]
    assert_failed(namespace.finished("hasty"), "StartDeadlineExceeded", "WaitingForSecret", "model-keys")
    assert namespace.list("jobs") == []
    model_keys(namespace, standin)
    assert namespace.finished("patient")["phase"] == "Succeeded"


def test_what_the_operator_can_see_ends_the_run_before_a_pod_exists(namespace):
    namespace.secret("model-keys", {"OPENAI_API_KEY": "sk-unused"})
    namespace.secret("empty", {"UNRELATED": "1"})
    leak = {"env": [{"name": "STOLEN", "secretKeyRef": {"name": "empty", "key": "UNRELATED"}}]}
    absent = {"execution": {"startDeadlineSeconds": 1}, "baseline": {"runRef": {"name": "absent"}}}
    assert_all_fail(
        namespace,
        (chat_run("no-key", credentials={"secretRef": {"name": "empty"}}), "CredentialsMissing", "OPENAI_API_KEY"),
        (chat_run("scheme", models={"skill": "nobody:/model"}), "InvalidSpec", "nobody"),
        (chat_run("unpriced", prices={}, budget={"runUSD": 1}), "InvalidSpec", "runUSD"),
        (cli_run("leak", execution=leak, credentials={"judgeSecretRef": {"name": "empty"}}), "InvalidSpec", "STOLEN"),
        (cli_run("label", pod={"labels": {"not a label": "x"}}), "InvalidSpec", "not a label"),
        (cli_run("itself", reuse={"runRef": {"name": "itself"}}), "InvalidSpec", "leads back"),
        (cli_run("orphan", **absent), "StartDeadlineExceeded", "absent"),
        (cli_run("vast", execution={"isolation": "pod", "repeats": 5001}), "DatasetInvalid", "5,000"),
    )
    assert namespace.list("jobs") == []


def test_what_only_a_pod_can_show_ends_the_run_and_leaves_no_stuck_pod(namespace, standin):
    model_keys(namespace, standin, key="sk-not-a-key-that-exists")
    namespace.config_map("source", {"empty.jsonl": "", "torn.jsonl": '{"input": {"text": "a"}}\n{oops\n'})

    def fetching(name, **execution):
        source = {"configMap": {"name": "source"}}
        return cli_run(name, source=source, dataset={"path": f"{name}.jsonl"}, execution=execution)

    unpullable = {"runner": {"image": "localhost:1/absent:1"}, "execution": {"startDeadlineSeconds": 12}}
    assert_all_fail(
        namespace,
        (cli_run("pull", **unpullable), "StartDeadlineExceeded", "ImagePull", "localhost:1/absent"),
        (chat_run("rejected"), "CredentialsRejected", "OPENAI_API_KEY"),
        (fetching("empty", isolation="process"), "DatasetInvalid", "no case"),
        (fetching("torn", isolation="pod"), "DatasetInvalid", "line 2"),
        (cli_run("syntax", judges=[{"name": "broken", "check": "return ("}]), "InvalidSpec", "broken"),
        (
            cli_run("bare", execution={"env": [{"name": "PATH", "value": "/nowhere"}]}),
            "RunnerFailed",
            "agent",
            "python3",
        ),
    )
    wait_until(lambda: not namespace.list("pods", "bare"), "the pod to go")


def test_forged_pages_harm_only_their_own_run(namespace):
    namespace.apply(cli_run("target", queueName="never"))
    namespace.wait_reason("target", "Queued")
    uid, job = namespace.get("evalruns", "target")["metadata"]["uid"], namespace.list("jobs")[0]["metadata"]["name"]

    def page(shard, **spec):
        body = manifest(
            "EvalResult", f"{job}-{shard}", "evalrun.dev/v1alpha1", spec={"format": 1, "shard": shard, **spec}
        )
        body["metadata"]["labels"] = {"evalrun.dev/run": "target"}
        return body

    failure = '{"state": "done", "failure": {"reason": "GateFailed", "message": "forged"}}'
    namespace.apply(page(0, runUID="another", progress=failure), page(7, runUID=uid, progress=failure))
    assert namespace.run(cli_run("bystander"))["phase"] == "Succeeded"
    assert condition(namespace.status("target"))["reason"] == "Queued"

    namespace.apply(page(0, runUID=uid, progress="x" * 500_000), flags=["--server-side", "--force-conflicts"])
    assert_failed(namespace.finished("target"), "ShardFailed", f"{job}-0")


def test_a_quota_that_refuses_the_pages_is_named(namespace):
    namespace.kubectl("create", "quota", "no-pages", "--hard=count/evalresults.evalrun.dev=0")
    namespace.wait("no-pages", lambda status: "used" in status, kind="resourcequotas")
    outcome = namespace.run(cli_run("quota"))["outcome"]
    assert (outcome["reason"], "exceeded quota: no-pages" in outcome["message"]) == ("ShardFailed", True)
