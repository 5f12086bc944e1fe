"""Admits a request on its key's limits, and picks the endpoint from its guardrail and pins."""

from standin.account import Account, Key
from standin.errors import ApiError
from standin.exchange import Call, Json, Question, Reply
from standin.openrouter import catalogue, guardrails, keys
from standin.openrouter.catalogue import Endpoint, Model


def route(account: Account, key: Key, call: Call, question: Question) -> Endpoint:
    guardrail = guardrails.of_key(account, key)
    _check_limits(key, guardrail, account.now())
    model = catalogue.resolve(call.model)
    if forced := account.settings.serve_from:
        return next((each for each in model.endpoints if each.is_named(forced)), model.endpoints[0])
    if not (permitted := _permitted(model, guardrail)):
        raise ApiError(404, "No endpoints available matching your guardrail restrictions and data policy.")
    if not (pinned := _pinned(permitted, call.body.get("provider") or {})):
        raise ApiError(404, f"No endpoints found for {model.id}.")
    if not (capable := [endpoint for endpoint in pinned if endpoint.forces_tools or not question.forced_tool]):
        raise ApiError(404, "No endpoints found that support the provided 'tool_choice' value.")
    return capable[0]


def list_usable_models(account: Account, call: Call) -> Reply:
    guardrail = guardrails.of_key(account, account.authenticate(call))
    return catalogue.listing([model for model in catalogue.MODELS if _permitted(model, guardrail)])


def _check_limits(key: Key, guardrail: Json, now: float) -> None:
    if key.management:
        raise ApiError(403, "Management keys cannot be used for inference")
    if keys.remaining(key, now) == 0:
        raise ApiError(403, "Key limit exceeded (total limit).")
    if (budget := guardrail.get("limit_usd")) is not None:
        paid, byok = key.usage(now)
        if paid + (byok if guardrail["include_byok_in_budgets"] else 0) >= budget:
            raise ApiError(403, "Guardrail budget exceeded.")


def _permitted(model: Model, guardrail: Json) -> list[Endpoint]:
    allowed, ignored = guardrail.get("allowed_models"), guardrail.get("ignored_models") or []
    if model.canonical_slug in ignored or (allowed and model.canonical_slug not in allowed):
        return []
    pins = {"only": guardrail.get("allowed_providers"), "ignore": guardrail.get("ignored_providers")}
    return _pinned(model.endpoints, pins)


def _pinned(endpoints: list[Endpoint], pins: Json) -> list[Endpoint]:
    only, ignore, order, quantizations = (pins.get(name) or [] for name in ("only", "ignore", "order", "quantizations"))
    eligible = [
        endpoint
        for endpoint in endpoints
        if (not only or any(map(endpoint.is_named, only)))
        and not any(map(endpoint.is_named, ignore))
        and (not quantizations or endpoint.quantization in quantizations)
    ]
    preferred = [endpoint for name in order for endpoint in eligible if endpoint.is_named(name)]
    return preferred if order and pins.get("allow_fallbacks") is False else preferred + eligible
