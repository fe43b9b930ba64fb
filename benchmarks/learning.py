"""What learning from texts saves, how well a job foresees that, and its time and memory.

    python benchmarks/learning.py FOLDER... [--seeds 3] [--rounds 12] [--model-price 0.05]
    python benchmarks/learning.py 20000 --classes 77 --seeds 1
    python benchmarks/learning.py 1000000 --classes 4 --seeds 1 --targets 0.05

Each FOLDER is a set, with tasks.csv (task, text) and truth.csv (task, label). A number stands for so many simulated
texts. Experts sell the true labels. With --model-price, a simulated model that is wrong on a random 8% sells its labels
too, and the cost is set against the same job with learn=False.
"""

import argparse
import resource
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import crowdcost as cc

EXPERT_PRICE, MODEL_ERROR = 0.60, 0.08
WORDS, LENGTH, TELLING_WORDS, TELLING_SHARE = 100_000, 14, 3_000, 0.3


def simulated(size: int, classes: int) -> pl.DataFrame:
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
    return pl.DataFrame({"task": np.arange(size), "text": text, "label": label})


def read(folder: Path) -> pl.DataFrame:
    tasks = pl.read_csv(folder / "tasks.csv", schema_overrides={"text": pl.String})
    return tasks.join(pl.read_csv(folder / "truth.csv"), on="task")


def play(data: pl.DataFrame, model_price: float | None, seed: int, **options: object) -> dict[str, float]:
    rng, classes = np.random.default_rng(seed), data["label"].unique().sort()
    code = classes.search_sorted(data["label"]).to_numpy()
    slip = rng.integers(1, len(classes), len(data)) * (rng.random(len(data)) < MODEL_ERROR)
    stock = data.select("task", expert="label", model=classes.gather((code + slip) % len(classes)))
    sources = [cc.Source("expert", price=EXPERT_PRICE, expert=True)]
    sources += [] if model_price is None else [cc.Source("model", price=model_price)]
    start, slowest, quotes = time.perf_counter(), 0.0, []
    with tempfile.TemporaryDirectory() as folder:
        job = cc.Job(data["task", "text"], classes=classes, sources=sources, folder=folder, seed=seed, **options)
        while True:
            asked = time.perf_counter()
            order = job.ask()
            slowest = max(slowest, time.perf_counter() - asked)
            if order is None:
                break
            quotes += [] if job._job.store.ledger.offer.stage == "pilot" else [job.quote()]
            label = pl.when(source="expert").then("expert").otherwise("model")
            job.tell(order.join(stock, on="task").select("task", "source", label=label))
        result = job.result()
    error = (result.tasks["label"] != data["label"]).mean()
    return {
        "spent": result.spent,
        "kept": error <= options["target_error"],
        "rounds": result.rounds,
        "quote held": quotes[0].low <= result.spent <= quotes[0].high,
        "over quote": result.spent / quotes[0].cost,
        "slowest round": slowest,
        "seconds": time.perf_counter() - start,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--classes", type=int, default=4, help="of simulated texts")
    parser.add_argument("--targets", type=float, nargs="+", default=[0.05, 0.02])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--model-price", type=float)
    args, rows = parser.parse_args(), []
    for name in args.sets:
        data = simulated(int(name), args.classes) if name.isdecimal() else read(Path(name))
        for target, seed in product(args.targets, range(args.seeds)):
            terms = {"model_price": args.model_price, "seed": seed, "target_error": target, "rounds": args.rounds}
            row = play(data, **terms)
            blind = len(data) * EXPERT_PRICE if args.model_price is None else play(data, learn=False, **terms)["spent"]
            rows.append({"set": Path(name).name, "target": target, "cost": row["spent"] / blind, **row})
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, float_precision=3):
        print(pl.DataFrame(rows).group_by("set", "target", maintain_order=True).mean())
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
