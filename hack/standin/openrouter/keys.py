"""Keys: made, listed, changed and deleted with a management key. Limits never reset here."""

import re
import secrets

from standin.account import Account, Key
from standin.errors import ApiError
from standin.exchange import Call, Json, Reply
from standin.openrouter.paging import page

WORKSPACE = "00000000-0000-4000-8000-000000000001"

_DEFAULTS: Json = {
    "disabled": False,
    "include_byok_in_limit": False,
    "tags": [],
    "workspace_id": WORKSPACE,
    **dict.fromkeys(["limit", "limit_reset", "expires_at", "creator_user_id", "external_user"]),
    **dict.fromkeys(["created_at", "updated_at", "last_used_at"]),
}
_SHARED_FIELDS = {"name", "limit", "limit_reset", "include_byok_in_limit", "tags", "workspace_id"}
_UTC_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)")


def create(account: Account, call: Call) -> Reply:
    account.require_management(call)
    fields = _accepted(call.body, _SHARED_FIELDS | {"expires_at", "creator_user_id"})
    if not fields.get("name"):
        raise ApiError(400, "name is required")
    key = account.add_key(fields["name"], f"sk-or-v1-{secrets.token_hex(32)}")
    key.minted = True
    key.fields = _DEFAULTS | fields | {"created_at": account.timestamp()} | account.settings.key_overrides
    return Reply({"data": view(account, key), "key": key.secret}, 201)


def list_all(account: Account, call: Call) -> Reply:
    account.require_management(call)
    listed = [key for key in live(account).values() if _is_listed(key, call.query, account.now())]
    return Reply({"data": page(account, call, [view(account, key) for key in reversed(listed)])})


def get(account: Account, call: Call) -> Reply:
    return Reply({"data": view(account, _addressed(account, call))})


def update(account: Account, call: Call) -> Reply:
    key = _addressed(account, call)
    if not (fields := _accepted(call.body, _SHARED_FIELDS | {"disabled"})):
        raise ApiError(400, "No fields to update")
    key.fields |= fields | {"updated_at": account.timestamp()}
    return Reply({"data": view(account, key)})


def delete(account: Account, call: Call) -> Reply:
    _addressed(account, call).deleted_at = account.now()
    return Reply({"deleted": True, "propagation_seconds": account.settings.deletion_delay})


def current(account: Account, call: Call) -> Reply:
    key = account.authenticate(call)
    hidden = {"hash", "name", "disabled", "tags", "created_at", "updated_at", "last_used_at", "external_user"}
    data = {name: value for name, value in view(account, key).items() if name not in hidden} | {
        "is_management_key": key.management,
        "is_provisioning_key": key.management,
        "is_free_tier": False,
        "organization_id": None,
        "allowed_data_regions": ["global"],
        "budgets": [],
        "effective_budget": None,
        "free_model_daily_requests": {"limit": 1000, "remaining": 1000, "used": 0},
        "rate_limit": {"requests": -1, "interval": "10s", "note": "Deprecated"},
    }
    return Reply({"data": data})


def account_credits(account: Account, call: Call) -> Reply:
    account.require_management(call)
    used = sum(key.totals[-1].credits for key in account.keys.values())
    return Reply({"data": {"total_credits": 10_000, "total_usage": used}})


def live(account: Account) -> dict[str, Key]:
    """The keys that the management API can see, by hash."""
    return {key.hash: key for key in account.keys.values() if key.minted and key.deleted_at is None}


def remaining(key: Key, as_of: float) -> float | None:
    if (limit := key.fields.get("limit")) is None:
        return None
    paid, byok = key.usage(as_of)
    return max(0.0, float(limit) - paid - (byok if key.fields["include_byok_in_limit"] else 0))


def view(account: Account, key: Key) -> Json:
    as_of = account.now() - account.settings.usage_lag
    totals = zip(("usage", "byok_usage"), key.usage(as_of), strict=True)
    spent = {name + period: usd for name, usd in totals for period in ("", "_daily", "_weekly", "_monthly")}
    identity = {"hash": key.hash, "label": key.label, "limit_remaining": remaining(key, as_of)}
    return _DEFAULTS | key.fields | identity | spent


def _addressed(account: Account, call: Call) -> Key:
    account.require_management(call)
    if key := live(account).get(call.params["hash"]):
        return key
    raise ApiError(404, "API key not found")


def _accepted(body: Json, names: set[str]) -> Json:
    fields = {name: value for name, value in body.items() if name in names}
    if (expiry := fields.get("expires_at")) is not None and not _UTC_TIME.fullmatch(str(expiry)):
        raise ApiError(400, "expires_at must be an ISO 8601 time in UTC, with seconds")
    if not isinstance(fields.get("limit"), int | float | None):
        raise ApiError(400, "limit must be a number")
    if fields.get("limit_reset") not in (None, "daily", "weekly", "monthly"):
        raise ApiError(400, "limit_reset must be daily, weekly, monthly or null")
    tags = fields.get("tags", [])
    if len(tags) > 5 or not all(0 < len(tag["key"]) <= 32 and 0 < len(tag.get("value") or "-") <= 64 for tag in tags):
        raise ApiError(400, "tags: at most 5, with keys of 1-32 characters and values of 1-64")
    return fields


def _is_listed(key: Key, query: dict[str, str], now: float) -> bool:
    tags = {form.lower() for tag in key.fields["tags"] for form in (tag["key"], f"{tag['key']}:{tag.get('value')}")}
    return (
        (not key.fields["disabled"] or query.get("include_disabled") == "true")
        and (not key.expired(now) or query.get("include_expired") == "true")
        and key.fields["workspace_id"] == query.get("workspace_id", WORKSPACE)
        and ("tag" not in query or query["tag"].lower() in tags)
    )
