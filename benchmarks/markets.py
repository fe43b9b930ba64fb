"""A public set's recorded labels, for sale to a job. The scripts that play whole jobs share this.

A set is a folder with truth.csv (task, label), whose labels are whole numbers. It may have labels.csv (task, worker,
label and perhaps confidence), prices.csv (worker, price) and tasks.csv (task, text). Workers who have
prices or confidences are judges, and each is a source. Any others are one crowd.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

import crowdcost as cc
from crowdcost.policy.history import Quote

RISK, CROWD_PRICE, JUDGE_PRICE, EXPERT_PRICE = 0.05, 0.05, 0.002, 0.60
MOST_OVERLAP, NO_ANSWER = 9, -1
EXPERTS = cc.Source("experts", price=EXPERT_PRICE, expert=True)
# `source` is a place in `Market.sources`, and `turn` counts that source's labels for the task.
STOCK = pl.Schema(dict.fromkeys(("task", "source", "turn", "worker", "label"), pl.Int64) | {"confidence": pl.Float64})


@dataclass(frozen=True)
class Outcome:
    spent: float
    labels: np.ndarray  # [task]: `NO_ANSWER` for a task of another job.
    rounds: int
    quote: Quote | None  # The first after the pilot.
    slowest_round: float  # In seconds.

    @property
    def quote_held(self) -> bool:
        return self.quote.low <= self.spent <= self.quote.high


@dataclass(frozen=True, eq=False)
class Market:
    """Tasks are numbered from 0. The last source is the expert, and sells `truth`."""

    stock: pl.DataFrame
    truth: np.ndarray
    sources: tuple[cc.Source, ...]
    texts: pl.Series | None = None

    @classmethod
    def of_experts(cls, truth: np.ndarray, texts: pl.Series | None = None) -> "Market":
        return cls(STOCK.to_frame(), truth, (EXPERTS,), texts)

    def with_source(self, source: cc.Source, **columns: object) -> "Market":
        """`columns` are those of its part of the stock. A judge needs only `label`, with one for each task."""
        code = len(self.sources) - 1
        usual = {"task": np.arange(len(self.truth)), "source": code, "turn": 0, "worker": code, "confidence": None}
        own = pl.DataFrame(usual | columns).select(STOCK.names()).cast(STOCK)
        return replace(self, stock=pl.concat([self.stock, own]), sources=(*self.sources[:-1], source, self.sources[-1]))

    @property
    def classes(self) -> int:
        return int(max(self.truth.max(), self.stock["label"].max() or 0)) + 1

    @property
    def rarest(self) -> int:
        classes, counts = np.unique(self.truth, return_counts=True)
        return int(classes[counts.argmin()])

    @property
    def is_crowd(self) -> bool:
        return self.sources[0].is_pool

    @property
    def experts_alone(self) -> float:
        return len(self.truth) * self.sources[-1].price

    def votes(self, rows: pl.DataFrame) -> np.ndarray:
        """[task, class]: the votes in these rows of the stock. Confidence breaks ties, and then chance does."""
        counts = 1e-9 * np.random.default_rng(0).random((len(self.truth), self.classes))
        np.add.at(counts, (rows["task"], rows["label"]), 1 + rows["confidence"].fill_null(0).to_numpy() / 100)
        return counts

    def error(self, rows: pl.DataFrame, cost_of_a_miss: float = 1) -> float:
        """Of the majority of these rows of the stock. The cost is for missing the rarest class."""
        is_wrong = (self.votes(rows).argmax(axis=1) != self.truth) | ~np.isin(np.arange(len(self.truth)), rows["task"])
        return float((np.where(self.truth == self.rarest, cost_of_a_miss, 1) * is_wrong).mean())

    def usual_error(self, cost_of_a_miss: float = 1) -> float:
        """That of three workers' votes, or of the best judge."""
        plain = [self.stock.filter(pl.col("turn") < 3)] if self.is_crowd else self.stock.partition_by("source")
        return min(self.error(rows, cost_of_a_miss) for rows in plain)

    def with_a_model_as_expert(self) -> "Market":
        """That is the dearest of the judges within a point of the best. The tasks that it left out are dropped."""
        judges, limit = range(len(self.sources) - 1), self.usual_error() + 0.01
        good = [code for code in judges if self.error(self.stock.filter(source=code)) <= limit]
        dearest = max(good, key=lambda code: self.sources[code].price)
        answers = self.stock.filter(source=dearest).sort("task")
        market = Market(STOCK.to_frame(), answers["label"].to_numpy(), (replace(self.sources[dearest], expert=True),))
        numbers = answers.select("task", number=pl.int_range(pl.len()))
        for code in sorted(set(judges) - {dearest}):
            own = self.stock.filter(source=code).join(numbers, on="task")
            market = market.with_source(
                self.sources[code], **own.select("label", "confidence", task="number").to_dict()
            )
        return market

    def sell(self, task: np.ndarray, source: np.ndarray, sold: np.ndarray) -> pl.DataFrame:
        """A row for each label wanted, with none if none is left. `sold` is [source, task], and is kept up to date."""
        rows = pl.DataFrame({"task": task, "source": source, "turn": sold[source, task]}).cast(pl.Int64)
        rows = rows.with_columns(pl.col("turn") + pl.int_range(pl.len()).over("task", "source"))
        np.add.at(sold, (source, task), 1)
        rows = rows.join(self.stock, on=["task", "source", "turn"], how="left", maintain_order="left")
        by_expert = pl.when(source=len(self.sources) - 1).then(pl.Series(self.truth[task]))
        return rows.with_columns(label=by_expert.otherwise("label")).drop("turn")

    def tasks(self) -> pl.DataFrame:
        numbers = pl.DataFrame({"task": np.arange(len(self.truth))})
        return numbers if self.texts is None else numbers.with_columns(text=self.texts)

    def job(self, tasks: pl.DataFrame | None = None, **options: object) -> cc.Job:
        """For all the tasks, unless some are given."""
        tasks = self.tasks() if tasks is None else tasks
        return cc.Job(tasks, classes=range(self.classes), sources=self.sources, risk=RISK, **options)

    def serve(self, job: cc.Job) -> Outcome:
        """Fill the job's orders until it is over."""
        codes = {source.name: code for code, source in enumerate(self.sources)}
        sold, quote, slowest = np.zeros((len(self.sources), len(self.truth)), np.int64), None, 0.0
        for order, seconds in _timed_orders(job):
            slowest = max(slowest, seconds)
            if order is None:
                break
            if quote is None and job._job.store.ledger.offer.stage != "pilot":
                quote = job.quote()
            rows = self.sell(order["task"].to_numpy(), order["source"].replace_strict(codes).to_numpy(), sold)
            job.tell(rows.with_columns(pl.col("worker").cast(pl.String), source=order["source"]))
        result, labels = job.result(), np.full(len(self.truth), NO_ANSWER)
        labels[result.tasks["task"]] = result.tasks["label"].fill_null(NO_ANSWER)
        return Outcome(result.spent, labels, result.rounds, quote, slowest)


def _timed_orders(job: cc.Job) -> Iterator[tuple[pl.DataFrame | None, float]]:
    while True:
        start = time.perf_counter()
        order = job.ask()
        yield order, time.perf_counter() - start


def read(folder: Path, seed: int = 0, most_tasks: int | None = None) -> Market:
    """Each task's labels come in a random order. A set of more than `most_tasks` is sampled."""
    truth, has_labels = pl.read_csv(folder / "truth.csv"), (folder / "labels.csv").exists()
    if (folder / "tasks.csv").exists():
        truth = truth.join(pl.read_csv(folder / "tasks.csv", schema_overrides={"text": pl.String}), on="task")
    if has_labels:
        labels = pl.read_csv(folder / "labels.csv", schema_overrides={"worker": pl.String, "confidence": pl.Float64})
        truth = truth.join(labels, on="task", how="semi")
    truth = truth.sort("task")
    if most_tasks and len(truth) > most_tasks:
        truth = truth.sample(most_tasks, seed=seed)
    market = Market.of_experts(truth["label"].to_numpy(), truth.get_column("text", default=None))
    if not has_labels:
        return market
    labels = labels.drop_nulls("label").join(truth.select("task", number=pl.int_range(pl.len())), on="task")
    confidence = pl.col("confidence") if "confidence" in labels.columns else pl.lit(None, pl.Float64)
    labels = labels.select("worker", "label", task="number", confidence=confidence).sort("worker", "task")
    prices = {}
    if (path := folder / "prices.csv").exists():
        prices = dict(pl.read_csv(path, schema_overrides={"worker": pl.String})["worker", "price"].rows())
    elif not labels["confidence"].count():
        return _with_crowd(market, labels.sample(fraction=1, shuffle=True, seed=seed))
    for (name,), own in labels.group_by("worker", maintain_order=True):
        judge = cc.Source(name, price=prices.get(name, JUDGE_PRICE))
        market = market.with_source(judge, **own.drop("worker").to_dict())
    return market


def _with_crowd(market: Market, labels: pl.DataFrame) -> Market:
    """It sells as many labels for a task as the usual task has."""
    depth = min(int(labels["task"].value_counts()["count"].median()), MOST_OVERLAP)
    labels = labels.with_columns(pl.col("worker").rank("dense"), turn=pl.int_range(pl.len()).over("task"))
    crowd = cc.Source("crowd", price=CROWD_PRICE, max_overlap=depth)
    return market.with_source(crowd, **labels.filter(pl.col("turn") < depth).to_dict())
