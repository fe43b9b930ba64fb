"""Wang & Zhou's Figure 4 with the paper's own learner, Weka's J48, on the splits that `crowdcost reproduce` uses.

Needs a JDK and Weka (on Debian: apt install default-jdk-headless weka).
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from crowdcost.papers import trees
from crowdcost.papers.data import load_examples
from crowdcost.papers.figure import mean_and_error


def j48_trials(name: str, examples: trees.Examples, jar: str, repeats: int) -> pl.DataFrame:
    features, truth = examples
    header = [f"@relation {name}", *(f"@attribute f{index} numeric" for index in range(features.shape[1]))]
    header += ["@attribute class {0,1}", "@data"]
    lines, cases = [], []
    for repeat in range(repeats):
        test, purchases = trees.one_split(truth, 0, repeat)
        for bought in purchases:
            lines.append(" ".join(map(str, test)))
            lines.append(" ".join(f"{row}:{int(label)}" for row, label in zip(bought.rows, bought.labels, strict=True)))
            cases.append({"data": name, "tree": "J48", "accuracy": bought.accuracy, "overlap": bought.overlap})
    with tempfile.TemporaryDirectory() as folder:
        arff = Path(folder, "data.arff")
        np.savetxt(arff, np.column_stack([features, truth]), "%g", ",", header="\n".join(header), comments="")
        command = ["java", "-cp", jar, str(Path(__file__).with_name("J48Scores.java")), str(arff)]
        scores = subprocess.run(command, input="\n".join(lines), stdout=subprocess.PIPE, text=True, check=True).stdout
    return pl.DataFrame(cases).with_columns(test_accuracy=np.array(scores.split(), float))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="as for crowdcost reproduce")
    parser.add_argument("--jar", default="/usr/share/java/weka.jar")
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    trials = [
        j48_trials(name, load_examples(name, options.data), options.jar, options.repeats)
        for name in ("mushrooms", "splice")
    ]
    table = mean_and_error(pl.concat(trials), "test_accuracy")
    with pl.Config(float_precision=3):
        print(table.pivot("overlap", index=["data", "accuracy"], values="test_accuracy"))
    print(f"The largest standard error is {table['standard_error'].to_numpy().max():.3f}.")


if __name__ == "__main__":
    main()
