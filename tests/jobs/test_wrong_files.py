"""Files that are not what they seem: another job's, half sorted, another source's, or saved by a spreadsheet."""

import re
import shutil
import subprocess
import zipfile

import polars as pl
import pytest
from jobs.world import World, edit, entries, filled, label_studio, mturk, prose, run

import crowdcost as cc
from crowdcost.formats.cleaning.numbers import originals

# As LibreOffice 7.4 saves them.
SAVED = {"2.10": "2.1", "2.1": "2.1", "0022": "22", "22": "22", "1e5": "100000", "x": "x"}
SAVED |= dict.fromkeys(["1234567890123456789", "1234567890123456790"], "1.23456789012346E+018")
ODD = {task: ["bad", "good"][number % 2] for number, task in enumerate(SAVED)}
FULL_SHEET = ["task", "label", "crowdcost_task", "crowdcost_source", "text"]


def read(path):
    return pl.read_csv(path, infer_schema=False)


def experts_sheet(world, folder):
    work = world.work(folder / "orders/01-experts.csv")
    return work.with_columns(label="answer").drop("answer", "worker")


def experts_alone(path, ids, keys=""):
    path.mkdir()
    pl.DataFrame({"task": list(ids), "text": [f"Text number {n}" for n in range(len(ids))]}).write_csv(
        path / "tasks.csv"
    )
    source = f'[sources.experts]\nkind = "files"\nprice = 1\nexpert = true\n{keys}'
    (path / "job.toml").write_text(f'tasks = "tasks.csv"\nclasses = ["bad", "good"]\ntarget_error = "5%"\n{source}')
    run(path)
    return path


def libreoffice(path, kind, folder):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, path],
        check=True,
        capture_output=True,
    )


@pytest.mark.parametrize("has_keys", [True, False])
@pytest.mark.parametrize("export", [filled, mturk, label_studio])
def test_another_jobs_sheet_is_refused(world, waiting, tmp_path, has_keys, export):
    other = World(seed=1).folder(tmp_path / "other")
    read(other / "tasks.csv").with_columns(text="Another kind of " + pl.col("text")).write_csv(other / "tasks.csv")
    run(other)
    work = world.work(other / "orders/01-experts.csv")
    export(work if has_keys else work.drop("crowdcost_key"), waiting / "inbox/experts/01-experts")
    with pytest.raises(cc.InputError, match="Took nothing.*" + ("another job's sheet" if has_keys else "another text")):
        run(waiting)
    assert not entries(waiting, "answers")


@pytest.mark.parametrize("sorted_columns", range(2, 6))
@pytest.mark.parametrize("has_keys", [True, False])
def test_a_sheet_of_which_only_some_columns_were_sorted_is_refused_by_line(world, waiting, sorted_columns, has_keys):
    sheet = experts_sheet(world, waiting)
    sheet = sheet if has_keys else sheet.select(FULL_SHEET)
    first = sheet.columns[: min(sorted_columns, sheet.width - 1)]
    sheet.with_columns(sheet.select(first).sort("label", maintain_order=True)).write_csv(
        waiting / "inbox/experts/a.csv"
    )
    with pytest.raises(cc.InputError, match=r"a\.csv, lines \d+, \d+.* is out of line"):
        run(waiting)
    assert not entries(waiting, "answers")


def test_a_sheet_that_is_sorted_whole_or_lightly_edited_is_taken(world, waiting):
    sheet = experts_sheet(world, waiting).sort("label").with_columns(pl.col("text").str.to_uppercase() + " (sic)")
    sheet.write_csv(waiting / "inbox/experts/a.csv", separator=";")
    assert run(waiting)[0].spent == 40
    assert world.wrong(cc.Job.open(waiting).answers()) == 0


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_vendors_export_that_was_taken_is_refused_from_the_experts(world, waiting, command, saved_again):
    export = world.work(waiting / "orders/01-crowd.csv").unique("task", maintain_order=True)["task", "worker", "answer"]
    export.write_csv(waiting / "inbox/crowd/vendor.csv")
    spent = run(waiting)[0].spent
    export[int(saved_again) :].write_csv(waiting / "inbox/experts/vendor.csv")
    refused, asked = command("run", waiting, "--yes"), command("revise", waiting, "--book", "inbox/experts/vendor.csv")
    assert refused.status == 2
    for done in (refused, asked):
        assert "very answers already, from crowd in inbox/crowd/vendor.csv" in prose(done.err)
    assert cc.Job.open(waiting).status().spent == spent


def test_a_few_answers_that_nobody_ordered_are_held_until_the_user_books_them(world, waiting, command):
    sheet = experts_sheet(world, waiting)["task", "label"]
    extra = [task for task in world.ids if task not in sheet["task"]][:3]
    pl.concat([sheet, pl.DataFrame({"task": extra, "label": "good"})]).write_csv(waiting / "inbox/experts/a.csv")
    said = prose(command("run", waiting, "--yes").out)
    assert "has 3 answers that nobody ordered" in said and "To book them for $3:" in said
    assert cc.Job.open(waiting).status().certificate.by_expert == 40
    refused = command("revise", waiting, "--book", "a.csv")
    assert "books 3 answers from experts, for $3" in refused.err and cc.Job.open(waiting).status().spent == 40
    command("revise", waiting, "--book", "a.csv", "--yes")
    status, _ = run(waiting)
    assert (status.spent, status.certificate.by_expert, status.notices) == (43, 43, ())


def test_booking_cannot_pass_the_budget(waiting):
    edit(waiting, "seed", "budget = 42.9\nseed")
    (waiting / "inbox/experts/a.csv").write_text("task,label\nt0001,good\n")
    with pytest.raises(cc.InputError, match="would pass the budget"):
        cc.Job.open(waiting).revise(book="a.csv")


def test_an_answer_that_was_held_is_used_once_it_is_wanted(world, waiting):
    work = world.work(waiting / "orders/01-crowd.csv")["task", "worker", "answer"]
    extra = pl.DataFrame({"task": sorted(set(world.ids) - set(work["task"]))[:5], "worker": "early", "answer": "good"})
    pl.concat([work, extra]).write_csv(waiting / "inbox/crowd/01-crowd.csv")
    world.answer_sheets(waiting)
    status, said = run(waiting)
    assert "Used 5 answers that came before they were ordered" in said
    assert status.spent == pytest.approx(world.bill + 5 * 0.02)
    wanted = read(waiting / "orders/02-crowd.csv")["wanted"].cast(int).sum()
    assert wanted == len(pl.read_csv(entries(waiting, "order")[-1][2]).filter(source="crowd")) - 5


def test_ids_that_a_spreadsheet_changed_land_on_their_own_tasks(tmp_path):
    folder = experts_alone(tmp_path / "job", ODD)
    sheet = read(folder / "orders/01-experts.csv").with_columns(label=pl.col("task").replace_strict(ODD))
    sheet.with_columns(pl.col("task", "crowdcost_task").replace_strict(SAVED)).write_csv(folder / "inbox/experts/a.csv")
    result, _ = run(folder)
    assert (dict(result.tasks["task", "label"].rows()), result.spent) == (ODD, len(ODD))


@pytest.mark.parametrize("kind", ["csv", "xlsx", "ods"])
def test_the_same_through_libreoffice_itself(tmp_path, kind):
    folder = experts_alone(tmp_path / "job", ODD)
    sheet = read(folder / "orders/01-experts.csv").with_columns(label=pl.col("task").replace_strict(ODD))
    sheet.write_csv(tmp_path / "filled.csv")
    libreoffice(tmp_path / "filled.csv", kind, folder / "inbox/experts")
    assert dict(run(folder)[0].tasks["task", "label"].rows()) == ODD


def test_without_the_key_a_changed_id_is_taken_only_where_it_is_plain(tmp_path):
    folder = experts_alone(tmp_path / "job", ODD)
    path, answers = folder / "inbox/experts/a.csv", pl.DataFrame({"task": list(ODD), "label": list(ODD.values())})
    answers.with_columns(pl.col("task").replace_strict(SAVED))[[0, 4, 5]].write_csv(path)
    assert "line 2: a spreadsheet saves '2.1', '2.10' alike" in run(folder)[1]
    assert cc.Job.open(folder).answers()["task"].to_list() == ["1e5", "x"]
    answers.write_csv(path)
    assert dict(run(folder)[0].tasks["task", "label"].rows()) == ODD


@pytest.mark.parametrize(
    ("cell", "names", "expected"),
    [
        ("7", ["007", "+7", "7.0", "70", "x7"], ["007", "+7", "7.0"]),
        ("007", ["7", "07"], []),
        ("1000", ["1,000", "1e3", "1.000"], ["1,000", "1e3"]),
        ("1.23457E+18", ["1234567890123456789", "1334567890123456789"], ["1234567890123456789"]),
        ("1234567890123460096", ["1234567890123456789"], ["1234567890123456789"]),
        ("1234567890123456789", ["1234567890123456790"], []),
    ],
)
def test_what_a_cell_can_have_been(cell, names, expected):
    assert originals([cell], pl.Series(names)).get(cell, []) == expected


@pytest.mark.parametrize("saved_first", [False, True])
def test_a_worker_whose_zeros_were_dropped_is_paid_once(world, waiting, saved_first):
    work = world.work(waiting / "orders/01-crowd.csv").head(100)
    number = pl.col("worker").str.slice(1)
    forms = [work.with_columns(worker=number.str.zfill(4)), work.with_columns(worker=number)]
    for name, form in zip("ab", forms[:: -1 if saved_first else 1], strict=True):
        filled(form, waiting / f"inbox/crowd/{name}.csv")
        status, _ = run(waiting)
    assert (status.sources["labels"][0], status.notices) == (100, ())


def test_typos_are_named_by_line_and_hold_up_no_other_row(world, waiting, command):
    sheet, path = experts_sheet(world, waiting), waiting / "inbox/experts/a.csv"
    sheet.with_columns(sheet["label"].clone().scatter([2, 5, 9], ["godo", "?", "godo"])).write_csv(path)
    status, said = run(waiting)
    assert status.sources["labels", "open"].row(-1) == (37, 3)
    for text in (said, prose(command("status", waiting).out)):
        assert "lines 4, 11: 'godo' is no class. Did you mean 'good'?" in text
        assert "line 7: '?' is no class. Write one of 'bad', 'good', or skip" in text
    sheet.write_csv(path)
    status, _ = run(waiting)
    assert (status.spent, status.notices, status.revisions) == (40, (), ())


def test_a_pools_typo_is_named_by_its_own_line(world, waiting):
    work = world.work(waiting / "orders/01-crowd.csv")
    mturk(work.with_columns(work["answer"].clone().scatter(7, "bda")), waiting / "inbox/crowd/a.csv")
    status, said = run(waiting)
    assert "line 9: 'bda' is no class" in said and status.sources["open"][0] == 1


def test_a_workbook_offers_the_classes_and_comes_back(tmp_path):
    folder = experts_alone(tmp_path / "job", ["a", "b"], 'sheets = "xlsx"')
    with zipfile.ZipFile(path := folder / "orders/01-experts.xlsx") as book:
        rule = re.search(
            r'<dataValidation type="list".*?sqref="(.*?)".*?<formula1>(.*?)<',
            book.read("xl/worksheets/sheet1.xml").decode(),
        )
    assert rule.groups() == ("B2:B3", "crowdcost_choices!$A$1:$A$3")
    assert pl.read_excel(path, sheet_name="crowdcost_choices", has_header=False).to_series().to_list() == [
        "bad",
        "good",
        "skip",
    ]
    pl.read_excel(path, infer_schema_length=0).with_columns(label=pl.Series(["good", "skip"])).write_excel(
        folder / "inbox/experts/a.xlsx"
    )
    assert run(folder)[0].tasks["label"].to_list() == ["good", None]


def test_a_deleted_sheet_is_written_again_with_what_is_still_open(world, waiting):
    path, before = waiting / "orders/01-experts.csv", len(entries(waiting, "sent"))
    whole, sheet = path.read_bytes(), experts_sheet(world, waiting)
    path.unlink()
    assert "01-experts.csv was gone, so it has been written again" in run(waiting)[1]
    assert path.read_bytes() == whole
    sheet.head(30).write_csv(waiting / "inbox/experts/a.csv")
    path.unlink()
    run(waiting)
    assert read(path)["task"].equals(sheet["task"].tail(10)) and len(entries(waiting, "sent")) == before


def test_a_judges_file_that_was_saved_again_is_refused_from_the_experts(world, tmp_path):
    edit(folder := world.folder(tmp_path / "job"), "max_overlap = 7", "")
    run(folder)
    answers = world.work(folder / "orders/01-crowd.csv").select("task", label="answer")
    answers.write_csv(folder / "inbox/crowd/judge.csv")
    answers.reverse().write_excel(folder / "inbox/experts/copy.xlsx")
    with pytest.raises(cc.InputError, match=r"already, from crowd in inbox/crowd/judge\.csv"):
        run(folder)
    assert cc.Job.open(folder).status().certificate.by_expert == 0


def test_the_jobs_own_labels_are_not_taken_for_the_experts(world, waiting):
    filled(world.work(waiting / "orders/01-crowd.csv"), waiting / "inbox/crowd/a.csv")
    run(waiting)
    cc.Job.open(waiting).result().tasks.write_csv(waiting / "inbox/experts/labels.csv")
    with pytest.raises(cc.InputError, match="column source says that it has labels from 'crowd'"):
        run(waiting)


@pytest.mark.parametrize("shown", ["IMG_2024{}.jpg", "1{}.5"])
def test_another_jobs_sheet_of_names_or_numbers_is_refused_without_its_key(world, tmp_path, shown):
    folder = world.folder(tmp_path / "job")
    tasks = pl.DataFrame({"task": world.ids, "text": [shown.format(number) for number in range(400)]})
    tasks.write_csv(folder / "tasks.csv")
    run(folder)
    other = experts_sheet(world, folder).select(FULL_SHEET).with_columns(pl.col("text").str.replace(r"\d", "77"))
    other.write_csv(folder / "inbox/experts/a.csv")
    with pytest.raises(cc.InputError, match="another text"):
        run(folder)


def test_a_blank_worker_is_a_fault_only_in_a_pools_row(world, waiting):
    for name in ("crowd", "experts"):
        work = world.work(waiting / f"orders/01-{name}.csv")
        work = work.with_columns(work["worker"].clone().scatter(1, None)).select("task", "worker", label="answer")
        work.write_csv(waiting / f"inbox/{name}/a.csv")
    status, said = run(waiting)
    assert status.sources["open"].to_list() == [1, 0] and "a pool's answer needs a worker" in said


def test_answers_in_a_column_of_their_own_are_not_passed_over(world, waiting):
    world.work(waiting / "orders/01-experts.csv").drop("worker").rename({"answer": "Anna"}).write_csv(
        waiting / "inbox/experts/a.csv"
    )
    with pytest.raises(cc.InputError, match=r"its column 'Anna' holds classes.*read\.label"):
        run(waiting)


def test_columns_that_people_change_or_that_are_named_source_do_not_refuse_a_sheet(world, tmp_path):
    folder = world.folder(tmp_path / "job")
    tasks = pl.read_csv(folder / "tasks.csv").with_columns(
        source=pl.Series(["crowd", "press"] * 200), notes=pl.lit("none yet")
    )
    tasks.write_csv(folder / "tasks.csv")
    run(folder)
    sheet = experts_sheet(world, folder).select("task", "text", "source", "label", notes=pl.lit("looked twice"))
    other = "crowd" if sheet["source"][0] == "press" else "press"
    sheet.with_columns(sheet["source"].clone().scatter(0, other)).write_csv(folder / "inbox/experts/a.csv")
    assert run(folder)[0].spent == 40


def test_two_sources_may_each_have_a_worker_of_one_name(world, waiting):
    for name in ("crowd", "experts"):
        work = world.work(waiting / f"orders/01-{name}.csv").unique("task", maintain_order=True)
        work.select("task", "answer", worker=1).write_csv(waiting / f"inbox/{name}/a.csv")
    assert run(waiting)[0].certificate.by_expert == 40
