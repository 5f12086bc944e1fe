"""A test can tell the stand-in what to say and how to fail."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from standin.client import tool
from standin.verdicts import fill

SCHEMA = {"properties": {"why": {"type": "string"}, "score": {"type": "number", "maximum": 5}}}
STRUCTURED = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}


@pytest.fixture
def ask(standin):
    with httpx.Client(base_url=standin.openai_url, headers={"x-api-key": standin.key()}) as client:

        def post(prompt="Hi", **request):
            messages = [{"role": "user", "content": prompt}]
            return client.post("/chat/completions", json={"model": "m", "messages": messages} | request)

        yield post


def message(response):
    return response.json()["choices"][0]["message"]


def test_counted_rules_go_first_then_the_narrowest_then_the_newest(standin, ask):
    standin.reply("narrow", prompt="special")
    standin.reply("old")
    standin.reply("new")
    standin.reply("first", times=1)
    standin.reply("second", times=1)
    said = [message(ask(prompt))["content"] for prompt in ("special", "special", "special", "plain")]
    assert said == ["first", "second", "narrow", "new"]


def test_accounts_and_keys_do_not_share_rules(standin, ask):
    other = standin.new_account()
    other.fail(500)
    standin.fail(500, key=standin.key())
    assert ask().status_code == 200
    assert other.calls() == []


def test_a_script_follows_the_conversation(standin, ask):
    standin.script([["Looking.", tool("Bash", command="ls")], "Finished."])
    tools = [{"function": {"name": "Bash"}}, {"function": {"name": "Write"}}]
    first = message(ask(tools=tools))
    assert first["tool_calls"][0]["function"] == {"name": "Bash", "arguments": '{"command":"ls"}'}
    history = [{"role": "user", "content": "Hi"}, first, {"role": "tool", "content": "a.txt"}]
    assert message(ask(tools=tools, messages=history))["content"] == "Finished."
    assert message(ask(tools=tools))["content"] == "Looking."


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ({"value": 0}, '{"why":"The stand-in approves.","score":0}'),
        ({"value": 99}, '{"why":"The stand-in approves.","score":99}'),
        ({"value": {"other": 1}}, '{"other":1}'),
        ({"raw": "{oops"}, "{oops"),
        ({"missing": True}, "I would rather not say."),
    ],
)
def test_a_chosen_verdict_is_given(standin, ask, verdict, expected):
    standin.verdict(**verdict)
    assert message(ask(**STRUCTURED))["content"] == expected


@pytest.mark.parametrize(
    ("schema", "best"),
    [
        ({"type": "boolean"}, True),
        ({"type": "integer", "description": "A score, 1-5"}, 5),
        ({"enum": [1, 3, 2]}, 3),
        ({"enum": ["fail", "pass"]}, "pass"),
        ({"$ref": "#/$defs/ok", "$defs": {"ok": {"anyOf": [{"type": "boolean"}, {"type": "null"}]}}}, True),
    ],
)
def test_the_default_verdict_is_the_best_that_the_schema_allows(schema, best):
    assert fill(schema) == best


def test_a_refused_feature_spares_other_requests(standin, ask):
    standin.refuse("json_schema")
    assert (ask(**STRUCTURED).status_code, ask().status_code) == (400, 200)


def test_a_fault_hits_the_calls_it_counts_and_is_free(standin, ask):
    standin.fail(429, skip=1, times=2, retry_after=7)
    replies = [ask() for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 429, 429, 200]
    assert replies[1].headers["retry-after"] == "7"
    assert [call.cost > 0 for call in standin.calls()] == [True, False, False, True]


def test_a_seeded_fault_repeats(standin, ask):
    def statuses():
        standin.clear()
        standin.fail(503, rate=0.5, seed=1)
        return [ask().status_code for _ in range(12)]

    first = statuses()
    assert set(first) == {200, 503}
    assert statuses() == first


@pytest.mark.parametrize("stream", [True, False])
def test_a_broken_reply_is_still_billed(standin, ask, stream):
    standin.break_stream()
    with pytest.raises(httpx.RemoteProtocolError):
        ask(stream=stream)
    assert standin.spend() > 0


@pytest.mark.parametrize("after_effect", [True, False])
def test_a_lost_reply_is_billed_only_after_the_effect(standin, ask, after_effect):
    standin.disconnect(after_effect=after_effect)
    with pytest.raises(httpx.RemoteProtocolError):
        ask()
    assert (standin.spend() > 0, standin.calls()[0].status) == (after_effect, None)


@pytest.mark.parametrize("after_effect", [True, False])
def test_a_held_call_waits_for_its_release_while_others_pass(standin, ask, after_effect):
    hold = standin.hold(after_effect=after_effect)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(ask)
        hold.wait()
        assert (standin.spend() > 0) == after_effect
        assert ask().status_code == 200
        assert not held.done()
        hold.release()
        assert held.result().status_code == 200
    assert standin.stats().peak_concurrency == 2


def test_a_dropped_hold_has_no_effect(standin, ask):
    hold = standin.hold()
    with ThreadPoolExecutor() as pool:
        held = pool.submit(ask)
        hold.wait()
        hold.release(drop=True)
        assert isinstance(held.exception(), httpx.RemoteProtocolError)
    assert standin.spend() == 0


def test_the_ledger_outlives_the_log(standin, ask):
    standin.configure(record="none", prices={"m": [1e6, 0]})
    tokens = json.loads(ask().text)["usage"]["prompt_tokens"]
    assert (standin.calls(), standin.spend(), standin.stats().requests) == ([], tokens, 1)


def test_a_misspelt_instruction_is_an_error(standin):
    with pytest.raises(ValueError, match="modle"):
        standin.reply("x", modle="m")
    with pytest.raises(ValueError, match="usage_lags"):
        standin.configure(usage_lags=1)
