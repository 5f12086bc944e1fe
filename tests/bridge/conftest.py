from tests.bridge.gateways import gateway, trial_on  # noqa: F401
