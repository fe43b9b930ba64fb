"""Whole jobs whose spot checks have two stages, and jobs that their budget stops just short of the target."""

import re

import numpy as np
import polars as pl
import pytest
from jobs.world import entries, prose
from scipy.stats import nbinom

import crowdcost as cc

TASKS = 1_000
SOURCES = [cc.Source("judge", price=0.001), cc.Source("experts", price=1.0, expert=True)]
_RNG = np.random.default_rng(0)
TRUTH, CONFIDENCE = _RNG.integers(2, size=TASKS), _RNG.random(TASKS)
JUDGED = TRUTH ^ (_RNG.random(TASKS) < 0.45 * (1 - CONFIDENCE) ** 3)  # Wrong on about 11%, most where it is unsure.


def job_in(folder, **settings):
    return cc.Job(range(TASKS), classes=[0, 1], sources=SOURCES, folder=folder, **{"target_error": 0.05, **settings})


def answers(order):
    task, by_judge = order["task"].to_numpy(), (order["source"] == "judge").to_numpy()
    confidence = pl.Series(np.where(by_judge, CONFIDENCE[task], np.nan)).fill_nan(None)
    return order.with_columns(label=np.where(by_judge, JUDGED[task], TRUTH[task]), confidence=confidence)


def finish(job):
    while (order := job.ask()) is not None:
        job.tell(answers(order))
    return job.result()


def stages(folder):
    return [facts["stage"] for _, facts, _ in entries(folder, "order")]


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    finish(job_in(folder, rounds=6, seed=0)).tasks.write_csv(folder / "delivered.csv")
    cc.Job.open(folder).status().report(folder / "page.html")
    return folder


def test_the_second_stage_orders_its_checks_in_one_round_and_no_task_twice(staged):
    job = cc.Job.open(staged)
    status, (count,) = job.status(), job.status().certificate.counts
    assert status.certified and stages(staged).count("checks") == 1 and status.rounds <= 6
    assert count.earlier_stages[0].check_rate < count.check_rate
    assert job.answers().filter(source="experts")["task"].is_unique().all()


def test_with_few_rounds_there_is_one_stage(tmp_path):
    (count,) = finish(job_in(tmp_path, rounds=5, seed=0)).certificate.counts
    assert count.earlier_stages == () and "checks" not in stages(tmp_path)


def test_the_pages_formula_gives_the_rules_risk(staged):
    formula = (
        r"=1 - SUMPRODUCT\(NEGBINOM\.DIST\(ROW\(A1:A51\) - 1, (\d+), ([\d.]+), FALSE\), "
        r"NEGBINOM\.DIST\(51 - ROW\(A1:A51\), (\d+), ([\d.]+), TRUE\)\)"
    )
    figures = [float(one) for one in re.search(formula, prose((staged / "page.html").read_text())).groups()]
    row = np.arange(1, 52)
    assert 0.0499 < 1 - nbinom.pmf(row - 1, *figures[:2]) @ nbinom.cdf(51 - row, *figures[2:]) <= 0.05


@pytest.mark.parametrize(
    "first_stage",
    [
        '"check_rate":0.01,"stop_at":1',
        '"check_rate":0,"stop_at":1',
        '"check_rate":0.9,"stop_at":1',
        '"check_rate":0.2,"stop_at":999',
        f'"check_rate":0.2,"stop_at":{10**30}',
    ],
)
def test_verify_works_through_both_stages(staged, tmp_path, first_stage):
    assert cc.verify(staged / "page.html", staged / "delivered.csv").holds
    changed, count = re.subn(r'(?<="earlier_stages":\[\{)[^}]*', first_stage, (staged / "page.html").read_text())
    (tmp_path / "page.html").write_text(changed)
    assert count and not cc.verify(tmp_path / "page.html", staged / "delivered.csv").holds


def test_a_job_that_stops_just_short_quotes_its_corrections_and_finishes_with_them(tmp_path):
    stopped = finish(job_in(tmp_path, budget=310, rounds=6, seed=10))
    assert stopped.state == "stopped" and 0.05 < stopped.bounds["error"] < 0.07
    assert stopped.quote.high < 1.5 * stopped.spent
    done = finish(job_in(tmp_path, budget=900, rounds=6, seed=10))
    assert done.certified and stopped.quote.low <= done.spent <= stopped.quote.high
    assert done.certificate.counts[0].sample_size == stopped.certificate.counts[0].sample_size


def test_a_page_that_allows_errors_under_no_rule_fails_the_check(staged, tmp_path):
    (page := tmp_path / "page.html").write_text(
        re.sub(r'"stop_at":\d+,"rule', '"stop_at":null,"rule', (staged / "page.html").read_text())
    )
    assert not cc.verify(page, staged / "delivered.csv").holds


def test_small_raises_are_quoted_as_too_small_and_do_not_make_a_large_one_dearer(tmp_path):
    for budget in (200, 202, 204, 206):
        job = job_in(tmp_path, budget=budget, rounds=6, seed=0)
        assert budget == 200 or job.quote().low > budget
        quote = finish(job).quote
    done = finish(job_in(tmp_path, budget=2 * TASKS, rounds=6, seed=0))
    assert done.certified and done.spent <= quote.high < TASKS
