"""A job that follows another: what it inherits, what it must not, and that its certificate is its own."""

import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from jobs.weeks import CLASSES, CROWD, EXPERTS, Week
from jobs.world import edit, entries, prose

import crowdcost as cc
from crowdcost.policy.certify.content import turns
from crowdcost.policy.certify.evidence import Evidence

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A finished job with experts alone, which no test may change."""
    week, folder = Week(0, misleading=0.03), tmp_path_factory.mktemp("first") / "job"
    job = week.job(folder=folder, budget=5000, risk=0.1, currency="€", instructions="Which?", definitions={"c": "C."})
    result, ledger = week.finish(job), entries(folder)
    yield SimpleNamespace(week=week, job=job, folder=folder, result=result, answered=week.answered())
    assert entries(folder) == ledger


def state_of(job):
    return job._job.store.snapshot()[2]


def by_experts(job):
    tasks = job.result().tasks
    return set(tasks.filter(source="experts")["task"])


def test_it_has_the_settings_but_its_own_money_and_labels(first):
    week = Week(1)
    job = cc.Job(week.tasks, after=first.job)
    settings = dict(job.status().settings)
    assert settings == dict(first.result.settings) | {"budget": None, "seed": None, "folder": None}
    assert job.status().spent == 0 and job.answers().is_empty() and job.status().certificate.by_expert == 0
    assert len(job.ask()) == 12  # A fresh job's pilot has 40.
    result = week.finish(job)
    assert result.certified and week.error(result) <= 0.08
    assert result.spent == len(week.sold) == job.answers()["cost"].sum() < first.result.spent
    assert result.tasks["task"].equals(week.tasks["task"]) and by_experts(job) == week.answered()
    assert (result.after.job, result.after.tasks, result.after.same_tasks) == (first.result.job, len(first.answered), 0)
    assert f"It follows job {first.result.job}" in prose(repr(result))


def test_what_is_stated_overrides(first):
    settings = Week(1).job(after=first.folder, target_error="2%", rounds=8, classes=["a", "b"]).status().settings
    assert (settings["target_error"], settings["rounds"], settings["risk"]) == (0.02, 8, 0.1)
    assert settings["guideline"] == {"instructions": "Which?", "definitions": {}}


def test_only_a_task_with_the_same_id_and_content_is_reused(first):
    week = Week(1)
    week.tasks, week.truth = (
        pl.concat([getattr(first.week, name).head(200), getattr(week, name).tail(200)]) for name in ("tasks", "truth")
    )
    same = {task for task in first.answered if task <= 200}
    job = week.job(after=first.job)
    assert by_experts(job) == same and job.status().after.same_tasks == len(same)
    result = week.finish(job)
    assert not same & week.answered() and result.certificate.by_expert == len(same) + len(week.sold)
    assert result.spent == len(week.sold) == len(job.answers()) == result.sources["labels"].sum()
    assert result.tasks.filter(source="experts").join(week.truth, on=["task", "label"], how="anti").is_empty()


@pytest.mark.parametrize(
    "columns",
    [{}, {"image": pl.format("images/{}.png", "task")}, {"row": pl.col("task") - 1}, {"language": pl.lit("English")}],
    ids=["bare", "files", "row numbers", "shared"],
)
def test_ids_and_pointers_never_make_the_same_task(columns):
    one, two = Week(0, 30), Week(1, 30)
    one.tasks = two.tasks = one.tasks.select("task", **columns)
    one.finish(earlier := one.job(learn=False))
    job = two.job(after=earlier)
    assert job.status().after.unmatched == 30 and "not reused" in prose(repr(job))
    assert two.error(two.finish(job)) == 0 and len(two.answered()) == 30


def test_answers_come_as_corrected_and_withdrawn_ones_do_not():
    week = Week(0)
    earlier = week.job()
    earlier.tell(answers := week.sell(earlier.ask()))
    (corrected, withdrawn, declined, *_), unseen = answers["task"], max(set(range(1, 401)) - week.answered())
    other = next(name for name in CLASSES if name != answers["label"][0])
    earlier.revise(correct=pl.DataFrame({"task": [corrected, declined, unseen], "label": [other, "skip", "a"]}))
    earlier.revise(withdraw=pl.DataFrame({"task": [withdrawn], "source": "experts"}))
    with pytest.raises(cc.InputError, match=r"still waiting for answers to 1 task.*bought twice"):
        week.job(after=earlier)
    earlier.give_up("experts")
    result = week.job(after=earlier).result()
    labels = dict(result.tasks.filter(source="experts").select("task", "label").rows())
    assert labels.keys() == week.answered() - {withdrawn} | {unseen}
    assert (labels[corrected], labels[declined]) == (other, None)
    assert (result.certificate.by_hand, result.certificate.declined, result.after.was_over) == (1, 1, False)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"instructions": "Which, really?"}, "guideline"),
        ({"classes": [*CLASSES, "d"]}, "classes"),
        ({"classes": ["a", "b"], "definitions": {}, "instructions": "Which?"}, "guideline"),
        ({"sources": [cc.Source("doctors", price=2, expert=True)]}, "absent"),
        ({"sources": [cc.Source("experts", price=1), cc.Source("doctors", price=2, expert=True)]}, "expert"),
        ({"sources": [CROWD]}, "absent"),
    ],
)
def test_another_reference_makes_the_answers_evidence(first, change, reason):
    job = first.week.job(after=first.job, **change)
    status, state = job.status(), state_of(job)
    assert status.after.set_aside == {"experts": reason} and status.after.same_tasks == 0
    assert (state.votes.expert == -1).all() and state.spent == 0
    kept = first.week.truth.filter(
        pl.col("task").is_in(first.answered), pl.col("label").is_in(status.settings["classes"])
    )
    assert len(state.votes.label) == len(kept) and "experts (earlier)" not in set(job.ask()["source"])


def test_a_job_that_asks_something_else_is_refused(first):
    for other in ({"classes": ["x", "y"]}, {"classes": CLASSES, "tags": True}):
        with pytest.raises(cc.InputError, match="None of the earlier job's labels fit"):
            Week(1).job(after=first.job, **other)


def test_chosen_answers_keep_their_turns_and_are_no_gold(first):
    before, job = state_of(first.job), (week := Week(1)).job(after=first.job)
    known = before.votes.expert != -1
    week.finish(job)
    state = state_of(job)
    assert turns(before).max() > 0 and (turns(state)[400:] == turns(before)[known]).all()
    own = turns(state)[:400]
    assert (own[own > 0] > turns(before).max()).all()
    gold = Evidence.of(state).votes.gold
    assert (gold[400:] == Evidence.of(before).votes.gold[known]).all() and (gold[400:] != -1).sum() == 40


def test_a_chain_stands_alone_and_is_bounded(first, tmp_path, monkeypatch):
    one, week = shutil.copytree(first.folder, tmp_path / "one"), Week(1)
    job = week.job(after=one, folder=tmp_path / "two")
    job.tell(week.sell(job.ask()))
    shutil.rmtree(one)
    second = week.finish(week.job(after=one, folder=tmp_path / "two"))
    assert second.certified and len(entries(tmp_path / "two", "inherited")) == 1
    third = Week(2).job(after=tmp_path / "two").status().after
    assert third.tasks == third.with_content == len(first.answered) + len(week.answered())
    assert by_experts(first.week.job(after=tmp_path / "two")) == first.answered

    monkeypatch.setattr("crowdcost.jobs.following.inheriting.MOST_EARLIER_TASKS", len(week.answered()) + 5)
    bounded = Week(2).job(after=tmp_path / "two")
    assert by_experts(week.job(after=bounded)) == week.answered()
    assert len(by_experts(first.week.job(after=bounded))) == 5


def test_after_cannot_change_or_come_late(first, tmp_path):
    week = Week(1)
    week.job(after=first.job, folder=tmp_path / "two")
    week.job(folder=tmp_path / "plain").ask()
    for after, folder, fault in [
        (tmp_path / "plain", "two", f"follows the job {first.result.job}"),
        (first.job, "plain", "has begun"),
        (tmp_path / "plain", "plain", "cannot follow itself"),
        (tmp_path / "nowhere", "new", "no job to follow"),
        (7, "new", "must be a Job or its folder"),
    ]:
        with pytest.raises(cc.InputError, match=fault):
            week.job(after=after, folder=tmp_path / folder)
    with pytest.raises(cc.InputError, match="list of tasks has changed"):
        Week(1, 399).job(after=first.job, folder=tmp_path / "two")


def test_the_certificate_holds_when_the_tasks_differ(first):
    """The inherited learner is sure of every task, and wrong on twice as many as the target allows."""
    for seed in range(1, 5):
        week = Week(seed, misleading=0.16)
        result = week.finish(week.job(after=first.job, seed=seed, risk=0.01, rounds=4))
        assert result.certified and week.error(result) <= 0.08


def test_a_pilot_that_contradicts_the_earlier_answers_sets_them_aside(first):
    week = Week(1, misleading=1)
    result = week.finish(job := week.job(after=first.job))
    assert result.after.tasks_differ and result.certified and week.error(result) <= 0.08 and result.spent < 200
    assert (state_of(Week(2).job(after=job)).votes.expert != -1).sum() == len(week.answered())


def test_workers_keep_their_records_and_labels_are_not_bought_twice():
    one = Week(0)
    one.finish(earlier := one.job(sources=[CROWD, EXPERTS], learn=False))
    assert earlier.blocked.rows() == [("crowd", "w0")]
    bought = len(one.sold)
    job = one.job(after=earlier, target_error=0.01, budget=300)
    assert job.blocked.equals(earlier.blocked) and job.status().after.same_tasks == 400
    result = one.finish(job)
    assert result.certified and one.sold.group_by("task", "source").len().filter(source="experts")["len"].max() == 1
    assert one.sold.group_by("task", "source").len()["len"].max() <= CROWD.max_overlap
    assert len(job.answers()) == len(one.sold) - bought and job.blocked.equals(earlier.blocked)
    assert result.spent == pytest.approx(job.answers()["cost"].sum())
    # It kept no content, but it has its tasks at hand.
    assert Week(1).job(after=earlier, learn="words").status().after.with_content == 400
    assert not Week(1).job(after=earlier).status().after.with_content


def test_revising_reaches_inherited_answers(first):
    job = first.week.job(after=first.job)
    task, other = sorted(first.answered)[:2]
    job.revise(withdraw=pl.DataFrame({"task": [task], "source": "experts"}))
    job.revise(correct=pl.DataFrame({"task": [other], "label": "skip"}))
    status = job.status()
    assert (status.spent, status.sources["labels"].sum()) == (0, 0)
    assert (status.certificate.by_expert, status.certificate.declined) == (len(first.answered) - 1, 1)

    job = Week(1).job(after=first.job)
    job.revise(guideline="It has changed.")
    assert (state_of(job).votes.expert == -1).all() and not by_experts(first.week.job(after=job))


def test_a_new_guideline_cannot_slip_in_under_reused_answers(first, tmp_path):
    first.week.job(after=first.job, folder=tmp_path / "same")
    with pytest.raises(cc.InputError, match="instructions or the definitions have changed"):
        first.week.job(after=first.job, folder=tmp_path / "same", instructions="Other.")
    Week(1).job(after=first.job, folder=tmp_path / "new")
    job = Week(1).job(after=first.job, folder=tmp_path / "new", instructions="Other.")
    assert (state_of(job).votes.expert == -1).all()


@pytest.mark.parametrize("tags", [False, True])
def test_several_questions_and_tags(tags):
    tasks, rng = Week(0, 30).tasks, np.random.default_rng(0)
    if tags:
        asked = {"classes": ["x", "y"], "tags": True, "target_recall": {"x": 0.9}}
        truth = tasks.select("task", label=pl.Series([[["x"], [], ["x", "y"]][n] for n in rng.integers(3, size=30)]))
    else:
        asked = {"classes": {"q": CLASSES, "r": ["lo", "mid", "hi"]}, "tolerance": {"r": 1}}
        asked |= {"definitions": {"q": {"a": "A."}}, "costs": {"q": {("a", "b"): 3}}}
        truth = tasks.select("task", q=rng.choice(CLASSES, 30), r=rng.choice(["lo", "mid", "hi"], 30))
    earlier = cc.Job(tasks, **asked, sources=[EXPERTS], target_error=0.05, learn=False)
    earlier.tell(earlier.ask().join(truth, on="task"))
    job = cc.Job(tasks, after=earlier)
    assert job.ask() is None and job.status().settings == earlier.status().settings
    assert job.result().certified and job.result().tasks.equals(earlier.result().tasks)


def test_a_format_1_job_only_informs(tmp_path):
    earlier = shutil.copytree(SAMPLES / "finished", tmp_path / "earlier")
    before = (earlier / "ledger.sqlite").read_bytes()
    job = cc.Job(earlier / "tasks.csv", after=earlier)
    assert job.status().after.tasks == job.status().size and not job.status().after.same_tasks
    assert len(job.ask()) and (earlier / "ledger.sqlite").read_bytes() == before


def test_init_copies_the_sources_and_a_real_job_only_learns_from_a_rehearsal(finished, world, tmp_path, command):
    edit(finished, "rounds = 5", "rounds = 5\nbudget = 900")
    edit(finished, "max_overlap = 7", 'max_overlap = 7\nat_hand = "crowd.csv"\nread.label = "label"')
    made = command("init", two := tmp_path / "two", "--tasks", finished / "tasks.csv", "--after", finished)
    assert made.status == 0 and "Fill in" not in made.out and "only rehearsed" in made.out
    stated = tomllib.loads((two / "job.toml").read_text())
    crowd = {"kind": "recorded", "labels": "../finished/crowd.csv", "price": 0.02, "max_overlap": 7}
    assert stated["sources"]["crowd"] == crowd | {"read": {"label": "label"}}
    assert (stated["after"], stated["rounds"], stated["target_error"]) == ("../finished", 5, "8%")
    assert not {"budget", "seed"} & stated.keys()

    real = shutil.copytree(two, tmp_path / "real")
    assert cc.Job.open(two).status().certificate.by_expert
    for folder in (two, real):
        edit(folder, 'kind = "recorded"\nlabels = "../finished/experts.csv"', 'kind = "files"')
    with pytest.raises(cc.InputError, match="than the one whose answers the job has inherited"):
        cc.Job.open(two)
    status = cc.Job.open(real).status()
    assert status.after.set_aside == {"experts": "rehearsal"} and not status.certificate.by_expert
    shutil.rmtree(finished)
    assert cc.Job.open(real).status().after == status.after


def test_flags_override_inherited_sources(first, tmp_path, command):
    Week(1).tasks.write_csv(tasks := tmp_path / "new.csv")

    def stated(name, *flags):
        assert command("init", tmp_path / name, "--tasks", tasks, "--after", first.folder, *flags).status == 0
        assert cc.Job.open(tmp_path / name).status().after.tasks == len(first.answered)
        return tomllib.loads((tmp_path / name / "job.toml").read_text())

    plain = stated("plain")
    assert (plain["risk"], plain["currency"], plain["definitions"]) == ("10%", "€", {"c": "C."})
    assert {name: own["price"] for name, own in plain["sources"].items()} == {"experts": 1}
    dearer = stated("dearer", "--expert-price", 2, "--price", 0.1, "--risk", "1%")
    assert {name: own["price"] for name, own in dearer["sources"].items()} == {"experts": 2, "crowd": 0.1}
    assert dearer["risk"] == "1%"
    model = stated("model", "--expert-model", "ollama:small")
    assert [own["kind"] for own in model["sources"].values()] == ["llm"]


def test_a_job_in_python_calls_the_earlier_model_and_keeps_its_lessons(alone, provider, world, tmp_path):
    earlier = alone(size=12)
    cc.Job.open(earlier).run()
    calls = len(provider.requests)
    tasks = pl.DataFrame({"task": world.ids[6:18], "text": [f"Review {task}" for task in world.ids[6:18]]})
    job = cc.Job(tasks, after=earlier, folder=tmp_path / "two")
    (inherited,) = job._job.store.ledger.calls.values()
    (learnt,) = cc.Job.open(earlier)._job.store.ledger.calls.values()
    assert inherited.lessons == learnt.lessons and inherited.labels == 0
    assert inherited.billed / inherited.estimated == pytest.approx(learnt.billed / learnt.estimated)
    assert job.run().certified and len(provider.requests) == calls + 6 and not world.wrong(job.result().tasks)
    assert cc.Job(tasks, after=tmp_path / "two").run().spent == 0
    other = cc.Job(tasks, after=earlier, sources=[cc.Source(job.status().certificate.reference, price=1, expert=True)])
    assert list(other.status().after.set_aside.values()) == ["model"]


def test_a_job_takes_labels_at_hand_from_frames_and_files(tmp_path):
    week = Week(0, 120)
    pilot = week.sell(pl.DataFrame({"task": [*range(81, 121)] * 3, "source": "crowd"})).drop("source")
    week.truth.tail(40).write_csv(gold := tmp_path / "gold.csv")
    week.tasks, at_hand = week.tasks.head(100), {"crowd": pilot, "experts": gold}
    for _ in range(2):
        job = week.job(sources=[CROWD, EXPERTS], at_hand=at_hand, folder=tmp_path / "job")
        assert job.status().sources["labels"].to_list() == [120, 40] and job.status().spent == pytest.approx(46)
    result = week.finish(job)
    assert result.certified and result.tasks["task"].equals(week.tasks["task"]) and max(week.answered()) <= 80
    for wrong, fault in [({"nobody": pilot}, "names 'nobody'"), ({"crowd": gold}, "who gave"), ([pilot], "a dict")]:
        with pytest.raises(cc.InputError, match=fault):
            week.job(sources=[CROWD, EXPERTS], at_hand=wrong)
