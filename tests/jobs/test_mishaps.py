"""Killed runs, full disks, two runs at once and damaged ledgers."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

import pytest
from jobs.world import World, edit, entries

import crowdcost as cc
from crowdcost.jobs.ledger.database import LedgerFile

FACTS = ("order", "accepted", "sample", "answers")
# With a tiny cache, SQLite writes part of a transaction to the file before it commits.
KILLED_IN_A_WRITE = """
import os, signal, sys
import crowdcost as cc
job = cc.Job.open(sys.argv[1])
base, seen = job._job.store._file._base, []
base.execute("PRAGMA cache_size = 1")
def watch(statement):
    if seen and statement == "COMMIT":
        os.kill(os.getpid(), signal.SIGKILL)
    if "'accepted'" in statement:
        seen.append(statement)
base.set_trace_callback(watch)
job.run()
"""


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


class Death(BaseException):
    pass


def assert_same_job(folder, finished):
    """A sheet carries its job's id, so only the digests of files may differ."""
    own, other = (
        [(kind, facts | {"digest": None}, rows) for kind, facts, rows in entries(one, *FACTS)]
        for one in (folder, finished)
    )
    assert own == other
    assert (folder / "labels.csv").read_bytes() == (finished / "labels.csv").read_bytes()


def test_a_kill_between_the_coins_and_their_commit(rehearsal, finished):
    child = subprocess.run([sys.executable, "-c", KILLED_IN_A_WRITE, rehearsal], check=False)
    assert child.returncode == -signal.SIGKILL
    assert (rehearsal / "ledger.sqlite-journal").exists()
    assert cc.Job.open(rehearsal).status().certificate.accepted == 0
    cc.Job.open(rehearsal).run()
    assert_same_job(rehearsal, finished)


def test_a_death_before_and_after_every_write(tmp_path, monkeypatch):
    """Each sheet is worked on as soon as it appears, even if the run died before it could note it."""
    world, steady, append, deaths = World(), World(), LedgerFile.append, []
    folder, expected = world.folder(tmp_path / "job"), steady.folder(tmp_path / "steady")
    while cc.Job.open(expected).run().state == "waiting":
        steady.answer_sheets(expected)

    def dying(ledger, new, after):
        if (after, new[0].kind) in deaths:
            append(ledger, new, after)
        deaths.append((after, new[0].kind))
        raise Death

    monkeypatch.setattr(LedgerFile, "append", dying)
    while not (folder / "labels.csv").exists():
        try:
            cc.Job.open(folder).run()
        except Death:
            if deaths[-1][1] != "sent" or len(deaths) % 3:
                continue
        world.answer_sheets(folder)
    assert {"job", "quote", "approval", "order", "accepted", "sent", "answers", "end"} <= {kind for _, kind in deaths}
    assert world.sold == steady.sold
    assert_same_job(folder, expected)


def test_a_full_disk_loses_nothing(rehearsal, finished):
    failures, size = 0, 0
    while not (rehearsal / "labels.csv").exists():
        try:
            with files_of_at_most(size):
                cc.Job.open(rehearsal).run()
        except OSError as error:
            assert "is safe" in str(error) or "Nothing was changed" in str(error)
            failures += 1
        size += 8_192
    assert failures > 4
    assert_same_job(rehearsal, finished)


def test_an_order_whose_sheet_could_not_be_written_is_sent_later(world, tmp_path):
    folder = world.folder(tmp_path / "job")
    (folder / "tasks.csv").write_text("task,text\n" + "".join(f"{task},{'x' * 5_000}\n" for task in world.ids))
    with files_of_at_most(50_000), pytest.raises(OSError, match=r"01-crowd\.csv.*Nothing was changed"):
        cc.Job.open(folder).run()
    assert not list((folder / "orders").iterdir())
    assert len(cc.Job.open(folder).run().steps) == 2
    assert len(entries(folder, "order")) == 1


def test_a_second_run_is_refused_and_changes_nothing(rehearsal, finished):
    others = []

    def start_another(status):
        if not others:
            command = [sys.executable, "-m", "crowdcost", "run", rehearsal, "--yes"]
            others.append(subprocess.run(command, capture_output=True, text=True, check=False))
            assert cc.Job.open(rehearsal).status().spent == 0
            edit(rehearsal, "rounds = 5", "rounds = 9")
            with pytest.raises(cc.InputError, match="Another run"):
                cc.Job.open(rehearsal)
        return True

    cc.Job.open(rehearsal).run(confirm=start_another)
    assert (others[0].returncode, "Another run of this job is under way" in others[0].stderr) == (2, True)
    assert_same_job(rehearsal, finished)


def test_programs_that_ask_and_tell_at_once_make_one_order_and_pay_once(world, tmp_path):
    jobs = [world.job(folder=tmp_path) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(cc.Job.ask, jobs)
        answers = world.sell(first)
        list(pool.map(lambda job: job.tell(answers), jobs))
    assert all(first.equals(other) for other in others)
    assert len(entries(tmp_path, "order")) == 1
    assert jobs[0].status().spent == pytest.approx(world.bill)


@pytest.mark.parametrize("answers_too", [False, True])
@pytest.mark.parametrize("moment", range(6))
def test_another_program_can_act_between_any_two_reads(world, tmp_path, monkeypatch, moment, answers_too):
    job, other = world.job(folder=tmp_path), world.job(folder=tmp_path)
    ledger, reads = job._job.store._file, count()
    since = ledger.since

    def interrupted(known):
        if next(reads) == moment:
            order = other.ask()
            if answers_too:
                other.tell(world.sell(order))
        return since(known)

    monkeypatch.setattr(ledger, "since", interrupted)
    assert job.ask() is not None
    assert len(entries(tmp_path, "order")) == 1 + len(entries(tmp_path, "answers"))


def test_a_ledger_that_has_forgotten_orders_is_refused(world, waiting, tmp_path):
    older = shutil.copy(waiting / "ledger.sqlite", tmp_path)
    world.answer_sheets(waiting)
    cc.Job.open(waiting).run()
    shutil.copy(older, waiting)
    with pytest.raises(cc.InputError, match="knows nothing of 'orders/02-"):
        cc.Job.open(waiting).run()
    (waiting / "ledger.sqlite").unlink()
    with pytest.raises(cc.InputError, match="knows nothing of 'orders/01-"):
        cc.Job.open(waiting).run()


@pytest.mark.parametrize(
    "damage",
    [lambda content: content.replace(b",crowd,w1,0,", b",crowd,w1,1,"), lambda content: content[:9_000], bytes.upper],
    ids=["changed", "cut short", "no database"],
)
def test_damage_is_noticed(finished, damage):
    path = finished / "ledger.sqlite"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(cc.InputError, match="is damaged"):
        cc.Job.open(finished)


@pytest.mark.parametrize("statement", ["DELETE FROM entry", "UPDATE entry SET facts = '{}'"])
def test_the_ledger_only_grows(finished, statement):
    with closing(sqlite3.connect(finished / "ledger.sqlite")) as base, pytest.raises(sqlite3.Error, match="only grows"):
        base.execute(statement)


def test_the_ledger_is_synced_through_the_drives_cache_and_needs_no_recent_sqlite(tmp_path, monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        (base := connect(*arguments, **options)).set_trace_callback(statements.append)
        return base

    monkeypatch.setattr(sqlite3, "connect", traced)
    assert LedgerFile(tmp_path)._value("PRAGMA fullfsync") == 1
    assert not any("sqlite_schema" in statement for statement in statements)  # That name came with version 3.33.
