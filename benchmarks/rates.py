"""The tables on rates in docs/evidence.md: how wide the intervals of rates are, and how often they hold.

    python benchmarks/rates.py FOLDER... --margin 0.03 [--groups 12] [--seeds 20] [--rival PYTHON]

Each FOLDER has judges' labels.csv (task, worker, label) and truth.csv (task, label), with labels as whole numbers.
With --groups, its tasks.csv (task, group) names groups, and so many of the largest are measured. Judges cost $0.002,
and experts sell the true labels for $0.60.

A job buys to the margin. Every other method then gets a simple random sample with as many answers in each group, and
all the judges' labels. `--rival` is a Python that has ppi-python and glide-py, which are no dependencies of crowdcost.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from markets import EXPERT_PRICE, JUDGE_PRICE
from scipy.special import ndtri

import crowdcost as cc

LEVEL = 0.95
FIGURES = ("group", "label", "low", "high")


def read(folder: Path, groups: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each `task` with its `group` and true `label`, and the judges' labels."""
    tasks = pl.read_csv(folder / "truth.csv").with_columns(group=pl.lit("all"))
    if groups:
        tasks = tasks.drop("group").join(pl.read_csv(folder / "tasks.csv").cast({"group": pl.String}), on="task")
        tasks = tasks.join(tasks["group"].value_counts().sort("count", "group").tail(groups), on="group", how="semi")
    labels = pl.read_csv(folder / "labels.csv", schema_overrides={"worker": pl.String}, infer_schema_length=None)
    return tasks.sort("task"), labels.select("task", "worker", "label").join(tasks, on="task", how="semi").drop_nulls()


def run_job(tasks: pl.DataFrame, labels: pl.DataFrame, margin: float, seed: int) -> cc.Job:
    judges = [cc.Source(name, price=JUDGE_PRICE) for name in labels["worker"].unique()]
    job = cc.Job(
        tasks.drop("label"),
        classes=sorted({*tasks["label"], *labels["label"]}),
        sources=[*judges, cc.Source("experts", price=EXPERT_PRICE, expert=True)],
        target_margin=margin,
        group="group",
        seed=seed,
    )
    stock = pl.concat([labels, tasks.select("task", worker=pl.lit("experts"), label="label")])
    while (order := job.ask()) is not None:
        job.tell(order.with_columns(worker="source").join(stock, on=["task", "worker"], how="left"))
    return job


def sample_like(job: cc.Job, tasks: pl.DataFrame, seed: int) -> pl.DataFrame:
    answers = job.answers().filter(source="experts").join(tasks, on="task")["group"].value_counts()
    shuffled = tasks.sample(fraction=1, shuffle=True, seed=seed).join(answers, on="group", maintain_order="left")
    return shuffled.filter(pl.int_range(pl.len()).over("group") < pl.col("count"))


def answers_in_hindsight(tasks: pl.DataFrame, labels: pl.DataFrame, margin: float) -> float:
    """What PPI++ needs with the best judge, were the variance that this leaves in each group known beforehand."""

    def needed(judge: pl.DataFrame) -> float:
        said = tasks.join(judge.select("task", said="label"), on="task", how="left")
        total = 0.0
        for group in said.partition_by("group"):
            has_class = [(pl.col("label") == one).cast(pl.Float64) for one in group["label"].unique()]
            variance = max(group.select((one - one.mean().over("said")).pow(2).mean()).item() for one in has_class)
            total += variance / ((margin / ndtri((1 + LEVEL) / 2)) ** 2 + variance / len(group))
        return total

    return min(map(needed, labels.partition_by("worker")))


def for_rivals(tasks: pl.DataFrame, labels: pl.DataFrame, sample: pl.DataFrame) -> Iterator[dict[str, object]]:
    """For each group and class: whether each task has it, is in the sample, and was given it by each judge."""
    wide = tasks.with_columns(drawn=pl.col("task").is_in(sample["task"].implode()))
    wide = wide.join(labels.pivot("worker", index="task", values="label"), on="task", how="left")
    judges = labels["worker"].unique().sort().to_list()
    for (group,), own in wide.partition_by("group", as_dict=True).items():
        for label in sorted({*tasks["label"], *labels["label"]}):
            said = own.select(pl.col(judges).eq_missing(label)).to_numpy()
            columns = {"truth": own["label"].to_numpy() == label, "drawn": own["drawn"].to_numpy(), "said": said}
            yield {"group": group, "label": label, **{name: one.astype(int).tolist() for name, one in columns.items()}}


def rivals(python: str, cases: list[dict[str, object]]) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "cases.jsonl"), Path(folder, "found.jsonl")
        given.write_text("".join(json.dumps(case) + "\n" for case in cases))
        subprocess.run([python, Path(__file__).with_name("rates_side.py"), given, found], check=True)
        return pl.read_ndjson(found)


def measure(folder: Path, args: argparse.Namespace) -> pl.DataFrame:
    tasks, labels = read(folder, args.groups)
    found, cases, answers = [], [], []
    for seed in range(args.seeds):
        job = run_job(tasks, labels, args.margin, seed)
        sample = sample_like(job, tasks, seed)
        audit = cc.audit(
            cc.read(labels), answers=sample["task", "label"], tasks_file=tasks.drop("label"), group="group", level=LEVEL
        )
        for method, rates in (("crowdcost's job", job.status().rates), ("crowdcost's audit", audit.rates)):
            found.append(rates.select(*FIGURES, method=pl.lit(method)).cast({"label": pl.Int64}))
        cases += for_rivals(tasks, labels, sample) if args.rival else []
        answers.append(len(sample))
    found += [rivals(args.rival, cases).select(*FIGURES, "method")] if args.rival else []
    true = tasks.group_by("group", "label").len().with_columns(true=pl.col("len") / pl.col("len").sum().over("group"))
    table = pl.concat(found).join(true, on=["group", "label"], how="left", maintain_order="left").fill_null(0)
    return table.group_by("method", maintain_order=True).agg(
        set=pl.lit(folder.name),
        answers=np.mean(answers),
        hindsight=answers_in_hindsight(tasks, labels, args.margin),
        width=100 * (pl.col("high") - pl.col("low")).mean(),
        held=100 * pl.col("true").is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9).mean(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--margin", type=float, default=0.03)
    parser.add_argument("--groups", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rival")
    args = parser.parse_args()
    for number, folder in enumerate(args.folders):
        table = measure(folder, args)
        if not number:
            print(
                "| Set | Answers | In hindsight |", " | ".join(table["method"]), "|\n" + "|---" * (len(table) + 3) + "|"
            )
        cells = (f"{width:.1f}, {held:.0f}%" for width, held in table["width", "held"].rows())
        answers, hindsight = table["answers", "hindsight"].row(0)
        print(f"| {folder.name} | {answers:,.0f} | {hindsight:,.0f} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
