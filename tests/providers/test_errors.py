import pytest

from evalrun.providers.errors import Kind, classify, retry_after
from evalrun.providers.pacing import Pace, backoff


def error(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (500, b"<html>oops\xff</html>", Kind.RETRY),
        (529, error("Overloaded"), Kind.RETRY),
        (408, error("Timeout"), Kind.RETRY),
        (None, "stream disconnected", Kind.RETRY),
        (429, error("Rate limit reached"), Kind.RATE_LIMIT),
        (402, error("Wait", metadata={"limit_source": "openrouter_in_flight_budget"}), Kind.RATE_LIMIT),
        (402, error("Insufficient credits"), Kind.SPENT_KEY),
        (403, error("Key limit exceeded (total limit)"), Kind.SPENT_KEY),
        (429, error("You exceeded your current quota", code="insufficient_quota"), Kind.SPENT_KEY),
        (400, error("Your credit balance is too low to access the API"), Kind.SPENT_KEY),
        (400, error("Budget has been exceeded!", type="budget_exceeded"), Kind.SPENT_KEY),
        (401, error("invalid x-api-key"), Kind.REJECTED_KEY),
        (403, {"message": "The security token included in the request is invalid."}, Kind.REJECTED_KEY),
        (400, [error("API key not valid")], Kind.REJECTED_KEY),
        (404, error("model: nope"), Kind.BAD_REQUEST),
        (400, error("x/y is not a valid model ID"), Kind.BAD_REQUEST),
        (400, error("Unsupported value: 'temperature'"), Kind.BAD_REQUEST),
        (307, "", Kind.BAD_REQUEST),
        (400, error("prompt is too long: 300000 tokens > 200000 maximum"), Kind.BAD_INPUT),
        (400, error("max_tokens is too large for this model's maximum context length"), Kind.BAD_INPUT),
        (400, error("messages: text content blocks must be non-empty"), Kind.BAD_INPUT),
        (403, error("Input was flagged", metadata={"flagged_input": "key limit exceeded"}), Kind.BAD_INPUT),
        (429, error("Request too large for gpt-5 on tokens per min"), Kind.BAD_INPUT),
        (400, error("Invalid value: 'insufficient_quota'"), Kind.BAD_INPUT),
        (400, error("[{'type': 'string_type', 'input': 'Why is my budget exceeded?'}]"), Kind.BAD_INPUT),
        (422, {"detail": [{"msg": "Field required", "input": "Explain invalid_api_key"}]}, Kind.BAD_INPUT),
        (200, error("You exceeded your current quota", code="insufficient_quota"), Kind.SPENT_KEY),
        (200, error("Your input exceeds the context window", code="context_length_exceeded"), Kind.BAD_INPUT),
        (200, error("The picture is too small", code="image_too_small"), Kind.BAD_INPUT),
        (200, error("It took too long", code="server_error"), Kind.RETRY),
        (200, error("Slow down", code=429), Kind.RATE_LIMIT),
        (200, error("Overloaded", type="overloaded_error"), Kind.RETRY),
        (200, {"choices": [{"finish_reason": "error", "message": {"content": "key limit exceeded"}}]}, Kind.RETRY),
    ],
)
def test_a_refusal_is_sorted_by_what_can_be_done(status, body, kind):
    assert classify(status, body).kind is kind


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("2.5", 2.5), ("86400", 120), ("-1", 0), ("nan", None), ("soon", None), ("Thu, 01 Jan 1970 00:00:30 GMT", 20)],
)
def test_retry_after_is_read_within_reason(header, seconds):
    assert retry_after({"retry-after": header}, now=10) == seconds


def test_one_wave_of_refusals_lengthens_the_shared_pause_once():
    pace = Pace()
    for _ in range(50):
        pace.pause(began=0, now=1, asked=None, jitter=0.5)
    assert pace.resume_at == 1 + backoff(1, 0.5)
    pace.pause(began=2, now=3, asked=None, jitter=0.5)
    assert pace.resume_at == 3 + backoff(2, 0.5)
    pace.pause(began=2, now=3, asked=30, jitter=0.5)
    assert pace.resume_at == 33


def test_a_host_is_serving_while_it_answers_or_works_on_earlier_calls():
    assert not Pace().is_serving(refused_at=5, now=6)
    assert Pace(in_flight={"slow": 4}).is_serving(refused_at=5, now=6)
    pace = Pace()
    pace.answered(0)
    assert pace.is_serving(refused_at=5, now=6)
    assert not pace.is_serving(refused_at=60, now=61)


def test_a_host_is_down_only_when_several_calls_fail_for_long():
    pace = Pace()
    pace.failed(0)
    pace.gave_up()
    assert not pace.is_down(1000)
    pace.gave_up()
    pace.gave_up()
    assert (pace.is_down(59), pace.is_down(60)) == (False, True)
    pace.answered(61)
    assert not pace.is_down(1000)
