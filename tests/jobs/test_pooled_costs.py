"""Whole jobs whose mistakes have several costs, which their rules bound together."""

import re

import pytest
from jobs.test_staged_checks import TRUTH, answers, finish, job_in
from jobs.world import prose

import crowdcost as cc
from crowdcost.proof.error_kinds import ErrorKinds

AIMS = {"costs": {(1, 0): 4}, "target_error": 0.15, "rounds": 6, "seed": 0}


def delivered(folder, **settings):
    result = finish(job_in(folder, **AIMS | settings))
    result.tasks.write_csv(folder / "delivered.csv")
    cc.Job.open(folder).status().report(folder / "page.html")
    assert cc.verify(folder / "page.html", folder / "delivered.csv").holds
    return result


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    delivered(folder := tmp_path_factory.mktemp("pooled"))
    return folder


def test_the_page_works_the_bound_out_from_the_shares(pooled):
    result, page = cc.Job.open(pooled).result(), prose((pooled / "page.html").read_text())
    final, (dear, cheap) = result.tasks["label"].to_numpy(), result.certificate.counts
    assert result.certified and dear.pooled and cheap.pooled
    assert (4 * (final < TRUTH) + (final > TRUTH)).mean() <= result.bounds["cost"] <= 0.15
    assert f"cost more than 4 * {dear.allowed} + 1 * {cheap.allowed} in all is below 5%" in page
    dear_left, cheap_left = map(int, re.search(r"=\(4 \* (-?\d+) \+ 1 \* (-?\d+)\) / 1000", page).groups())
    assert (4 * dear_left + cheap_left) / 1000 == pytest.approx(result.bounds["cost"])


@pytest.mark.parametrize(
    ("figure", "changed"),
    [
        (r'"pooled":true', '"pooled":false'),
        (r'"allowed":\d+', '"allowed":1'),
        (r'"allowed":\d+', f'"allowed":{10**30}'),
        (r'"missed":\d+', '"missed":1'),
        (r'"cost":4(\.0)?,"spot', '"cost":0,"spot'),
        (r'"stop_at":\d+,"rule', '"stop_at":900,"rule'),
    ],
)
@pytest.mark.parametrize("places", [1, 2])
def test_verify_finds_a_figure_that_was_changed(pooled, tmp_path, figure, changed, places):
    page, count = re.subn(figure, changed, (pooled / "page.html").read_text(), count=places)
    (tmp_path / "page.html").write_text(page)
    assert count and not cc.verify(tmp_path / "page.html", pooled / "delivered.csv").holds


def test_a_job_whose_rules_were_fixed_apart_finishes_under_them(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(ErrorKinds, "pools", ())
        job = job_in(tmp_path, **AIMS)
        while (order := job.ask()) is not None and not job.status().certificate.counts[0].stages:
            job.tell(answers(order))
        fixed = [count.stages for count in job.status().certificate.counts]
    result = delivered(tmp_path)
    assert result.certified and [count.stages for count in result.certificate.counts] == fixed
    assert all(not count.pooled and count.missed <= count.allowed for count in result.certificate.counts)


def test_a_stopped_job_goes_on_to_its_target(tmp_path):
    assert delivered(tmp_path, budget=200).state == "stopped"
    result = delivered(tmp_path, budget=1000)
    assert result.certified


@pytest.mark.parametrize("is_pooled", [True, False])
def test_verify_accepts_more_cheap_mistakes_allowed_than_there_are_tasks(tmp_path, monkeypatch, is_pooled):
    if not is_pooled:
        monkeypatch.setattr(ErrorKinds, "pools", ())
    certificate = delivered(tmp_path, costs={(1, 0): 50}, target_error=3).certificate
    assert certificate.counts[1].allowed > certificate.tasks and certificate.counts[1].pooled == is_pooled
