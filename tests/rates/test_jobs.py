"""A job's rates, and its margin."""

import numpy as np
import polars as pl
import pytest
from jobs.world import prose
from rates.systems import EXPERTS, JUDGE, Systems, bought
from texts import messages

import crowdcost as cc

SLACK = 0.02


@pytest.fixture
def systems():
    return Systems()


def test_a_margin_names_the_right_winner_where_the_judge_does_not():
    systems = Systems(2_000)
    job = systems.job(target_margin=0.035, pair="prompt")
    status = systems.finish(job)

    judged = dict(
        systems.tasks.join(systems.judged, on="task").group_by("system").agg(pl.col("label").eq("pass").mean()).rows()
    )
    assert judged["birch"] > judged["alder"]
    assert status.differences.filter(label="pass").select("leader", "items").row(0) == ("alder", 2_000)
    assert status.rates.columns == ["group", "label", "rate", "low", "high"]
    assert (
        systems.holds(status.rates, SLACK) and ((status.rates["high"] - status.rates["low"]) / 2).max() <= 0.035 + 1e-9
    )
    assert bought(status, "experts") < 800  # With no judge, it takes 1,100.
    assert (status.state, status.certified, status.certificate, status.targets) == ("done", False, None, ())
    assert "'alder' leads 'birch' in the rate of 'pass'" in prose(repr(status))
    assert "Single labels are unproven" in repr(status)
    assert job.result().tasks["system"].equals(systems.tasks["system"])


def test_a_certificate_gives_rates_from_its_spot_checks(systems):
    status = systems.finish(systems.job(target_margin=None, group=None, target_error=0.15))

    true = (systems.truth["label"] == "pass").mean()
    group, _, _, low, high = status.rates.row(1)
    assert status.certified and group is None and low <= true <= high < low + 0.2
    assert "This is a measurement, and no certificate" in prose(repr(status))


def test_beside_a_certificate_the_margin_buys_what_the_checks_have_left(systems):
    alone = systems.finish(systems.job(target_margin=None, group=None, target_error=0.15))
    both = systems.finish(systems.job(target_margin=0.03, target_error=0.15))

    assert (both.state, both.certified) == ("done", True)
    assert both.basis.margin <= 0.03 and systems.holds(both.rates, SLACK)
    assert both.certificate.spot_checks == alone.certificate.spot_checks
    assert bought(both, "experts") > bought(alone, "experts")


@pytest.mark.parametrize("groups", [2, 40])
def test_groups_with_no_margin_add_at_most_a_quarter(systems, groups):
    alone = systems.finish(systems.job(target_margin=None, group=None, target_error=0.15))
    tasks = systems.tasks.with_columns(system=pl.col("task") % groups)
    grouped = systems.finish(systems.job(tasks, target_margin=None, target_error=0.15))
    assert grouped.state == "done" and alone.spent <= grouped.spent <= 1.25 * alone.spent


def test_a_useless_judge_is_not_bought_and_a_good_one_only_for_a_frame():
    systems = Systems(15_000)
    systems.stock["noise"] = systems.judged.with_columns(pl.col("label").shuffle(0))
    sources = [cc.Source("judge", price=0.01), cc.Source("noise", price=0.05), EXPERTS]
    status = systems.finish(systems.job(sources=sources, target_margin=0.04))

    assert bought(status, "noise") < bought(status, "experts")
    assert 2 * bought(status, "experts") < bought(status, "judge") < 10_000
    assert systems.holds(status.rates, SLACK)


@pytest.mark.parametrize("later", ["fail", None])
def test_a_judge_that_changes_after_the_pilot_is_left_out(systems, later):
    job = systems.job(target_margin=0.04)
    job.tell(systems.sell(job.ask()))
    systems.stock["judge"] = systems.judged.with_columns(label=pl.lit(later, pl.String))
    status = systems.finish(job)

    assert bought(status, "judge") > 0
    assert job._job.store.ledger.measurement.design.guess.percent[0].std() == 0
    assert systems.holds(status.rates, SLACK)


def test_the_learner_narrows_rates():
    table, answers = messages(2_000), {}
    for learn in ("words", False):
        classes = table["label"].unique()
        job = cc.Job(
            table.drop("label"), classes=classes, sources=[EXPERTS], target_margin=0.025, learn=learn, seed=0, rounds=6
        )
        while (order := job.ask()) is not None:
            job.tell(order.join(table.drop("text"), on="task"))
        rates = job.status().rates.join(table["label"].value_counts(normalize=True), on="label")
        assert (rates["rate"] - rates["proportion"]).abs().max() < 0.035
        answers[learn] = bought(job.status(), "experts")
    assert answers["words"] < 0.75 * answers[False]


def test_a_budget_stops_it_with_wider_intervals_and_more_money_goes_on(systems, tmp_path):
    stopped = systems.finish(systems.job(budget=60, folder=tmp_path))
    assert stopped.state == "stopped" and 59 < stopped.spent <= 60 < stopped.quote.cost
    assert 0.06 < stopped.basis.margin < 0.16 and systems.holds(stopped.rates, SLACK)
    assert "short of the margin of 6 points" in repr(stopped) and "Raise the budget" in repr(stopped)

    done = systems.finish(systems.job(budget=500, folder=tmp_path))
    assert done.state == "done" and done.quote.cost < 1.5 * stopped.quote.cost


def test_a_group_that_the_budget_left_out_is_not_then_bought_whole(systems, tmp_path):
    assert "not known at all" in " ".join(repr(systems.finish(systems.job(budget=0.7, folder=tmp_path))).split())
    assert bought(systems.finish(systems.job(folder=tmp_path)), "experts") < 450


def test_an_open_round_leaves_the_rates_of_the_last_whole_one(systems):
    job = systems.job(sources=[EXPERTS])
    assert job.status().rates["rate"].null_count() == 4 and "interval" not in repr(job)
    job.tell(systems.sell(job.ask()))
    before, order = job.status().rates, job.ask()
    job.tell(systems.sell(order).filter(label="pass"))  # The easy ones come first.
    assert job.status().rates["rate"].equals(before["rate"])
    assert job.status().effort.more >= len(job.ask())


def test_declined_tasks_are_in_no_class(systems):
    systems.stock["experts"] = systems.truth.with_columns(pl.when(pl.col("task") % 5 > 0).then("label"))
    status = systems.finish(systems.job())
    assert systems.holds(status.rates, SLACK) and status.rates["rate"].sum() == pytest.approx(1.6, abs=0.12)
    assert "is in no class" in prose(repr(status))


def test_tasks_that_the_experts_leave_stop_it_until_they_are_asked_again(systems):
    job = systems.job(sources=[EXPERTS])
    job.tell(systems.sell(job.ask()).filter(label="pass"))
    job.give_up("experts")
    status = systems.finish(job)
    assert (status.state, status.quote) == ("stopped", None) and systems.holds(status.rates)
    assert "--unanswered" in repr(status)

    job.revise(unanswered=True)
    assert systems.finish(job).state == "done"


def test_a_second_look_cannot_move_an_interval_off_the_blind_answers(systems):
    job = systems.job()
    before = systems.finish(job).rates.filter(group="birch", label="pass")
    said = job.answers().filter(source="experts", label="fail").select("task")
    job.revise(correct=systems.judged.filter(label="pass").join(said, on="task"))
    after = job.status().rates.filter(group="birch", label="pass")
    assert after["rate"].item() > before["high"].item() + 0.1
    # A correction counts in full only for its own task, of the group's 1,000.
    assert after["low"].item() < before["rate"].item() + job.status().revisions[0].size / 1_000 - 0.02


def test_a_new_class_or_a_cancelled_order_keeps_the_sample(systems):
    job = systems.job(sources=[EXPERTS])
    pilot = job.ask()
    job.revise(cancel="experts")
    assert job.ask().equals(pilot)
    before = systems.finish(job)
    job.revise(add_class="unsure", ask_class="fail")
    after = systems.finish(job)
    assert after.state == "done" and after.basis.answers == before.basis.answers
    assert after.rates.filter(label="unsure")["low"].to_list() == [0, 0]


def test_answers_that_were_not_drawn_cannot_tilt_a_rate(systems):
    """They are at hand, inherited or existing, and are all of one class."""
    passed = systems.truth.filter(label="pass").head(400)
    earlier = systems.job(systems.tasks.join(passed, on="task", how="semi"), group=None, target_margin=0.01)
    systems.finish(earlier)
    origins = [{"at_hand": {"experts": passed}}, {"after": earlier}, {"clean": systems.judged, "sources": [EXPERTS]}]
    for origin in origins:
        status = systems.finish(systems.job(**origin))
        assert status.state == "done" and systems.holds(status.rates, SLACK)


def test_a_margin_and_a_target_can_be_added_to_one_another(systems, tmp_path):
    measured = systems.finish(systems.job(folder=tmp_path))
    both = systems.finish(systems.job(folder=tmp_path, target_error=0.15))
    assert both.certified and both.basis.margin <= measured.basis.margin
    narrower = systems.finish(systems.job(folder=tmp_path, target_error=0.15, target_margin=0.03))
    assert narrower.state == "done" and narrower.certified and systems.holds(narrower.rates, SLACK)


def test_groups_can_change_unless_items_were_drawn_together(systems, tmp_path):
    systems.finish(systems.job(folder=tmp_path / "plain"))
    other = systems.tasks.with_columns(system=pl.when(pl.col("prompt") < 600).then(pl.col("prompt") // 300))
    status = systems.finish(systems.job(other, folder=tmp_path / "plain"))
    assert status.rates["group"].unique().to_list() == [None, 0, 1] and status.basis.margin <= 0.06
    assert "(blank)" in repr(status)

    systems.job(folder=tmp_path / "paired", pair="prompt").ask()
    with pytest.raises(cc.InputError, match="drawn item by item"):
        systems.job(folder=tmp_path / "paired", pair=None)


def test_several_questions_ratings_and_tags():
    rng, size = np.random.default_rng(0), 600
    tasks = pl.DataFrame({"task": range(size), "system": ["a", "b"] * (size // 2)})
    stars = np.clip(rng.integers(1, 5, size) + np.arange(size) % 2, 1, 5)
    truth = tasks.select("task", stars=stars, tone=rng.choice(["kind", "rude"], size))
    tagged = truth.select(
        "task", label=pl.when(pl.col("stars") > 3).then(pl.lit("long|calm")).otherwise(pl.lit("calm"))
    )
    found = []
    for asked, stock in (
        ({"classes": {"stars": [1, 2, 3, 4, 5], "tone": ["kind", "rude"]}}, truth),
        ({"classes": ["long", "calm", "odd"], "tags": True}, tagged),
    ):
        job = cc.Job(tasks, sources=[EXPERTS], target_margin=0.08, group="system", seed=0, **asked)
        while (order := job.ask()) is not None:
            job.tell(order.join(stock, on="task"))
        found.append(job.status())
    questions, tags = found

    assert questions.rates.columns[:3] == ["group", "question", "label"] and len(questions.rates) == 14
    assert questions.grades["mean"].to_list() == pytest.approx([stars[::2].mean(), stars[1::2].mean()], abs=0.25)
    assert "'b' leads 'a' in the mean grade on 'stars'" in prose(repr(questions))
    assert dict(tags.rates.filter(group="a")["label", "rate"].rows()) == pytest.approx(
        {"long": 0.25, "calm": 1, "odd": 0}, abs=0.1
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"group": "prompt"}, "'prompt' has 1,000 different values"),
        ({"group": "sistem"}, "no such column"),
        ({"group": None, "pair": "prompt"}, "needs a group"),
        ({"pair": "system"}, "pairs nothing"),
        ({"target_margin": 2}, "must be a rate"),
        ({"target_margin": "60%"}, "from 0.01% to 25%"),
        ({"sources": [JUDGE]}, "needs a source that is the expert"),
    ],
)
def test_bad_settings_are_named(systems, settings, words):
    with pytest.raises(cc.InputError, match=words):
        systems.job(**settings)


def test_a_job_with_no_experts_has_no_rates(systems):
    assert systems.job(sources=[JUDGE], target_margin=None, target_error=0.2).status().rates is None


def test_an_item_with_more_tasks_in_one_group_is_not_paired():
    systems = Systems(50)
    tasks = pl.concat([systems.tasks, systems.tasks.filter(system="birch").with_columns(pl.col("task") + 100)])
    with pytest.raises(cc.InputError, match="more tasks in one group than in another"):
        systems.job(tasks, pair="prompt")


def test_a_judge_that_turns_to_favour_one_group_is_left_out():
    systems = Systems(3_000)
    systems.stock["judge"] = systems.truth
    job = systems.job(target_margin=0.02)
    job.tell(systems.sell(job.ask()))
    is_turned, favour = pl.col("task") % 2 == 0, np.where(systems.tasks["system"] == "birch", "pass", "fail")
    systems.stock["judge"] = systems.truth.with_columns(
        label=pl.when(is_turned).then(pl.Series(favour)).otherwise("label")
    )
    assert systems.holds(systems.finish(job).rates, 0.005)


def test_a_following_job_hides_a_group_that_the_earlier_one_showed():
    systems = Systems(100)
    systems.finish(earlier := systems.job(group=None, target_margin=0.2))
    tasks, seen = systems.tasks.with_columns(pl.col("task") + 1_000), set()
    answer = {name: lambda task: seen.update(task) or "pass" for name in ("judge", "experts")}
    cc.Job(tasks, after=earlier, group="system").run(functions=answer)
    assert seen == {"task", "prompt"}


def test_a_group_that_was_shown_can_be_named_later_if_it_stays_shown(tmp_path):
    systems = Systems(100)
    systems.finish(systems.job(group=None, target_margin=0.2, folder=tmp_path))
    with pytest.raises(cc.InputError, match=r'set show = \["prompt", "system"\]'):
        systems.job(target_margin=0.2, folder=tmp_path)
    later = systems.job(target_margin=0.2, folder=tmp_path, show=["prompt", "system"])
    assert set(systems.finish(later).rates["group"]) == {"alder", "birch"}


def test_a_budget_that_cannot_fill_a_frame_is_not_spent():
    systems, unpaid = Systems(3_000), cc.Source("experts", price=0, time_price=0.1, expert=True)
    status = systems.finish(systems.job(sources=[JUDGE, unpaid], target_margin=0.03, budget=1))
    assert status.state == "done" and status.spent < 0.5
