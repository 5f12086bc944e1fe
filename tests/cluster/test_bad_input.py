"""Bad input is refused by `kubectl apply`, or ends the run with a reason of its own and the cause."""

import pytest

from tests.cluster.harness import CommandFailed, manifest, wait_until
from tests.cluster.invariants import condition
from tests.cluster.specs import ALWAYS, chat_run, cli_run, model_keys


def assert_failed(status, reason, *words):
    ready = condition(status)
    assert (status["phase"], ready["reason"]) == ("Failed", reason), ready
    assert all(word in ready["message"] for word in words), ready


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
    runs = [
        (chat_run("no-key", credentials={"secretRef": {"name": "empty"}}), "CredentialsMissing", "OPENAI_API_KEY"),
        (chat_run("scheme", models={"skill": "nobody:/model"}), "InvalidSpec", "nobody"),
        (chat_run("unpriced", prices={}, budget={"runUSD": 1}), "InvalidSpec", "runUSD"),
        (cli_run("leak", execution=leak, credentials={"judgeSecretRef": {"name": "empty"}}), "InvalidSpec", "STOLEN"),
        (cli_run("label", pod={"labels": {"not a label": "x"}}), "InvalidSpec", "not a label"),
        (cli_run("itself", reuse={"runRef": {"name": "itself"}}), "InvalidSpec", "leads back"),
        (cli_run("orphan", **absent), "StartDeadlineExceeded", "absent"),
        (cli_run("vast", execution={"isolation": "pod", "repeats": 5001}), "DatasetInvalid", "5,000"),
    ]
    namespace.apply(*(run for run, *_ in runs))
    for run, reason, word in runs:
        assert_failed(namespace.finished(run["metadata"]["name"]), reason, word)
    assert namespace.list("jobs") == []


def test_a_rejected_key_ends_the_run(namespace, standin):
    model_keys(namespace, standin, key="sk-not-a-key-that-exists")
    assert_failed(namespace.run(chat_run("rejected")), "CredentialsRejected", "OPENAI_API_KEY")


@pytest.mark.parametrize(
    ("text", "isolation", "word"), [("", "process", "no case"), ('{"input": {"text": "a"}}\n{oops\n', "pod", "line 2")]
)
def test_a_bad_dataset_ends_the_run(namespace, text, isolation, word):
    namespace.config_map("source", {"cases.jsonl": text})
    fetched = {"source": {"configMap": {"name": "source"}}, "dataset": {"path": "cases.jsonl"}}
    status = namespace.run(cli_run("data", execution={"isolation": isolation}, **fetched))
    assert_failed(status, "DatasetInvalid", word)


def test_a_check_that_does_not_compile_ends_the_run(namespace):
    status = namespace.run(cli_run("syntax", judges=[{"name": "broken", "check": "return ("}]))
    assert_failed(status, "InvalidSpec", "broken")


def test_an_image_without_python_ends_the_run_at_once(namespace):
    status = namespace.run(cli_run("bare", execution={"env": [{"name": "PATH", "value": "/nowhere"}]}))
    assert_failed(status, "RunnerFailed", "agent", "python3")
    wait_until(lambda: not namespace.list("pods"), "the pod to go")


def test_an_image_that_cannot_be_pulled_ends_the_run_at_the_start_deadline(namespace):
    run = cli_run("pull", runner={"image": "localhost:1/absent:1"}, execution={"startDeadlineSeconds": 12})
    assert_failed(namespace.run(run), "StartDeadlineExceeded", "ImagePull", "localhost:1/absent")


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
