"""What each heuristic of a job's policy is worth: whole jobs, with each one taken out in turn.

    python benchmarks/ablations.py FOLDER... [--kinds crowd judges] [--seeds 8] [--rounds 12] [--only NAME ...]

Each FOLDER is a set, with labels.csv (task, worker, label and perhaps confidence) and truth.csv. A set of a few workers
who answer everything is one of judges, at the prices in its prices.csv if it has one. The kinds of job are:

    crowd      a crowd and experts, for 0.9 and 0.5 times the error of three votes
    judges     judges and experts, for 0.9 and 0.5 times the error of the best judge
    reference  priced judges, of which the dearest is the reference, for errors of 10% and 5%
    rare       a crowd and experts, for a recall and a precision of 90% on the rarest class
    costs      either, where missing the rarest class costs 5, for 0.9 and 0.5 times the mean cost of those votes

One job's cost swings by 20% with its coins. So every variant has the same coin for its n-th wrong label.

A heuristic stays if it saves 1%. These stay for another reason:

    early decisions, early checks  a source that goes wrong all alike shows only against the experts
    several labels at once         in six rounds, a weak crowd's tasks would run out of rounds and go to the experts
    no small rounds                people would be sent orders of a few labels
    choice of sources              where the reference is a model too, the job would pay for useless ones
    stand-ins                      copied one by one, free sources' labels would hide how far they err together
    dear sources wait              a pilot of every model can cost more than the rest of an easy job
    rules wait                     rules would be fixed from a pilot that has hardly seen the class
    cautious class size            jobs would often end short, and need rounds of corrections
"""

import argparse
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN
from crowdcost.core.sources import Source
from crowdcost.policy.certify.policy import Certify
from crowdcost.policy.history import JobState
from crowdcost.policy.loop import buy
from crowdcost.policy.orders import Answers, Order
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.specification.targets import Targets

RISK, CROWD_PRICE, JUDGE_PRICE, EXPERT_PRICE = 0.05, 0.05, 0.002, 0.60
MOST_TASKS, MOST_OVERLAP, MOST_JUDGES = 5_000, 9, 15
KINDS = ("crowd", "judges", "reference", "rare", "costs")
COST_OF_A_MISS = 5
SEVERAL_SOURCES = ("judges", "reference")

# What is taken out, the kinds of job that it can touch, and what stands in for it in `crowdcost.policy.certify`.
ABLATIONS = {
    "second stage": (KINDS, {"rounds._LEAST_FOR_STAGES": math.inf}),
    "labels against checks": (KINDS, {"aiming._AIMS": (1.0,)}),
    "pilot in steps": (KINDS, {"rounds._LEAST_FOR_STEPS": math.inf}),
    "probes": (KINDS, {"pilot._WIDENING": 0}),
    "dear sources wait": (("reference",), {"pilot._FIRST_LABELS": math.inf}),
    "early decisions": (KINDS, {"choosing._SURE": 100}),
    "early checks": (KINDS, {"choosing._PART": 0}),
    "rules wait": (("rare",), {"choosing._rules_can_wait": lambda _: False}),
    "cautious class size": (("rare",), {"allowances._CAUTION": 0}),
    "several labels at once": (KINDS, {"steering._WASTE": 0}),
    "no small rounds": (KINDS, {"steering._LEAST_SAVING": 0}),
    "choice of sources": (SEVERAL_SOURCES, {"cost_forecast.with_panel": lambda fitted, *_: fitted}),
    "free sources": (SEVERAL_SOURCES, {"panel._NEGLIGIBLE": 0}),
    "stand-ins": (SEVERAL_SOURCES, {"lookahead._with_stand_ins": lambda state, evidence, free, task, rng: task}),
    "costs together": (("costs",), {"error_budget.ErrorKinds.pools": ()}),
}


@dataclass(frozen=True, eq=False)
class Market:
    """`stock` has task, source, turn, worker, label and confidence, as codes. The last source sells `truth`."""

    stock: pl.DataFrame
    truth: np.ndarray
    sources: tuple[Source, ...]

    def sell(self, order: Order, sold: np.ndarray) -> Answers:
        """`sold` is [source, task], and is kept up to date."""
        rows = pl.DataFrame({"task": order.task, "source": order.source, "turn": sold[order.source, order.task]})
        rows = rows.with_columns(pl.col("turn") + pl.int_range(pl.len()).over("task", "source"))
        np.add.at(sold, (order.source, order.task), 1)
        rows = rows.join(self.stock, on=["task", "source", "turn"], how="left", maintain_order="left")
        is_expert = order.source == len(self.sources) - 1
        label = np.where(is_expert, self.truth[order.task], rows["label"].fill_null(UNKNOWN)).astype(np.int32)
        worker, has = rows["worker"].fill_null(UNKNOWN).to_numpy().astype(np.int32), label != UNKNOWN
        confidence = rows["confidence"].to_numpy()[has] if rows["confidence"].count() else None
        return Answers(order.task[has], order.source[has], worker[has], label[has], confidence)

    def error(self, votes: pl.DataFrame, cost_of_a_miss: float = 1) -> float:
        """Of the majority of these rows of the stock. The cost is for missing the rarest class."""
        counts = np.random.default_rng(0).random((len(self.truth), self.classes)) / 2
        np.add.at(counts, (votes["task"], votes["label"]), 1)
        costs = np.where(self.truth == self.rarest, cost_of_a_miss, 1)
        return float((costs * (counts.argmax(axis=1) != self.truth)).mean())

    @property
    def rarest(self) -> int:
        return int(np.bincount(self.truth).argmin())

    @property
    def classes(self) -> int:
        return int(max(self.truth.max(), self.stock["label"].max())) + 1


def read(folder: Path, seed: int) -> Market:
    """Each task's labels come in a random order. A large set is sampled."""
    labels = pl.read_csv(folder / "labels.csv", schema_overrides={"worker": pl.String, "confidence": pl.Float64})
    truth = pl.read_csv(folder / "truth.csv").join(labels, on="task", how="semi").sort("task")
    truth = truth.sample(min(len(truth), MOST_TASKS), seed=seed).with_row_index("code")
    labels = labels.drop_nulls("label").join(truth.select("task", "code"), on="task").sort("task", "worker")
    names = labels["worker"].unique().sort().to_list()
    worker = pl.col("worker").rank("dense").cast(pl.Int64) - 1
    stock = labels.sample(fraction=1, shuffle=True, seed=seed).select(
        task=pl.col("code").cast(pl.Int64),
        worker=worker,
        source=worker * (len(names) <= MOST_JUDGES),
        label="label",
        confidence="confidence" if "confidence" in labels.columns else pl.lit(None, pl.Float64),
    )
    stock = stock.with_columns(turn=pl.int_range(pl.len()).over("task", "source"))
    if len(names) <= MOST_JUDGES:
        prices = (
            dict(pl.read_csv(path).select("worker", "price").rows()) if (path := folder / "prices.csv").exists() else {}
        )
        sources = [Source(name, price=prices.get(name, JUDGE_PRICE)) for name in names]
    else:
        depth = min(int(stock["task"].value_counts()["count"].median()), MOST_OVERLAP)
        sources = [Source("crowd", price=CROWD_PRICE, max_overlap=depth)]
    return Market(stock, truth["label"].to_numpy(), (*sources, Source("experts", price=EXPERT_PRICE, expert=True)))


def with_dearest_as_reference(market: Market) -> Market:
    judges = market.sources[:-1]
    dearest = max(range(len(judges)), key=lambda code: judges[code].price)
    own, truth = market.stock.filter(source=dearest), market.truth.copy()
    truth[own["task"]] = own["label"]
    # As a source it costs no less than the reference, so the job never asks it.
    return Market(market.stock, truth, (*judges, replace(market.sources[-1], price=judges[dearest].price)))


def jobs_of(market: Market) -> Iterator[tuple[str, Market, dict]]:
    """Each kind of job that a set allows, its market and its targets."""
    stock, rarest = market.stock, market.rarest
    is_crowd = market.sources[0].is_pool
    plain_votes = [stock.filter(pl.col("turn") < 3)] if is_crowd else stock.partition_by("source")
    usual = min(map(market.error, plain_votes))
    yield from (("crowd" if is_crowd else "judges", market, {"target_error": part * usual}) for part in (0.9, 0.5))
    if is_crowd:
        yield "rare", market, {"target_recall": {rarest: 0.9}, "target_precision": {rarest: 0.9}}
    elif len({source.price for source in market.sources[:-1]}) > 1:
        yield from (("reference", with_dearest_as_reference(market), {"target_error": one}) for one in (0.1, 0.05))
    costs = {(rarest, other): COST_OF_A_MISS for other in range(market.classes) if other != rarest}
    usual = min(market.error(votes, COST_OF_A_MISS) for votes in plain_votes)
    yield from (("costs", market, {"target_error": part * usual, "costs": costs}) for part in (0.9, 0.5))


class SameLuck:
    """Stands in for a job's coins. Each kind of error has a stream of its own, and the right labels another."""

    def __init__(self, error_kinds: ErrorKinds, truth: np.ndarray, seed: int) -> None:
        self.error_kinds, self.truth = error_kinds, truth
        self.streams = np.random.default_rng(seed).spawn(len(error_kinds.kinds) + 1)

    def __call__(self, task: np.ndarray, label: np.ndarray, _: int) -> mock.Mock:
        coins = self.streams[-1].random(len(task))
        for kind, stream in zip(self.error_kinds.kinds, self.streams, strict=False):
            is_error = self.error_kinds.is_error(kind, self.truth[task], label)
            coins[is_error] = stream.random(is_error.sum())
        return mock.Mock(random=lambda _: coins)


def play(market: Market, targets: dict, seed: int, rounds: int, stand_ins: dict) -> JobState:
    error_kinds = ErrorKinds.of(Targets.checked(**targets).for_classes(range(market.classes)).limited)
    state = JobState.empty(np.ones(len(market.truth), bool), error_kinds, market.sources, seed)
    with ExitStack() as stack:
        stack.enter_context(
            mock.patch("crowdcost.proof.certificate._chance", SameLuck(error_kinds, market.truth, seed))
        )
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(f"crowdcost.policy.certify.{name}", stand_in))
        seller = mock.Mock(fill=partial(market.sell, sold=np.zeros_like(state.asked)))
        return buy(Certify(RISK, rounds=rounds), seller, state)


def trial(options: argparse.Namespace, number: int) -> list[dict]:
    """One set with one seed: a row for each of its jobs and each ablation."""
    folder, rows = options.folders[number % len(options.folders)], []
    for place, (kind, market, targets) in enumerate(jobs_of(read(folder, number))):
        if kind not in options.kinds:
            continue
        job = partial(play, market, targets, 10 * number + place, options.rounds)
        whole = job({})
        for name in options.only:
            kinds, stand_ins = ABLATIONS[name]
            if kind in kinds:
                less = job(stand_ins)
                figures = {"usual": whole.spent, "spent": less.spent, "rounds": len(less.orders) - len(whole.orders)}
                rows.append({"without": name, "kind": kind, "set": folder.name, "target": place, **figures})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--only", nargs="+", choices=ABLATIONS, default=list(ABLATIONS), metavar="NAME")
    options = parser.parse_args()
    with get_context("spawn").Pool() as pool:
        trials = pool.map(partial(trial, options), range(options.seeds * len(options.folders)), chunksize=1)
    extra = 100 * (pl.col("spent") - pl.col("usual")) / pl.col("usual").mean().over("without", "set", "target")
    table = pl.DataFrame([row for rows in trials for row in rows]).with_columns(extra=extra)
    figures = {
        "jobs": pl.len(),
        "more cost, %": pl.mean("extra"),
        "standard error": pl.std("extra") / pl.len().sqrt(),
        "more rounds": pl.mean("rounds"),
    }
    with pl.Config(tbl_rows=-1, tbl_width_chars=120, float_precision=1, tbl_hide_column_data_types=True):
        print(table.group_by("without", "kind", maintain_order=True).agg(**figures).sort("kind", maintain_order=True))
        print(table.group_by("without", maintain_order=True).agg(**figures))


if __name__ == "__main__":
    main()
