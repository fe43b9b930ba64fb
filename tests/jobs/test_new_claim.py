"""A new claim is one small class, and a line in the table."""

import numpy as np
import pytest
from jobs.world import run

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.claims import CLAIMS, Claim
from crowdcost.jobs.store import JobStore
from crowdcost.policy.history import JobOrder
from crowdcost.proof.audit.random_sample import error_interval
from crowdcost.proof.certificate import sample

SIZE = 300


class FirstClassShare(Claim):
    """The share of tasks that the experts would give the first class, from a simple random sample."""

    name = "share"

    def order(self, state):
        if self.orders:
            return None
        task = np.flatnonzero(state.offered)
        drawn = sample(task, np.zeros(len(task), np.int32), SIZE, 0.05, state.coin_seed)
        wanted = task[drawn.checked & state.is_unasked[task]]
        return JobOrder(wanted, state.expert_codes(wanted), stage="experts", frozen=drawn)

    def answers(self):
        drawn = self.orders[0].frozen
        return self.ledger.reference.answer[drawn.task[drawn.checked]]

    def is_met(self):
        return bool(self.orders) and (self.answers() != UNKNOWN).all()

    def interval(self):
        return error_interval(int((self.answers() == 0).sum()), SIZE, int(self.ledger.offered.sum()), 0.999)


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setattr("crowdcost.jobs.claims.CLAIMS", [*CLAIMS, FirstClassShare])


def claim_in(folder):
    return FirstClassShare(JobStore(folder).ledger)


def finished(world, folder):
    while (status := run(folder)[0]).state == "waiting":
        world.answer_sheets(folder)
    return status


def test_a_job_buys_for_a_claim_that_it_has_never_seen(world, tmp_path):
    status = finished(world, world.folder(tmp_path / "job"))

    low, high = claim_in(tmp_path / "job").interval()
    first = min(world.truth.values())
    assert low <= np.mean([label == first for label in world.truth.values()]) <= high
    assert (status.state, status.certified) == ("done", True)


def test_the_budget_binds_it_and_its_sample_leaves_the_certificate_alone(world, tmp_path):
    status = finished(world, world.folder(tmp_path / "job", top="budget = 250"))

    assert (status.state, status.certified) == ("stopped", True)
    assert 249 < status.spent <= 250
    assert not status.certificate.sampled
    assert not claim_in(tmp_path / "job").is_met()
