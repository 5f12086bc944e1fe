"""What a provider's refusal is taken for, and which fix the user is told."""

from types import SimpleNamespace

import pytest

from evalrun.providers.errors import Kind, classify
from evalrun.providers.routes import PER_RUN


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("output_config.effort: bad", Kind.BAD_REQUEST),
        ("This model does not support the effort parameter.", Kind.BAD_REQUEST),
        ("cannot read 'make an effort'", Kind.BAD_INPUT),
    ],
)
def test_only_the_effort_option_is_a_fault_of_the_whole_run(message, kind):
    assert classify(400, message).kind is kind


def test_a_minted_key_at_its_limit_is_the_runs_budget():
    route = SimpleNamespace(key_source=PER_RUN, is_judge=True)
    assert (
        classify(403, "Key limit exceeded (total limit).").error(route).message.startswith("budget.judgeUSD is spent")
    )
