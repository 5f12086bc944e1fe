"""OpenRouter's public catalogue, kept for a minute so that many runs at once fetch it once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast
from urllib.parse import quote

from evalrun.providers.openrouter.client import Connections, OpenRouter, OpenRouterError, Record
from evalrun.providers.openrouter.routing import routing_key

_KEEP_SECONDS = 60

T = TypeVar("T")


class Endpoint(Record):
    tag: str
    quantization: str | None = None
    context_length: int | None = None
    max_completion_tokens: int | None = None
    supported_parameters: list[str] | None = None
    supports_tool_choice: dict[str, bool | None] | None = None
    status: int | None = None


class _Alias(Record):
    slug: str


class ListedModel(Record):
    id: str
    canonical_slug: str | None = None
    alias_target: _Alias | None = None


class _Endpoints(Record):
    endpoints: list[Endpoint]


class _Provider(Record):
    name: str
    slug: str


@dataclass(frozen=True)
class Entry:
    """What serves a model id. Behind an alias, that is its target."""

    id: str
    dated_slug: str
    endpoints: list[Endpoint]


class CatalogueCache:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._fetches: dict[tuple[str, str], tuple[float, asyncio.Future[Any]]] = {}

    async def providers(self, base_url: str) -> dict[str, str]:
        """Slugs by display name."""
        listed = await self._cached(base_url, "/providers", lambda api, path: api.get_list(_Provider, path))
        return {provider.name: provider.slug for provider in listed}

    async def entry(self, base_url: str, model: str) -> Entry | None:
        """None when OpenRouter has no such model."""
        listed = await self._cached(base_url, "/models", _index)
        # Of the variants, only `:free` is a listing of its own, with its own endpoints.
        name = routing_key(model) + (":free" if "free" in model.split(":")[1:] else "")
        try:
            found = listed.get(name) or await self._cached(
                base_url, f"/model/{quote(name, safe='/:')}", lambda api, path: api.get(ListedModel, path)
            )
        except OpenRouterError as error:
            if error.missing:
                return None
            raise
        if found.alias_target:
            found = listed.get(found.alias_target.slug, found)
        served = await self._cached(
            base_url, f"/models/{quote(found.id, safe='/:')}/endpoints", lambda api, path: api.get(_Endpoints, path)
        )
        return Entry(found.id, found.canonical_slug or found.id, served.endpoints)

    async def _cached(self, base_url: str, path: str, fetch: Callable[[OpenRouter, str], Awaitable[T]]) -> T:
        now = time.monotonic()
        self._fetches = {
            key: (at, future)
            for key, (at, future) in self._fetches.items()
            if not future.done() or (now - at < _KEEP_SECONDS and not future.exception())
        }
        if (base_url, path) not in self._fetches:
            self._fetches[base_url, path] = now, asyncio.ensure_future(fetch(self._connections.to(base_url), path))
        return cast(T, await asyncio.shield(self._fetches[base_url, path][1]))


async def _index(api: OpenRouter, path: str) -> dict[str, ListedModel]:
    models = await api.get_list(ListedModel, path)
    dated = {model.canonical_slug: model for model in models if model.canonical_slug and ":" not in model.id}
    return dated | {model.id: model for model in models}
