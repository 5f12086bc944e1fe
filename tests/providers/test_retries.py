"""What is tried again, what ends a trial, and what ends the run."""

import asyncio
import socket

import pytest

from evalrun.api.reasons import Fault, Reason, RunError

APIS = ["anthropic", "openai", "openrouter"]


def statuses(standin):
    return [call.status for call in standin.calls()]


@pytest.fixture
def closed_url():
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistened.getsockname()[1]}/v1"


@pytest.mark.parametrize("way", APIS)
@pytest.mark.parametrize("fault", [{"status": 429}, {"status": 500}, {"status": 503, "in_200": True}])
async def test_a_passing_fault_is_retried_and_costs_nothing(caller, standin, way, fault):
    standin.fail(**fault, times=2)
    judge = caller(way)
    assert (await judge.ask()).retries == 2
    assert len(standin.calls()) == 3
    assert sum(not charge.lost for charge in judge.ledger.charges) == 1


@pytest.mark.parametrize("way", APIS)
async def test_the_attempts_run_out_and_the_sdk_adds_none(caller, standin, way):
    standin.fail(503, message="Come back later")
    judge = caller(way)
    with pytest.raises(Fault, match="503: Come back later") as raised:
        await judge.ask()
    assert raised.value.final
    assert (statuses(standin), judge.ledger.charges) == ([503] * 3, [])


async def test_retry_after_holds_back_the_other_calls_too(caller, standin):
    standin.fail(429, times=1, retry_after=0.3)
    judge = caller("openai", execution={"maxAttempts": 1})
    with pytest.raises(Fault):
        await judge.ask()
    await judge.ask()
    refused, later = standin.calls()
    assert later.started - refused.started >= 0.3


async def test_rate_limits_use_up_no_attempt_while_calls_get_through(caller, standin):
    judge = caller("openai")
    await judge.ask()
    standin.fail(429, times=5, retry_after=0)
    assert (await judge.ask()).retries == 5


async def test_a_402_for_requests_in_flight_passes(caller, standin):
    standin.fail(402, times=1, retry_after=0, metadata={"limit_source": "openrouter_in_flight_budget"})
    await caller("openrouter").ask()
    assert statuses(standin) == [402, 200]


@pytest.mark.parametrize("way", [*APIS, "vertex", "bedrock"])
async def test_a_rejected_key_ends_the_run_at_once(caller, standin, way):
    with pytest.raises(RunError, match=r"judge/quality: 127.* rejected the key \(keys/") as raised:
        await caller(way, key="sk-nobody-knows-this").ask()
    assert raised.value.reason is Reason.CREDENTIALS_REJECTED
    assert len(standin.calls()) == 1


@pytest.mark.parametrize(
    ("way", "fault", "reason"),
    [
        ("openrouter", {"status": 403, "message": "Key limit exceeded"}, Reason.BUDGET_EXCEEDED),
        ("openrouter", {"status": 402, "in_200": True}, Reason.BUDGET_EXCEEDED),
        ("openai", {"status": 429, "metadata": {"code": "insufficient_quota"}}, Reason.BUDGET_EXCEEDED),
        ("anthropic", {"status": 404, "message": "model: nope"}, Reason.INVALID_SPEC),
        ("openai", {"status": 400, "message": "Unsupported parameter: 'seed'"}, Reason.INVALID_SPEC),
    ],
)
async def test_what_every_trial_would_meet_ends_the_run(caller, standin, way, fault, reason):
    standin.fail(**fault)
    with pytest.raises(RunError) as raised:
        await caller(way).ask()
    assert (raised.value.reason, len(standin.calls())) == (reason, 1)


async def test_a_prompt_that_is_too_long_harms_only_its_trial(caller, standin):
    standin.fail(400, message="prompt is too long", prompt="LONG")
    judge = caller("anthropic")
    with pytest.raises(Fault, match="too long") as raised:
        await judge.ask("LONG")
    await judge.ask()
    assert raised.value.final
    assert statuses(standin) == [400, 200]


async def test_a_model_that_has_answered_is_not_called_unknown(caller, standin):
    judge = caller("openrouter")
    await judge.ask()
    standin.fail(404, times=1, message="No endpoints found")
    assert (await judge.ask()).retries == 1


async def test_an_error_that_quotes_the_key_is_redacted(caller, standin):
    judge = caller("openai")
    standin.fail(401, message=f"Incorrect API key provided: {judge.key}")
    with pytest.raises(RunError, match=r"provided: \[REDACTED\]"):
        await judge.ask()


@pytest.mark.parametrize("way", APIS)
async def test_a_call_that_broke_off_is_a_lost_charge(caller, standin, way):
    standin.disconnect(after_effect=True, times=1)
    judge = caller(way)
    await judge.ask()
    assert [charge.lost for charge in judge.ledger.charges] == [True, False]


async def test_a_cancelled_call_is_a_lost_charge(caller, standin):
    judge, hold = caller("openai"), standin.hold()
    call = asyncio.ensure_future(judge.ask())
    await asyncio.to_thread(hold.wait)
    call.cancel()
    await asyncio.wait([call])
    assert [(charge.lost, charge.usd) for charge in judge.ledger.charges] == [(True, None)]


async def test_a_host_that_lets_nothing_through_ends_the_run_and_costs_nothing(caller, closed_url):
    judge = caller("openai", env={"OPENAI_BASE_URL": closed_url}, outage_seconds=0)
    for _ in range(2):
        with pytest.raises(Fault):
            await judge.ask()
    with pytest.raises(RunError, match=f"at {judge.route.host} has got through") as raised:
        await judge.ask()
    assert (raised.value.reason, judge.ledger.charges) == (Reason.RUNNER_FAILED, [])


async def test_an_endpoint_is_waited_for_without_a_key(caller, standin, monkeypatch):
    monkeypatch.setattr("evalrun.providers.client._PROBE_INTERVAL_SECONDS", 0)
    standin.fail(503, times=3)
    causes = []
    await caller("openai").clients.wait_until_answers(standin.openai_url, causes.append)
    assert causes == [f"{standin.url.removeprefix('http://')} does not answer yet: status 503"]
    assert [call.key or None for call in standin.calls()] == [None] * 4
