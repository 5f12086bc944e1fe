"""Sorts a provider's refusals by what can be done about them."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import orjson

from evalrun.api.reasons import Fault, Reason, RunError, budget_spent, shorten
from evalrun.providers.redaction import Redactor
from evalrun.providers.routes import PER_RUN, Route

MAX_RETRY_AFTER = 120.0


class Kind(Enum):
    RETRY = auto()
    RATE_LIMIT = auto()
    SPENT_KEY = auto()
    REJECTED_KEY = auto()
    BAD_REQUEST = auto()
    """An unknown model or a rejected option: every trial would meet it."""
    BAD_INPUT = auto()
    """Too long, or filtered: it is about this one request."""


_TRANSIENT_402 = re.compile(r"in_flight_budget|in-flight")
_SPENT = re.compile(
    r"insufficient_quota|billing_hard_limit|key limit exceeded|credit balance is too low|insufficient credits"
    r"|budget_exceeded|budget (limit )?(has been )?exceeded|exceeded ?budget|reached your specified .*usage limits"
)
_REJECTED = re.compile(r"api key not valid|api_key_invalid|invalid_api_key|no connected db")
_QUOTES_REQUEST = re.compile(r"""flagged_input|\binput\\*["']:|input_value=|invalid value|unknown parameter""")
_ABOUT_INPUT = re.compile(
    r"context[ _]?(length|window|size|limit)|too long|too many tokens|request[ _]too[ _]large|maximum model length"
    r"|flagged|moderation|content[ _]?(filter|policy|management)|invalid_prompt|request blocked"
)
_ABOUT_REQUEST = re.compile(
    r"model_not_found|(unknown|invalid|no such|not a valid) model|model\b.{0,120}(not found|not exist|is invalid)"
    r"|unsupported|not supported|unrecognized|unknown (parameter|field)|not permitted|deprecated"
    r"|temperature|top_p|max_(completion_)?tokens|[._]effort|effort parameter|\bseed\b|stop_sequences"
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}
_CODE_ABOUT_INPUT = re.compile(r"context_length|invalid_prompt|policy|image")
"""A Responses stream that fails gives a code, and no type or status."""
_ENDINGS = {
    Kind.SPENT_KEY: (Reason.BUDGET_EXCEEDED, "{host} says that {key} is spent; raise its limit or add credit"),
    Kind.REJECTED_KEY: (Reason.CREDENTIALS_REJECTED, "{host} rejected {key}; supply one that may call {model}"),
    Kind.BAD_REQUEST: (Reason.INVALID_SPEC, "{host} refused {model}; check the id, its options and the address"),
}


class InputRefused(Fault):
    """The provider will not take this one request."""


@dataclass(frozen=True, slots=True)
class Failure:
    kind: Kind
    status: int | None
    """None where no reply came."""
    message: str
    """The provider's own words, which may quote the key."""
    retry_after: float | None = None

    @property
    def retryable(self) -> bool:
        return self.kind in (Kind.RETRY, Kind.RATE_LIMIT)

    @property
    def refuses_image(self) -> bool:
        """An agent's broken image is "unsupported" too, and must not pass for a fault of the whole run."""
        return self.kind is Kind.BAD_REQUEST and "image" in self.message.lower()

    def once_answered(self) -> "Failure":
        """The same failure from a model that has answered before: it is about this one request, or will pass."""
        if self.kind is not Kind.BAD_REQUEST:
            return self
        return replace(self, kind=Kind.RETRY if self.status == 404 else Kind.BAD_INPUT)

    def describe(self, route: Route) -> str:
        words = shorten(
            " ".join(Redactor([route.key, *route.credential.cloud.values()]).text(self.message).split()), 500
        )
        return f"{self.status}: {words}" if self.status else words

    def error(self, route: Route, *, final: bool = False) -> RunError | Fault:
        """What to raise for it. `final` says that the attempts are used up."""
        if self.kind not in _ENDINGS:
            message = f"{route.model} at {route.host} failed ({self.describe(route)})"
            return Fault(message, final=final) if self.retryable else InputRefused(message, final=True)
        # A minted key's limit is the run's cap. The account behind it may run dry too.
        if self.kind is Kind.SPENT_KEY and route.key_source == PER_RUN and "key limit" in self.message.lower():
            return budget_spent(by_judges=route.is_judge)
        reason, template = _ENDINGS[self.kind]
        key = f"the key ({route.key_source})" if route.key_source else "a call with no key"
        advice = template.format(host=route.host, key=key, model=route.model)
        return RunError(reason, f"{route.role}: {advice} ({self.describe(route)})")


NOT_THE_API = Failure(Kind.RETRY, None, "the reply is not the API's; check that the address is right")


def classify(status: int | None, body: Any, headers: Mapping[str, str] | None = None) -> Failure:
    """`body` is the reply, parsed or not, or an agent's account of it. For an error inside a 200, pass 200."""
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    if isinstance(body, str):
        with suppress(orjson.JSONDecodeError):
            body = orjson.loads(body)
    error = error_in(body) or body
    if status == 200:
        status = _inner_status(error)
    details = error if isinstance(error, str) else orjson.dumps(error).decode()
    wait = retry_after(headers or {}, time.time())
    return Failure(_kind(status, details.lower(), wait), status, _message(error) or details, wait)


def error_in(body: Any) -> Any:
    """The error that a reply or a stream's event holds, whatever its status. None if it holds none."""
    if not isinstance(body, dict):
        return None
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    broke_off = "the reply broke off" if choice.get("finish_reason") == "error" else None
    return body.get("error") or choice.get("error") or broke_off


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """How long the provider asks us to wait, within reason. `now` is in seconds since the epoch."""
    text = headers.get("retry-after") or headers.get("Retry-After")
    if not text:
        return None
    try:
        seconds = float(text)
    except ValueError:
        from email.utils import mktime_tz, parsedate_tz

        seconds = mktime_tz(date) - now if (date := parsedate_tz(text)) else math.nan
    return None if math.isnan(seconds) else min(max(seconds, 0), MAX_RETRY_AFTER)


def _kind(status: int | None, text: str, wait: float | None) -> Kind:
    if status == 402:
        return Kind.RATE_LIMIT if wait is not None or _TRANSIENT_402.search(text) else Kind.SPENT_KEY
    if status is not None and (status >= 500 or status in (408, 409, 424, 425)):
        return Kind.RETRY
    if status == 401:
        return Kind.REJECTED_KEY
    # What an error quotes of a case or an agent must not pass for the provider's word on the key, and end the run.
    own_words = _QUOTES_REQUEST.split(text, maxsplit=1)[0]
    if _SPENT.search(own_words):
        return Kind.SPENT_KEY
    if status == 429:
        return Kind.BAD_INPUT if "request too large" in text else Kind.RATE_LIMIT
    if status == 413 or _ABOUT_INPUT.search(text):
        return Kind.BAD_INPUT
    if status == 403 or _REJECTED.search(own_words):
        return Kind.REJECTED_KEY
    if status is None:
        return Kind.RETRY
    return Kind.BAD_INPUT if status in (400, 422) and not _ABOUT_REQUEST.search(text) else Kind.BAD_REQUEST


def _inner_status(error: Any) -> int:
    if not isinstance(error, dict):
        return 502
    code = str(error.get("code"))
    if code.isdecimal() and int(code) >= 400:
        return int(code)
    if _CODE_ABOUT_INPUT.search(code):
        return 400
    return _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(str(error.get("type")), 502)


def _message(error: Any) -> str:
    if not isinstance(error, dict):
        return ""
    metadata = error.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    return ": ".join(str(part) for part in (error.get("message"), upstream) if part)
