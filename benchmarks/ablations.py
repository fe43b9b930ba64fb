"""What each heuristic of a job's policy is worth: whole jobs, with each one taken out in turn.

    python benchmarks/ablations.py FOLDER... [--kinds crowd judges] [--seeds 8] [--rounds 12] [--only NAME ...]

Each FOLDER is a set, as markets.py describes. The kinds of job are:

    crowd      a crowd and experts, for 0.9 and 0.5 times the error of three votes
    judges     judges and experts, for 0.9 and 0.5 times the error of the best judge
    reference  priced judges, of which a good, dear one is the reference, for errors of 10% and 5%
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
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from markets import RISK, Market, read

from crowdcost.core.labels import UNKNOWN
from crowdcost.policy.certify.policy import Certify
from crowdcost.policy.history import JobState
from crowdcost.policy.loop import buy
from crowdcost.policy.orders import Answers, Order
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.specification.targets import Targets

MOST_TASKS = 5_000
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


def sell(market: Market, sold: np.ndarray, order: Order) -> Answers:
    rows = market.sell(order.task, order.source, sold)
    has = rows["label"].is_not_null().to_numpy()
    worker, label = (rows[name].fill_null(UNKNOWN).to_numpy().astype(np.int32)[has] for name in ("worker", "label"))
    confidence = rows["confidence"].to_numpy()[has] if rows["confidence"].count() else None
    return Answers(order.task[has], order.source[has], worker, label, confidence)


def jobs_of(market: Market) -> Iterator[tuple[str, Market, dict]]:
    """Each kind of job that a set allows, its market and its targets."""
    kind, rarest = "crowd" if market.is_crowd else "judges", market.rarest
    yield from ((kind, market, {"target_error": part * market.usual_error()}) for part in (0.9, 0.5))
    if market.is_crowd:
        yield "rare", market, {"target_recall": {rarest: 0.9}, "target_precision": {rarest: 0.9}}
    elif len({source.price for source in market.sources[:-1]}) > 1:
        yield from (("reference", market.with_a_model_as_expert(), {"target_error": one}) for one in (0.1, 0.05))
    costs = {(rarest, other): COST_OF_A_MISS for other in range(market.classes) if other != rarest}
    usual = market.usual_error(COST_OF_A_MISS)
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
            mock.patch("crowdcost.proof.certificate.coins_for", SameLuck(error_kinds, market.truth, seed))
        )
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(f"crowdcost.policy.certify.{name}", stand_in))
        seller = mock.Mock(fill=partial(sell, market, np.zeros_like(state.asked)))
        return buy(Certify(RISK, rounds=rounds), seller, state)


def trial(options: argparse.Namespace, number: int) -> list[dict]:
    """One set with one seed: a row for each of its jobs and each ablation."""
    folder, rows = options.folders[number % len(options.folders)], []
    for place, (kind, market, targets) in enumerate(jobs_of(read(folder, number, MOST_TASKS))):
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
