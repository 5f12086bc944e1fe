"""Exit codes that a pipeline can act on."""

PASSED, GATE_FAILED, INVALID_INPUT, OTHER_END = range(4)

_CODES = {
    "Passed": PASSED,
    "GateFailed": GATE_FAILED,
    "InvalidSpec": INVALID_INPUT,
    "DatasetInvalid": INVALID_INPUT,
    "CredentialsMissing": INVALID_INPUT,
}


def exit_code(reason: str) -> int:
    return _CODES.get(reason, OTHER_END)
