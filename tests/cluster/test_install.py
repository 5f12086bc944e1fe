"""The installed chart and the GitOps examples, against the real API server."""

import pytest

from tests.cluster.harness import ROOT, CommandFailed, load, manifest, run, wait_until

OPERATOR = "system:serviceaccount:evalrun-system:evalrun"


def may(namespace, user, *action):
    try:
        return namespace.kubectl("auth", "can-i", *action, "--as", user).strip() == "yes"
    except CommandFailed as refusal:
        if str(refusal).strip() != "no":
            raise
        return False


def test_helm_test_passes():
    assert "healthy" in run("helm", "test", "evalrun", "--namespace", "evalrun-system", "--logs")


def test_the_operator_reads_secrets_only_by_name(namespace):
    assert may(namespace, OPERATOR, "get", "secrets")
    assert not may(namespace, OPERATOR, "list", "secrets")
    assert not may(namespace, OPERATOR, "watch", "secrets")


@pytest.mark.parametrize(("role", "creates"), [("view", False), ("edit", True), ("admin", True)])
def test_the_standard_roles_cover_runs_but_never_their_verdicts(namespace, role, creates):
    namespace.kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", "someone")
    wait_until(lambda: may(namespace, "someone", "list", "evalresults"))
    assert may(namespace, "someone", "create", "evalruns") == creates
    assert not may(namespace, "someone", "patch", "evalruns", "--subresource=status")
    assert not may(namespace, "someone", "create", "evalresults")


def test_the_chart_is_accepted_where_pods_are_restricted(namespace):
    values = (
        f"crds.install=false,watchNamespaces={{{namespace.name}}},proxy.https=http://proxy:3128,trustedCA.injected=true"
    )
    chart = run("helm", "template", "second", str(ROOT / "charts/evalrun"), "-n", namespace.name, "--set", values)
    namespace.apply(manifest("ServiceAccount", "second-evalrun"))
    wait_until(lambda: namespace.get("serviceaccounts", "default"))
    # A Deployment that breaks Pod Security draws only a warning.
    namespace.kubectl("apply", "--server-side", "--dry-run=server", "--warnings-as-errors", "-f-", stdin=chart)


def test_the_argo_cd_hook_is_a_valid_run(namespace):
    created = namespace.kubectl("create", "--dry-run=server", "-f", str(ROOT / "examples/gitops/argocd-hook.yaml"))
    assert "smoke-" in created


def test_the_kustomize_example_is_a_valid_run(namespace):
    built = run("kustomize", "build", str(ROOT / "examples/gitops/kustomize"))
    assert "evalrun.evalrun.dev/capitals-" in namespace.kubectl("apply", "--dry-run=server", "-f-", stdin=built)


def test_the_nightly_account_may_create_its_run(namespace):
    namespace.apply("examples/gitops/nightly.yaml", flags=["--warnings-as-errors"])
    account = f"system:serviceaccount:{namespace.name}:nightly"
    wait_until(lambda: may(namespace, account, "create", "evalruns"))
    nightly = load("examples/gitops/nightly.yaml")[0]["data"]["run.yaml"]
    assert "nightly-" in namespace.kubectl("create", "--dry-run=server", "--as", account, "-f-", stdin=nightly)
