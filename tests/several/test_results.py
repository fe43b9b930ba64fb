"""`aggregate`, `workers`, `forecast`, `next` and `audit` with several questions or tags."""

import json
import pickle

import polars as pl
import pytest
from questions import QUESTIONS, TAGS, as_tags, simulated

import crowdcost as cc

TRUTH, CROWD = simulated(tasks=600, overlap=3)
TAG_TRUTH, TAG_CROWD = map(as_tags, simulated(TAGS, tasks=600, overlap=3))


def read(**known):
    return cc.read(CROWD, questions=list(QUESTIONS), **known)


def doubtful(labels, name, count):
    return set(cc.aggregate(labels.questions[name]).tasks.sort("confidence", maintain_order=True)["task"][:count])


def test_each_question_is_aggregated_as_it_would_be_alone():
    result = cc.aggregate(read(gold=TRUTH.head(100)), tolerance={"stars": 1}, costs={"tone": {("rude", "kind"): 9}})
    assert result.tasks.columns == ["task", *QUESTIONS, "confidence", "tied", "overlap"]
    options = {"language": {}, "tone": {"costs": {("rude", "kind"): 9}}, "stars": {"tolerance": 1}}
    confidence = 1
    for name, own in options.items():
        alone = cc.aggregate(cc.read(CROWD.select("task", "worker", name), label=name, gold=TRUTH.head(100)), **own)
        assert result.tasks[name].to_list() == alone.tasks["label"].to_list()
        confidence *= alone.tasks["confidence"]
    assert result.tasks["confidence"].to_list() == pytest.approx(confidence.to_list())
    assert result.settings["tolerance"] == {"language": None, "tone": None, "stars": 1}
    assert result.probabilities.columns == ["question", "task", "label", "probability"]
    assert list(json.loads(json.dumps(result.to_dict()))["questions"]) == list(QUESTIONS)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_tags_come_back_as_lists_and_a_recall_is_a_tags():
    labels = cc.read(TAG_CROWD, tags=True, gold=TAG_TRUTH.head(200))
    plain = cc.aggregate(labels)
    keen = cc.aggregate(labels, target_recall={"adult": 0.99}, target_precision={"adult": 0.5})
    assert (plain.tasks["label"] == TAG_TRUTH["label"]).mean() > 0.9
    flagged = [result.tasks["label"].str.contains(tag).sum() for tag in TAGS for result in (plain, keen)]
    assert flagged[1] > flagged[0] and flagged[2] == flagged[3]


def test_a_fit_labels_a_new_batch():
    result = cc.aggregate(read())
    assert result.predict(read()).tasks.select(*QUESTIONS).equals(result.tasks.select(*QUESTIONS))
    with pytest.raises(cc.InputError, match="same questions"):
        result.predict(read().questions["tone"])


def test_a_fault_names_its_question():
    with pytest.raises(cc.InputError, match="For 'language': A tolerance needs ordered classes"):
        cc.aggregate(read(), tolerance=1)
    with pytest.raises(cc.InputError, match=r"one question at a time.*questions\['language'\]"):
        cc.simulate(read())


def test_a_worker_is_dropped_only_if_weak_on_half_the_questions():
    def guessing(name, workers):
        return pl.when(pl.col("worker").is_in(workers)).then(pl.col(name).shuffle(0)).otherwise(name).alias(name)

    crowd = CROWD.with_columns(guessing("stars", ["w1", "w2"]), guessing("tone", ["w1"]))
    result = cc.workers(cc.read(crowd, questions=list(QUESTIONS), gold=TRUTH), confusion=True)
    lines = {line.split()[0]: line for line in repr(result).splitlines() if line}
    assert lines["w1"].endswith("drop") and lines["w2"].endswith("weak on stars")
    assert len(result.table) == 3 * 40
    assert set(result.confusion["question"]) == set(QUESTIONS)


def test_a_forecast_has_each_questions_own_error():
    found = cc.forecast(cc.read(CROWD.head(450), questions="language,tone", gold=TRUTH.head(150)), overlaps=iter([3]))
    error = dict(found.table["question", "error"].rows())
    assert error["language"] < 0.03 and error["tone"] > 0.1
    assert "tone: error" in repr(found)


def test_next_lists_whole_tasks_and_counts_the_budget_in_labels():
    batch = cc.next_batch(read(), price=0.1, budget=185, exclude=[0, 1])
    assert (batch.spent, batch.cost, len(batch.tasks)) == (180, 5, 50)
    assert batch.tasks["task"].is_unique().all() and batch.tasks["workers"].list.len().to_list() == [3] * 50
    assert set(batch.tasks["task"]) <= doubtful(read(), "tone", 200) | doubtful(read(), "stars", 200)
    assert cc.next_batch(read(), price=0.1, budget=180).stop == "budget"
    done = cc.next_batch(read(), max_overlap=3)
    assert {done.stop, *(one.stop for one in done.questions.values())} == {"done"}
    assert cc.next_batch(read(), size=1, tasks_file=[600]).tasks["task"].to_list() == [600]


def test_next_goes_on_only_for_questions_that_miss_their_target():
    labels = read(gold=TRUTH.head(300))
    batch = cc.next_batch(labels, size=40, target_error={"language": 0.05, "tone": 0.12, "stars": 0.4})
    assert [one.stop for one in batch.questions.values()] == ["target", None, "target"]
    alone = cc.next_batch(labels.questions["tone"], size=40, target_error=0.12)
    assert batch.tasks.equals(alone.tasks)
    done = cc.next_batch(labels, target_error=0.4)
    assert (done.stop, len(done.tasks)) == ("target", 0)


@pytest.mark.parametrize("share", [0.2, {"tone": 0.1, "stars": "10%"}, "tone=10%,stars=0.1"])
def test_the_experts_list_stays_the_same_while_they_work_through_it(share):
    tasks = cc.next_batch(read(), expert_share=share).tasks["task"]
    if share == 0.2:
        assert len(tasks) == 120
    else:
        assert set(tasks) == doubtful(read(), "tone", 60) | doubtful(read(), "stars", 60)
    assert cc.next_batch(read(), expert_share=share, size=7).tasks["task"].equals(tasks[:7])
    assert cc.next_batch(read(expert=TRUTH[tasks[:70]]), expert_share=share).tasks["task"].equals(tasks[70:])
    assert cc.next_batch(read(expert=TRUTH[tasks]), expert_share=share).stop == "done"


def test_experts_answers_outside_the_list_count_towards_the_share():
    tasks = cc.next_batch(read(), expert_share=0.2).tasks["task"]
    others = TRUTH.filter(~pl.col("task").is_in(tasks.implode())).head(30)
    assert cc.next_batch(read(expert=others), expert_share=0.2).tasks["task"].equals(tasks[:90])


def test_a_priced_source_is_asked_where_any_question_is_in_doubt():
    truth = pl.DataFrame({"task": range(100), "a": [0, 1] * 50, "b": [0, 0, 1, 1] * 25})
    task = pl.col("task")

    def answers(worker, a_wrong=(), b_wrong=()):
        flipped = {"a": a_wrong, "b": b_wrong}
        return truth.with_columns(
            *(
                pl.when(task.is_in(own)).then(1 - pl.col(name)).otherwise(name).alias(name)
                for name, own in flipped.items()
            ),
            worker=pl.lit(worker),
        )

    # The cheap two differ on task 70 about a, on 71 about b, and on 72 about both.
    cheap = [answers("x", [1, 2, 70, 72], [3, 4]), answers("y", [5, 6], [7, 8, 71, 72])]
    crowd = pl.concat([*cheap, answers("dear").head(60)])
    prices = {"x": 0.01, "y": 0.01, "dear": 1}

    def asked(rows, share, **known):
        labels = cc.read(rows, questions="a,b", gold=truth.head(60), **known)
        return cc.next_batch(labels, prices=prices, source="dear", share=share, exclude=range(60))

    batch = asked(crowd, 3 / 40)
    assert batch.tasks["task"][0] == 72 and set(batch.tasks["task"]) == {70, 71, 72}
    assert (batch.spent, batch.cost, set(batch.tasks["source"])) == (62, 3, {"dear"})
    # A partial answer was bought all the same, and a task is known only if all its questions are.
    partial = answers("dear")[72].with_columns(a=None)
    assert set(asked(pl.concat([crowd, partial], how="vertical_relaxed"), 3 / 40).tasks["task"]) == {70, 71}
    assert set(asked(crowd, 3 / 40, expert=truth[71].drop("b")).tasks["task"]) == {70, 71, 72}

    labels = cc.read(crowd, questions="a,b", gold=truth.head(60))
    assert cc.next_batch(labels, prices=prices, size=1).tasks["task", "source"].row(0) == (72, "dear")
    sources = cc.workers(labels, prices=prices).sources
    assert sources["question", "source"].n_unique() == 6


def test_one_sample_audits_every_question():
    result, targets = cc.aggregate(read()), {"language": 0.1, "tone": 0.06}
    sheet = cc.audit(result, target_error=targets).tasks
    assert sheet.columns == ["task", *QUESTIONS]
    answers = TRUTH[sheet["task"]]
    for job, options in ((result, {}), (result.tasks, {"questions": list(QUESTIONS)}), (read(), {})):
        found = cc.audit(job, answers=answers, target_error=targets, **options)
        assert [one.verdict for one in found.questions.values()] == ["met", "missed", None]
        assert found.verdict == "missed" and "missed its target on 'tone'" in repr(found)
        for name, one in found.questions.items():
            assert one.wrong == (result.tasks[sheet["task"]][name] != answers[name]).sum()
            assert one.settings["level"] == pytest.approx(0.95)
    with pytest.raises(cc.InputError, match="nothing for 'tone'"):
        cc.audit(result, answers=answers.drop("tone"), target_error=targets)


def test_no_sample_is_drawn_where_experts_made_nearly_every_label():
    final = pl.DataFrame({"task": range(100), "a": [0, 1] * 50, "b": [1, 0] * 50})
    sample = cc.audit(final, questions="a,b", expert=final.head(98), target_error=0.05)
    assert sample.tasks.is_empty() and repr(sample).startswith("No sample is needed")


def test_a_sample_for_one_tags_recall_favours_no_tag():
    final = cc.aggregate(cc.read(TAG_CROWD, tags=True)).tasks
    aims = {"tags": True, "target_precision": {"adult": 0.5}, "target_error": {"spam": 0.3}}
    sheet = cc.audit(final, size=200, **aims).tasks
    assert sheet["task"].equals(cc.audit(final, tags=True, size=200).tasks["task"])
    answers = TAG_TRUTH[sheet["task"].cast(int)].with_columns(label=pl.when(pl.int_range(200) > 0).then("label"))
    found = cc.audit(final, answers=answers, **aims)
    assert found.verdict == "met" and not found.warnings
    assert [one.size for one in found.questions.values()] == [199, 199]


def test_an_audit_needs_answers_only_where_there_is_a_target():
    final = pl.DataFrame({"task": range(4), "a": [*"xyxy"], "b": [*"xxyy"]})
    found = cc.audit(final, questions="a,b", answers=final.drop("b"), target_error={"a": 0.3})
    assert (list(found.questions), found.verdict) == (["a"], "met")
    with pytest.raises(cc.InputError, match="nothing for 'b'"):
        cc.audit(final, questions="a,b", answers=final.drop("b"), target_error=0.3)


def test_a_blank_final_label_is_no_tags():
    final = pl.DataFrame({"task": range(4), "label": ["a|b", None, "b", None]})
    found = cc.audit(final, tags=True, answers=final.fill_null("none"))
    assert found.error == 0
    assert "2 blank final answers for no tags" in found.notes[0]


def test_what_lacks_for_a_plan_or_a_backtest_is_named():
    truth, crowd = simulated(tasks=50)
    labels = cc.read(crowd, questions="tone,stars", gold=truth.drop("stars"))
    with pytest.raises(cc.InputError, match="Give a target error"):
        cc.plan(labels, tasks=100, price=1, target_error={"tone": None})
    with pytest.raises(cc.InputError, match="Add it for 'stars'"):
        cc.backtest(labels, price=1, target_error=0.1)
