"""`revise`: corrections, withdrawals, new classes and guidelines."""

import shutil

import polars as pl
import pytest
from jobs.world import CLASSES, SOURCES, World, edit, entries, filled, finish_by_sheets, prose, run

import crowdcost as cc

OTHER = {"bad": "good", "good": "bad"}


def flipped(answers):
    return answers.with_columns(pl.col("label").replace_strict(OTHER))


def one_row_off(work):
    return work.with_columns(pl.col("answer").shift(1, fill_value="good"))


def spot_checks(job, *, agree):
    """The tasks, each with its frozen label and the experts' answer."""
    ledger = job._job.store.ledger
    frozen = ledger.standing.label
    chosen = ledger.is_spot_check & ledger.standing.accepted & ((frozen == ledger.reference.answer) == agree)
    rows = job.result().tasks["task", "label"].with_columns(frozen=pl.Series(CLASSES).gather(frozen.clip(0)))
    return rows.filter(chosen)


@pytest.fixture
def done(world):
    world.finish(job := world.job())
    return job


@pytest.fixture
def pasted_off(world, waiting):
    """The experts' right answers to a pilot that came in one row off."""
    filled(one_row_off(work := world.work(waiting / "orders/01-experts.csv")), waiting / "inbox/experts/01-experts.csv")
    world.answer_sheets(waiting)
    return work


def test_a_pilot_pasted_one_row_off_is_warned_of_and_its_mended_sheet_counts(
    world, waiting, pasted_off, command, tmp_path
):
    said = prose(command("run", waiting).out)
    assert "Warning: on 40 tasks of round 1, crowd agreed with experts" in said and "--withdraw FILE" in said
    wrong = cc.Job.open(waiting).status()
    filled(pasted_off, waiting / "inbox/experts/01-experts.csv")
    mended, said = run(waiting, confirm=lambda status: False)
    assert "Took 0 new answers and" in said and (mended.mismatches, mended.spent) == ((), wrong.spent)
    steady = World().folder(tmp_path / "steady")
    run(steady)
    World().answer_sheets(steady)
    assert mended.quote == run(steady, confirm=lambda status: False)[0].quote
    assert mended.quote.cost < 0.7 * wrong.quote.cost


def test_a_withdrawn_pilot_is_off_the_bill_and_its_order_can_be_cancelled(world, waiting, pasted_off, command):
    ordered, _ = run(waiting)
    big = {path: path.read_bytes() for path in waiting.glob("orders/02-*")}
    done = command("revise", waiting, "--withdraw", waiting / "inbox/experts/01-experts.csv", "--yes")
    assert "withdraws 40 answers" in prose(done.err) and (waiting / "withdrawn/01-experts.csv").exists()
    for name in ("crowd", "experts"):
        command("revise", waiting, "--cancel", name, "--yes")
    status, _ = run(waiting)
    assert status.spent == pytest.approx(ordered.spent - 40) and status.quote is None
    assert status.sources["open"].to_list() == [0, 40]
    assert status.steps == ("Put the right answers to the order 01-experts in inbox/experts: 40 labels.",)
    filled(pasted_off, waiting / "inbox/experts/01-experts.csv")
    for path in big:
        path.unlink()
    final = finish_by_sheets(world, waiting)
    assert final.certified and final.spent == pytest.approx(world.bill)
    assert final.spent < 0.7 * ordered.quote.cost
    assert world.wrong(final.tasks) <= final.bounds["error"] * 400 + 1e-9


def test_withdrawn_checks_are_open_again_with_the_same_coins(world, waiting, tmp_path):
    while not entries(waiting, "accepted"):
        world.answer_sheets(waiting)
        run(waiting)
    steady = shutil.copytree(waiting, tmp_path / "steady")
    sheet = sorted(waiting.glob("orders/*-experts.csv"))[-1]
    work, coins = world.work(sheet), entries(waiting, "accepted")
    filled(work.with_columns(pl.col("answer").replace_strict(OTHER)), waiting / "inbox/experts/wrong.csv")
    assert run(waiting, confirm=lambda status: False)[0].certificate.counts[0].errors_found > 1
    cc.Job.open(waiting).revise(withdraw="wrong.csv")
    for folder in (waiting, steady):
        filled(work, folder / "inbox/experts" / sheet.name)
    mended, expected = (run(folder, confirm=lambda status: False)[0] for folder in (waiting, steady))
    assert mended.certificate.counts == expected.certificate.counts and mended.spent == expected.spent
    assert entries(waiting, "accepted")[: len(coins)] == coins


def test_a_withdrawal_lets_a_file_count_that_was_passed_over(world, waiting):
    work = world.work(waiting / "orders/01-experts.csv")
    filled(one_row_off(work), waiting / "inbox/experts/a.csv")
    filled(work, waiting / "inbox/experts/b.csv")
    assert run(waiting)[0].disputed > 5
    cc.Job.open(waiting).revise(withdraw="a.csv")
    status, _ = run(waiting)
    assert (status.spent, status.disputed, status.sources["open"][-1]) == (40, 0, 0)
    assert world.wrong(cc.Job.open(waiting).answers()) == 0


def test_answers_that_were_told_can_be_withdrawn(world):
    job = world.job()
    job.tell(answers := world.sell(order := job.ask()))
    job.revise(withdraw=answers.filter(source="experts"))
    assert job.ask().equals(order.filter(source="experts")) and job.status().spent == pytest.approx(
        world.bill - world.sold["experts"]
    )


def test_a_check_that_is_corrected_to_agree_stays_an_error_found(done):
    before, checks = done.status(), spot_checks(done, agree=False)
    done.revise(correct=checks.select("task", label="frozen"))
    assert done.ask() is None
    after = done.result()
    assert (after.certificate.counts, after.bounds, after.spent) == (
        before.certificate.counts,
        before.bounds,
        before.spent,
    )
    assert after.tasks.join(checks, on="task").filter(pl.col("label") != pl.col("frozen")).is_empty()
    assert after.certificate.revised_checks == len(checks) > 0


def test_checks_that_are_corrected_to_differ_end_the_accepting_sooner(world, done):
    before, checks = done.status(), spot_checks(done, agree=True)
    assert "are spot checks" in " ".join(done.revise(correct=flipped(checks.drop("frozen"))))
    assert not done.status().certified and done.status().certificate.accepted < before.certificate.accepted / 2
    assert world.finish(done).certified


def test_labels_changed_by_hand_do_not_lower_the_bound(done):
    before = done.result()
    mine = flipped(before.tasks.filter(source="crowd").head(5))
    said = done.revise(correct=before.tasks.update(mine, on="task"), source="experts")
    assert said[0].startswith("This corrects 5 answers") and done.ask() is None
    after = done.result()
    assert (after.bounds, after.certificate.by_hand, after.spent) == (before.bounds, 5, before.spent)
    assert after.tasks.join(mine, on=["task", "label"]).height == 5


def test_more_changes_by_hand_than_errors_allowed_refute_the_bound(done):
    done.revise(correct=flipped(done.result().tasks.filter(source="crowd").head(40))["task", "label"])
    assert done.status().certificate.counts[0].refuted and not done.status().certified


def test_a_workers_label_is_corrected_in_place(world):
    job = world.job()
    job.tell(answers := world.sell(job.ask()))
    mended = flipped(answers.filter(source="crowd").head(2))
    job.revise(correct=mended)
    assert job.answers().join(mended, on=["task", "worker", "label"]).height == 2 and len(job.answers()) == len(answers)
    assert job.tell(answers) == () and job.answers().join(mended, on=["task", "worker", "label"]).height == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what to revise"),
        ({"unanswered": True, "guideline": "x"}, "one thing at a time"),
        ({"correct": pl.DataFrame({"task": ["t0001"], "label": ["fine"]})}, "not among the job's classes"),
        ({"correct": pl.DataFrame({"task": ["t0001"] * 2, "label": CLASSES})}, "more than one label"),
        ({"correct": pl.DataFrame({"task": "t0001", "label": "bad", "worker": ["w1"]})}, "did not answer for experts"),
        (
            {"correct": pl.DataFrame({"task": "t0001", "label": "bad", "source": ["crowd", "experts"]})},
            "several sources",
        ),
        (
            {"correct": pl.DataFrame({"task": ["t0001"], "label": "bad", "worker": "x"}), "source": "crowd"},
            "no such answer",
        ),
        ({"withdraw": "other.csv"}, "no answers from 'other.csv'"),
        ({"book": "other.csv"}, "neither a source, nor a file"),
        ({"cancel": "mob"}, "no source 'mob'"),
        ({"add_class": "good"}, "has those classes already"),
        ({"add_class": "GOOD"}, "cannot be told apart"),
        ({"ask_again": ["t9999"]}, "not in the job"),
        ({"ask_class": "fine"}, "no class 'fine'"),
        ({"changed_tasks": ["t0001"]}, "list of tasks has changed"),
    ],
)
def test_a_faulty_revision_changes_nothing(finished, options, message):
    before, settings = entries(finished), (finished / "job.toml").read_text()
    with pytest.raises(cc.InputError, match=message):
        cc.Job.open(finished).revise(**options)
    assert (entries(finished), (finished / "job.toml").read_text()) == (before, settings)
    assert (finished / "labels.csv").exists()


def test_nothing_is_revised_unasked(finished, command):
    before = entries(finished)
    done = command("revise", finished, "--add-class", "fine")
    assert (
        "pass --yes" in done.err and "fine" not in (finished / "job.toml").read_text() and entries(finished) == before
    )


def test_two_experts_who_differ_are_shown_and_can_be_settled(world, waiting, command, tmp_path):
    work = world.work(waiting / "orders/01-experts.csv")["task", "worker", "answer"]
    second = work.head(4).with_columns(
        worker=pl.lit("bob"), answer=pl.Series([*map(OTHER.get, work["answer"][:2]), *work["answer"][2:4]])
    )
    pl.concat([work, second]).write_csv(waiting / "inbox/experts/a.csv")
    assert "experts gave different answers for 2 tasks" in prose(command("run", waiting).out)
    command("export", waiting, "--disputes", path := tmp_path / "disputes.csv")
    sheet = pl.read_csv(path)
    assert sheet.row(0) == (
        work["task"][0],
        None,
        f"ann: {work['answer'][0]}; bob: {second['answer'][0]}",
        f"Review {work['task'][0]}",
    )
    sheet.with_columns(label=pl.Series(settled := [work["answer"][0], second["answer"][1]])).write_csv(path)
    assert command("revise", waiting, "--correct", path, "--yes").status == 0
    result = cc.Job.open(waiting).result()
    assert (
        result.disputed == 0
        and sheet.join(result.tasks, on="task", maintain_order="left")["label_right"].to_list() == settled
    )


def test_a_class_is_added_without_losing_an_answer(world, waiting, command):
    before, old = finish_by_sheets(world, waiting), cc.Job.open(waiting).answers()
    edit(waiting, "tasks =", "# My note.\ntasks =")
    edit(waiting, '"bad", "good"', '"bad", "fair", "good"')
    assert f"crowdcost revise {waiting} --add-class fair" in command("run", waiting).err
    edit(waiting, '"fair", ', "")
    assert command("revise", waiting, "--add-class", "fair", "--yes").status == 0
    assert '# My note.\ntasks = "tasks.csv"\nclasses = ["bad", "good", "fair"]' in (waiting / "job.toml").read_text()
    job = cc.Job.open(waiting)
    assert job.answers().drop("status").equals(old.drop("status")) and not job.status().certified
    world.truth |= dict.fromkeys(world.ids[::25], "fair")
    after = finish_by_sheets(world, waiting)
    assert after.certified and world.wrong(after.tasks) <= after.bounds["error"] * 400 + 1e-9
    assert after.spent == pytest.approx(world.bill) and after.spent - before.spent < 400
    assert "fair" in after.tasks["label"] and "experts (earlier)" in after.tasks["source"]


def test_a_guideline_that_touches_one_class_asks_only_those_tasks_again(world, done):
    answers, coins = done.answers().filter(source="experts"), done._job.store.ledger.orders
    done.revise(guideline="Irony is bad.", ask_class="GOOD")
    assert set(done.ask()["task"]) == set(answers.filter(label="good")["task"])
    assert done.status().certificate.by_expert == len(answers.filter(label="bad"))
    after = world.finish(done)
    assert after.certified and after.revisions[0].note == "Irony is bad."
    first, second = (
        next(order.frozen for order in orders if order.frozen) for orders in (coins, done._job.store.ledger.orders)
    )
    assert first.coin[:20].tolist() != second.coin[:20].tolist()


def test_named_tasks_are_asked_again_even_if_the_experts_never_saw_them(done):
    tasks = done.result().tasks.filter(source="crowd")["task"].head(3)
    done.revise(ask_again=tasks)
    assert done.ask().rows() == [(task, "experts") for task in tasks]


def test_a_file_with_no_keys_answers_a_new_asking_only_once_it_is_booked(world, waiting):
    world.work(waiting / "orders/01-experts.csv")["task", "answer"].write_csv(path := waiting / "inbox/experts/a.csv")
    run(waiting)
    cc.Job.open(waiting).revise(guideline="Stricter.")
    run(waiting)
    path.rename(path := path.with_name("moved.csv"))
    status, _ = run(waiting)
    assert (
        status.sources["labels", "open"].row(-1) == (40, 40) and "--book inbox/experts/moved.csv" in status.notices[0]
    )
    cc.Job.open(waiting).revise(book="moved.csv")
    assert run(waiting)[0].sources["labels", "open"].row(-1) == (80, 0)
    flipped(pl.read_csv(path).rename({"answer": "label"})).write_csv(path)
    assert "0 new answers and 40 corrections" in run(waiting)[1]


@pytest.mark.parametrize(
    ("classes", "options", "given", "added", "expected"),
    [
        ([1, 3], {}, {"label": 3}, "2", {"label": 3}),
        (["b", "c"], {"tags": True}, {"label": "c"}, "a", {"label": "c"}),
        ({"p": ["b", "c"], "q": ["y", "z"]}, {}, {"p": "c", "q": "z"}, "p=a", {"p": "c", "q": "z"}),
        (["low", "mid", "top"], {"tolerance": 1}, {"label": "top"}, ["low", "mid", "high", "top"], {"label": "top"}),
    ],
)
def test_earlier_answers_keep_their_meaning_beside_a_new_class(classes, options, given, added, expected):
    job = cc.Job(["a", "b"], classes=classes, sources=SOURCES[1:], target_error=0.1, **options)
    job.tell(job.ask().with_columns(**{name: pl.lit(value) for name, value in given.items()}))
    job.revise(add_class=added, ask_again=["b"])
    assert job.result().tasks.select(*expected).row(0, named=True) == expected
    assert job.ask()["task"].to_list() == ["b"]
    assert job.status().settings.get("order", added) == added


def test_a_model_that_is_the_reference_can_get_a_new_prompt(provider, alone, command):
    spent = run(folder := alone(size=5))[0].spent
    edit(folder, "Good or bad?", "Be strict.")
    assert "--guideline NOTE" in command("run", folder).err
    command("revise", folder, "--guideline", "A stricter prompt.", "--yes")
    status, _ = run(folder)
    assert status.certified and len(provider.requests) == 10 and status.spent > spent


def test_a_grade_takes_its_place_among_numbers_and_commas_part_classes(command, tmp_path):
    cc.Job(["a"], classes=["1", "2", "3", "4"], sources=SOURCES, target_error=0.1, tolerance=1, folder=tmp_path).ask()
    done = command("revise", tmp_path, "--add-class", "0,5", "--yes")
    assert "in order: '0', '1', '2', '3', '4', '5'" in prose(done.err)
    assert cc.Job.open(tmp_path).status().settings["order"] == list("012345")


def test_a_task_that_is_still_ordered_is_not_answered_by_a_correction(world):
    job = world.job()
    said = job.revise(correct=world.sell(job.ask().filter(source="experts").head(2)))
    assert "leaves out 2 tasks that experts have yet to answer" in said[-1] and job.answers().is_empty()


def test_withdrawing_superseded_answers_leaves_the_new_ones(world, done):
    done.revise(guideline="Stricter.")
    before = world.finish(done)
    twice = done.answers().filter(source="experts").filter(pl.len().over("task") == 2, status="superseded").head(3)
    done.revise(withdraw=twice)
    assert done.status().spent == pytest.approx(before.spent - 3) and done.status().certified


def test_a_withdrawal_names_its_own_order_and_leaves_the_others_steps(world, waiting):
    for _ in range(2):
        world.answer_sheets(waiting)
        steps = run(waiting)[0].steps
    labels = len(pl.read_csv(waiting / "inbox/crowd/02-crowd.csv"))
    cc.Job.open(waiting).revise(withdraw="02-crowd.csv")
    assert "03-crowd" in steps[0]
    assert run(waiting)[0].steps == (
        *steps,
        f"Put the right answers to the order 02-crowd in inbox/crowd: {labels:,} labels.",
    )


@pytest.mark.parametrize("has_keys", [True, False])
@pytest.mark.parametrize("touches", [{}, {"ask_class": "bad"}])
def test_a_sheet_from_before_a_new_guideline_is_paid_at_its_price_and_answers_nothing(
    world, waiting, has_keys, touches
):
    work = world.work(waiting / "orders/01-experts.csv")
    filled(work if has_keys else work.drop("crowdcost_key"), waiting / "inbox/experts/unread.csv")
    edit(waiting, "price = 1.0", "price = 3.0")
    cc.Job.open(waiting).revise(guideline="Stricter.", **touches)
    status, _ = run(waiting)
    assert (status.spent, status.certificate.by_expert, status.sources["open"][-1]) == (40, 0, 40)
    filled(world.work(waiting / "orders/01.2-experts.csv"), waiting / "inbox/experts/new.csv")
    assert run(waiting)[0].spent == 40 + 120


def test_old_files_that_are_read_again_after_a_new_guideline_cost_and_answer_nothing(world, waiting):
    work, inbox = world.work(waiting / "orders/01-experts.csv")["task", "answer"], waiting / "inbox/experts"
    unordered = pl.DataFrame({"task": sorted(set(world.ids) - set(work["task"]))[:9], "answer": "good"})
    for name, rows in {"1": work[:30], "2": pl.concat([work[:39], unordered]), "3": work[39:]}.items():
        rows.write_csv(inbox / f"{name}.csv")
    run(waiting)
    cc.Job.open(waiting).revise(guideline="Stricter.")
    cc.Job.open(waiting).revise(withdraw="3.csv")
    status, _ = run(waiting, confirm=lambda status: False)
    assert (status.spent, status.certificate.by_expert) == (39, 0)


def test_old_answers_that_are_told_again_do_not_answer_a_new_guideline(world, done):
    old, spent = done.answers().drop("cost"), done.status().spent
    done.revise(guideline="Stricter.")
    done.tell(old)
    order = done.ask()
    with pytest.raises(cc.InputError, match="only the answers to its latest order"):
        done.tell(old)
    done.tell(old.join(order, on=["task", "source"], how="anti"))
    assert (done.status().spent, done.status().certificate.by_expert) == (spent, 0)


def test_labels_from_an_earlier_stop_cannot_overwrite_the_experts(world, tmp_path):
    early = world.finish(world.job(folder=tmp_path, budget=40)).tasks
    world.finish(job := world.job(folder=tmp_path))
    with pytest.raises(cc.InputError, match="from earlier in the job"):
        job.revise(correct=early, source="experts")


def test_a_file_is_withdrawn_whole_and_only_a_version_that_was_not_read_stays(world, waiting, pasted_off):
    run(waiting, confirm=lambda status: False)
    with pytest.raises(cc.InputError, match="would bring them back"):
        (job := cc.Job.open(waiting)).revise(withdraw=job.answers().head(3))
    filled(pasted_off, path := waiting / "inbox/experts/01-experts.csv")
    job.revise(withdraw=path)
    run(waiting, confirm=lambda status: False)
    assert world.wrong(answers := job.answers().filter(source="experts")) == 0 and len(answers) == 40
    filled(one_row_off(pasted_off), path)
    run(waiting, confirm=lambda status: False)
    assert "several versions" in job.revise(withdraw=path)[-1] and not path.exists()


def test_a_late_answer_that_is_told_before_the_next_ask_is_for_the_old_guideline(world):
    job = world.job()
    late = world.sell(job.ask().filter(source="experts"))
    job.revise(guideline="Stricter.")
    job.tell(late)
    assert (job.status().spent, set(job.answers()["status"])) == (len(late), {"superseded"})
    job.tell(world.sell(job.ask().filter(source="experts")))
    assert (job.status().spent, job.status().certificate.by_expert) == (2 * len(late), len(late))


def test_an_old_sheet_cannot_correct_new_answers_and_is_paid_again_only_once_withdrawn(world, waiting):
    filled(old := world.work(waiting / "orders/01-experts.csv"), path := waiting / "inbox/experts/old.csv")
    run(waiting)
    (job := cc.Job.open(waiting)).revise(guideline="Stricter.")
    with pytest.raises(cc.InputError, match="40 rows are from a sheet of before"):
        job.revise(correct=path)
    job.revise(withdraw=path)
    filled(old, path)
    assert run(waiting)[0].spent == 40


def test_tasks_that_are_first_ordered_by_asking_again_keep_their_price(world, tmp_path):
    world.finish(job := world.job(folder=tmp_path))
    job.revise(ask_again=job.result().tasks.filter(source="crowd")["task"].head(3))
    order = job.ask()
    job = world.job(folder=tmp_path, sources=[SOURCES[0], cc.Source("experts", price=5, expert=True)])
    job.tell(world.sell(order))
    assert job.answers().tail(3)["cost", "round"].rows() == [(1.0, job.status().rounds)] * 3


def test_labels_at_hand_can_be_revised_before_the_first_run(world, tmp_path, command):
    folder = world.folder(tmp_path / "job")
    pl.DataFrame({"task": world.ids[:9], "label": "good"}).write_csv(folder / "gold.csv")
    edit(folder, "expert = true", 'expert = true\nat_hand = "gold.csv"')
    command("revise", folder, "--guideline", "Stricter.", "--yes")
    assert set(cc.Job.open(folder).answers()["status"]) == {"superseded"}
    pl.DataFrame({"task": world.ids[:10], "label": "bad"}).write_csv(folder / "gold.csv")
    assert "new labels at hand for tasks that have been asked again" in command("run", folder).err


def test_answers_withdrawn_after_cancelled_orders_are_wanted_once(world):
    job = world.job(sources=[cc.Source("experts", price=1.0, expert=True)])
    for _ in range(2):
        job.ask()
        job.revise(cancel="experts")
    answers = world.sell(job.ask())
    job.tell(answers)
    job.revise(withdraw=answers.head(3).select("task", "source"))
    assert sorted(job.ask()["task"]) == sorted(answers.head(3)["task"])
