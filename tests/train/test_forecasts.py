import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdcost as cc
from crowdcost import theory
from crowdcost.core.labels import UNKNOWN
from crowdcost.planning.training.estimates import Accuracy, extrapolate
from crowdcost.planning.training.ladder import Climb, ladder
from crowdcost.planning.training.learners import NAMES, Learner
from crowdcost.planning.training.scoring import AnswerKey

EXAMPLES = Path(__file__).parents[2] / "examples"


class Nearest(ClassifierMixin, BaseEstimator):
    """Copies the nearest label. On classes far apart, it is right as often as its labels are."""

    def fit(self, x, y):
        self.x_, self.y_ = x[:, 0], y
        return self

    def predict(self, x):
        assert not np.isin(x[:, 0], self.x_).any(), "an instance was both trained and tested on"
        return self.y_[np.abs(x[:, :1] - self.x_).argmin(axis=1)]


class Centres(ClassifierMixin, BaseEstimator):
    """Picks the nearest class mean, so that noise averages out."""

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([x[y == name].mean(axis=0) for name in self.classes_])
        return self

    def predict(self, x):
        return self.classes_[((x[:, None] - self.means_) ** 2).sum(axis=2).argmin(axis=1)]


def apart(truth):
    return (100 * truth + np.random.default_rng(0).normal(size=len(truth)))[:, None]


def blurred(size, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=size)
    return {"features": rng.normal(size=(size, 30)) + 0.6 * truth[:, None], "truth": truth}


def plan(labels=None, **options):
    return cc.plan_training(labels, **{"price": 1, "trials": 10, "estimator": Nearest(), **options})


@pytest.mark.parametrize("classes", [2, 6])
def test_a_model_that_copies_its_labels_scores_as_the_majority_does(classes):
    truth = np.arange(1200) % classes
    found = plan(features=apart(truth), truth=truth, accuracy=0.6, budget=900, overlaps=[1, 3, 9], expert_price=10)
    exact = [1 - theory.majority_error(0.6, overlap, classes=classes) for overlap in (1, 3, 9)]
    assert found.table["accuracy"].to_list() == pytest.approx([*exact, 1], abs=0.04)
    assert found.table["instances"].to_list() == [900, 300, 100, 90]
    assert (found.best.strategy, found.basis) == ("expert", "truth")
    assert not found.table["tied"].any()


def test_hard_instances_limit_what_repeats_give():
    truth = np.arange(600) % 2
    options = {"features": apart(truth), "truth": truth, "accuracy": 0.7, "budget": 6000, "overlaps": [15]}
    assert plan(**options, hard=0.5).best.accuracy < plan(**options).best.low


def test_a_model_that_averages_noise_away_wants_more_instances():
    found = plan(**blurred(1500), estimator=Centres(), accuracy=0.8, budget=300, overlaps=[1, 15])
    assert found.best.overlap == 1


def test_equal_splits_are_called_tied():
    found = plan(**blurred(300), estimator=Centres(), accuracy=1, budget=1e4, max_instances=200, overlaps=[1, 3])
    assert (found.best.overlap, found.best.cost) == (1, 200)
    assert found.table["tied"].to_list() == [False, True]
    assert "cannot be told apart from overlap 3" in str(found)


def fresh_accuracy(instances, draws=200):
    pool, test, rng = blurred(20_000, 1), blurred(2000, 2), np.random.default_rng(3)
    bought = (rng.choice(20_000, instances, replace=False) for _ in range(draws))
    models = (
        Centres().fit(pool["features"][rows], pool["truth"][rows] ^ (rng.random(instances) > 0.8)) for rows in bought
    )
    return np.array([model.score(test["features"], test["truth"]) for model in models])


def test_the_least_budget_for_a_target_holds_on_fresh_data():
    options = {**blurred(1000), "estimator": Centres(), "accuracy": 0.8, "overlaps": [1, 15], "trials": 30}
    best = plan(**options, target_accuracy="85%").best
    assert best.overlap == 1
    assert np.mean(fresh_accuracy(best.instances) >= 0.85) > 0.85
    assert np.mean(fresh_accuracy(best.instances // 2) >= 0.85) < 0.85


def test_a_target_out_of_reach():
    found = plan(**blurred(200), estimator=Centres(), accuracy=0.8, target_accuracy=0.999, overlaps=[1, 3])
    assert found.best is None
    notes = ["misses the target" if high < 0.999 else "may miss the target" for high in found.table["high"]]
    assert found.table["note"].to_list() == notes
    assert str(found).startswith("No split is sure to reach 99.9%")
    assert "Lower the target" in str(found)


def test_a_target_that_may_be_reached_gets_a_next_step():
    options = {**blurred(200), "estimator": Centres(), "accuracy": 0.8, "overlaps": [1], "max_instances": 900}
    most = plan(**options, budget=900).best
    found = plan(**options, target_accuracy=(most.low + most.accuracy) / 2)
    assert found.table.select("instances", "note").row(0) == (900, "may miss the target")
    for words in ("The cheapest with an even chance is", "plan again with", "900 instances, all that exist"):
        assert words in " ".join(str(found).split())


def test_a_target_on_the_flat_of_the_curve_is_called_borderline():
    options = {**blurred(200), "estimator": Centres(), "accuracy": 0.8, "overlaps": [1]}
    assert "Borderline" in str(plan(**options, target_accuracy=plan(**options, budget=1200).best.low))


@pytest.mark.parametrize("needed", [1, 37, 400, 401, 2999, 3001])
def test_a_climb_finds_the_first_size_that_is_enough(needed):
    sizes = ladder(400, 3000)
    climb = Climb(sizes, 400)
    while size := climb.next_size():
        climb.record(size, reaches=size >= needed)
    assert climb.has_reached == (needed <= 3000)
    assert climb.instances == next((size for size in sizes if size >= needed), 3000)


def test_an_overlap_is_given_up_before_it_trains_on_many_instances_in_vain():
    truth = np.arange(5200) % 2
    found = plan(features=apart(truth), truth=truth, accuracy=0.75, target_accuracy=0.78, overlaps=[1, 3])
    assert found.best.overlap == 3
    assert found.table["note"][0] == "given up at twice the best cost"
    assert 2 * found.best.cost <= found.table["cost"][0] < 4160


def test_more_instances_never_lower_the_low_end():
    smaller, largest = (Accuracy(mean, np.roll([0.02, 0], place), 0, 100) for place, mean in enumerate((0.79, 0.8)))
    lows = [extrapolate(smaller, largest, times, 0.5).interval(0.9)[0] for times in (1.1, 2, 4, 8)]
    assert largest.interval(0.9)[0] <= lows[0]
    assert lows == sorted(lows)


def test_it_extrapolates_only_so_far():
    options = {**blurred(150), "estimator": Centres(), "accuracy": 0.8, "overlaps": [1]}
    near, far = plan(**options, budget=600), plan(**options, budget=1300)
    assert near.best.extrapolated
    assert near.best.low < fresh_accuracy(600, 20).mean() < near.best.high
    assert "extrapolated from models trained on 120 instances" in " ".join(str(near).split())
    assert far.best is None
    assert far.table["note"].to_list() == ["too far to extrapolate"]
    assert "plan a first $1,200" in " ".join(str(far).split())


@pytest.mark.parametrize("exponent", [0.25, 0.5, 0.75])
def test_extrapolation_covers_a_power_law_and_widens(exponent):
    def at(size):
        return Accuracy(0.9 - 0.15 * (size / 100) ** -exponent, np.full(4, 0.002), 0, 1000)

    spans = [extrapolate(at(100), at(400), times, 0.5).interval(0.9) for times in (2, 8)]
    assert spans[0][0] < at(800).mean < spans[0][1]
    assert spans[1][0] < at(3200).mean < spans[1][1]
    assert np.ptp(at(400).interval(0.9)) < np.ptp(spans[0]) < np.ptp(spans[1])


def test_a_sample_of_gold_corrects_agreement_with_a_poor_crowd():
    rng, means, covered = np.random.default_rng(0), [], []
    for _ in range(200):
        crowd, predicted = rng.random(400) < 0.3, rng.random(400) < 0.1
        key = AnswerKey(np.where(np.arange(400) < 100, 0, UNKNOWN), (crowd | predicted).astype(int))
        estimate = key.estimate(np.tile(predicted, (2, 1)).astype(int), np.tile(np.arange(400) % 5, (2, 1)), 0)
        means.append(estimate.mean)
        covered.append(estimate.interval(0.9)[0] < 0.9 < estimate.interval(0.9)[1])
    assert key.basis == "gold"
    assert np.mean(means) == pytest.approx(0.9, abs=0.007)
    assert 0.84 < np.mean(covered) < 0.97


@pytest.fixture(scope="module")
def job():
    crowd = cc.simulate(tasks=400, overlap=9, classes=3, accuracy=0.65, seed=1)
    truth = crowd.truth["label"].rank("dense").to_numpy()
    return crowd, pl.DataFrame({"task": crowd.truth["task"], "x": apart(truth)[:, 0]})


def from_pilot(labels, gold, features, **options):
    options |= {"budget": 1e4, "max_instances": 300, "overlaps": [1, 9], "method": "majority"}
    return plan(cc.read(labels, gold=gold), features=features["x"].to_numpy()[:, None], ids=features["task"], **options)


def test_the_fitted_crowd_carries_on_where_the_real_labels_end(job):
    crowd, features = job
    real = from_pilot(crowd.labels, crowd.truth, features).table["accuracy"].to_list()
    three = crowd.labels.group_by("task").head(3)
    for gold, basis in ((crowd.truth, "truth"), (crowd.truth[:150], "gold")):
        found = from_pilot(three, gold, features)
        assert found.basis == basis
        assert found.table["accuracy"].to_list() == pytest.approx(real, abs=0.06)


def test_without_gold_it_is_called_agreement(job):
    found = from_pilot(job[0].labels, None, job[1], expert_price=1)
    assert found.basis == "crowd"
    assert "model agreement" in str(found)
    assert found.table.filter(strategy="expert").select("accuracy", "note").row(0) == (None, "needs gold to be judged")


@pytest.mark.parametrize("goal", [{"budget": 900}, {"target_accuracy": 0.8}])
def test_a_row_does_not_depend_on_the_other_overlaps(goal):
    options = {**blurred(1200), "estimator": Centres(), "accuracy": 0.7, **goal}
    alone, beside = (plan(overlaps=overlaps, **options).table.drop("tied") for overlaps in ([3], [1, 3, 7]))
    assert alone.row(0) == beside.row(1)


def test_experts_are_not_judged_by_the_guessed_truths_of_a_poor_crowd():
    crowd = cc.simulate(tasks=200, overlap=1, classes=3, accuracy=0.5, seed=1)
    features = apart(crowd.truth["label"].rank("dense").to_numpy())
    pilot = cc.read(crowd.labels, gold=crowd.truth[:30])
    found = plan(pilot, features=features, ids=crowd.truth["task"], budget=100, expert_price=1, overlaps=[1])
    # Copying the nearest true label makes no mistake.
    assert (found.best.strategy, found.best.accuracy) == ("expert", pytest.approx(1, abs=0.01))
    assert "Only 30 of the 200 instances have gold" in " ".join(str(found).split())


def test_the_pilot_s_task_column_names_the_features_ids_too(job):
    crowd, features = job
    pilot = cc.read(crowd.labels.rename({"task": "Case ref"}), task="Case ref", gold=crowd.truth)
    options = {"estimator": "tree", "budget": 50, "overlaps": [1]}
    renamed = plan(pilot, features=features.rename({"task": "Case ref"}), **options)
    assert renamed.table.equals(plan(pilot, features=features, **options).table)


def test_the_seed_alone_decides(job, monkeypatch):
    crowd, features = job

    def table(threads, labels, rows, seed=0):
        monkeypatch.setenv("CROWDCOST_THREADS", threads)
        options = {"estimator": "tree", "budget": 300, "overlaps": [1, 12], "seed": seed}
        return plan(cc.read(labels, gold=crowd.truth[:50]), features=rows, **options).table

    first = table("1", crowd.labels, features)
    assert first.equals(table("3", crowd.labels.reverse(), pl.concat([features.reverse(), features[:30]])))
    assert not first.equals(table("1", crowd.labels, features, seed=1))


@pytest.mark.parametrize("name", NAMES)
def test_each_named_estimator_learns_despite_gaps(name):
    truth = (np.arange(120) % 2).astype(np.int32)
    values = np.column_stack([apart(truth), np.where(np.arange(120) % 7, 1, np.nan)])
    predicted = Learner(name, values, pl.Series(["b", "a"])).predict(
        np.arange(100), truth[:100], np.arange(100, 120), 0
    )
    assert np.array_equal(predicted, truth[100:])


def test_pipelines_take_text_and_frames():
    truth = ["ham", "spam"] * 40
    texts = [f"{'hello' if label == 'ham' else 'offer'} number{index}" for index, label in enumerate(truth)]
    words = make_column_transformer((CountVectorizer(), "text"))
    for features, first in ((texts, CountVectorizer()), (pd.DataFrame({"text": texts}), words)):
        model = make_pipeline(first, MultinomialNB())
        found = plan(features=features, truth=truth, estimator=model, accuracy=0.95, budget=60, overlaps=[1])
        assert found.best.accuracy > 0.95
        assert not hasattr(model[-1], "classes_")


def test_a_plain_estimator_gets_numbers_for_text_and_gaps():
    truth = np.arange(80) % 2
    frame = pl.DataFrame({"kind": np.array(["app", "web"])[truth], "size": [None, *range(79)]})
    options = {"truth": truth, "accuracy": 1, "budget": 60, "overlaps": [1]}
    for features, notice in ((frame, "mean in each gap"), (frame.fill_null(-1), "text read as categories")):
        found = plan(features=features, estimator=GaussianNB(), **options)
        assert found.best.accuracy == 1
        assert notice in found.notices[-1]
    by_position = make_pipeline(make_column_transformer((StandardScaler(), [0])), GaussianNB())
    with pytest.raises(cc.InputError, match="give those columns an encoder"):
        plan(features=frame, estimator=by_position, **options)


def test_a_split_too_small_for_the_estimator_is_declined():
    options = {**blurred(100), "estimator": KNeighborsClassifier(9), "accuracy": 0.9, "budget": 60}
    found = plan(**options, overlaps=[1, 10, 40])
    assert found.best.overlap == 1
    assert "failed on 6 instances" in found.table["note"][1]
    assert found.table["note"][2] == "buys too few instances"
    with pytest.raises(cc.InputError, match="No split could be tried"):
        plan(**options, overlaps=[10])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": LinearRegression()}, "must be a classifier"),
        ({"estimator": LinearRegression}, "not a class"),
        ({"estimator": "svm"}, "one of logistic"),
        ({"truth": None}, "no labels"),
        ({"truth": [1] * 100}, "two classes"),
        ({"truth": np.linspace(0, 1, 100)}, "must be classes"),
        ({"truth": [0, 1] * 5 + [None] * 90}, "there are 10"),
        ({"budget": 1}, "does not buy"),
        ({"overlaps": [0]}, "An overlap"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(cc.InputError, match=message):
        plan(**{**blurred(100), "accuracy": 0.8, "budget": 50, **options})


def test_without_scikit_learn_the_extra_is_named(monkeypatch):
    monkeypatch.setattr("crowdcost.formats.features.matrices.find_spec", lambda name: None)
    with pytest.raises(cc.InputError, match=r"crowdcost\[train\]"):
        plan(**blurred(100), accuracy=0.8, budget=50)
    assert cc.plan_training(accuracy=0.8, price=1, epsilon=0.1, hypotheses=100).best is not None


def test_progress_rises_to_one_and_the_result_pickles():
    seen = []
    found = plan(
        **blurred(100), estimator=Centres(), accuracy=0.9, target_accuracy=0.7, overlaps=[1], progress=seen.append
    )
    assert len(seen) > 10
    assert seen == sorted(seen)
    assert seen[-1] == 1
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_the_command_agrees_with_python(command):
    features, gold = EXAMPLES / "features.csv", EXAMPLES / "gold.csv"
    flags = ["--estimator", "tree", "--budget", 100, "--price", 1, "--overlaps", "1,3", "--trials", 10, "--json"]
    done = command("train", "--features", features, "--gold", gold, "--accuracy", "80%", *flags)
    same = plan(features=features, truth=gold, accuracy=0.8, estimator="tree", budget=100, overlaps=[1, 3])
    assert json.loads(done.out) == same.to_dict()
