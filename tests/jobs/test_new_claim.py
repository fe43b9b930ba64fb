"""A new claim is one small class, and a line in the table."""

import numpy as np
import pytest
from jobs.world import run

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.claims import CLAIMS, Claim, Measurement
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

    def measurements(self):
        if not self.is_met():
            return []
        found = int((self.answers() == 0).sum())
        low, high = error_interval(found, SIZE, int(self.ledger.offered.sum()), 0.999)
        return [Measurement("share of the first class", found / SIZE, low, high)]


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setattr("crowdcost.jobs.claims.CLAIMS", [*CLAIMS, FirstClassShare])


def finished(world, folder):
    while (status := run(folder)[0]).state == "waiting":
        world.answer_sheets(folder)
    return status


def test_a_job_buys_for_a_claim_that_it_has_never_seen_and_reports_it(world, tmp_path):
    status = finished(world, world.folder(tmp_path / "job"))

    (share,) = status._measurements
    first = min(world.truth.values())
    assert share.low <= np.mean([label == first for label in world.truth.values()]) <= share.high
    assert (status.state, status.certified) == ("done", True)
    assert share.name in repr(status)
    status.report(tmp_path / "job.html")
    assert share.name in (tmp_path / "job.html").read_text()


def test_the_budget_binds_it_and_its_sample_leaves_the_certificate_alone(world, tmp_path):
    status = finished(world, world.folder(tmp_path / "job", top="budget = 250"))

    assert (status.state, status.certified) == ("stopped", True)
    assert 249 < status.spent <= 250
    assert not status.certificate.sampled
    assert not status._measurements
