"""What learning from texts saves, how well a job foresees that, and its time and memory.

    python benchmarks/learning.py {alone,beside,cleaning,following} FOLDER... [--seeds 3] [--rounds 12]
    python benchmarks/learning.py alone 1000000 --classes 4 --seeds 1 --targets 0.05

Each FOLDER is a set with texts, as markets.py describes. A number stands for so many simulated texts.

    alone      experts are the only source; the cost is against their answering every task
    beside     the set's own sources sell too; against the same job with learn=False
    cleaning   up to 10,000 tasks have labels, and a random 8% of those are wrong; against experts for every task
    following  experts alone, in four batches; each that follows the one before, against a fresh job
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from markets import EXPERT_PRICE, NO_ANSWER, Market, Outcome, read

MOST_TO_CLEAN, WRONG_TO_CLEAN, BATCHES = 10_000, 0.08, 4
WORDS, LENGTH, TELLING_WORDS, TELLING_SHARE = 100_000, 14, 3_000, 0.3


def simulated(size: int, classes: int) -> Market:
    """Made-up words with Zipf's frequencies. Some of a text's words are drawn from those of its class."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (WORDS, 9), dtype=np.uint8).view("S9").ravel().astype(str)
    words = pl.select(pl.lit(pl.Series(letters)).str.head(pl.Series(rng.integers(3, 10, WORDS)))).to_series()
    label = rng.integers(classes, size=size)

    def by_zipf(count: int) -> np.ndarray:
        return (count ** rng.random((size, LENGTH))).astype(int)

    telling = WORDS - 1 - label[:, None] - classes * by_zipf(max(TELLING_WORDS // classes, 10))
    drawn = np.where(rng.random((size, LENGTH)) < TELLING_SHARE, telling, by_zipf(WORDS))
    text = words.gather(drawn.ravel()).reshape((size, LENGTH)).arr.join(" ")
    return Market.of_experts(label, text)


def read_or_simulated(name: str, classes: int, seed: int = 0) -> Market:
    return simulated(int(name), classes) if name.isdecimal() else read(Path(name), seed)


Jobs = Iterator[tuple[Outcome, float]]  # Each with the cost that it is set against.


def alone(market: Market, **options: object) -> Jobs:
    market = Market.of_experts(market.truth, market.texts)
    with tempfile.TemporaryDirectory() as folder:
        yield market.serve(market.job(folder=folder, **options)), market.experts_alone


def beside(market: Market, **options: object) -> Jobs:
    yield market.serve(market.job(**options)), market.serve(market.job(learn=False, **options)).spent


def cleaning(market: Market, seed: int, **options: object) -> Jobs:
    market, rng, size = Market.of_experts(market.truth, market.texts), np.random.default_rng(seed), len(market.truth)
    shift = rng.integers(1, market.classes, size) * (rng.random(size) < WRONG_TO_CLEAN)
    tasks = market.tasks().with_columns(label=(market.truth + shift) % market.classes)
    tasks = tasks.sample(min(size, MOST_TO_CLEAN), seed=seed)
    yield market.serve(market.job(tasks, clean="label", seed=seed, **options)), len(tasks) * EXPERT_PRICE


def following(market: Market, seed: int, **options: object) -> Jobs:
    market = Market.of_experts(market.truth, market.texts)
    shuffled = market.tasks().sample(fraction=1, shuffle=True, seed=seed)
    first, *later = (shuffled.gather_every(BATCHES, offset) for offset in range(BATCHES))
    market.serve(job := market.job(first, seed=seed, **options))
    for batch in later:
        job = market.job(batch, after=job, seed=seed, **options)
        yield market.serve(job), market.serve(market.job(batch, seed=seed, **options)).spent


PARTS = {part.__name__: part for part in (alone, beside, cleaning, following)}


def figures(outcome: Outcome, usual_cost: float, market: Market, target: float) -> dict[str, float]:
    error = np.mean((outcome.labels != market.truth)[outcome.labels != NO_ANSWER])
    return {
        "cost": outcome.spent / usual_cost,
        "spent": outcome.spent,
        "error": error,
        "kept": error <= target,
        "rounds": outcome.rounds,
        "quote held": outcome.quote_held,
        "over quote": outcome.spent / outcome.quote.cost,
        "slowest round": outcome.slowest_round,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--classes", type=int, default=4, help="of simulated texts")
    parser.add_argument("--targets", type=float, nargs="+", default=[0.05, 0.02])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=12)
    args, rows = parser.parse_args(), []
    for name, target, seed in product(args.sets, args.targets, range(args.seeds)):
        market, start = read_or_simulated(name, args.classes, seed), time.perf_counter()
        jobs = list(PARTS[args.part](market, seed=seed, target_error=target, rounds=args.rounds))
        about = {"set": Path(name).name, "target": target, "seconds": time.perf_counter() - start}
        rows += [about | figures(*job, market, target) for job in jobs]
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, float_precision=3):
        print(pl.DataFrame(rows).group_by("set", "target", maintain_order=True).mean())
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
