"""What must hold of every EvalRun at every moment, so that Helm, Flux and Argo CD read it rightly."""

from tests.chart import argocd

# phase: Ready, the other conditions that are True, kstatus, Argo CD's health
RULES = {
    "Pending": ("Unknown", {"Reconciling"}, "InProgress", "Progressing"),
    "Running": ("Unknown", {"Reconciling"}, "InProgress", "Progressing"),
    "Settling": ("Unknown", {"Reconciling"}, "InProgress", "Progressing"),
    "Suspended": ("False", set(), "InProgress", "Suspended"),
    "Succeeded": ("True", {"Finished"}, "Current", "Healthy"),
    "Failed": ("False", {"Finished", "Stalled"}, "Failed", "Degraded"),
    "Cancelled": ("False", {"Finished", "Stalled"}, "Failed", "Degraded"),
}
FIXED_REASONS = {"Succeeded": "Passed"} | {phase: phase for phase in ("Running", "Settling", "Suspended", "Cancelled")}


def condition(status, kind="Ready"):
    """The condition of that type, or an empty dict."""
    return next((each for each in status.get("conditions", []) if each["type"] == kind), {})


def is_true(status, kind):
    return condition(status, kind).get("status") == "True"


def is_stale(resource):
    return resource.get("status", {}).get("observedGeneration") not in (None, resource["metadata"]["generation"])


def kstatus(resource):
    """The generic rules that `helm --wait` and Flux apply, in their order."""
    status = resource.get("status", {})
    if is_stale(resource) or is_true(status, "Reconciling"):
        return "InProgress"
    if is_true(status, "Stalled"):
        return "Failed"
    return "Current" if condition(status).get("status", "True") == "True" else "InProgress"


def check_run(run):
    status = run.get("status", {})
    where = f"EvalRun {run['metadata']['name']} with status {status}"
    expected = ("InProgress", "Progressing")
    if phase := status.get("phase"):
        ready, also_true, *verdicts = RULES[phase]
        conditions = status["conditions"]
        assert condition(status)["status"] == ready, where
        assert condition(status)["reason"] == FIXED_REASONS.get(phase, condition(status)["reason"]), where
        true = {each["type"] for each in conditions if each["status"] == "True"}
        assert true & {"Reconciling", "Stalled", "Finished"} == also_true, where
        assert {each["observedGeneration"] for each in conditions} == {status["observedGeneration"]}, where
        if not is_stale(run):
            expected = tuple(verdicts)
    assert (kstatus(run), argocd.health(run)[0]) == expected, where
