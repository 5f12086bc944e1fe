"""Every path that the stand-in serves."""

from standin.account import Account
from standin.errors import ApiError
from standin.exchange import Call, Reply
from standin.inference import count_tokens, infer, list_models
from standin.openrouter import catalogue, generations, guardrails, keys, routing
from standin.pipeline import Route

_VERTEX_MODELS = "{version:(?:v1/)?}projects/{project}/locations/{region}/publishers/anthropic/models"


def _not_found(account: Account, call: Call) -> Reply:
    raise ApiError(404, f"Not found: {call.method} {call.path}")


_OPENROUTER = [
    ("chat", "POST", "chat/completions", infer),
    ("messages", "POST", "messages", infer),
    ("responses", "POST", "responses", infer),
    ("generation", "GET", "generation", generations.get),
    ("key", "GET", "key", keys.current),
    ("key", "GET", "credits", keys.account_credits),
    ("keys", "POST", "keys", keys.create),
    ("keys", "GET", "keys", keys.list_all),
    ("keys", "GET", "keys/{hash}", keys.get),
    ("keys", "PATCH", "keys/{hash}", keys.update),
    ("keys", "DELETE", "keys/{hash}", keys.delete),
    ("guardrails", "POST", "guardrails", guardrails.create),
    ("guardrails", "GET", "guardrails", guardrails.list_all),
    ("guardrails", "GET", "guardrails/assignments/keys", guardrails.list_assignments),
    ("guardrails", "GET", "guardrails/{id}", guardrails.get),
    ("guardrails", "PATCH", "guardrails/{id}", guardrails.update),
    ("guardrails", "DELETE", "guardrails/{id}", guardrails.delete),
    ("guardrails", "GET", "guardrails/{id}/assignments/keys", guardrails.list_assignments),
    ("guardrails", "POST", "guardrails/{id}/assignments/keys", guardrails.assign),
    ("guardrails", "POST", "guardrails/{id}/assignments/keys/remove", guardrails.unassign),
    ("catalogue", "GET", "models", catalogue.list_models),
    ("catalogue", "GET", "models/user", routing.list_usable_models),
    ("catalogue", "GET", "model/{author}/{slug}", catalogue.get_model),
    ("catalogue", "GET", "models/{author}/{slug}/endpoints", catalogue.list_endpoints),
    ("catalogue", "GET", "providers", catalogue.list_providers),
    ("unknown", "*", "{rest:.*}", _not_found),
]

ROUTES = [
    Route("anthropic", "messages", "POST", "/v1/messages", infer),
    Route("anthropic", "count_tokens", "POST", "/v1/messages/count_tokens", count_tokens),
    Route("openai", "chat", "POST", "/v1/chat/completions", infer),
    Route("openai", "responses", "POST", "/v1/responses", infer),
    Route("openai", "models", "GET", "/v1/models", list_models),
    Route("vertex", "count_tokens", "POST", f"/{_VERTEX_MODELS}/count-tokens:rawPredict", count_tokens),
    Route("vertex", "messages", "POST", f"/{_VERTEX_MODELS}/{{model}}:{{verb:rawPredict|streamRawPredict}}", infer),
    Route("bedrock", "messages", "POST", "/model/{model:.+}/{verb:invoke|invoke-with-response-stream}", infer),
    Route("bedrock", "models", "GET", "/inference-profiles", _not_found),
    *(Route("openrouter", api, method, f"/api/v1/{path}", handler) for api, method, path, handler in _OPENROUTER),
    Route("unknown", "unknown", "*", "/{rest:.*}", _not_found),
]
