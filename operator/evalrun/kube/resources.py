"""The kinds of object that evalrun touches."""

from dataclasses import dataclass
from urllib.parse import quote

from evalrun.api.base import API_VERSION, RUN_LABEL, Json
from evalrun.api.names import RunId


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str

    @property
    def plural(self) -> str:
        return self.kind.lower() + "s"

    def path(self, namespace: str | None, name: str = "", subresource: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ("namespaces", namespace) if namespace else ()
        tail = (quote(part, safe="") for part in (*scope, self.plural, name, subresource) if part)
        return "/".join(("", root, self.api_version, *tail))


RUNS = Resource(API_VERSION, "EvalRun")
PLANS = Resource(API_VERSION, "ProviderPlan")
PAGES = Resource(API_VERSION, "EvalResult")
JOBS = Resource("batch/v1", "Job")
PODS = Resource("v1", "Pod")
SECRETS = Resource("v1", "Secret")
CONFIG_MAPS = Resource("v1", "ConfigMap")
EVENTS = Resource("v1", "Event")
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount")
ROLES = Resource("rbac.authorization.k8s.io/v1", "Role")
ROLE_BINDINGS = Resource("rbac.authorization.k8s.io/v1", "RoleBinding")


def child_of(run: RunId, resource: Resource, name: str, labels: dict[str, str] | None = None) -> Json:
    """The head of an object that a run owns. It inherits none of the run's labels, which GitOps tools track by."""
    owner = {"apiVersion": API_VERSION, "kind": RUNS.kind, "name": run.name, "uid": run.uid, "controller": True}
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {
            "name": name,
            "namespace": run.namespace,
            "labels": {RUN_LABEL: run.name, **(labels or {})},
            "ownerReferences": [owner],
        },
    }
