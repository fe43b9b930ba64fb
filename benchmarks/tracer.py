"""The table on TRACER in docs/evidence.md: how many labels each needs, on the same texts and the same vectors.

Each folder is a set with texts, as markets.py describes. `--rival` is a Python that has `tracer-llm`, which is not a
dependency of crowdcost. `--cache` keeps the vectors and the rival's results.

The manual shows the column "TRACER, tuned". TRACER's own target is about the tasks that it keeps, and a job's is about
all tasks, so at the same setting TRACER asks more and errs less.
"""

import argparse
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from markets import Market, read

from crowdcost.connectors.embeddings.local_model import USUAL_MODEL, LocalModel
from crowdcost.formats.output.writing import whole_file

TARGETS = (0.05, 0.02)
OVER_SEEDS = (pl.col("asked").mean(), pl.col("error").max())
COLUMNS = ("Set", "Target", "crowdcost", "With words alone", "TRACER", "Its schedule", "TRACER, tuned", "Its setting")


def vector_file(name: str, texts: pl.Series, cache: Path) -> Path:
    """The vectors are those that `learn="embeddings"` would keep."""
    if not (path := cache / f"{name}.npy").exists():
        vectors = LocalModel(USUAL_MODEL, Path()).vectors(texts.fill_null("").str.strip_chars().to_list())
        with whole_file(path) as temporary:
            np.save(temporary, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16))
    return path


def rival_runs(vectors: Path, market: Market, seed: int, python: str) -> pl.DataFrame:
    """A row for each `schedule` and `agreement`, with the shares of all tasks that were `asked` and are in `error`."""
    if not (path := vectors.with_suffix(f".tracer-{seed}.jsonl")).exists():
        np.save(truth := vectors.with_suffix(".truth.npy"), market.truth)
        # With -P, this file does not hide the rival's package of the same name.
        command = [python, "-P", Path(__file__).with_name("tracer_side.py"), vectors, truth, str(seed)]
        rows = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        with whole_file(path) as temporary:
            temporary.write_bytes(rows)
    return pl.read_ndjson(path)


def own_run(market: Market, learn: Path | str, target: float, seed: int) -> dict[str, float]:
    outcome = market.serve(market.job(learn=learn, target_error=target, seed=seed))
    return {"asked": outcome.spent / market.experts_alone, "error": np.mean(outcome.labels != market.truth)}


def cheapest(runs: pl.DataFrame) -> dict[str, object]:
    return runs.sort("asked", "error").row(0, named=True)


def cell(run: dict[str, object]) -> str:
    return f"{100 * run['asked']:.1f} ({run['error']:.1%})"


def rows_for(folder: Path, cache: Path, seeds: int, python: str) -> Iterator[list[str]]:
    market = read(folder)
    vectors = vector_file(folder.name, market.texts, cache)
    runs = pl.concat(rival_runs(vectors, market, seed, python) for seed in range(seeds))
    runs = runs.group_by("schedule", "agreement", maintain_order=True).agg(OVER_SEEDS)
    for target in TARGETS:
        own = [
            pl.DataFrame([own_run(market, learn, target, seed) for seed in range(seeds)]).select(OVER_SEEDS)
            for learn in (vectors, "words")
        ]
        plain = cheapest(runs.filter(pl.col("agreement").is_close(1 - target)))
        tuned = cheapest(runs.filter(pl.col("error") <= target))
        schedule = plain["schedule"] if plain["asked"] < 1 else "deploys nothing"
        setting = f"{tuned['agreement']:.0%}, {tuned['schedule']}"
        ours = [cell(one.row(0, named=True)) for one in own]
        yield [folder.name, f"{target:.0%}", *ours, cell(plain), schedule, cell(tuned), setting]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rival", required=True)
    parser.add_argument("--cache", type=Path, default=Path("build/tracer"))
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for folder in args.folders:
        for row in rows_for(folder, args.cache, args.seeds, args.rival):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
