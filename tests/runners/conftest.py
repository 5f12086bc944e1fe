import pytest


@pytest.fixture(autouse=True)
def _patient_with_agents(monkeypatch):
    """An interrupted agent gets to report its cost, however busy the machine is."""
    monkeypatch.setattr("evalrun.runners.session.GRACE_SECONDS", 60)
