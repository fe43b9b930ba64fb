"""A job by sheets, in the hands of a team that makes every mistake at random, and mends each in the end.

The crowd errs on twice the share that the target allows, so false bounds should come close to the risk.
`make chaos` plays more of them than the tests do.
"""

import re
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.stats import binom

import crowdcost as cc
from crowdcost.jobs.ledger.database import LedgerFile

SIZE, TARGET, RISK = 200, 0.1, 0.3
SETTINGS = f"""tasks = "tasks.csv"
classes = ["bad", "good"]
target_error = {TARGET}
risk = {RISK}
rounds = 6
budget = BUDGET
seed = SEED
[sources.crowd]
kind = "files"
price = 0.01
max_overlap = 2
[sources.experts]
kind = "files"
price = 1.0
expert = true
"""
OTHER = {"bad": "good", "good": "bad", "skip": "good"}


class Death(BaseException):
    pass


class Team:
    def __init__(self, folder, seed):
        self.folder, self.rng = folder, np.random.default_rng(seed)
        # A spreadsheet saves 7.1 and 7.10 alike.
        self.ids = [f"{number // 2}.1{'0' * (number % 2)}" for number in range(SIZE)]
        self.truth, self.text = {}, {}
        self.is_hard = dict(zip(self.ids, self.rng.random(SIZE) < 2 * TARGET, strict=True))
        self.rewrite(self.ids)
        self.budget = self.rng.choice([45, 10_000])
        (folder / "job.toml").write_text(SETTINGS.replace("BUDGET", str(self.budget)).replace("SEED", str(seed)))
        self.prices, self.hands = {"crowd": 0.01, "experts": 1.0}, 0
        self.work, self.bill = Counter(), 0.0  # Answers given, by source, task and worker; and what they are owed.
        self.seen, self.played = set(), Counter()

    def rewrite(self, tasks):
        for task in tasks:
            self.truth[task] = str(self.rng.choice(["bad", "good", "skip"], p=[0.49, 0.49, 0.02]))
            self.text[task] = f"Words about {task}, version {self.rng.integers(10**9)}"
        pl.DataFrame({"task": self.ids, "text": self.text.values()}).write_csv(self.folder / "tasks.csv")

    def edit(self, pattern, new):
        path = self.folder / "job.toml"
        path.write_text(re.sub(pattern, new, path.read_text()))

    def happens(self, name, chance):
        is_so = self.rng.random() < chance
        self.played[name] += is_so
        return is_so

    def despite_kills(self, step):
        """It may die just before or just after any write, and is then tried again."""
        append = LedgerFile.append

        def dying(ledger, entries, after):
            if self.happens("kill", 0.04):
                raise Death
            is_written = append(ledger, entries, after)
            if self.happens("kill", 0.04):
                raise Death
            return is_written

        while True:
            with patch.object(LedgerFile, "append", dying), suppress(Death):
                return step()
            self.check_labels_file()

    def run(self, **options):
        status = self.despite_kills(lambda: cc.Job.open(self.folder).run(**options))
        self.check_labels_file()
        return status

    def revise(self, **options):
        """After a kill, the user looks whether it was done."""
        before = len(self.job().status().revisions)
        self.despite_kills(lambda: len(self.job().status().revisions) > before or self.job().revise(**options))
        self.check_labels_file()

    def job(self):
        return cc.Job.open(self.folder, as_last_run=True)

    def check_labels_file(self):
        if (path := self.folder / "labels.csv").exists():
            assert pl.read_csv(path, infer_schema=False)["label"].equals(self.job().result().tasks["label"])

    def answered(self, path, source):
        """The sheet with a row for each answer, which is paid at the price of the day of its order."""
        sheet = pl.read_csv(path, infer_schema=False)
        labels = [self.truth[task] for task in sheet["task"]]
        if source == "crowd":
            rows = np.repeat(np.arange(len(sheet)), sheet["wanted"].cast(int))
            self.hands += 2
            sheet = sheet[rows].with_columns(
                worker=(pl.int_range(pl.len()).over("task") + self.hands).cast(str).str.zfill(4)
            )
            errs = [self.truth[task] == "skip" or (self.is_hard[task] and len(self.seen) > 2) for task in sheet["task"]]
            labels = [
                OTHER[labels[row]] if errs_here else labels[row] for row, errs_here in zip(rows, errs, strict=True)
            ]
        sheet = sheet.with_columns(label=pl.Series(labels))
        for row in sheet.iter_rows(named=True):
            self.work[source, row["task"], int(row.get("worker", 0))] += 1
            self.bill += self.prices[source] * (row["label"] != "skip")
        return sheet

    def deliver(self, sheet, path):
        """Each mishap is seen by a run, and then mended. Sheets that such a run orders wait their turn."""
        if self.happens("half sorted", 0.15) and len(sheet) > 1:
            sheet.with_columns(sheet.select("task", "label").reverse()).write_csv(path)
            with suppress(cc.InputError):
                self.run()
            path.unlink()
        if self.happens("one row off", 0.2):
            sheet.with_columns(pl.col("label").shift(1, fill_value="good")).write_csv(path)
            self.run()
            self.revise(withdraw=path)
        if self.happens("typo", 0.2) and len(sheet) > 1:
            sheet.with_columns(sheet["label"].clone().scatter(0, "?")).write_csv(path)
            self.run()
        if self.happens("part", 0.2):
            sheet.head(len(sheet) // 2 + 1).write_csv(path.with_stem(f"{path.stem} part"))
            self.run()
        elif self.happens("slip", 0.3) and "worker" not in sheet and not path.exists():
            sheet.with_columns(sheet["label"].clone().scatter(0, OTHER[sheet["label"][0]])).write_csv(path)
            self.bill += self.prices["experts"] * (sheet["label"][0] == "skip")  # It was paid as a label.
            self.run()
        if self.happens("spreadsheet", 0.3):
            numbers = pl.col("^(task|crowdcost_task|worker)$").cast(float).cast(str).str.strip_suffix(".0")
            sheet.with_columns(numbers).write_csv(path.with_stem(f"{path.stem} saved"))
        sheet.write_csv(path)
        if self.happens("copy", 0.2):
            shutil.copy(path, path.with_stem(f"{path.stem} copy"))

    def work_on_orders(self):
        new = [path for path in sorted((self.folder / "orders").glob("[0-9]*")) if path.name not in self.seen]
        self.seen |= {path.name for path in new}
        sheets = {path: self.answered(path, path.stem.partition("-")[2]) for path in new}
        for path, sheet in sheets.items():
            if self.happens("deleted sheet", 0.1):
                path.unlink()
            self.deliver(sheet, self.folder / "inbox" / path.stem.partition("-")[2] / path.name)

    def change_something(self):
        """Whatever the state of the proof, so that starting afresh is no way to try for better luck."""
        if self.happens("new text", 0.5):
            self.rewrite(self.rng.choice(self.ids, 20, replace=False))
            self.revise(changed_tasks=True)
        elif self.happens("new guideline", 0.5):
            self.truth |= {task: OTHER[self.truth[task]] for task in self.ids[::20]}
            self.revise(guideline="Stricter.")
        else:
            self.prices["experts"] = 1.5
            self.edit("price = 1.0", "price = 1.5")

    def play(self):
        """Returns whether any bound of the last proof was false."""
        is_false, changes = False, int(self.rng.integers(3))
        for _ in range(60):
            status = self.run()
            assert status.spent <= self.budget
            if status.state == "waiting":
                self.work_on_orders()
                continue
            wrong = sum((label or "skip") != self.truth[task] for task, label in status.tasks["task", "label"].rows())
            is_false |= wrong > status.bounds["error"] * SIZE + 1e-9
            if status.state == "stopped":
                self.budget = 10_000
                self.edit(r"budget = \d+", "budget = 10000")
            elif changes:
                changes, proof = changes - 1, status.certificate.proof
                self.change_something()
                is_false &= self.job().status().certificate.proof == proof
            else:
                self.check_books(status)
                return is_false
        raise AssertionError("The job does not end.")

    def check_books(self, status):
        """No answer is lost, and none is booked twice."""
        answers = self.job().answers()["source", "task", "worker"].rows()
        assert Counter((source, task, int(worker or 0)) for source, task, worker in answers) == self.work
        assert abs(status.spent - self.bill) < 1e-6
        assert not status.disputed
        status.report(page := self.folder / "page.html")
        assert cc.verify(page, self.folder / "labels.csv").holds


def play(seed):
    """Whether a bound was false, and how often each mishap happened."""
    with tempfile.TemporaryDirectory() as folder:
        team = Team(Path(folder), seed)
        return team.play(), team.played


if __name__ == "__main__":
    outcomes = [play(seed) for seed in range(*map(int, sys.argv[1:]))]
    false_bounds = sum(is_false for is_false, _ in outcomes)
    print(f"False bounds in {false_bounds} of {len(outcomes)} jobs, at a risk of {RISK:.0%}.")
    print(dict(sum((played for _, played in outcomes), Counter())))
    if false_bounds > binom.ppf(0.99, len(outcomes), RISK):
        sys.exit("That is more than luck explains.")
