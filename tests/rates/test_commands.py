"""Rates as the commands, the page and the sources meet them."""

import json

import polars as pl
import pytest
from jobs.conftest import provider, simulated, world  # noqa: F401
from jobs.studio import folder_with, project_of, table, tasks_of
from jobs.world import edit, prose, run
from rates.systems import Systems
from web.office import TRUTH, Tab, make, served, texts

import crowdcost as cc

INIT = "init job --tasks tasks.csv --classes fail,pass --expert-price 0.6 --seed 0 --learn false"
REHEARSAL = "--price 0.002 --max-overlap 1 --recorded judge.csv --recorded-expert truth.csv"


@pytest.fixture
def systems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (found := Systems()).write(tmp_path)
    return found


def test_a_margin_alone_claims_no_certificate_anywhere(systems, command, tmp_path):
    made = command(*f"{INIT} {REHEARSAL} --target-margin 4% --group system --pair prompt".split())
    assert "2 groups in 'system', which nobody is shown" in made.out and "Fill in" not in made.out

    ran = command("run", "job", "--yes")
    assert "Measuring the rates of 2,000 tasks to within 4 points will cost about" in prose(ran.err)
    assert "labels.csv, which is not certified" in ran.err and "Experts alone" not in ran.err + ran.out
    assert pl.read_csv("job/labels.csv")["system"].equals(systems.tasks["system"])

    status = json.loads(command("status", "job", "--json", "--report", "page.html").out)
    assert systems.holds(pl.DataFrame(status["rates"]), 0.02) and not status["certified"]
    page = (tmp_path / "page.html").read_text()
    assert "Single labels are unproven" in prose(page) and "Certificate of" not in page
    assert page.count('<line class="span"') == 3  # Two groups, and their difference.

    verified = command("verify", "page.html", "job/labels.csv")
    assert verified.status != 0 and "only measured rates" in verified.err
    assert "not certified" in command("export", "job", "--labels", "out.csv").err


def test_a_margin_that_needs_every_task_says_so_before_any_money(systems, command):
    assert "needs an answer to nearly every task" in prose(command(*f"{INIT} --target-margin 0.1%".split()).out)
    edit(cc.Job.open("job")._job.store.folder, '"0.1%"', '"0.01%"')
    assert "needs an answer to nearly every task" in prose(command("run", "job").out)


def test_ids_that_name_the_groups_get_a_warning(systems, command):
    systems.tasks.with_columns(task=pl.format("{}-{}", "system", "prompt")).write_csv("tasks.csv")
    assert "the ids name the groups" in command(*f"{INIT} --target-margin 5% --group system".split()).out


def test_no_sheet_and_no_function_shows_the_group(systems, command, tmp_path):
    command(*f"{INIT} --target-margin 5% --group system --price 0.002".split())
    command("run", "job", "--yes")
    sheets = [path.read_text() for path in (tmp_path / "job" / "orders").glob("*.csv")]
    assert len(sheets) == 2 and all("prompt" in sheet and "alder" not in sheet for sheet in sheets)

    seen = []
    functions = dict.fromkeys(["judge", "experts"], lambda task: seen.append(dict(task)) or "pass")
    systems.job().run(functions=functions)
    assert seen and all(set(task) == {"task", "prompt"} for task in seen)


def test_no_prompt_shows_the_group_and_a_model_can_be_the_reference(provider, tmp_path):  # noqa: F811
    columns = {"system": ["alder", "birch"] * 60}
    folder = provider.folder(tmp_path / "job", 'group = "system"', 120, columns, expert=True, prompt=None)
    edit(folder, 'target_error = "8%"', 'target_margin = "15%"')
    status, _ = run(folder)
    assert status.state == "done" and status.basis.reference.startswith("the model ")
    assert len(provider.requests) < 80 and "alder" not in json.dumps(provider.requests)


def test_label_studio_never_gets_the_group(simulated, tmp_path):  # noqa: F811
    columns = {"system": ["alder", "birch"] * 5}
    folder = folder_with(tmp_path / "job", table(simulated, expert=True), 10, columns, 'group = "system"')
    run(folder)
    sent = tasks_of(simulated, project_of(folder))
    assert len(sent) == 10 and "alder" not in json.dumps(sent)


def test_the_labelling_page_measures_rates_without_showing_the_group(tmp_path):
    tasks = texts(400).drop("label").with_columns(system=pl.Series(["alder", "birch"] * 200))
    folder = make(tmp_path / "job", "--target-margin", "20%", "--group", "system", "--seed", "0", tasks=tasks)
    with served(folder) as page:
        tab = Tab(page.links["owner"]).ready()
        assert "alder" not in tab.text and "birch" not in tab.text
        assert len(tab.finish(TRUTH[400])) < 60
        assert "that you would give each class" in tab.text and "Single labels are unproven" in tab.text
        assert "Open the report" in tab.text and "birch" in tab.text


def test_an_audit_gives_the_same_tables_and_hides_the_group(systems, command):
    command("audit", "judge.csv", "--size", "900", "--tasks-file", "tasks.csv", "--group", "system", "-o", "sample.csv")
    sample = pl.read_csv("sample.csv")
    assert sample.columns == ["task", "label", "prompt"]

    answers = systems.truth.join(sample, on="task", how="semi")
    for labels in ("judge.csv", systems.judged):
        found = cc.audit(labels, answers=answers, tasks_file="tasks.csv", group="system", level=0.95)
        assert systems.holds(found.rates, 0.01) and found.basis.margin < 0.03
        assert found.differences["leader"].to_list() == ["birch", "alder"]  # More fail, and more pass.
    assert "'alder' leads 'birch'" in repr(found)
    assert cc.audit(systems.judged, answers=answers).rates is None
    with pytest.raises(cc.InputError, match="--tasks-file"):
        cc.audit(systems.judged, answers=answers, group="system")


def test_an_audit_weighs_a_sample_that_favours_a_class(systems):
    labels = systems.judged.with_columns(pl.when(pl.col("task") % 3 == 0).then("label").otherwise(pl.lit("pass")))
    target = {"target_precision": {"fail": 0.9}, "target_error": 0.6}
    answers = systems.truth.join(cc.audit(labels, **target).tasks, on="task", how="semi")
    _, _, rate, low, high = cc.audit(labels, answers=answers, rates=True, level=0.95, **target).rates.row(0)
    true = (systems.truth["label"] == "fail").mean()
    assert low <= true <= high and abs(rate - true) < abs((answers["label"] == "fail").mean() - true)


def test_a_budget_that_stops_a_model_leaves_few_of_its_answers_unused(provider, tmp_path):  # noqa: F811
    folder = provider.folder(tmp_path / "trial", size=20, expert=True)
    price = run(folder)[0].spent / 20
    folder = provider.folder(tmp_path / "job", f"budget = {150 * price:.8f}", expert=True, max_tokens=20)
    edit(folder, 'target_error = "8%"', 'target_margin = "4%"')
    status, _ = run(folder)
    assert status.state == "stopped" and status.basis.answers > 0.9 * len(provider.requests[20:]) > 100


def test_an_audit_does_not_leave_out_the_tasks_that_the_judge_failed_on(systems):
    with pytest.raises(cc.InputError, match="The labels lack 100 tasks"):
        cc.audit(systems.judged.slice(100), size=200, tasks_file=systems.tasks, group="system")


def test_a_sample_that_favours_a_group_gives_rates_and_no_verdict(systems):
    sizes = {"alder": 600, "birch": 60}
    sample = pl.concat(systems.tasks.filter(system=name).head(size) for name, size in sizes.items())
    answers = systems.truth.join(sample, on="task", how="semi")
    audit = cc.audit(systems.judged, answers=answers, target_error=0.08, tasks_file=systems.tasks, group="system")
    assert audit.verdict == "undecided" and "Rely only on the rates" in audit.warnings[0] and len(audit.rates) == 4


@pytest.mark.parametrize("name", ["response", "Answer"])
def test_a_sample_shows_the_text_to_be_judged_but_no_label_under_the_same_name(systems, name):
    texts = systems.tasks.with_columns(pl.format("Reply number {}", "task").alias(name))
    labels = systems.tasks.join(systems.truth.select("task", pl.col("label").alias(name)), on="task")
    assert name in cc.audit(systems.judged, size=50, tasks_file=texts).tasks
    assert name not in cc.audit(systems.judged, size=50, tasks_file=labels).tasks
    repeating = systems.tasks.with_columns(pl.lit("Paris").alias(name))
    assert name in cc.audit(systems.judged, size=50, tasks_file=repeating).tasks


def test_the_screen_lists_the_pairs_that_clearly_differ():
    group = pl.Series(["a", "b", "c"] * 100)
    tasks = pl.DataFrame({"task": range(300), "system": group})
    labels = tasks.select("task", label=pl.when(pl.col("system") == "a").then(pl.lit("fail")).otherwise(pl.lit("pass")))
    screen = str(cc.audit(labels, answers=labels.head(150), tasks_file=tasks, group="system"))
    rows = screen.partition("The pairs that clearly differ:")[2].split("\n\n")[1].splitlines()[1:]
    assert sorted(row.split()[1:3] for row in rows) == [["b", "a"], ["c", "a"]]
