"""`plan` and `backtest` with several questions."""

import itertools
import json
import re
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from questions import JUDGE_PRICES, QUESTIONS, TAGS, as_tags, judged, simulated

import crowdcost as cc
from crowdcost.planning.advice import advise
from crowdcost.planning.expert_shares import divide
from crowdcost.planning.forecasting.curve import SHARES
from crowdcost.planning.purchases import Candidates

pytestmark = pytest.mark.xdist_group("several")
TWO = {name: QUESTIONS[name] for name in ("tone", "stars")}
PRICES = {"price": 0.05, "expert_price": 0.6, "max_overlap": 3}


@pytest.fixture(scope="module")
def pilot():
    truth, crowd = simulated(TWO, 150, 3)
    return cc.read(crowd, questions=list(TWO), gold=truth)


@pytest.fixture(scope="module")
def plan(pilot):
    return cc.plan(pilot, tasks=10_000, target_error={"tone": 0.1, "stars": 0.05}, **PRICES)


def advised(plan, targets, **changes):
    """The same simulations under other terms."""
    terms = plan._facts.terms
    questions = {name: replace(own, error=targets.get(name)) for name, own in terms.questions.items()}
    terms = replace(terms, questions=questions, **changes)
    facts = replace(plan._facts, terms=terms, advice=advise(plan._facts.candidates, terms, dict.fromkeys(TWO, 150)))
    return cc.Plan._of(replace(facts, quote=None), plan._files)


def test_one_price_buys_all_and_experts_are_paid_once_for_a_task(plan):
    best, (tone, stars) = plan.best, plan.best.questions.values()
    # The experts' tasks are divided so that neither target is met with room to spare.
    assert 0.099 < tone.high <= 0.1 and 0.0495 < stars.high <= 0.05
    assert best.expert_share == pytest.approx(tone.expert_share + (1 - tone.expert_share) * stars.expert_share)
    assert best.cost == pytest.approx(10_000 * (0.05 * best.overlap + 0.6 * best.expert_share))
    (borderline,) = [warning for warning in plan.warnings if "Borderline" in warning]
    least, most = (int(cost.replace(",", "")) for cost in re.findall(r"\$([\d,]+)", borderline))
    assert least < best.cost < most
    assert plan.to_dict()["best"]["questions"]["tone"]["high"] == tone.high
    assert (plan.settings["level"], plan.settings["target_error"]) == (0.9, {"tone": 0.1, "stars": 0.05})
    assert set(plan.by_class["question"]) == set(TWO)


def test_the_questions_share_the_level(plan):
    tone = plan.best.questions["tone"]
    curve = tone._purchase.curve
    assert tone.high == pytest.approx(curve.interval(np.array([tone.expert_share]), 10_000, 0.95).high[0], abs=1e-7)


def test_the_quote_is_for_all_questions_and_its_command_names_their_targets(plan):
    assert 10_000 * 0.05 < plan.quote.low < plan.quote.cost < plan.quote.high <= 1.1 * 10_000 * 0.6
    assert repr(plan).startswith("At most 10% wrong on 'tone' and at most 5% wrong on 'stars' will cost about")
    assert "--questions tone,stars --target-error tone=10%,stars=5% --price 0.05" in repr(plan).splitlines()[-1]


def test_the_next_task_goes_to_the_question_in_most_need():
    totals = np.array([0.05, 0.2, 0.6])
    sent = divide(totals, {"needy": 2 - 5 * SHARES, "easy": 1.5 - 5 * SHARES})
    assert (1 - sent["needy"]) * (1 - sent["easy"]) == pytest.approx(1 - totals)
    assert sent["easy"][0] == 0 and (sent["needy"] - sent["easy"])[1:] == pytest.approx([0.1, 0.1], abs=1e-3)


def test_a_budget_buys_about_the_least_error_of_any_split(plan):
    best, least = advised(plan, {}, budget=3000).best, 2
    assert best.cost <= 3000
    shares = np.arange(40) / 100
    for purchase in plan._facts.candidates.purchases:
        tone, stars = (own.curve.interval(shares, 10_000, 0.9).error for own in purchase.projections.values())
        for first, second in itertools.product(range(len(shares)), repeat=2):
            if 500 * purchase.overlap + 6000 * (1 - (1 - shares[first]) * (1 - shares[second])) <= 3000:
                least = min(least, tone[first] + stars[second])
    assert sum(one.error for one in best.questions.values()) == pytest.approx(least, rel=0.02)


def test_a_target_out_of_reach_is_named_and_a_question_without_one_sends_nothing(plan):
    hopeless = advised(plan, {"tone": 0.01}, expert_price=None, strategies=("fixed",))
    assert (hopeless.best, hopeless.verdict) == (None, "cannot")
    assert re.search(r"tone +error +at most 1% .* misses", repr(hopeless))
    best = advised(plan, {"tone": 0.1}).best
    assert [part.expert_share for part in best.questions.values()] == [best.expert_share, 0]


def test_many_questions_fit_one_screen_with_the_worst_first(plan):
    facts, names = plan._facts, {f"tag{number}": "stars" if number == 17 else "tone" for number in range(30)}

    def copied(by_question):
        return {name: by_question[original] for name, original in names.items()}

    terms = replace(facts.terms, questions=copied(facts.terms.questions), expert_price=None, strategies=("fixed",))
    labels = replace(facts.basis.labels, _questions=copied(facts.basis.labels.questions))
    basis = replace(facts.basis, labels=labels, scenarios=copied(facts.basis.scenarios))
    candidates = Candidates([replace(one, projections=copied(one.projections)) for one in facts.candidates.purchases])
    advice = advise(candidates, terms, basis.gold_tasks)
    many = cc.Plan._of(replace(facts, terms=terms, basis=basis, advice=advice, quote=None), plan._files)
    assert len(repr(many).splitlines()) <= 25
    screen = " ".join(repr(many).split())
    assert re.search(r"error on 'tag17' \S+ \S+, the worst of 30 questions", screen)
    assert "buy once tag17 " in screen and "and 26 more" in screen and "tag29" in many.details()
    crowded = repr(replace(many, warnings=("Mind it.",) * 40))
    assert len(crowded.splitlines()) <= 25
    assert f" {40 - crowded.count('Mind it.')} more warnings, every question" in " ".join(crowded.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": ["adaptive"]}, "not adaptive"),
        ({"test_questions": 5}, "takes one question at a time"),
        ({"classes": 5}, "takes one question at a time"),
        ({"budget": 10}, "or a budget, not both"),
        ({"target_error": None}, "Give a target error"),
        ({"target_error": "tone=5%,10%"}, "as in q1=5%,q2=10%"),
    ],
)
def test_what_does_not_apply_is_refused(pilot, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.plan(pilot, tasks=100, **{"target_error": 0.1, **PRICES, **options})


def test_the_steps_for_priced_sources_can_be_followed_to_the_targets(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, answers = judged(TWO, 1700)
    answers.filter(pl.col("task") < 200).write_csv("pilot.csv")
    truth.head(200).write_csv("gold.csv")
    truth.slice(200).select("task").write_csv("tasks.csv")
    pl.DataFrame({"worker": list(JUDGE_PRICES), "price": list(JUDGE_PRICES.values())}).write_csv("prices.csv")
    terms = "--questions tone,stars --tasks 1500 --prices prices.csv --expert-price 0.2"
    terms += " --target-error tone=15%,stars=10%"
    best = json.loads(command("plan", "pilot.csv", "--gold", "gold.csv", *terms.split(), "--json").out)["best"]
    assert len(best["asks"]) > 1 and best["asks"][-1]["share"] < 1 and best["expert_share"] > 0
    bought, sent = answers.clear(), 0
    for line in filter(None, (step["command"] for step in best["steps"])):
        words = shlex.split(line)[1:]
        assert (done := command(*words)).status == 0, done.err
        if words[-1] == "round.csv":
            asked = pl.read_csv("round.csv").select("task", worker="source")
            bought = pl.concat([bought, answers.join(asked, on=["task", "worker"])])
            bought.write_csv("job.csv")
        elif words[-1] == "for-experts.csv":
            sent = len(tasks := pl.read_csv(words[-1])["task"])
            truth[tasks].write_csv("experts.csv")
    cost = bought["worker"].replace_strict(JUDGE_PRICES).sum() + 0.2 * sent
    assert 0.85 * best["cost"] <= cost <= 1.02 * best["cost"]
    final = pl.read_csv("labels.csv").sort("task")
    assert (final["tone"] != truth["tone"]).mean() <= 0.15 and (final["stars"] != truth["stars"]).mean() <= 0.1


@pytest.mark.parametrize(
    ("questions", "shape", "flags"),
    [
        (TWO, lambda frame: frame, "--questions tone,stars --target-error 8% --tolerance stars=1"),
        (TAGS, as_tags, "--tags --target-error 4% --target-recall adult=80%"),
    ],
)
def test_the_steps_can_be_followed_to_the_targets(questions, shape, flags, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, crowd = map(shape, simulated(questions, 1700, 3))
    crowd.filter(pl.col("task") < 200).write_csv("pilot.csv")
    truth.head(200).write_csv("gold.csv")
    fixed = "plan pilot.csv --gold gold.csv --tasks 1500 --price 0.05 --expert-price 0.6 --max-overlap 3 --json"
    fixed += " --method auto"  # That leaves out the quote, which is slow.
    best = json.loads(command(*shlex.split(f"{fixed} {flags}")).out)["best"]
    assert best["strategy"] == "escalate"
    crowd.filter(pl.col("task") >= 200, pl.int_range(pl.len()).over("task") < best["overlap"]).write_csv("job.csv")
    for line in filter(None, (step["command"] for step in best["steps"])):
        words = shlex.split(line)[1:]
        assert (done := command(*words)).status == 0, done.err
        if words[-1] in ("for-experts.csv", "sample.csv"):
            sheet = pl.read_csv(words[-1])
            assert sheet.columns == truth.columns
            truth[sheet["task"]].write_csv("experts.csv" if words[0] == "next" else "answers.csv")
    assert len(pl.read_csv("experts.csv")) <= 1.1 * best["expert_share"] * 1500
    truth.write_csv("answers.csv")
    assert json.loads(command(*words[:-2], "--answers", "answers.csv", "--json").out)["verdict"] == "met"


def test_a_backtest_replays_one_purchase_for_all(tmp_path):
    truth, crowd = simulated(TWO, 1200, 3)
    crowd = crowd.with_columns(tone=pl.when(pl.int_range(pl.len()) > 0).then("tone"))
    labels = cc.read(crowd, questions=list(TWO), gold=truth)
    found = cc.backtest(labels, target_error=["tone=10%", "stars=6%"], trials=2, job_trials=0, **PRICES)
    best = found.plans.filter("best")
    assert best["met"].to_list() == [True, True]
    assert (best["real_cost"] / best["cost"]).is_between(0.85, 1.05).all()
    assert found.targets.filter("best")["wanted"].to_list() == [0.1, 0.06] * 2
    said = " ".join(repr(found).split())
    assert "6% wrong on 'stars') in 2 of 2" in said and "Left out: 1 task" in said
    found.report(tmp_path / "backtest.html")
    assert "a target of 6% on &#39;stars&#39;" in (tmp_path / "backtest.html").read_text()


def test_a_backtest_replays_one_cascade_for_all():
    truth, answers = judged(TWO, 1200)
    labels = cc.read(answers, questions=list(TWO), gold=truth)
    found = cc.backtest(
        labels, target_error={"tone": 0.1, "stars": 0.06}, prices=JUDGE_PRICES, expert_price=0.6, trials=1
    )
    best = found.plans.filter("best").row(0, named=True)
    assert (best["strategy"], best["met"]) == ("cascade", True) and 0.85 <= best["real_cost"] / best["cost"] <= 1.05
    assert set(found.forecasts["question"]) == set(TWO)
    each = found.targets.filter(strategy="job")
    assert each.select("question", "wanted", "met").rows() == [("tone", 0.1, True), ("stars", 0.06, True)]
    assert found.jobs.select("real_error", "certified").row(0) == (each["real"].max(), True)
