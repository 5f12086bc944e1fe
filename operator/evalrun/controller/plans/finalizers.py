"""The finalizers that keep a run, its plan, the ledger and the management Secret around while a key is live."""

from evalrun.api.base import GROUP, Json
from evalrun.api.reasons import Wait
from evalrun.controller.plans.lookup import PlanId
from evalrun.controller.waiting import Waiting
from evalrun.kube.client import ApiError, Kube
from evalrun.kube.resources import Resource

KEYS_FINALIZER = f"{GROUP}/keys"


def secret_finalizer(plan: PlanId) -> str:
    """Plans may share a Secret, so each has its own."""
    return f"{KEYS_FINALIZER}-{plan.digest}"


async def hold(
    kube: Kube, resource: Resource, namespace: str, name: str, finalizer: str = KEYS_FINALIZER, *, uid: str = ""
) -> Json:
    while True:
        body = await _get(kube, resource, namespace, name, uid)
        if body is None or "deletionTimestamp" in body["metadata"]:
            raise Waiting(Wait.PLAN, f"{resource.kind} {namespace}/{name} is being deleted, so no key is minted")
        finalizers = body["metadata"].get("finalizers", [])
        if finalizer in finalizers:
            return body
        if patched := await _write(kube, resource, body, [*finalizers, finalizer]):
            return patched


async def let_go(
    kube: Kube, resource: Resource, namespace: str, name: str, finalizer: str = KEYS_FINALIZER, *, uid: str = ""
) -> Json | None:
    while (body := await _get(kube, resource, namespace, name, uid)) is not None:
        finalizers = body["metadata"].get("finalizers", [])
        if finalizer not in finalizers:
            return body
        if patched := await _write(kube, resource, body, [other for other in finalizers if other != finalizer]):
            return patched
    return None


async def _get(kube: Kube, resource: Resource, namespace: str, name: str, uid: str) -> Json | None:
    body = await kube.get(resource, namespace, name)
    return body if body and uid in ("", body["metadata"]["uid"]) else None


async def _write(kube: Kube, resource: Resource, body: Json, finalizers: list[str]) -> Json | None:
    """None when the object has changed or gone since it was read."""
    metadata = body["metadata"]
    patch = {"metadata": {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}}
    try:
        return await kube.patch(resource, metadata["namespace"], metadata["name"], patch)
    except ApiError as error:
        if error.conflict or error.missing:
            return None
        raise
