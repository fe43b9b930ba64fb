"""What a certified job costs, beside the cheapest fixed recipe chosen with hindsight.

    python benchmarks/job_costs.py {crowd,soured,rare,judges,reference} FOLDER... [--seeds 5]
    python benchmarks/job_costs.py {weak,accurate} [--seeds 5]

Each FOLDER is a set, as markets.py describes. Those of under 800 tasks are passed over.

    crowd, judges  with experts, for 0.9 and 0.5 times the error of three votes, or of the best judge
    soured         a crowd whose labels for the last fifth of the tasks are random, or all wrong alike
    rare           a crowd, for a recall and a precision of 90% on a class of 300 tasks or more and a quarter at most
    reference      judges, of which a good, dear one is the expert, for errors of 10% and 5%
    weak           a simulated judge that is 12.5% wrong and gives no sign of where, for an error of 10%
    accurate       a simulated crowd that is 95% right, for that recall and precision on one class of ten

A recipe buys the same labels for every task: one overlap, or up to three judges, or all of them. It accepts the
clearest votes under one rate of spot checks, and sends the rest to the experts. Hindsight knows every true label, and
so picks the recipe and the rate with no pilot.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl
from markets import CROWD_PRICE, RISK, Market, read
from scipy.stats import binom

import crowdcost as cc

LEAST_TASKS, RARE_TARGET = 800, 0.9
Jobs = Iterator[tuple[Market, dict]]  # Each with its targets.


def with_experts(market: Market, seed: int) -> Jobs:
    return ((market, {"target_error": part * market.usual_error()}) for part in (0.9, 0.5))


def soured(market: Market, seed: int) -> Jobs:
    task, targets = market.stock["task"].to_numpy(), {"target_error": 0.9 * market.usual_error()}
    at_random = np.random.default_rng(seed).integers(market.classes, size=len(task))
    for bad in (at_random, (market.truth[task] + 1) % market.classes):
        label = np.where(task >= 0.8 * len(market.truth), bad, market.stock["label"])
        yield replace(market, stock=market.stock.with_columns(label=label)), targets


def rare(market: Market, seed: int) -> Jobs:
    if 300 <= np.count_nonzero(market.truth == market.rarest) <= len(market.truth) / 4:
        yield market, {name: {market.rarest: RARE_TARGET} for name in ("target_recall", "target_precision")}


def reference(market: Market, seed: int) -> Jobs:
    return ((market.with_a_model_as_expert(), {"target_error": target}) for target in (0.1, 0.05))


def weak(seed: int) -> Jobs:
    for rng in np.random.default_rng(seed).spawn(30):
        truth = rng.integers(2, size=2_000)
        label, confidence = np.where(rng.random(len(truth)) < 0.125, 1 - truth, truth), rng.random(len(truth))
        market = Market.of_experts(truth).with_source(
            cc.Source("judge", price=0.001), label=label, confidence=confidence
        )
        yield market, {"target_error": 0.1}


def accurate(seed: int) -> Jobs:
    """Nearly half of the errors fall on the 6% of tasks that are hard."""
    size, depth, workers = 10_000, 5, 200
    task, turn = np.divmod(np.arange(size * depth), depth)
    for rng in np.random.default_rng(seed).spawn(3):
        truth, error = rng.integers(10, size=size), rng.choice([0.025, 0.4], size, p=[0.94, 0.06])
        shift = rng.integers(1, 10, len(task)) * (rng.random(len(task)) < error[task])
        worker = (rng.integers(workers, size=size)[task] + turn) % workers
        crowd, label = cc.Source("crowd", price=CROWD_PRICE, max_overlap=depth), (truth[task] + shift) % 10
        yield from rare(
            Market.of_experts(truth).with_source(crowd, task=task, turn=turn, worker=worker, label=label), seed
        )


RECORDED = {"crowd": with_experts, "judges": with_experts, "soured": soured, "rare": rare, "reference": reference}
SIMULATED = {"weak": weak, "accurate": accurate}


def recipes(market: Market) -> Iterator[tuple[float, pl.DataFrame]]:
    """The price for a task, and the rows of the stock that it buys."""
    if market.is_crowd:
        for overlap in range(1, market.sources[0].max_overlap + 1):
            yield overlap * CROWD_PRICE, market.stock.filter(pl.col("turn") < overlap)
        return
    judges = range(len(market.sources) - 1)
    for size in {1, 2, 3, len(judges)}:
        for panel in combinations(judges, size):
            yield sum(market.sources[code].price for code in panel), market.stock.filter(pl.col("source").is_in(panel))


def most_unchecked(is_wrong: np.ndarray, allowed: float, risk: float) -> float:
    """How many tasks escape the experts at the best rate of checks, when they are accepted in this order.

    Accepting stops at the s-th error found. More than `allowed` escape if the first `allowed + s` errors show fewer
    than s, so s is the largest for which that chance is within the risk.
    """
    best, errors_so_far, stops = 0.0, is_wrong.cumsum(), np.arange(1, 3 * int(allowed) + 3)
    for rate in np.geomspace(0.002, 0.7, 80):
        stop = np.count_nonzero(binom.cdf(stops - 1, int(allowed) + stops, rate) <= risk)
        best = max(best, (1 - rate) * np.count_nonzero(errors_so_far < stop / rate))
    return best


def for_experts(votes: np.ndarray, market: Market, targets: dict) -> float:
    """How many tasks the experts get, after these votes."""
    size = len(market.truth)
    if "target_error" in targets:
        ranked = np.sort(votes)
        clearest_first = np.argsort(ranked[:, -2] - ranked[:, -1])
        is_wrong = (votes.argmax(axis=1) != market.truth)[clearest_first]
        return size - most_unchecked(is_wrong, targets["target_error"] * size, RISK)
    # Tasks with the fewest votes for the class are accepted as not of it, and those with the most as of it.
    is_rare = (market.truth == market.rarest)[np.argsort(votes[:, market.rarest])]
    allowed = (1 - RARE_TARGET) * is_rare.sum()  # Misses, and at this precision as many false alarms.
    return max(size - most_unchecked(is_rare, allowed, RISK / 2) - most_unchecked(~is_rare[::-1], allowed, RISK / 2), 0)


def hindsight(market: Market, targets: dict) -> float:
    costs = (
        price * len(market.truth) + market.sources[-1].price * for_experts(market.votes(rows), market, targets)
        for price, rows in recipes(market)
    )
    return min(market.experts_alone, *costs)


def is_kept(labels: np.ndarray, market: Market, targets: dict) -> bool:
    if "target_error" in targets:
        return np.mean(labels != market.truth) <= targets["target_error"]
    is_rare, is_called = market.truth == market.rarest, labels == market.rarest
    return (is_rare & is_called).sum() >= RARE_TARGET * max(is_rare.sum(), is_called.sum())


def jobs_of(part: str, folders: list[Path], seeds: int) -> Iterator[tuple[str, Market, dict]]:
    for seed in range(seeds) if part in SIMULATED else ():
        yield from ((part, *job) for job in SIMULATED[part](seed))
    for folder, seed in product(folders, range(seeds)):
        if len((market := read(folder, seed)).truth) >= LEAST_TASKS:
            yield from ((folder.name, *job) for job in RECORDED[part](market, seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=RECORDED | SIMULATED)
    parser.add_argument("folders", type=Path, nargs="*", metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=5)
    args, rows = parser.parse_args(), []
    if bool(args.folders) != (args.part in RECORDED):
        parser.error(f"{args.part} takes {'no' if args.folders else 'at least one'} FOLDER")
    for seed, (name, market, targets) in enumerate(jobs_of(args.part, args.folders, args.seeds)):
        outcome = market.serve(market.job(seed=seed, **targets))
        figures = {
            "against hindsight": outcome.spent / hindsight(market, targets),
            "against experts": outcome.spent / market.experts_alone,
            "target kept": is_kept(outcome.labels, market, targets),
            "quote held": outcome.quote_held,
            "quote off by": abs(outcome.quote.cost / outcome.spent - 1),
        }
        rows.append({"set": name, **figures})
    by_set, costs = pl.DataFrame(rows).group_by("set", maintain_order=True).mean(), pl.col("^against.*$")
    with pl.Config(tbl_rows=-1, tbl_width_chars=120, float_precision=3, tbl_hide_column_data_types=True):
        print(by_set)
        print(f"{len(rows)} jobs; the costs are geometric means over the sets")
        print(by_set.select(costs.log().mean().exp(), pl.exclude("set", "^against.*$").mean()))


if __name__ == "__main__":
    main()
