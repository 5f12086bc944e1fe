"""OpenRouter's bill for a request: inline, on the key, and as a record that can be looked up."""

import secrets

from standin.account import Account, Key
from standin.errors import ApiError
from standin.exchange import Answer, Call, Json, Reply
from standin.openrouter import catalogue
from standin.openrouter.catalogue import Endpoint

_BYOK_FEE = 0.05
_UNREPORTED = dict.fromkeys(
    [
        *("app_id", "cache_discount", "external_user", "generation_time", "http_referer", "latency"),
        *("moderation_latency", "native_finish_reason", "native_tokens_completion_images", "num_fetches"),
        *("num_input_audio_prompt", "num_media_completion", "num_media_prompt", "num_search_results", "preset_id"),
        *("provider_responses", "router", "service_tier", "upstream_id", "user_agent", "web_search_engine"),
        "workspace_id",
    ]
)


def record(account: Account, key: Key, call: Call, endpoint: Endpoint, answer: Answer) -> None:
    """Charge the key, and put OpenRouter's id, provider and cost on the answer."""
    now, byok, model = account.now(), account.settings.byok, catalogue.resolve(call.model)
    upstream = call.cost
    paid, billed_directly = (upstream * _BYOK_FEE, upstream) if byok else (upstream, 0)
    key.charge(now, paid, billed_directly)
    call.cost, call.served_by = paid + billed_directly, endpoint.provider
    answer.id, answer.model = f"gen-{int(now)}-{secrets.token_hex(10)}", model.id
    answer.extra = {"provider": catalogue.PROVIDERS[endpoint.provider]}
    if account.settings.inline_cost:
        # The upstream figure is present without BYOK too, where adding it would count the spend twice.
        parts = {"upstream_inference_prompt_cost": upstream, "upstream_inference_completions_cost": 0}
        if call.api == "responses":
            parts = {"upstream_inference_input_cost": upstream, "upstream_inference_output_cost": 0}
        details = {"upstream_inference_cost": upstream} | parts
        answer.extra_usage = {"cost": paid, "is_byok": byok, "cost_details": details}
    bill = {"total_cost": paid, "usage": paid, "is_byok": byok, "upstream_inference_cost": upstream}
    about = {"model": model.canonical_slug, "created_at": account.timestamp()}
    account.generations[answer.id] = (now, _UNREPORTED | _describe(call, answer) | about | bill)


def get(account: Account, call: Call) -> Reply:
    account.authenticate(call)
    if "id" not in call.query:
        raise ApiError(400, "id is required")
    made_at, data = account.generations.get(call.query["id"], (0, None))
    if data is None or account.now() < made_at + account.settings.generation_delay:
        raise ApiError(404, f"Generation {call.query['id']} not found")
    return Reply({"data": data})


def _describe(call: Call, answer: Answer) -> Json:
    return {
        "id": answer.id,
        "provider_name": answer.extra["provider"],
        "api_type": "completions",
        "origin": call.headers.get("http-referer", ""),
        "data_region": "global",
        "streamed": call.stream,
        "cancelled": False,
        "finish_reason": answer.finish_reason,
        "tokens_prompt": call.tokens.prompt,
        "tokens_completion": call.tokens.output,
        "native_tokens_prompt": call.tokens.prompt,
        "native_tokens_completion": call.tokens.output,
        "native_tokens_cached": call.tokens.cache_read,
        "native_tokens_reasoning": 0,
    }
