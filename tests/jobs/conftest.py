import os
import shutil
from datetime import timedelta

import pytest
from jobs.provider import KEY, SIZE, Provider
from jobs.studio import Studio
from jobs.world import RECORDED, World

import crowdcost as cc


@pytest.fixture
def world():
    return World()


@pytest.fixture
def waiting(world, tmp_path):
    """A `files` job whose pilot has been ordered."""
    folder = world.folder(tmp_path / "job")
    cc.Job.open(folder).run()
    return folder


@pytest.fixture
def provider(world, monkeypatch):
    """A model's server, its key in the environment, and retries that do not take long."""
    monkeypatch.setenv("LLM_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("crowdcost.connectors.llm.live_calls.FIRST_WAIT", 0.005)
    with Provider(world.truth) as server:
        yield server


@pytest.fixture
def simulated(monkeypatch):
    """A Label Studio, its token in the environment, short pages and retries, and answers that are taken at once."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("crowdcost.connectors.label_studio.client.FIRST_WAIT", 0.001)
    monkeypatch.setattr("crowdcost.connectors.label_studio.queue.PAGE", 7)
    monkeypatch.setattr("crowdcost.connectors.label_studio.GRACE", timedelta(seconds=-10))
    with Studio() as server:
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", server.token)
        yield server


@pytest.fixture(params=["simulated", *["real"] * bool(os.environ.get("LABEL_STUDIO"))])
def studio(request, simulated, monkeypatch):
    """Tests with this one also run on a real server, if there is one. That keeps the simulation honest."""
    server = simulated if request.param == "simulated" else request.getfixturevalue("real_studio")
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", server.token)
    return server


@pytest.fixture
def alone(provider, tmp_path):
    """Makes a job whose only source is the model, as the expert: one round, of every task."""
    return lambda top="", size=SIZE, **keys: provider.folder(tmp_path / "job", top, size, expert=True, **keys)


@pytest.fixture
def rehearsal(world, tmp_path):
    return world.folder(tmp_path / "job", RECORDED)


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    folder = World().folder(tmp_path_factory.mktemp("finished") / "job", RECORDED)
    assert cc.Job.open(folder).run().certificate.accepted
    return folder


@pytest.fixture
def finished(_finished, tmp_path):
    """The `rehearsal`, run to its end with no mishap."""
    return shutil.copytree(_finished, tmp_path / "finished")
