"""The models, their endpoints and the providers behind them. The figures are made up."""

from dataclasses import dataclass
from decimal import Decimal

from standin.account import Account
from standin.errors import ApiError
from standin.exchange import Call, Json, Reply
from standin.prices import GPT_5_MINI, HAIKU, SONNET, Price

PROVIDERS = {
    "anthropic": "Anthropic",
    "deepinfra": "DeepInfra",
    "google-vertex": "Google",
    "novita": "Novita",
    "openai": "OpenAI",
    "z-ai": "Z.AI",
}

_CREATED = 1780000000
_PARAMETERS = ["max_tokens", "temperature", "tools", "tool_choice", "response_format", "structured_outputs"]
_ARCHITECTURE = {
    "modality": "text->text",
    "input_modalities": ["text"],
    "output_modalities": ["text"],
    "instruct_type": None,
    "tokenizer": "Other",
}


@dataclass(frozen=True)
class Endpoint:
    tag: str
    price: Price
    quantization: str = "unknown"
    forces_tools: bool = True

    @property
    def provider(self) -> str:
        return self.tag.partition("/")[0]

    def is_named(self, name: str) -> bool:
        return name in (self.tag, self.provider, PROVIDERS[self.provider])


@dataclass(frozen=True)
class Model:
    id: str
    canonical_slug: str
    name: str
    context_length: int
    max_completion_tokens: int
    endpoints: list[Endpoint]


MODELS = [
    Model(
        "z-ai/glm-5.3-flash",
        "z-ai/glm-5.3-flash-20260801",
        "Z.AI: GLM 5.3 Flash",
        200_000,
        64_000,
        # The cheapest comes first and is what an unpinned request gets, so that a lost pin shows.
        [
            Endpoint("deepinfra/fp4", Price(0.06, 0.3, 0.012, 0.06), "fp4"),
            Endpoint("z-ai/fp8", Price(0.1, 0.4, 0.02, 0.1), "fp8"),
            Endpoint("novita/fp8", Price(0.12, 0.5, 0.024, 0.12), "fp8", forces_tools=False),
        ],
    ),
    Model(
        "openai/gpt-5-mini",
        "openai/gpt-5-mini-2025-08-07",
        "OpenAI: GPT-5 Mini",
        400_000,
        128_000,
        [Endpoint("openai", GPT_5_MINI)],
    ),
    Model(
        "anthropic/claude-sonnet-4.6",
        "anthropic/claude-4.6-sonnet-20260217",
        "Anthropic: Claude Sonnet 4.6",
        1_000_000,
        128_000,
        [Endpoint("anthropic", SONNET), Endpoint("google-vertex/global", SONNET)],
    ),
    Model(
        "anthropic/claude-haiku-4.5",
        "anthropic/claude-4.5-haiku-20251001",
        "Anthropic: Claude Haiku 4.5",
        200_000,
        64_000,
        [Endpoint("anthropic", HAIKU)],
    ),
]

_BY_NAME = {name: model for model in MODELS for name in (model.id, model.canonical_slug)}
_BY_NAME["~anthropic/claude-sonnet-latest"] = _BY_NAME["anthropic/claude-sonnet-4.6"]


def resolve(name: str, *, status_if_unknown: int = 400) -> Model:
    """The model behind a slug, a dated slug or an alias, with any `:variant` or `[1m]`."""
    if model := _BY_NAME.get(name.replace("[1m]", "").partition(":")[0]):
        return model
    raise ApiError(status_if_unknown, f"{name} is not a valid model ID")


def listing(models: list[Model]) -> Reply:
    return Reply(
        {"data": [_model_view(model) for model in models], "total_count": len(models), "links": {"next": None}}
    )


def list_models(account: Account, call: Call) -> Reply:
    return listing(MODELS)


def get_model(account: Account, call: Call) -> Reply:
    return Reply({"data": _model_view(_addressed(call))})


def list_endpoints(account: Account, call: Call) -> Reply:
    model = _addressed(call)
    about = {"id": model.id, "name": model.name, "created": _CREATED, "description": model.name}
    endpoints = [_endpoint_view(model, endpoint) for endpoint in model.endpoints]
    return Reply({"data": about | {"architecture": _ARCHITECTURE, "endpoints": endpoints}})


def list_providers(account: Account, call: Call) -> Reply:
    return Reply(
        {"data": [{"slug": slug, "name": name, "privacy_policy_url": None} for slug, name in PROVIDERS.items()]}
    )


def _addressed(call: Call) -> Model:
    return resolve(f"{call.params['author']}/{call.params['slug']}", status_if_unknown=404)


def _pricing(price: Price) -> dict[str, str]:
    names = ("prompt", "completion", "input_cache_read", "input_cache_write")
    return {name: f"{Decimal(str(usd)).scaleb(-6):f}" for name, usd in zip(names, price, strict=True)}


def _model_view(model: Model) -> Json:
    limits = {"context_length": model.context_length, "max_completion_tokens": model.max_completion_tokens}
    return {
        "id": model.id,
        "canonical_slug": model.canonical_slug,
        "name": model.name,
        "created": _CREATED,
        "context_length": model.context_length,
        "architecture": _ARCHITECTURE,
        "pricing": _pricing(model.endpoints[0].price),
        "top_provider": limits | {"is_moderated": False},
        "supported_parameters": _PARAMETERS,
        "endpoints": ["/api/v1/chat/completions", "/api/v1/messages", "/api/v1/responses"],
        "links": {"details": f"/api/v1/models/{model.canonical_slug}/endpoints"},
        **dict.fromkeys(["default_parameters", "per_request_limits", "supported_voices", "expiration_date"]),
    }


def _endpoint_view(model: Model, endpoint: Endpoint) -> Json:
    forces = endpoint.forces_tools
    return {
        "name": f"{PROVIDERS[endpoint.provider]} | {model.canonical_slug}",
        "provider_name": PROVIDERS[endpoint.provider],
        "tag": endpoint.tag,
        "model_id": model.id,
        "model_name": model.name,
        "quantization": endpoint.quantization,
        "context_length": model.context_length,
        "max_completion_tokens": model.max_completion_tokens,
        "pricing": _pricing(endpoint.price),
        "supported_parameters": _PARAMETERS,
        "supports_tool_choice": {"auto": True, "none": True, "function": forces, "required": forces},
        "supports_diarization": False,
        "supports_implicit_caching": False,
        "native_tools": {},
        "status": 0,
        **dict.fromkeys(["uptime_last_5m", "uptime_last_30m", "uptime_last_1d"], 100),
        **dict.fromkeys(["max_prompt_tokens", "latency_last_30m", "throughput_last_30m", "service_tier"]),
    }
