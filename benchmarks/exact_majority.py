"""CPU time of the exact majority error, at the sizes that docs/theory.md lists."""

import time

import numpy as np

from crowdcost import theory


def main() -> None:
    random = np.random.default_rng(0)
    row = random.dirichlet(np.full(100, 5))
    matrix = (np.eye(100) + random.dirichlet(np.ones(100), 100)) / 2
    cases: list[tuple[str, theory.Accuracies | theory.Confusions, int]] = [
        ("100 classes, accuracy 3%", theory.Accuracies(0.03, classes=100), 300),
        ("one row of 100 classes", theory.Confusions.from_row(row, truth=int(row.argmax())), 300),
        ("a matrix of 100 classes", theory.Confusions(matrix), 15),
        ("1,000 classes, accuracy 0.4%", theory.Accuracies(0.004, classes=1000), 1000),
    ]
    for name, pool, overlap in cases:
        start = time.process_time()
        error = theory.majority_error(pool, overlap)
        print(f"{overlap:,} labels, {name}: error {error:.10f} in {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
