"""Guardrails, and their assignment to keys."""

import uuid

from standin.account import Account, Key
from standin.errors import ApiError
from standin.exchange import Call, Json, Reply
from standin.openrouter import catalogue, keys
from standin.openrouter.paging import page

_ZDR = [f"enforce_zdr_{group}" for group in ("anthropic", "openai", "google", "xai", "other")]
_DEFAULTS: Json = {
    "include_byok_in_budgets": False,
    "workspace_id": keys.WORKSPACE,
    **dict.fromkeys(["name", "description", "limit_usd", "reset_interval", "enforce_zdr", *_ZDR]),
    **dict.fromkeys(["allowed_providers", "allowed_models", "ignored_providers", "ignored_models"]),
}


def create(account: Account, call: Call) -> Reply:
    account.require_management(call)
    fresh = _DEFAULTS | {"id": str(uuid.uuid4()), "created_at": account.timestamp(), "updated_at": None}
    guardrail = _changed(fresh, call.body) | account.settings.guardrail_overrides
    account.guardrails[guardrail["id"]] = guardrail
    return Reply({"data": guardrail}, 201)


def list_all(account: Account, call: Call) -> Reply:
    account.require_management(call)
    workspace = call.query.get("workspace_id", keys.WORKSPACE)
    listed = [guardrail for guardrail in account.guardrails.values() if guardrail["workspace_id"] == workspace]
    return Reply({"data": page(account, call, listed), "total_count": len(listed)})


def get(account: Account, call: Call) -> Reply:
    return Reply({"data": _addressed(account, call)})


def update(account: Account, call: Call) -> Reply:
    guardrail = _addressed(account, call)
    guardrail |= _changed(guardrail, call.body) | {"updated_at": account.timestamp()}
    return Reply({"data": guardrail})


def delete(account: Account, call: Call) -> Reply:
    guardrail = _addressed(account, call)
    for key in account.keys.values():
        if of_key(account, key) is guardrail:
            key.assignment = None
    del account.guardrails[guardrail["id"]]
    return Reply({"deleted": True})


def assign(account: Account, call: Call) -> Reply:
    guardrail = _addressed(account, call)
    named = _named_keys(account, call)
    for key in named:
        key.assignment = {
            "id": str(uuid.uuid4()),
            "guardrail_id": guardrail["id"],
            "key_hash": key.hash,
            "key_name": key.fields["name"],
            "key_label": key.label,
            "assigned_by": None,
            "created_at": account.timestamp(),
        }
    return Reply({"assigned_count": len(named)})


def unassign(account: Account, call: Call) -> Reply:
    guardrail = _addressed(account, call)
    holders = [key for key in _named_keys(account, call) if of_key(account, key) is guardrail]
    for key in holders:
        key.assignment = None
    return Reply({"unassigned_count": len(holders)})


def list_assignments(account: Account, call: Call) -> Reply:
    account.require_management(call)
    listed = [key.assignment for key in keys.live(account).values() if key.assignment]
    if "id" in call.params:
        wanted = _addressed(account, call)["id"]
        listed = [assignment for assignment in listed if assignment["guardrail_id"] == wanted]
    return Reply({"data": page(account, call, listed), "total_count": len(listed)})


def of_key(account: Account, key: Key) -> Json:
    """The key's guardrail, or an empty one."""
    return account.guardrails[key.assignment["guardrail_id"]] if key.assignment else {}


def _addressed(account: Account, call: Call) -> Json:
    account.require_management(call)
    if guardrail := account.guardrails.get(call.params["id"]):
        return guardrail
    raise ApiError(404, "Guardrail not found")


def _named_keys(account: Account, call: Call) -> list[Key]:
    known, hashes = keys.live(account), call.body.get("key_hashes")
    if not hashes or not known.keys() >= set(hashes):
        raise ApiError(400, "key_hashes must name existing keys")
    return [known[key_hash] for key_hash in hashes]


def _changed(guardrail: Json, body: Json) -> Json:
    result = guardrail | {name: value for name, value in body.items() if name in _DEFAULTS}
    if not 0 < len(result["name"] or "") <= 200 or len(result["description"] or "") > 1000:
        raise ApiError(400, "name must have 1-200 characters, and description at most 1000")
    if [] in (result["allowed_models"], result["allowed_providers"]):
        raise ApiError(400, "An allow list must be null or not empty")
    if result["limit_usd"] is not None and result["reset_interval"] is None:
        raise ApiError(400, "limit_usd requires reset_interval")
    for name in ("allowed_models", "ignored_models"):
        result[name] = result[name] and [catalogue.resolve(slug).canonical_slug for slug in result[name]]
    return result | {name: result["enforce_zdr"] for name in _ZDR if result[name] is None}
