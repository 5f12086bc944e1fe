"""Runs from `kubectl apply` to their verdicts."""

import json

from tests.cluster.harness import load, wait_until
from tests.cluster.invariants import condition
from tests.cluster.specs import ALWAYS, chat_run, cli_run, model_keys


def test_the_quickstart_passes_with_each_key_on_its_own_calls(namespace, standin, operator):
    model_key, judge_key = model_keys(namespace, standin), standin.key("judge")
    namespace.secret("judge-keys", {"ANTHROPIC_API_KEY": judge_key, "ANTHROPIC_BASE_URL": standin.anthropic_url})
    namespace.apply("examples/quickstart.yaml")
    namespace.kubectl("wait", "evalrun/capitals", "--for=condition=Finished", "--timeout=120s")

    status = namespace.status("capitals")
    assert (status["phase"], status["progress"]) == ("Succeeded", "2/2")
    assert [judge["gate"] for judge in status["judges"]] == ["passed", "passed"]
    assert [role["keySource"] for role in status["roles"]] == [
        "model-keys/OPENAI_API_KEY",
        "judge-keys/ANTHROPIC_API_KEY",
    ]
    assert {(call.provider, call.key) for call in standin.calls()} == {("openai", model_key), ("anthropic", judge_key)}
    assert round(status["cost"]["totalUSD"], 6) == round(standin.spend(), 6)

    def last_event():
        return [each["reason"] for each in namespace.list("events") if each["involvedObject"]["kind"] == "EvalRun"][-1:]

    wait_until(lambda: last_event() == ["Passed"], "the verdict to be listed last")
    assert f'evalrun_spend_usd_total{{namespace="{namespace.name}",source="declared:prices"}}' in operator.metrics()
    lines = [json.loads(line) for line in operator.logs().splitlines() if namespace.name in line]
    assert lines[-1]["phase"] == "Succeeded"


def test_the_cli_example_passes_and_then_leaves_the_watches(namespace):
    rows = "".join(json.dumps({"id": name, "input": {"name": name}}) + "\n" for name in ("ada", "bo", "cy"))
    namespace.config_map("greeter-cases", {"cases.jsonl": rows})
    status = namespace.run(load("examples/cli-runner.yaml")[0])
    assert (status["phase"], status["progress"], status["archived"]) == ("Succeeded", "3/3", True)

    def archived():
        children = namespace.list("jobs", "greeter") + namespace.list("evalresults", "greeter")
        return all("evalrun.dev/archived" in child["metadata"]["labels"] for child in children)

    wait_until(archived, "the children to be archived")
    assert [pod["status"]["phase"] for pod in namespace.list("pods", "greeter")] == ["Succeeded"]


def test_a_missed_gate_fails_the_run_across_shards(namespace):
    judge = {"name": "ok", "check": "return 'case-0' not in outputs['stdout'], 'the first case fails'"}
    run = cli_run(
        "gated", 'echo "$1"', 4, judges=[judge], thresholds={"ok": {"minPassRate": 1}}, execution={"shards": 2}
    )
    status = namespace.run(run)
    assert (status["phase"], condition(status)["reason"]) == ("Failed", "GateFailed")
    assert (status["judges"][0]["passRate"], status["shards"]) == (0.75, 2)
    assert [failure["case"] for failure in status["failures"]] == ["c0"]


def test_more_shards_than_fetched_cases_still_ends(namespace):
    namespace.config_map("source", {"cases.jsonl": '{"input": {"text": "one"}}\n'})
    fetched = {"source": {"configMap": {"name": "source"}}, "dataset": {"path": "cases.jsonl"}}
    status = namespace.run(cli_run("sparse", execution={"shards": 2}, **fetched))
    assert (status["phase"], status["progress"], status["shards"]) == ("Succeeded", "1/1", 1)


def test_isolation_pod_counts_a_fetched_dataset_and_gives_each_trial_a_pod(namespace):
    namespace.config_map("source", {"cases.jsonl": '{"input": {"text": "one"}}\n{"input": {"text": "two"}}\n'})
    fetched = {"source": {"configMap": {"name": "source"}}, "dataset": {"path": "cases.jsonl"}}
    status = namespace.run(cli_run("apart", execution={"isolation": "pod", "concurrency": 2}, **fetched))
    assert (status["phase"], status["progress"], status["isolation"]) == ("Succeeded", "2/2", "pod")
    assert sorted(job["spec"]["completions"] for job in namespace.list("jobs", "apart")) == [1, 2]


def test_variables_reach_the_agent_as_typed(namespace):
    typed = "$(HOME) $$ $$(HOME) 5$"
    namespace.secret("extra", {"token": "a-secret-value-0123"})
    env = [{"name": "TYPED", "value": typed}, {"name": "HIDDEN", "secretKeyRef": {"name": "extra", "key": "token"}}]
    judge = {"name": "shows", "check": "return False, outputs['stdout']"}
    status = namespace.run(cli_run("env", 'echo "$TYPED|$HIDDEN"', execution={"env": env}, judges=[judge]))
    shown, hidden = status["failures"][0]["message"].strip().split("|")
    assert shown == typed
    assert hidden
    assert "a-secret-value" not in hidden


def test_an_account_of_the_users_own_can_write_pages_until_its_run_is_deleted(namespace):
    namespace.kubectl("create", "serviceaccount", "mine")
    assert namespace.run(cli_run("mine", pod={"serviceAccountName": "mine"}))["phase"] == "Succeeded"
    namespace.api.delete(namespace.url("evalruns"))
    account = f"system:serviceaccount:{namespace.name}:mine"
    wait_until(lambda: not namespace.allows(account, "update", "evalresults"), "the account to lose its right")


def test_a_run_waits_for_the_run_it_reuses_and_pays_nothing_again(namespace, standin):
    model_keys(namespace, standin)
    first = chat_run("first", 2, suspend=True)
    regrade = chat_run("regrade", 2, judges=[ALWAYS | {"name": "new"}], reuse={"runRef": {"name": "first"}})
    namespace.apply(first, regrade)
    waiting = namespace.wait("regrade", lambda status: "has not finished" in condition(status).get("message", ""))
    assert condition(waiting)["reason"] == "WaitingForRun"
    assert "waitingSince" not in waiting["clock"]

    namespace.patch("first", {"spec": {"suspend": False}})
    status = namespace.finished("regrade")
    assert (status["phase"], status["trials"]["reused"]) == ("Succeeded", 2)
    assert len(standin.calls()) == 2


def test_a_run_waits_for_its_endpoint(namespace, standin):
    namespace.secret("model-keys", {"OPENAI_API_KEY": standin.key()})
    outage = standin.fail(503)
    namespace.apply(chat_run("served", endpoints={"skill": {"baseURL": standin.openai_url}}))
    assert namespace.wait_reason("served", "WaitingForEndpoint")["phase"] == "Pending"
    standin.clear(outage)
    assert namespace.finished("served")["phase"] == "Succeeded"
