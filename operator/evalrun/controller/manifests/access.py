"""The account of a run's pods, and its one right: the pages of its namespace."""

from hashlib import sha256

from evalrun.api.base import GROUP, Json
from evalrun.api.spec import RunSpec
from evalrun.kube.resources import PAGES, ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS, Resource

NAME = "evalrun-bridge"


def account_name(spec: RunSpec) -> str:
    return spec.pod.service_account_name or NAME


def build_access(namespace: str, account: str) -> list[tuple[Resource, Json]]:
    """All runs of a namespace share these, so none owns them. An account of the user's own is only bound."""

    def manifest(resource: Resource, name: str, **fields: object) -> tuple[Resource, Json]:
        metadata = {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/managed-by": "evalrun"}}
        return resource, {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **fields}

    rule = {"apiGroups": [GROUP], "resources": [PAGES.plural], "verbs": ["get", "create", "update", "patch"]}
    binding = manifest(
        ROLE_BINDINGS,
        NAME if account == NAME else f"{NAME}-{sha256(account.encode()).hexdigest()[:8]}",
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": ROLES.kind, "name": NAME},
        subjects=[{"kind": SERVICE_ACCOUNTS.kind, "name": account, "namespace": namespace}],
    )
    own = [manifest(SERVICE_ACCOUNTS, NAME, automountServiceAccountToken=False)] if account == NAME else []
    # The API server checks a binding against its role, so the role comes first.
    return [*own, manifest(ROLES, NAME, rules=[rule]), binding]
