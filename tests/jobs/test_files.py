"""The `files` connector: order sheets out, and answers in as people and platforms return them."""

import json
import shutil
from functools import partial

import polars as pl
import pytest
from jobs import world as worlds
from jobs.world import World, edit, entries, filled, label_studio, label_studio_csv, mturk, run

import crowdcost as cc

EXPORTS = [filled, mturk, label_studio, label_studio_csv, worlds.toloka, worlds.zooniverse, worlds.crowdflower]


def labels(status):
    return dict(status.sources["source", "labels"].rows())


def sheet(folder, name):
    return pl.read_csv(folder / "orders" / name, infer_schema=False)


def test_a_whole_job_through_every_kind_of_file(world, waiting):
    turn = 0
    while (status := run(waiting)[0]).state == "waiting":
        world.answer_sheets(waiting, EXPORTS[turn % 4])
        turn += 1
    final = pl.read_csv(waiting / "labels.csv")
    assert status.certified
    assert labels(status) == world.sold
    assert status.spent == pytest.approx(world.bill)
    assert final["task"].to_list() == world.ids
    assert world.wrong(final) <= status.bounds["error"] * status.size + 1e-9
    asked = pl.concat(sheet(waiting, path.name) for path in waiting.glob("orders/*-experts.csv"))
    assert asked["task"].is_unique().all()
    assert asked["label"].is_null().all()
    later = pl.concat(sheet(waiting, path.name) for path in waiting.glob("orders/*-crowd.csv")).drop_nulls("not_by")
    assert len(later)
    for task, heard in later["task", "not_by"].rows():
        assert set(heard.split()) == {worker for worker, _ in world.stock[task][: len(heard.split())]}


@pytest.mark.parametrize("export", [*EXPORTS, partial(label_studio, ground_truth=True)])
@pytest.mark.parametrize("rows", [slice(0, 2), slice(0, None, 5)], ids=["two labels", "one per task"])
def test_an_export_needs_no_settings(world, waiting, export, rows):
    """With one label per task, an answer varies no more than the sheet's own columns do."""
    expected = set()
    for name in ("crowd", "experts"):
        work = world.work(waiting / f"orders/01-{name}.csv")[rows]
        export(work, waiting / "inbox" / name / "export")
        expected |= {(task, name, label) for task, label in work["task", "answer"].rows()}
    run(waiting)
    taken = pl.concat(pl.read_csv(rows) for *_, rows in entries(waiting, "answers"))["task", "source", "label"]
    assert {(world.ids[task], name, worlds.CLASSES[label]) for task, name, label in taken.rows()} == expected


@pytest.mark.parametrize("name", ["crowd", "experts"])
def test_a_models_answers_are_unwrapped_by_the_jobs_classes(world, waiting, name):
    work = world.work(waiting / f"orders/01-{name}.csv").unique("task", maintain_order=True).head(3)
    written = [f"{work['answer'][0]}, as it seems to me.", f"**{work['answer'][1]}**", "NOT_PARSABLE"]
    answers = work.select("task", label=pl.Series(written))
    (answers.with_columns(worker=pl.lit("w")) if name == "crowd" else answers).write_csv(
        waiting / "inbox" / name / "a.csv"
    )
    assert "NOT_PARSABLE" in run(waiting)[1]
    taken = pl.concat(pl.read_csv(rows) for *_, rows in entries(waiting, "answers"))["task", "label"]
    assert {(world.ids[task], worlds.CLASSES[label]) for task, label in taken.rows()} == set(
        work["task", "answer"].rows()[:2]
    )


def test_a_partial_export_is_not_ordered_again(world, waiting):
    work, path = world.work(waiting / "orders/01-crowd.csv"), waiting / "inbox/crowd/export.csv"
    mturk(work.head(len(work) - 7), path)
    status, _ = run(waiting)
    assert status.steps[0].startswith(f"Wait for the last 7 of the {len(work):,} labels ordered from crowd")
    assert "orders/01-experts.csv" in status.steps[1]
    mturk(work, path)
    status, said = run(waiting)
    assert "Took 7 new answers from inbox/crowd/export.csv." in said
    assert len(status.steps) == 1
    assert sorted(path.name for path in waiting.glob("orders/*")) == ["01-crowd.csv", "01-experts.csv"]


def test_answers_that_come_twice_are_paid_once(world, waiting):
    work = world.work(waiting / "orders/01-experts.csv")
    filled(work, waiting / "inbox/experts/a.csv")
    shutil.copy(waiting / "inbox/experts/a.csv", waiting / "inbox/experts/a copy.csv")
    label_studio(work, waiting / "inbox/experts/b.json")
    assert run(waiting)[0].spent == len(work)
    count = len(entries(waiting))
    assert run(waiting)[1] == ""
    assert len(entries(waiting)) == count


def test_late_answers_count_as_paid(world, waiting):
    work = world.work(waiting / "orders/01-crowd.csv")
    filled(work.head(-5), waiting / "inbox/crowd/01-crowd.csv")
    world.answer_sheets(waiting)
    status, said = run(waiting, give_up=["crowd"])
    assert "Gave up waiting for crowd on 2 tasks." in said
    assert status.rounds == 2
    filled(work.tail(5), waiting / "inbox/crowd/late.csv")
    after, said = run(waiting)
    assert "Took 5 new answers from inbox/crowd/late.csv." in said
    assert after.spent == pytest.approx(status.spent + 5 * 0.02)


def test_answers_for_tasks_that_were_never_ordered(world, waiting):
    task = sorted(set(world.ids) - set(sheet(waiting, "01-crowd.csv")["task"]))[0]
    (waiting / "inbox/experts/extra.csv").write_text(f"task,label\n{task},Good\n")
    many = "".join(f"{task},v{worker},bad\n" for worker in range(20))
    (waiting / "inbox/crowd/extra.csv").write_text(f"task,worker,label\n{many}")
    world.answer_sheets(waiting)
    with pytest.raises(cc.InputError, match=r"(?s)20 answers that nobody ordered from crowd.*1 answer that nobody"):
        run(waiting)
    assert cc.Job.open(waiting).status().spent == pytest.approx(world.bill)
    for name in ("crowd", "experts"):
        cc.Job.open(waiting).revise(book=f"inbox/{name}/extra.csv")
    while (status := run(waiting)[0]).state == "waiting":
        world.answer_sheets(waiting)
    assert status.spent == pytest.approx(world.bill + 1 + 20 * 0.02)
    assert status.tasks.filter(task=task)["label", "source"].row(0) == ("good", "experts")


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(("name", "other"), [("crowd", "experts"), ("experts", "crowd")])
def test_a_file_in_the_wrong_inbox_is_refused(world, waiting, export, name, other):
    """In the pilot both sources have the same tasks, so only the file itself can tell."""
    export(world.work(waiting / f"orders/01-{name}.csv").unique("task"), waiting / "inbox" / other / "export")
    with pytest.raises(cc.InputError, match=f"ordered from '{name}', not from '{other}'"):
        run(waiting)
    assert not entries(waiting, "answers")


def test_a_misplaced_file_without_the_sheets_columns(world, waiting):
    path = waiting / "inbox/experts/bare.csv"
    world.work(waiting / "orders/01-crowd.csv")["task", "worker", "answer"].write_csv(path)
    with pytest.raises(cc.InputError, match="several labels for most tasks"):
        run(waiting)
    path.rename(waiting / "inbox/crowd/01-crowd.csv")
    world.answer_sheets(waiting)
    run(waiting)
    work = world.work(waiting / "orders/02-crowd.csv").unique("task")
    work["task", "worker", "answer"].write_csv(path)
    with pytest.raises(cc.InputError, match="move it to inbox/crowd"):
        run(waiting)
    path.rename(waiting / "inbox/bare.csv")
    with pytest.raises(cc.InputError, match=r"Move 'bare\.csv' from inbox into the folder of its source"):
        run(waiting)


@pytest.mark.parametrize("export", [filled, mturk, label_studio])
def test_a_half_copied_file_gives_no_wrong_answer(tmp_path, export):
    """Each of these ids and classes starts another."""
    world = World(size=30)
    folder = world.folder(tmp_path / "job")
    (folder / "tasks.csv").write_text("task\n" + "".join(f"{task}\n" for task in range(1, 200)))
    edit(folder, '["bad", "good"]', '["1", "10"]')
    run(folder)
    work = sheet(folder, "01-experts.csv").head(2).with_columns(worker=pl.lit("ann"), answer=pl.lit("10"))
    export(work, whole := tmp_path / "whole")
    bare = "label,task\n" + "".join(f"10,{task}\n" for task in work["task"])
    job, refused = cc.Job.open(folder), 0
    for content in (whole.read_bytes(), bare.encode()):
        for size in range(max(len(content) - 22, 0), len(content) + 1):
            (folder / "inbox/experts/export").write_bytes(content[:size])
            try:
                job.run()
            except cc.InputError:
                refused += 1
    assert refused
    assert labels(job.status())["experts"] == 2
    assert set(job.result().tasks.filter(source="experts")["task", "label"].rows()) == set(
        work["task", "answer"].rows()
    )


def test_a_bad_file_changes_nothing_and_holds_up_no_other(world, waiting):
    world.answer_sheets(waiting)
    path = waiting / "inbox/experts/01-experts.csv"
    good = path.read_text()
    path.write_text(good.replace(",good,", ",godo,").replace(",bad,", ",bda,"))
    with pytest.raises(cc.InputError, match=r"Took nothing from inbox/experts/01-experts\.csv.*'godo'"):
        run(waiting)
    status = cc.Job.open(waiting).status()
    assert (status.rounds, labels(status)) == (1, {"crowd": world.sold["crowd"], "experts": 0})
    path.write_text(good)
    assert run(waiting)[0].rounds == 2


def test_files_with_no_answers_yet_are_harmless(waiting):
    shutil.copy(waiting / "orders/01-experts.csv", waiting / "inbox/experts")
    idle = [{"id": 1, "data": {"crowdcost_task": "t0001"}, "annotations": []}]
    (waiting / "inbox/crowd/early.json").write_text(json.dumps(idle))
    for name in (".DS_Store", "~$sheet.xlsx", "export.csv.crdownload"):
        (waiting / "inbox/crowd" / name).write_bytes(b"\0\1")
    status, _ = run(waiting)
    assert (status.state, status.spent) == ("waiting", 0)


def test_advice_names_keys_and_they_work(world, waiting):
    work = world.work(waiting / "orders/01-crowd.csv")
    work.select("task", who="worker", says="answer").write_csv(waiting / "inbox/crowd/a.csv")
    with pytest.raises(cc.InputError, match=r"with read\.worker\. .*under \[sources\.crowd\]"):
        run(waiting)
    edit(waiting, "max_overlap", 'read.worker = "who"\nread.label = "says"\nmax_overlap')
    assert labels(run(waiting)[0])["crowd"] == len(work)


def test_a_platforms_own_numbers_are_not_taken_for_ids(world, waiting):
    mturk(
        world.work(waiting / "orders/01-crowd.csv").drop("crowdcost_task", "crowdcost_key"),
        waiting / "inbox/crowd/a.csv",
    )
    with pytest.raises(cc.InputError, match="no field crowdcost_task"):
        run(waiting)


def test_a_judges_confidence_is_kept_without_a_worker_column(waiting):
    one, two, three = sheet(waiting, "01-experts.csv")["task"].head(3)
    (waiting / "inbox/experts/a.csv").write_text(f"task,label,confidence\n{one},good,85%\n{two},,\n{three},bad,\n")
    run(waiting)
    assert cc.Job.open(waiting).answers()["task", "confidence"].rows() == [(one, 0.85), (three, None)]


def test_two_answers_for_one_task_in_a_sheet_are_named_and_not_taken(waiting):
    one, two = sheet(waiting, "01-experts.csv")["task"].head(2)
    (waiting / "inbox/experts/a.csv").write_text(f"task,label\n{one},good\n{two},bad\n{one},bad\n")
    assert "lines 2, 4: one task has more than one label" in run(waiting)[1]
    assert cc.Job.open(waiting).answers()["task"].to_list() == [two]


def test_a_sheet_shows_what_is_judged_and_no_answer(world, tmp_path):
    folder = world.folder(tmp_path / "job")
    data = {"id": world.ids, "task": "Sum up", "model": "m", "response": "=1+1", "category": "good", "gold": "bad"}
    pl.DataFrame(data).write_csv(folder / "tasks.csv")
    edit(folder, "rounds", 'read.task = "id"\nrounds')
    status, _ = run(folder)
    shown = sheet(folder, "01-experts.csv")
    own = ["task", "label", "crowdcost_task", "crowdcost_source", "crowdcost_key"]
    assert shown.columns == [*own, "task_data", "model", "response"]
    assert shown["response"][0] == "'=1+1"
    assert "Nobody is shown 'category', 'gold'" in status.steps[1]
    world.answer_sheets(folder)
    assert labels(run(folder)[0]) == world.sold


@pytest.mark.parametrize("kind", ["tsv", "xlsx", "jsonl", "parquet"])
def test_sheets_in_other_formats(world, tmp_path, kind):
    folder = world.folder(tmp_path / "job", dict.fromkeys(worlds.PRICES, f'kind = "files"\nsheets = "{kind}"'))
    status, _ = run(folder)
    assert f"orders/01-experts.{kind}" in status.steps[1]
    shutil.copy(folder / f"orders/01-experts.{kind}", folder / "inbox/experts")
    assert "Took 0 new answers" in run(folder)[1]


def test_a_stale_sheet_is_not_passed_off_as_the_order(world, tmp_path):
    folder = world.folder(tmp_path / "job")
    (folder / "orders").mkdir()
    (folder / "orders/01-crowd.csv").write_text("task\nt0001\n")
    with pytest.raises(cc.InputError, match=r"knows nothing of 'orders/01-crowd\.csv'"):
        run(folder)
    cc.Job.open(folder).ask()
    with pytest.raises(cc.InputError, match="there already, with other tasks"):
        run(folder)


def test_a_guideline_that_is_lost_while_an_order_is_out_is_written_again(world, tmp_path):
    folder = world.folder(tmp_path / "job", top='instructions = "Mind irony."')
    assert "anew" not in run(folder)[1]
    (folder / "orders/guideline.txt").unlink()
    assert "Wrote orders/guideline.txt anew" in run(folder)[1] and "anew" not in run(folder)[1]
    assert (folder / "orders/guideline.txt").read_text() == "Mind irony.\n"


def test_a_sheet_that_is_filled_where_it_lies_is_pointed_out(world, waiting):
    path = waiting / "orders/01-experts.csv"
    assert "has answers" not in run(waiting)[1]
    filled(world.work(path), path)
    status, said = run(waiting)
    assert "orders/01-experts.csv has answers, which count only once you put a copy in inbox/experts." in said
    assert labels(status)["experts"] == 0
    with pytest.raises(cc.InputError, match="before you give the rest up"):
        run(waiting, give_up=["experts"])
    shutil.copy(path, waiting / "inbox/experts")
    assert "has answers" not in run(waiting)[1]


def test_a_file_beside_the_inboxes_is_sent_to_a_source_that_takes_files(provider, tmp_path):
    folder = provider.folder(tmp_path / "job")
    (folder / "inbox").mkdir(exist_ok=True)
    (folder / "inbox/answers.csv").write_text("task,label\n")
    with pytest.raises(cc.InputError, match="such as inbox/experts"):
        run(folder)


def test_a_fault_that_another_file_has_mended_is_not_raised_in_a_later_round(world, waiting):
    work = world.work(waiting / "orders/01-experts.csv")
    filled(pl.concat([work.head(1).with_columns(answer=pl.lit("oops")), work[1:]]), waiting / "inbox/experts/a.csv")
    assert any("Not all rows" in notice for notice in run(waiting)[0].notices)
    filled(work, waiting / "inbox/experts/01-experts.csv")
    while (status := run(waiting)[0]).state == "waiting":
        assert not status.notices
        world.answer_sheets(waiting)
    assert len(list(waiting.glob("orders/*-experts.csv"))) > 1
