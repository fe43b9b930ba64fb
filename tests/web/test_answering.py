"""Nothing is lost or asked twice, and nothing tells which tasks are spot checks."""

import re

import polars as pl
import pytest
from jobs.world import edit, entries
from web.office import CLASSES, TRUTH, Tab, make, served

import crowdcost as cc
from crowdcost.jobs.store import JobStore

SMALL, LARGE = TRUTH[12], TRUTH[400]


def kept(folder):
    return dict(cc.Job.open(folder, as_last_run=True).answers()["task", "label"].rows())


def other_than(label):
    return CLASSES[CLASSES.index(label) - 1]


def test_an_answer_is_in_the_ledger_when_the_page_confirms_it(small):
    with served(small) as page:
        tab = Tab(page.links["owner"]).ready()
        assert "12 more answers, 2 minutes" in tab.text
        task = tab.task
        assert "Saved: billing" in tab.answer("billing").text
        assert kept(small) == {task: "billing"}


def test_a_new_start_asks_only_what_is_left(small):
    with served(small) as page:
        tab = Tab(page.links["owner"]).ready()
        for _ in range(5):
            tab.answer(SMALL[tab.task])
    first = list(kept(small))
    with served(small) as page:
        tab = Tab(page.links["owner"])
        assert sorted(first + tab.finish(SMALL)) == sorted(SMALL)
        assert "Every label came from you." in tab.text
        labels = pl.read_csv(tab.client.get("download/labels.csv").content)
    assert dict(labels["task", "label"].rows()) == SMALL


def test_two_tabs_get_different_tasks_until_only_one_is_left(small):
    with served(small) as page:
        one, two = (Tab(page.links["owner"], name).ready() for name in "12")
        asked = []
        for _ in range(11):
            asked.append(one.task)
            one.answer(SMALL[one.task])
        assert two.task not in asked and one.task == two.task
        one.answer(SMALL[one.task])
        assert two.until("<h1>Done").kind == "end"
    assert kept(small) == SMALL


def test_a_tab_that_is_loaded_again_has_the_same_task(small):
    with served(small) as page:
        before = Tab(page.links["owner"], "before").ready()
        assert before.request("leave", {}).status_code == 204
        assert Tab(page.links["owner"], "after").ready().task == before.task


def test_an_answer_that_is_sent_twice_counts_once_and_a_different_one_is_kept_aside(small):
    with served(small) as page:
        tab = Tab(page.links["owner"]).ready()
        task, form = tab.task, {"task": tab.field("task"), "edition": 0}
        for _ in range(2):
            assert tab.post("answer", **form, label="billing").said == ""
        assert len(entries(small, "answers")) == 1
        assert "The first answer counts" in tab.post("answer", **form, label="product").said
    job = cc.Job.open(small)
    assert kept(small) == {task: "billing"} and job.answers(history=True)["label"].to_list() == ["billing", "product"]


@pytest.mark.parametrize("slip", ["billing", None])
def test_undo_opens_the_task_again_and_is_no_revision(small, slip):
    with served(small) as page:
        tab = Tab(page.links["owner"]).ready()
        first = tab.task
        second = tab.answer(slip).task
        tab.answer(slip)
        assert tab.undo().task == second and tab.undo().task == first and kept(small) == {}
        assert "Undo" not in tab.text
        assert sorted(tab.finish(SMALL)) == sorted(SMALL)
    assert kept(small) == SMALL and cc.Job.open(small).status().revisions == ()


def test_once_the_job_has_used_an_answer_undo_is_a_correction(small):
    with served(small) as page:
        tab = Tab(page.links["owner"])
        last = tab.finish(SMALL)[-1]
        assert "recorded as a correction" in tab.undo().text and tab.task == last
        assert tab.post("keep").kind == "end"
        tab.undo().answer(other_than(SMALL[last]), "correct").ready()
        labels = pl.read_csv(tab.client.get("download/labels.csv").content)
    assert dict(labels["task", "label"].rows()) == SMALL | {last: other_than(SMALL[last])}
    assert [one.kind for one in cc.Job.open(small).status().revisions] == ["corrected"]


def test_a_task_that_cannot_be_labelled_is_delivered_with_none(small):
    with served(small) as page:
        tab = Tab(page.links["owner"]).ready()
        task = tab.task
        assert "Saved: cannot be labelled" in tab.answer(None).text
        tab.finish(SMALL)
        assert "There is no label for 1 task: you declined it." in tab.text
    assert dict(pl.read_csv(small / "labels.csv")["task", "label"].rows()) == SMALL | {task: None}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"choice-0": "other"}, "not among the job's classes"),
        ({"label": "other"}, "not among the job's classes"),
        ({"choice-0": ["billing", "product"]}, "one answer to each question"),
        ({"choice-0": "billing", "task": 12}, "has not asked for that task"),
        ({"choice-0": "billing", "edition": 1}, "has not asked for that task"),
        ({"choice-0": "billing", "task": "-1"}, "lacks its task"),
    ],
)
def test_a_faulty_answer_is_refused(small, fields, words):
    with served(small) as page:
        assert words in Tab(page.links["owner"]).ready().refusal("answer", **{"task": 0, "edition": 0, **fields})
    assert kept(small) == {}


def test_a_whole_job_is_blind_and_a_slip_that_was_undone_is_no_error_found(tmp_path, model):
    folder = make(tmp_path / "job", "--model", model.flag, "--target-error", "10%", "--seed", "1", size=400)
    edit(folder, 'reason = "pilot"', 'reason = true\nsystem = "be 100% right"')
    with served(folder, agrees_to_all=True) as page:
        tab, forms, asked, store = Tab(page.links["owner"]), set(), [], JobStore(folder)
        while tab.ready().kind == "task":
            asked.append(task := tab.task)
            forms.add(re.sub(r"\d+", "", tab.html.partition('<section class="answers"')[2].partition("<footer>")[0]))
            assert "spot" not in tab.html and "not bad or good" not in tab.html
            if store.ledger.open[-1].sum() > 1:
                assert tab.answer(other_than(LARGE[task])).undo().task == task
            tab.answer(LARGE[task])
    proof = cc.Job.open(folder).status().certificate
    assert len(forms) == 1 and len(asked) == len(set(asked)) == proof.by_expert < 200
    assert proof.spot_checks > 10 and proof.revised_checks == 0 and proof.counts[0].errors_found == 0


def test_teammates_share_the_work_under_their_own_names(small):
    with served(small, team=["ann"], host="127.0.0.1") as page:
        owner, ann = (Tab(page.links[name]).ready() for name in ("owner", "ann"))
        held = owner.task
        for _ in range(11):
            ann.answer(SMALL[ann.task])
        assert "Your teammates have the last 1 task" in ann.text
        assert "no answer of yours" in owner.answer(SMALL[held]).ready().text + ann.refusal(
            "correct", task=list(SMALL).index(held), label="billing"
        )
        assert "Every label came from your team." in owner.text
        assert "Thank you" in ann.ready().text and "Download" not in ann.text
    assert dict(cc.Job.open(small).answers()["worker"].value_counts().rows()) == {"ann": 11, "owner": 1}


def test_a_teammate_who_has_left_their_seat_holds_nobody_up(small, monkeypatch):
    with served(small, team=["ann"], host="127.0.0.1") as page:
        held = Tab(page.links["ann"]).ready().task
        monkeypatch.setattr("crowdcost.web.desk._LONGEST_THOUGHT", 0)
        assert Tab(page.links["owner"]).finish(SMALL)[-1] == held


def test_the_page_can_be_a_pool_beside_experts_who_fill_sheets(tmp_path):
    folder = make(
        tmp_path / "job", "--price", "0.01", "--max-overlap", "2", "--expert-price", "1", "--rounds", "6", size=400
    )
    edit(folder, 'kind = "page"', 'kind="files"')
    edit(folder, 'kind = "files"', 'kind = "page"')
    with served(folder, team=["ann"], host="127.0.0.1") as page:
        owner, ann = Tab(page.links["owner"]).ready(), Tab(page.links["ann"])
        assert "The pilot costs" in owner.text and not list(folder.glob("orders/*"))
        owner.agree()
        for tab in (owner, ann):
            tab.until('id="task"')
            while tab.kind == "task":
                tab.answer(LARGE[tab.task])
        assert "orders/01-experts.csv" in owner.until("Put the filled sheet").text and "orders" not in ann.text
    workers = cc.Job.open(folder).answers().group_by("task").agg(pl.col("worker").sort())["worker"]
    assert workers.unique().to_list() == [["ann", "owner"]]


def test_an_answer_to_a_text_that_has_changed_does_not_count_for_the_new_one(small):
    with served(small) as page:
        tab = Tab(page.links["owner"]).ready()
        task, path = tab.task, small / "tasks.csv"
        with page.runner.taking_turn():
            path.write_text(path.read_text().replace(f" {task}\n", f" anew {task}\n"))
            cc.Job.open(small, as_last_run=True).revise(changed_tasks=True)
            assert "may come again" in tab.answer("billing").said and tab.kind == "working"
        texts = {}
        while tab.ready().kind != "end":
            if tab.kind == "review":
                tab.agree()
                continue
            texts[tab.task] = tab.text
            tab.answer(SMALL[tab.task])
    assert "anew" in texts[task] and dict(pl.read_csv(small / "labels.csv")["task", "label"].rows()) == SMALL


def test_a_full_disk_is_told_and_confirms_nothing(small, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    with served(small) as page:
        tab = Tab(page.links["owner"]).ready()
        with monkeypatch.context() as patch:
            patch.setattr("crowdcost.jobs.ledger.database.LedgerFile.append", fail)
            assert "No space" in tab.refusal("answer", task=tab.field("task"), edition=0, label="billing")
        assert sorted(tab.finish(SMALL)) == sorted(SMALL)


def test_run_sends_the_user_to_the_page(small, command):
    out = command("run", small, "--yes").out
    assert "waiting for 12 labels from experts" in out and "crowdcost label" in out and "inbox" not in out


def test_a_second_page_for_one_job_is_refused(small):
    with served(small), pytest.raises(cc.InputError, match="Another labelling of this job"), served(small):
        pass


@pytest.mark.parametrize(
    ("classes", "keys"),
    [("0,1", "01"), ("B,a", "ba"), ("好,坏", "12"), ("0,1,none", "abc"), ("1,2,many", "123"), ("1,2,10", "")],
)
def test_a_digit_never_means_another_number(tmp_path, classes, keys):
    with served(make(tmp_path / "job", classes=classes)) as page:
        assert "".join(re.findall('data-key="(.*?)"', Tab(page.links["owner"]).ready().html)) == keys
