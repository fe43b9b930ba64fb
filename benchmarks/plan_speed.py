"""Time the README's plan as a whole process: on its first run, once compiled, and with more classes.

    python benchmarks/plan_speed.py [--classes 100 1000]

To time another release, put its `src` first on PYTHONPATH.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import timed

EXAMPLES = Path(__file__).parents[1] / "examples"
TERMS = "--tasks", "50000", "--target-error", "12%", "--price", "0.05", "--expert-price", "0.60"
REPEATS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, nargs="*", default=[100, 1000])
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder, plan = Path(name), ("plan", EXAMPLES / "pilot.csv", "--gold", EXAMPLES / "gold.csv", *TERMS)
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
        print("First run:", timed(*plan), flush=True)
        for _ in range(REPEATS):
            print("Compiled:", timed(*plan), flush=True)
        print("With a report:", timed(*plan, "--report", folder / "plan.html"), flush=True)
        for classes in arguments.classes:
            pilot, gold = folder / f"pilot{classes}.csv", folder / f"gold{classes}.csv"
            timed("simulate", "--classes", classes, "--tasks", 2 * classes, "-o", pilot, "--truth", gold)
            print(f"{classes:,} classes:", timed("plan", pilot, "--gold", gold, *TERMS), flush=True)


if __name__ == "__main__":
    main()
