import pytest

from tests.cli.stored_runs import REPLIES, store


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """A run directory with a pass, a failure, an unscored trial, a failed agent, and hostile text. It has no cost."""
    return store(tmp_path_factory.mktemp("mixed"), "mixed", REPLIES).directory


@pytest.fixture(scope="session")
def rivals(tmp_path_factory):
    """Two priced runs of 12 cases, twice each. The second loses c0 to c6, and wins c11."""
    folder = tmp_path_factory.mktemp("rivals")
    good = {f"c{number}": "Paris" if number < 11 else "Lyon" for number in range(12)}
    bad = {f"c{number}": "Paris" if number > 6 else "Lyon" for number in range(12)}
    twice = {"repeats": 2, "concurrency": 4}
    return [
        store(folder / name, name, replies, usd, execution=twice).directory
        for name, replies, usd in (("old", good, 0.02), ("new", bad, 0.01))
    ]
