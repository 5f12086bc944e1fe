"""The real SDKs understand every inference API of the stand-in."""

import json

import anthropic
import httpx
import openai
import pytest

CLAUDE, GPT = "claude-sonnet-4-6", "gpt-5-mini"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
ANSWER = "The capital of France is Paris."
SCHEMA = {"type": "object", "properties": {"score": {"type": "integer", "minimum": 1, "maximum": 5}}}
TOOL = {"name": "grade", "input_schema": SCHEMA}
FORCED = {"tools": [TOOL], "tool_choice": {"type": "tool", "name": "grade"}}
ASK = {"model": CLAUDE, "max_tokens": 100, "messages": QUESTION}

CLAUDE_CLIENTS = {
    "anthropic": lambda standin, key: anthropic.Anthropic(api_key=key, base_url=standin.anthropic_url, max_retries=0),
    "vertex": lambda standin, key: anthropic.AnthropicVertex(
        access_token=key, region="global", project_id="p", base_url=standin.vertex_url, max_retries=0
    ),
    "bedrock": lambda standin, key: anthropic.AnthropicBedrock(
        aws_access_key=key, aws_secret_key="s", aws_region="us-east-1", base_url=standin.bedrock_url, max_retries=0
    ),
}


@pytest.fixture(params=CLAUDE_CLIENTS)
def provider(request):
    return request.param


@pytest.fixture
def claude(standin, provider):
    with CLAUDE_CLIENTS[provider](standin, standin.key()) as client:
        yield client


@pytest.fixture
def gpt(standin):
    with openai.OpenAI(api_key=standin.key(), base_url=standin.openai_url, max_retries=0) as client:
        yield client


def streamed(claude, **request):
    with claude.messages.stream(**ASK, **request) as stream:
        return stream.get_final_message()


def test_messages_are_the_same_whole_and_streamed(standin, claude, provider):
    standin.usage(input=1000, output=100, cache_read=2000, cache_write=400)
    for message in (claude.messages.create(**ASK), streamed(claude)):
        assert message.content[0].text == ANSWER
        assert (message.usage.input_tokens, message.usage.output_tokens) == (1000, 100)
        assert (message.usage.cache_read_input_tokens, message.usage.cache_creation_input_tokens) == (2000, 400)
    assert [(call.provider, call.model) for call in standin.calls()] == [(provider, CLAUDE)] * 2
    assert standin.spend() == pytest.approx(2 * (0.003 + 0.0015 + 0.0006 + 0.0015))


def test_messages_give_a_top_verdict_by_tool_or_schema(claude):
    assert claude.messages.create(**ASK, **FORCED).content[0].input == {"score": 5}
    assert streamed(claude, **FORCED).content[0].input == {"score": 5}
    structured = claude.messages.create(**ASK, output_config={"format": {"type": "json_schema", "schema": SCHEMA}})
    assert json.loads(structured.content[0].text) == {"score": 5}


def test_a_wrong_key_is_refused_and_costs_nothing(standin, provider):
    with pytest.raises(anthropic.APIStatusError) as refusal:
        CLAUDE_CLIENTS[provider](standin, "wrong").messages.create(**ASK)
    assert refusal.value.status_code == (403 if provider == "bedrock" else 401)
    assert [call.key for call in standin.calls()] == ["wrong"]
    assert standin.spend() == 0


def test_an_error_inside_a_message_stream_reaches_the_sdk(standin, claude):
    standin.fail(529, message="Overloaded", in_200=True)
    with pytest.raises((anthropic.APIError, ValueError), match="Overloaded"):
        streamed(claude)
    assert standin.calls()[0].status == 200


def test_tokens_are_counted_and_models_listed_for_free(standin, gpt):
    claude = CLAUDE_CLIENTS["anthropic"](standin, standin.key())
    assert claude.messages.count_tokens(model=CLAUDE, messages=QUESTION).input_tokens > 0
    assert GPT in [model.id for model in gpt.models.list()]
    assert standin.spend() == 0


def test_chat_counts_cached_tokens_within_the_prompt(standin, gpt):
    standin.usage(input=1000, output=100, cache_read=2000)
    reply = gpt.chat.completions.create(model=GPT, messages=QUESTION)
    assert reply.choices[0].message.content == ANSWER
    assert (reply.usage.prompt_tokens, reply.usage.prompt_tokens_details.cached_tokens) == (3000, 2000)
    assert standin.spend(gpt.api_key) == pytest.approx(0.00025 + 0.0002 + 0.00005)


@pytest.mark.parametrize("include_usage", [True, False])
def test_a_chat_stream_has_usage_only_when_asked(gpt, include_usage):
    options = {"include_usage": include_usage}
    with gpt.chat.completions.stream(model=GPT, messages=QUESTION, stream_options=options) as stream:
        reply = stream.get_final_completion()
    assert reply.choices[0].message.content == ANSWER
    assert (reply.usage is not None) == include_usage


def test_chat_gives_a_top_verdict_by_tool_or_schema(gpt):
    tools = [{"type": "function", "function": {"name": "grade", "parameters": SCHEMA}}]
    by_tool = gpt.chat.completions.create(model=GPT, messages=QUESTION, tools=tools, tool_choice="required")
    assert json.loads(by_tool.choices[0].message.tool_calls[0].function.arguments) == {"score": 5}
    response_format = {"type": "json_schema", "json_schema": {"name": "grade", "schema": SCHEMA}}
    by_schema = gpt.chat.completions.create(model=GPT, messages=QUESTION, response_format=response_format)
    assert json.loads(by_schema.choices[0].message.content) == {"score": 5}


def test_responses_are_the_same_whole_and_streamed(gpt):
    with gpt.responses.stream(model=GPT, input=QUESTION) as stream:
        assert stream.get_final_response().output_text == ANSWER
    assert gpt.responses.create(model=GPT, input="Echo me").output_text == "Echo me"


def test_an_error_inside_a_chat_reply_has_no_choices(standin, gpt):
    standin.fail(502, message="Upstream died", in_200=True)
    reply = gpt.chat.completions.create(model=GPT, messages=QUESTION)
    assert (reply.choices, reply.error["message"]) == (None, "Upstream died")


@pytest.mark.parametrize("body", [b"{oops", b"[]", b'{"model": "m"}', b'{"model": "m", "messages": [1]}'])
def test_a_malformed_request_is_a_400(standin, gpt, body):
    reply = httpx.post(f"{standin.openai_url}/chat/completions", content=body, headers={"x-api-key": gpt.api_key})
    assert reply.status_code == 400
