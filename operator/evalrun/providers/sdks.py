"""Sends one request through the provider's own SDK, with the route's key, address and headers and no others."""

import asyncio
import gc
import os
import ssl
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

import orjson

from evalrun.api.base import Json
from evalrun.providers.errors import Failure, Kind
from evalrun.providers.routes import Route

CONNECT_SECONDS = 10
REPLY_SECONDS = 900
KEEPALIVE_SECONDS = 4
"""Under the 5 s of vLLM and LiteLLM. A call on a connection that they are closing would count as lost."""
_NO_KEY = "none"
"""The SDKs want some key, even for a server that checks none."""
_READ_BY_SDKS = ("ANTHROPIC_", "OPENAI_", "AWS_BEARER_TOKEN_BEDROCK")
GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: Any
    """Parsed, or as text if it is not JSON."""


class NoReplyError(Exception):
    def __init__(self, failure: Failure, *, sent: bool) -> None:
        super().__init__(failure.kind.name)
        self.failure = failure
        self.sent = sent
        """Whether the request may have reached the provider."""


Poster = Callable[[Json], Awaitable[Response]]


class Sdks:
    """The SDK clients of a process. Those of one SDK share a pool of connections."""

    def __init__(self) -> None:
        self._imports: dict[str, asyncio.Future[ModuleType]] = {}
        self._pools: dict[ModuleType, Any] = {}
        self._posters: dict[Route, Poster] = {}

    def warm(self, routes: Iterable[Route]) -> None:
        for route in routes:
            self._import(route)

    async def poster(self, route: Route) -> Poster:
        if route not in self._posters:
            sdk = await asyncio.shield(self._import(route))
            if route not in self._posters:
                self._posters[route] = _poster(sdk, route, self._pool(sdk))
        return self._posters[route]

    async def close(self) -> None:
        await asyncio.gather(*self._imports.values(), *(pool.aclose() for pool in self._pools.values()))

    def _import(self, route: Route) -> asyncio.Future[ModuleType]:
        name = "anthropic" if route.speaks_anthropic else "openai"
        if name not in self._imports:
            # One after another: the SDKs share packages, and two threads that import them can deadlock.
            self._imports[name] = asyncio.ensure_future(_import_after(list(self._imports.values()), name))
        return self._imports[name]

    def _pool(self, sdk: ModuleType) -> Any:
        import httpx2

        if sdk not in self._pools:
            self._pools[sdk] = sdk.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=KEEPALIVE_SECONDS),  # To aiohttp, no cap.
                timeout=httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
                follow_redirects=False,
            )
        return self._pools[sdk]


async def probe(url: str) -> str | None:
    """Why the server at this base address is not ready, if it is not. It is sent no key, so a 401 is an answer."""
    import aiohttp

    try:
        async with (
            aiohttp.ClientSession(trust_env=True, timeout=aiohttp.ClientTimeout(CONNECT_SECONDS)) as session,
            session.get(
                f"{url.rstrip('/')}/models", allow_redirects=False, ssl=ssl.create_default_context()
            ) as response,
        ):
            return f"status {response.status}" if response.status in (502, 503, 504) else None
    except (aiohttp.ClientError, TimeoutError) as error:
        return _in_words(error)


def google_credentials(route: Route) -> Any:
    """Those of the route's key file. None where there is no file, and Google's library looks for an identity."""
    import google.auth

    path = route.credential.cloud.get("GOOGLE_APPLICATION_CREDENTIALS")
    try:
        return google.auth.load_credentials_from_file(path, scopes=[GOOGLE_SCOPE])[0] if path else None  # type: ignore[no-untyped-call]
    except google.auth.exceptions.GoogleAuthError as error:
        raise Failure(Kind.REJECTED_KEY, None, f"it is no Google key file: {error.args[0]}").error(route) from None


def transport_failed(error: BaseException) -> NoReplyError:
    import aiohttp

    unsent = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
    return NoReplyError(Failure(Kind.RETRY, None, _in_words(error)), sent=not isinstance(error, unsent))


def no_cloud_token(error: Exception) -> NoReplyError:
    """The request never left, as Google's or Amazon's library gave no token."""
    passing = any(isinstance(cause, OSError) or getattr(cause, "retryable", False) for cause in _causes(error))
    return NoReplyError(Failure(Kind.RETRY if passing else Kind.REJECTED_KEY, None, _in_words(error)), sent=False)


async def _import_after(earlier: list[asyncio.Future[ModuleType]], name: str) -> ModuleType:
    await asyncio.gather(*earlier)
    return await asyncio.to_thread(_load, name)


def _load(name: str) -> ModuleType:
    sdk = import_module(name)
    gc.freeze()  # Its thousands of classes last, so the collector need not search them again.
    return sdk


def _poster(sdk: ModuleType, route: Route, pool: Any) -> Poster:
    """The SDKs' low-level `post` takes a plain body, and costs a fraction of their typed calls."""
    import httpx2

    with _variables_hidden():
        client = _client(sdk, route, pool)
    path = "/v1/messages" if route.speaks_anthropic else "/chat/completions"

    async def post(body: Json) -> Response:
        try:
            response = await client.post(path, body=body, cast_to=httpx2.Response)
        except sdk.APIStatusError as error:
            response = error.response
        except Exception as error:
            if no_reply := _no_reply(error, sdk, route):
                raise no_reply from None
            raise
        try:
            return Response(response.status_code, response.headers, orjson.loads(response.content))
        except orjson.JSONDecodeError:
            return Response(response.status_code, response.headers, response.text)

    return post


def _client(sdk: ModuleType, route: Route, pool: Any) -> Any:
    common = {"base_url": route.base_url, "default_headers": route.headers, "max_retries": 0, "http_client": pool}
    key, cloud = route.key or _NO_KEY, route.credential.cloud
    match route.provider, route.credential.kind:
        case "anthropic", "key":
            # Anthropic takes either header. Many gateways read only this one, which the SDK no longer sends.
            return sdk.AsyncAnthropic(api_key=key, **common | {"default_headers": {"x-api-key": key}})
        case "anthropic", _:
            return sdk.AsyncAnthropic(auth_token=key, **common)
        case "vertex", kind:
            identity = {"credentials": google_credentials(route)} if kind == "cloud" else {"access_token": key}
            return sdk.AsyncAnthropicVertex(region=route.region, project_id=route.project, **identity, **common)
        case "bedrock", "cloud":
            return sdk.AsyncAnthropicBedrock(
                aws_region=route.region,
                aws_access_key=cloud.get("AWS_ACCESS_KEY_ID"),
                aws_secret_key=cloud.get("AWS_SECRET_ACCESS_KEY"),
                aws_session_token=cloud.get("AWS_SESSION_TOKEN"),
                **common,
            )
        case "bedrock", _:
            return sdk.AsyncAnthropicBedrock(aws_region=route.region, api_key=key, **common)
    return sdk.AsyncOpenAI(api_key=key, **common)


@contextmanager
def _variables_hidden() -> Iterator[None]:
    """A new client reads headers, an organisation and more from the environment, whatever it is given."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_READ_BY_SDKS)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _no_reply(error: Exception, sdk: ModuleType, route: Route) -> NoReplyError | None:
    import aiohttp
    import httpx2

    causes = list(_causes(error))
    transport = next((cause for cause in causes if isinstance(cause, aiohttp.ClientError)), None)
    if transport or isinstance(error, sdk.APIConnectionError | httpx2.HTTPError):
        return transport_failed(transport or causes[-1])
    return no_cloud_token(error) if route.credential.kind == "cloud" else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _in_words(error: BaseException) -> str:
    return str(error) or type(error).__name__
