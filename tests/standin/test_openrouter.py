"""OpenRouter's own SDK, which rejects a reply that lacks a required field, accepts the stand-in's."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile

import anthropic
import httpx
import pytest
from openrouter import OpenRouter, errors, operations

GLM = "z-ai/glm-5.3-flash"
HELLO = [{"role": "user", "content": "Hello"}]

pytestmark = pytest.mark.filterwarnings("ignore:.*DEPRECATED:DeprecationWarning")


@pytest.fixture(scope="module")
def http():
    with httpx.Client() as client:
        yield client


@pytest.fixture
def connect(standin, http):
    return lambda key: OpenRouter(api_key=key, server_url=standin.openrouter_url, client=http, retry_config=None)


@pytest.fixture
def admin(standin, connect):
    return connect(standin.management_key())


@pytest.fixture
def minted(admin):
    return admin.api_keys.create(name="run", limit=1, expires_at=datetime.now(UTC) + timedelta(hours=1))


@pytest.fixture
def user(connect, minted):
    return connect(minted.key)


def listed(admin, **query):
    return admin.api_keys.list(request=query).result.data


def chat(client, model=GLM, **request):
    return client.chat.send(model=model, messages=HELLO, **request)


def test_the_bill_agrees_inline_in_the_record_and_on_the_key(standin, user):
    reply = chat(user, f"{GLM}:exacto", provider={"only": ["z-ai"]})
    record = user.generations.get_generation(id=reply.id).data
    key = user.api_keys.get_current_key_metadata().data
    assert reply.usage.cost == record.total_cost == key.usage == standin.spend() > 0
    assert (reply.model, record.model, record.provider_name) == (GLM, f"{GLM}-20260801", "Z.AI")


def test_streams_and_responses_carry_their_cost(standin, user):
    *_, last_chunk = chat(user, stream=True)
    response = user.responses.send(model=GLM, input="Hello")
    assert [last_chunk.usage.cost, response.usage.cost] == [call.cost for call in standin.calls(model=GLM)]


def test_a_message_stream_has_its_cost_on_the_closing_delta(standin):
    claude = anthropic.Anthropic(auth_token=standin.key(), base_url=f"{standin.url}/api")
    stream = claude.messages.create(model=GLM, max_tokens=10, messages=HELLO, stream=True)
    # The SDK cannot parse the `data` event that OpenRouter sends after `message_stop`.
    events = {event.type: event for event in takewhile(lambda event: event.type != "message_stop", stream)}
    assert events["message_start"].message.id == stream.response.headers["x-generation-id"]
    assert not hasattr(events["message_start"].message.usage, "cost")
    assert events["message_delta"].usage.cost == standin.spend()


def test_records_and_usage_come_late(standin, user):
    standin.configure(generation_delay=600, usage_lag=1200)
    reply = chat(user)
    with pytest.raises(errors.NotFoundResponseError):
        user.generations.get_generation(id=reply.id)
    standin.configure(clock_offset=600)
    assert user.generations.get_generation(id=reply.id).data.total_cost == reply.usage.cost
    assert user.api_keys.get_current_key_metadata().data.usage == 0
    standin.configure(clock_offset=1200)
    assert user.api_keys.get_current_key_metadata().data.usage == reply.usage.cost


def test_byok_spend_is_the_fee_plus_the_upstream_cost(standin, user):
    standin.configure(byok=True)
    usage = chat(user).usage
    key = user.api_keys.get_current_key_metadata().data
    assert (key.usage, key.byok_usage) == (usage.cost, usage.cost_details.upstream_inference_cost)
    assert standin.spend() == pytest.approx(key.usage + key.byok_usage)


def test_a_key_stops_once_its_limit_is_spent(standin, user):
    standin.usage(input=20_000_000)
    chat(user)
    with pytest.raises(errors.ForbiddenResponseError, match="Key limit exceeded"):
        chat(user)


def test_an_expired_key_is_refused_and_listed_only_on_request(standin, admin, user):
    standin.configure(clock_offset=3601)
    with pytest.raises(errors.UnauthorizedResponseError):
        chat(user)
    assert listed(admin) == []
    assert len(listed(admin, include_expired=True)) == 1


def test_a_disabled_key_is_refused(admin, minted, user):
    assert admin.api_keys.update(hash=minted.data.hash, disabled=True).data.disabled
    with pytest.raises(errors.UnauthorizedResponseError):
        chat(user)


def test_a_deleted_key_works_until_the_deletion_spreads(standin, admin, minted, user):
    standin.configure(deletion_delay=600)
    assert admin.api_keys.delete(hash=minted.data.hash).propagation_seconds == 600
    chat(user)
    standin.configure(clock_offset=600)
    with pytest.raises(errors.UnauthorizedResponseError):
        chat(user)
    with pytest.raises(errors.NotFoundResponseError):
        admin.api_keys.get(hash=minted.data.hash)
    assert standin.openrouter_keys() == []


def test_each_kind_of_key_keeps_to_its_work(admin, user):
    with pytest.raises(errors.ForbiddenResponseError):
        chat(admin)
    with pytest.raises(errors.ForbiddenResponseError):
        user.api_keys.create(name="another")


def test_keys_are_paged_and_filtered_by_tag(standin, admin):
    standin.configure(page_size=2)
    for name in "abc":
        admin.api_keys.create(name=name, tags=[{"key": "owner", "value": name}])
    assert [len(listed(admin, offset=offset)) for offset in (0, 2, 4)] == [2, 1, 0]
    assert [key.name for key in listed(admin, tag="owner:b")] == ["b"]


def test_a_lost_reply_leaves_its_key(standin, admin):
    standin.disconnect(method="POST", path="/api/v1/keys", after_effect=True)
    with pytest.raises(httpx.RemoteProtocolError):
        admin.api_keys.create(name="orphan")
    assert [key["name"] for key in standin.openrouter_keys()] == ["orphan"]


def test_a_guardrail_bites_while_it_is_assigned(standin, admin, minted, user):
    guardrail = admin.guardrails.create(name="run", allowed_models=[GLM], allowed_providers=["novita"]).data
    assert admin.guardrails.get(id=guardrail.id).data.allowed_models == [f"{GLM}-20260801"]
    chat(user)
    admin.guardrails.bulk_assign_keys(id=guardrail.id, key_hashes=[minted.data.hash])
    [assignment] = admin.guardrails.list_guardrail_key_assignments(id=guardrail.id).result.data
    assert assignment.key_hash == minted.data.hash
    chat(user)
    with pytest.raises(errors.NotFoundResponseError):
        chat(user, "openai/gpt-5-mini")
    usable = user.models.list_for_user(security=operations.ListModelsUserSecurity(bearer=minted.key))
    assert [model.id for model in usable.result.data] == [GLM]
    admin.guardrails.delete(id=guardrail.id)
    chat(user)
    assert [call.served_by for call in standin.calls(model=GLM)] == ["deepinfra", "novita", "deepinfra"]


@pytest.mark.parametrize("fields", [{"limit_usd": 1}, {"allowed_providers": []}, {"allowed_models": ["no/such"]}])
def test_a_bad_guardrail_is_refused(admin, fields):
    with pytest.raises(errors.BadRequestResponseError):
        admin.guardrails.create(name="run", **fields)


@pytest.mark.parametrize(
    ("pins", "provider"),
    [
        ({}, "deepinfra"),
        ({"quantizations": ["fp8"]}, "z-ai"),
        ({"order": ["novita/fp8", "z-ai"]}, "novita"),
        ({"ignore": ["deepinfra", "Z.AI"]}, "novita"),
        ({"order": ["openai"]}, "deepinfra"),
    ],
)
def test_pins_choose_the_provider(standin, user, pins, provider):
    chat(user, provider=pins)
    assert standin.calls(api="chat")[0].served_by == provider


@pytest.mark.parametrize(
    "request_fields",
    [
        {"provider": {"order": ["openai"], "allow_fallbacks": False}},
        {
            "provider": {"only": ["novita"]},
            "tools": [{"type": "function", "function": {"name": "grade"}}],
            "tool_choice": "required",
        },
    ],
)
def test_pins_that_leave_no_endpoint_are_a_404(user, request_fields):
    with pytest.raises(errors.NotFoundResponseError):
        chat(user, **request_fields)


def test_the_stand_in_can_serve_outside_the_pins(standin, user):
    standin.configure(serve_from="deepinfra")
    reply = chat(user, provider={"only": ["z-ai"]})
    assert user.generations.get_generation(id=reply.id).data.provider_name == "DeepInfra"


def test_the_catalogue_is_consistent(user):
    assert GLM in [model.id for model in user.models.list().result.data]
    assert user.models.get(author="z-ai", slug="glm-5.3-flash:exacto").data.pricing.prompt == "0.00000006"
    slugs = {provider.name: provider.slug for provider in user.providers.list().data}
    endpoints = user.endpoints.list(author="z-ai", slug="glm-5.3-flash").data.endpoints
    assert [slugs[each.provider_name] for each in endpoints if each.quantization == "fp8"] == ["z-ai", "novita"]
