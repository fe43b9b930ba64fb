"""A simulated job: its truth, a crowd and experts who answer orders, and a folder to run it in."""

import html
import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl

import crowdcost as cc

CLASSES = ["bad", "good"]
PRICES = {"crowd": 0.02, "experts": 1.0}
SOURCES = [cc.Source("crowd", price=0.02, max_overlap=7), cc.Source("experts", price=1.0, expert=True)]
FILES = {"crowd": 'kind = "files"', "experts": 'kind = "files"'}
RECORDED = {name: f'kind = "recorded"\nlabels = "{name}.csv"' for name in PRICES}


class World:
    """What each worker would say of each task is fixed beforehand, so every way of buying meets the same crowd."""

    def __init__(self, size=400, seed=0, accuracy=0.8, workers=12):
        rng = np.random.default_rng(seed)
        self.ids = [f"t{number:04}" for number in range(size)]
        truth = rng.integers(2, size=size)
        self.truth = {task: CLASSES[label] for task, label in zip(self.ids, truth, strict=True)}
        self.stock = {
            task: [(f"w{worker}", CLASSES[label ^ (rng.random() > accuracy)]) for worker in rng.permutation(workers)]
            for task, label in zip(self.ids, truth, strict=True)
        }
        self.given = dict.fromkeys(self.ids, 0)
        self.sold = dict.fromkeys(PRICES, 0)

    @property
    def bill(self):
        return sum(PRICES[name] * labels for name, labels in self.sold.items())

    def job(self, **settings):
        return cc.Job(self.ids, **{"classes": CLASSES, "sources": SOURCES, "target_error": 0.08, "seed": 0, **settings})

    def sell(self, order):
        rows = []
        for task, source in order.select("task", "source").rows():
            self.sold[source] += 1
            if source == "experts":
                rows.append((task, source, None, self.truth[task]))
            else:
                rows.append((task, source, *self.stock[task][self.given[task]]))
                self.given[task] += 1
        return pl.DataFrame(rows, dict.fromkeys(["task", "source", "worker", "label"], pl.String), orient="row")

    def finish(self, job):
        while (order := job.ask()) is not None:
            job.tell(self.sell(order))
        return job.result()

    def wrong(self, labels):
        return sum(label != self.truth[task] for task, label in labels.select("task", "label").rows())

    def folder(self, path, kinds=FILES, top=""):
        path.mkdir()
        pl.DataFrame({"task": self.ids, "text": [f"Review {task}" for task in self.ids]}).write_csv(path / "tasks.csv")
        (path / "job.toml").write_text(
            f'seed = 0\ntasks = "tasks.csv"\nclasses = ["bad", "good"]\ntarget_error = "8%"\nrounds = 5\n{top}\n'
            f"[sources.crowd]\n{kinds['crowd']}\nprice = 0.02\nmax_overlap = 7\n"
            f"[sources.experts]\n{kinds['experts']}\nprice = 1.0\nexpert = true\n"
        )
        if kinds is RECORDED:
            rows = [(task, *answer) for task, answers in self.stock.items() for answer in answers]
            pl.DataFrame(rows, ["task", "worker", "label"], orient="row").write_csv(path / "crowd.csv")
            pl.DataFrame({"task": self.ids, "label": self.truth.values()}).write_csv(path / "experts.csv")
        return path

    def work(self, path):
        """An order sheet's rows, once for each label that it wants, with the `worker` and the `answer`."""
        sheet = pl.read_csv(path, infer_schema=False)
        sheet = sheet[np.repeat(np.arange(len(sheet)), sheet["wanted"].cast(int) if "wanted" in sheet else 1)]
        answers = self.sell(sheet.select(task="crowdcost_task", source="crowdcost_source"))
        return sheet.with_columns(worker=answers["worker"].fill_null("ann"), answer=answers["label"])

    def answer_sheets(self, folder, export=None):
        """Fill each order that has no file in the inbox yet."""
        for sheet in sorted((folder / "orders").glob("[0-9]*")):
            if not (path := folder / "inbox" / sheet.stem.partition("-")[2] / sheet.name).exists():
                (export or filled)(self.work(sheet), path)


def filled(work, path):
    work.with_columns(label="answer").drop("answer", *["worker"] * ("wanted" not in work)).write_csv(path)


def mturk(work, path):
    inputs = work.drop("worker", "answer").rename(lambda name: f"Input.{name}")
    own = work.select(HITId="H" + pl.col("task"), WorkerId="worker", AssignmentStatus=pl.lit("Approved"))
    answers = work.select(pl.col("answer").alias("Answer.sentiment.label"), pl.lit("Thanks").alias("Answer.comment"))
    pl.concat([own, inputs, answers], how="horizontal").write_csv(path)


def toloka(work, path):
    inputs = work.drop("worker", "answer").rename(lambda name: f"INPUT:{name}")
    own = {"OUTPUT:result": work["answer"], "ASSIGNMENT:worker_id": work["worker"]}
    inputs.with_columns(**own).write_csv(path, separator="\t")


def label_studio(work, path, ground_truth=False):
    def annotation(row):
        result = {"from_name": "sentiment", "type": "choices", "value": {"choices": [row["answer"]]}}
        return {"completed_by": row["worker"], "result": [result], "ground_truth": ground_truth}

    records = [
        {
            "id": number,
            "data": part.drop("worker", "answer").row(0, named=True),
            "annotations": [annotation(row) for row in part.to_dicts()],
        }
        for number, part in enumerate(work.partition_by("task"), 1)
    ]
    path.write_text(json.dumps(records))


def label_studio_csv(work, path):
    own = {"id": pl.col("task").rank("dense"), "annotation_id": pl.int_range(pl.len()), "lead_time": 2.5}
    work.rename({"worker": "annotator", "answer": "sentiment"}).with_columns(**own).write_csv(path)


def zooniverse(work, path):
    rows = [
        {
            "user_name": row.pop("worker"),
            "annotations": json.dumps([{"task": "T0", "value": row.pop("answer")}]),
            "subject_data": json.dumps({"7": row}),
            "subject_ids": f"9{row['task']}",
        }
        for row in work.to_dicts()
    ]
    pl.DataFrame(rows).write_csv(path)


def crowdflower(work, path):
    work.rename({"worker": "_worker_id", "answer": "sentiment"}).with_columns(_unit_id="9" + pl.col("task")).write_csv(
        path
    )


def run(folder, **options):
    """The status, and all that was said."""
    said = []
    return cc.Job.open(folder).run(notify=said.append, **options), "\n".join(said)


def finish_by_sheets(world, folder):
    for _ in range(30):
        if (status := run(folder)[0]).state != "waiting":
            return status
        world.answer_sheets(folder)
    raise AssertionError("The job does not end.")


def prose(text):
    """A page or a screen as one line of plain words."""
    text = re.sub(r"(?s)<(script|style)\b.*?</\1>", " ", text)
    return " ".join(html.unescape(re.sub(r"</?span[^>]*>|(<[^>]*>)", lambda tag: " " * bool(tag[1]), text)).split())


def edit(folder, old, new):
    text = (folder / "job.toml").read_text()
    assert old in text
    (folder / "job.toml").write_text(text.replace(old, new, 1))


def entries(folder, *kinds):
    """Each entry's kind, facts and rows, read without crowdcost."""
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as base:
        found = base.execute("SELECT kind, facts, rows FROM entry ORDER BY id").fetchall()
    return [(kind, json.loads(facts), rows) for kind, facts, rows in found if not kinds or kind in kinds]
