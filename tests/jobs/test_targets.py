"""Whole jobs for recall, precision, tolerance and costs."""

import html
import json

import numpy as np
import polars as pl
import pytest
from jobs.world import edit
from targets.worlds import rare

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.planning.quoting import job_quote
from crowdcost.planning.terms import Terms
from crowdcost.policy.certify.allowances import ClassSizes
from crowdcost.policy.strategies import usual_strategies
from crowdcost.specification.targets import Targets

SOURCES = [cc.Source("judge", price=0.002), cc.Source("expert", price=1, expert=True)]
RARE = {"target_recall": {"spam": 0.9}, "target_precision": {"spam": 0.8}}
GRADES = ["poor", "fair", "good", "great", "best"]


class Spam:
    """A tenth of the tasks are spam. The judge's score is noisy, and it calls few of them so."""

    classes = ("ham", "spam")

    def __init__(self, size=3000):
        rng = np.random.default_rng(0)
        self.truth = (rng.random(size) < 0.1).astype(int)
        score = 3 * self.truth + rng.normal(size=size) - 2.5
        self.label, self.confidence = (score > 0).astype(int), np.abs(score)

    def finish(self, sources=SOURCES, declined=(), **settings):
        job, names = (
            cc.Job(range(len(self.truth)), classes=self.classes, sources=sources, seed=0, **settings),
            self.classes,
        )
        while (order := job.ask()) is not None:
            task, by_judge = order["task"].to_numpy(), (order["source"] == "judge").to_numpy()
            label = pl.Series(names).gather(np.where(by_judge, self.label[task], self.truth[task]))
            is_given = pl.Series(by_judge | ~np.isin(task, declined))
            job.tell(order.with_columns(label=pl.when(is_given).then(label), confidence=self.confidence[task]))
        result = job.result()
        return result, np.array([-1 if label is None else names.index(label) for label in result.tasks["label"]])

    def rates(self, final):
        found = ((final == 1) & self.truth).sum()
        return found / self.truth.sum(), found / (final == 1).sum()


class Ratings(Spam):
    classes = tuple(GRADES)

    def __init__(self, size=1500):
        rng = np.random.default_rng(0)
        self.truth, self.confidence = rng.integers(5, size=size), np.ones(size)
        self.label = np.clip(self.truth + rng.normal(0, 0.8, size).round().astype(int), 0, 4)


@pytest.fixture(scope="module")
def spam():
    return Spam()


def test_recall_and_precision_are_proven_together(spam, tmp_path):
    result, final = spam.finish(**RARE, folder=tmp_path)
    recall, precision = spam.rates(final)
    assert spam.rates(spam.label)[0] < 0.8
    assert result.certified and result.spent < 0.5 * 3000
    assert recall >= result.bounds["recall"]["spam"] >= 0.9
    assert precision >= result.bounds["precision"]["spam"] >= 0.8
    assert sum(count.rule_risk for count in result.certificate.counts) == pytest.approx(0.05)
    assert "a recall of at least 9" in " ".join(repr(result).split())
    assert cc.Job.open(tmp_path).status().certificate == result.certificate
    result.report(tmp_path / "page.html")
    page = html.unescape((tmp_path / "page.html").read_text())
    assert "Recall of 'spam'" in page and page.count("This spreadsheet formula") == 2


def test_recall_with_an_error_target_and_declined_tasks(spam):
    result, final = spam.finish(target_recall={"spam": 0.8}, target_error=0.04, declined=range(0, 3000, 300))
    assert result.certified
    reference = np.where(np.arange(3000) % 300, spam.truth, -1)
    assert (final[reference == 1] == 1).mean() >= 0.8 and (final != reference).mean() <= 0.04
    assert result.certificate.declined == (final == -1).sum() > 0


def test_costly_misses_are_bounded_in_their_cost(spam):
    result, final = spam.finish(target_error=0.25, costs={("spam", "ham"): 20})
    assert result.certified and result.spent < 0.5 * 3000
    assert (20 * (final < spam.truth) + (final > spam.truth)).mean() <= result.bounds["cost"] <= 0.25
    assert "a mean cost of at most 0.2" in " ".join(repr(result).split())


def test_a_tolerance_follows_the_order_of_the_classes_and_saves_money():
    world = Ratings()
    (exact, _), (near, final) = (world.finish(target_error=0.1, tolerance=grades) for grades in (None, 1))
    assert near.certified and near.spent < 0.5 * exact.spent
    assert (np.abs(final - world.truth) > 1).mean() <= near.bounds["error"] <= 0.1 < (final != world.truth).mean()
    assert np.bincount(final)[[0, 4]].min() > 0.1 * len(final)
    assert "differ by more than 1 grade from" in " ".join(repr(near).split())


def test_a_stopped_job_bounds_each_target_and_can_go_on(spam, tmp_path):
    result, final = spam.finish(**RARE, budget=200, folder=tmp_path)
    assert result.state == "stopped" and result.spent <= 200
    assert 0 < result.bounds["recall"]["spam"] <= spam.rates(final)[0]
    assert result.bounds["precision"]["spam"] <= spam.rates(final)[1]
    with pytest.raises(cc.InputError, match=r"target_recall cannot change now.*spam = 90%"):
        spam.finish(**RARE | {"target_recall": {"ham": 0.9, "spam": 0.9}}, budget=200, folder=tmp_path)
    assert spam.finish(**RARE | {"target_recall": {"spam": 0.8}}, folder=tmp_path)[0].certified


def test_with_no_experts_the_targets_are_named_and_unproven(spam):
    result, _ = spam.finish(SOURCES[:1], **RARE)
    assert (result.state, result.certified, result.bounds, len(result.tasks)) == ("done", False, {}, 3000)
    assert [(target.wanted, target.proven) for target in result.targets] == [(0.9, None), (0.8, None)]


@pytest.mark.parametrize(
    ("aims", "message"),
    [
        ({"target_recall": {"spam": 0.9}}, "Labelling every task 'spam' would meet"),
        ({"target_error": 0.1, "target_recall": {"scam": 0.9}}, "there is no class 'scam'"),
        ({"target_error": 0.1, "tolerance": 1}, "no label among .* can be a mistake"),
        ({"costs": {("spam", "ham"): 20}}, "A job needs a target_error"),
    ],
)
def test_a_senseless_target_is_refused_before_a_folder_is_made(aims, message, tmp_path):
    with pytest.raises(cc.InputError, match=message):
        cc.Job([1], classes=Spam.classes, sources=SOURCES, folder=tmp_path / "job", **aims)
    assert not (tmp_path / "job").exists()


def test_init_writes_the_targets_and_the_job_file_reads_them(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tasks.csv").write_text("task\na\nb\n")
    (tmp_path / "mine.csv").write_text("true;given;cost\npoor;best;7,5\n")
    flags = "--target-error 1.5 --tolerance 1 --costs mine.csv --target-recall poor=90% --price 0.1 --expert-price 1"
    assert command("init", "job", "--tasks", "tasks.csv", "--classes", ",".join(GRADES), *flags.split()).status == 0
    status = json.loads(command("status", "job", "--json").out)
    assert [(one["measure"], one["wanted"]) for one in status["targets"]] == [("cost", 1.5), ("recall", 0.9)]
    assert status["settings"]["order"] == GRADES
    assert status["settings"]["costs"] == [{"true": "poor", "given": "best", "cost": 7.5}]
    edit(tmp_path / "job", "recall.poor =", "recall.pour =")
    assert "no class 'pour'" in command("status", "job").err


def test_a_quote_from_an_earlier_pilot_knows_how_rare_the_class_is(monkeypatch):
    sizes, count = [], ClassSizes.of
    monkeypatch.setattr(ClassSizes, "of", lambda *given: sizes.append(found := count(*given)) or found)
    labels, truth = rare(300)
    aims = Targets.checked(target_recall={1: 0.8}, target_precision={1: 0.7})
    strategies = usual_strategies(by_source=False, has_experts=True, by_question=False)
    prices = {"price": 0.05, "expert_price": 0.6, "max_overlap": 3, "strategies": strategies}
    terms = Terms(tasks=5000, questions={ONLY: aims.for_classes([0, 1])}, level=0.9, **prices)
    assert job_quote({ONLY: cc.read(labels, gold=truth)._votes}, terms)
    assert sizes[0].size[1] == pytest.approx(5000 * truth["label"].mean(), rel=0.05)
