"""Folders that an earlier release wrote still open, and the ledger is as `docs/reference/job-folder.md` says."""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from jobs.world import edit, entries

import crowdcost as cc
from crowdcost.connectors.files import file_digest
from crowdcost.jobs.ledger.database import Entry, LedgerFile

SAMPLES = Path(__file__).with_name("samples")
TRUTH = dict(pl.read_csv(SAMPLES / "truth.csv").rows())


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "samples")


def part_of(found, stored):
    """Later releases may add keys."""
    if isinstance(stored, dict):
        return {key: part_of(found[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [part_of(*pair) for pair in zip(found, stored, strict=True)]
    return found


def finish(job):
    """Each label that is still wanted is right, and from a worker who is new to the job."""
    while (order := job.ask()) is not None:
        worker = pl.format(f"new-{job.status().rounds}-{{}}", pl.int_range(pl.len()).over("task"))
        job.tell(order.with_columns(worker=worker, label=pl.col("task").replace_strict(TRUTH)))
    return job.result()


def keys(facts):
    if isinstance(facts, dict):
        return {*facts, *keys(list(facts.values()))}
    return {key for item in facts for key in keys(item)} if isinstance(facts, list) else set()


def append(folder, entry):
    assert LedgerFile(folder).append([entry], len(entries(folder)))


@pytest.mark.parametrize("name", ["half-done", "finished", "stopped", "batch", "questions", "sheets", "revised"])
def test_a_sample_opens_with_the_status_that_it_had(samples, name):
    stored = json.loads((samples / name / "status.json").read_text())
    found = cc.Job.open(samples / name).status().to_dict()
    stored = {key: value for key, value in stored.items() if key not in ("steps", "notices")}  # Wording.
    assert part_of(found, stored) == stored
    assert entries(samples / name) == entries(shutil.copytree(SAMPLES / name, samples / "untouched"))


@pytest.mark.parametrize("name", ["finished", "questions"])
def test_a_finished_sample_orders_nothing_and_keeps_its_labels(samples, name):
    job = cc.Job.open(samples / name)
    assert job.ask() is None
    assert job.result().tasks.drop("confidence", "source").equals(pl.read_csv(samples / name / "labels.csv"))


def test_the_half_done_sample_can_be_finished_with_its_coins(samples):
    folder = samples / "half-done"
    before, ((_, rule, rows),) = entries(folder), entries(folder, "accepted")
    job = cc.Job.open(folder)
    job.run(confirm=lambda status: False)
    assert len(entries(folder, "sent")) == sum(kind == "sent" for kind, *_ in before)  # Its order was placed already.
    result = finish(job)
    assert result.certified
    assert entries(folder)[: len(before)] == before
    assert all(facts == rule for _, facts, _ in entries(folder, "accepted"))
    assert pl.concat(pl.read_csv(rows) for *_, rows in entries(folder, "accepted"))["task"].is_unique().all()
    frozen = pl.read_csv(rows)
    final = result.tasks[frozen["task"]].with_columns(frozen=frozen["label"].replace_strict({0: "bad", 1: "good"}))
    assert set(final.filter(frozen["checked"] == 1)["source"]) == {"experts"}
    kept = final.filter(pl.col("source") != "experts")
    assert len(kept) > len(frozen) / 2
    assert kept["label"].to_list() == kept["frozen"].to_list()


def format_of(folder):
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as base:
        return base.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("name", ["half-done", "finished", "stopped", "batch", "questions", "sheets", "revised"])
def test_every_sample_finishes_with_all_of_its_answers(samples, name):
    folder = samples / name
    if name == "stopped":
        edit(folder, "budget = 45", "")
    job, before = cc.Job.open(folder), entries(folder)
    bought, stored = job.answers(), json.loads((folder / "status.json").read_text())
    assert bought["cost"].sum() == pytest.approx(stored["spent"])
    result = finish(job)
    assert result.certified and result.certificate.labels_digest and format_of(folder) == 2
    assert entries(folder)[: len(before)] == before
    assert job.answers().head(len(bought)).equals(bought)
    assert cc.Job.open(folder).status().certificate == result.certificate


def test_sheets_of_format_1_are_still_taken_and_its_texts_are_guarded_from_then_on(samples):
    folder = samples / "sheets"
    job_id = cc.Job.open(folder).status().job
    assert format_of(folder) == 1
    for _ in range(8):
        for sheet in folder.glob("orders/*"):
            if not (path := folder / "inbox" / sheet.stem.partition("-")[2] / sheet.name).exists():
                pl.read_csv(sheet).with_columns(label=pl.col("task").replace_strict(TRUTH)).write_csv(path)
        status = cc.Job.open(folder).run()
    assert (status.state, status.job, status.sources["labels"][0]) == ("done", job_id, 60)
    assert (status.certificate.unanswered, status.certificate.declined, status.certificate.seeded) == (1, 0, False)
    pl.read_csv(folder / "tasks.csv").with_columns(pl.col("text").reverse()).write_csv(folder / "tasks.csv")
    with pytest.raises(cc.InputError, match="60 tasks has changed"):
        cc.Job.open(folder)


def test_a_ledger_with_no_kept_content_gets_it_when_the_job_goes_on(samples):
    job = cc.Job.open(samples / "revised")
    assert not entries(samples / "revised", "kept")
    job.ask()
    assert len(entries(samples / "revised", "kept")) == 1


def test_a_file_that_format_1_took_can_be_withdrawn(samples):
    job = cc.Job.open(samples / "sheets")
    job.revise(withdraw="01-experts.csv")
    assert job.status().sources["labels", "open"].row(-1) == (2, 13)


def test_a_link_of_format_1_is_found(samples):
    append(samples / "batch", Entry("answers", {"source": "small", "link": {"mark": "m"}}, b"task,source\n"))
    assert cc.Job.open(samples / "batch")._job.store.ledger.links == {"small": {"mark": "m"}}


def test_every_stored_name_is_in_the_manual(finished, samples, provider, tmp_path):
    cc.Job.open(model := provider.folder(tmp_path / "model", batch=True)).run()
    manual = (Path(__file__).parents[2] / "docs/reference/job-folder.md").read_text(encoding="utf-8")
    names = set()
    for kind, facts, rows in [
        entry
        for folder in (finished, model, samples / "finished", samples / "stopped", samples / "revised")
        for entry in entries(folder)
    ]:
        columns = (
            pl.read_parquet(rows).columns
            if kind in ("tasks", "classes", "kept")
            else rows.partition(b"\n")[0].decode().split(",")
        )
        names |= {kind, *keys(facts), *("cell NAME" if name.startswith("cell ") else name for name in columns)}
    assert [name for name in sorted(names - {""}) if f"`{name}`" not in manual] == []


def test_the_checksum_is_as_the_manual_says(finished):
    with closing(sqlite3.connect(finished / "ledger.sqlite")) as base:
        rows = base.execute("SELECT id, kind, facts, rows, checksum, release FROM entry").fetchall()
    assert [
        (zlib.crc32(f"{n}\n{kind}\n{facts}\n".encode() + data), cc.__version__) for n, kind, facts, data, *_ in rows
    ] == [row[4:] for row in rows]


def test_added_facts_and_columns_are_passed_over(samples):
    folder = samples / "half-done"
    before = cc.Job.open(folder).status().spent
    append(
        folder, Entry("answers", {"model": "m"}, b"tokens,task,source,worker,label,confidence,cost\n9,0,crowd,x,1,,2\n")
    )
    assert cc.Job.open(folder).status().spent == pytest.approx(before + 2)


def test_what_only_a_newer_release_understands_is_refused(samples):
    *_, (_, settings, _) = entries(samples / "finished", "settings")
    settings["targets"]["target_f1"] = 0.9
    append(samples / "finished", Entry("settings", settings))
    append(samples / "half-done", Entry("refund"))
    with closing(sqlite3.connect(samples / "stopped/ledger.sqlite")) as base:
        base.execute("PRAGMA user_version = 3")
    for name in ("finished", "half-done", "stopped"):
        with pytest.raises(cc.InputError, match="Upgrade"):
            cc.Job.open(samples / name)


def test_a_file_whose_edits_format_1_passed_over_is_read_again(samples):
    folder, name = samples / "sheets", "inbox/experts/01-experts.csv"
    sheet = pl.read_csv(folder / name)
    sheet.with_columns(sheet["label"].clone().scatter(0, "bad" if sheet["label"][0] == "good" else "good")).write_csv(
        folder / name
    )
    facts = {"source": "experts", "file": name, "digest": file_digest(folder / name)}
    append(folder, Entry("answers", facts, b"task,source,worker,label,confidence,cost\n"))
    assert [(one.kind, one.size) for one in cc.Job.open(folder).run().revisions] == [("corrected", 1)]


@pytest.mark.parametrize("is_edited", [False, True])
def test_the_labels_that_format_1_wrote_are_kept_aside_only_if_they_were_edited(samples, is_edited):
    path = samples / "finished/labels.csv"
    path.write_text(path.read_text().replace("good", "bad", is_edited))
    assert cc.Job.open(path.parent).run().certificate.labels_digest
    assert path.with_name("labels-kept.csv").exists() == is_edited
