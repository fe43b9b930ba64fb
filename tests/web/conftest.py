import pytest
from web.office import TRUTH, Model, make


@pytest.fixture
def small(tmp_path):
    """A job of one round, in which the user answers every task."""
    return make(tmp_path / "job")


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("crowdcost.connectors.llm.live_calls.FIRST_WAIT", 0.005)
    with Model(TRUTH[400]) as server:
        yield server
