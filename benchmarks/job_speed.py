"""Time and peak memory of a whole job with a folder, and of its status.

    python benchmarks/job_speed.py FOLDER --target-error 5%
    python benchmarks/job_speed.py 1000000 --target-error 5%
    python benchmarks/job_speed.py 20000 --classes 1000 --target-error 5%

The job buys from a data set's labels.csv and truth.csv, or from a simulated crowd with so many tasks.
The figures include the start of Python, and reading and holding the labels that are for sale.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from timing import timed

CROWD = ("--accuracy", "80%", "--workers", 2000, "--spread", "10%", "--hard", "20%", "--overlap", 5)
TERMS = ("--price", 0.05, "--expert-price", 0.60, "--seed", 0)


def measure(data: Path, job: Path, target: str, rounds: int) -> None:
    labels, truth = data / "labels.csv", data / "truth.csv"
    classes = ",".join(pl.read_csv(truth, infer_schema=False)["label"].unique())
    overlap = pl.scan_csv(labels).group_by("task").len().select(pl.col("len").max()).collect().item()
    settings = ("--classes", classes, "--target-error", target, "--rounds", rounds, "--max-overlap", overlap, *TERMS)
    print("init:", timed("init", job, "--tasks", truth, *settings, "--recorded", labels, "--recorded-expert", truth))
    print("run:", timed("run", job, "--yes"))
    print("status:", timed("status", job))
    status = json.loads(subprocess.check_output([sys.executable, "-m", "crowdcost", "status", job, "--json"]))
    print({key: status[key] for key in ("certified", "rounds", "spent")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a data set's folder, or a number of tasks")
    parser.add_argument("--target-error", required=True)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--classes", type=int, default=4, help="of the simulated crowd")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch if args.data.isdecimal() else args.data)
        if args.data.isdecimal():
            size = ("--tasks", args.data, "--classes", args.classes)
            timed("simulate", *CROWD, *size, "-o", data / "labels.csv", "--truth", data / "truth.csv")
        measure(data, Path(scratch) / "job", args.target_error, args.rounds)


if __name__ == "__main__":
    main()
