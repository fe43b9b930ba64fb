"""The scripts behind the evidence reach into the package, so they are run here on a tiny simulated set."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crowdcost as cc

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def python(*words):
    done = subprocess.run(
        [sys.executable, *map(str, words)], cwd=BENCHMARKS, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def crowd(tmp_path):
    """Some tasks lack labels, so that the market runs out of them."""
    simulated = cc.simulate(tasks=900, overlap=3, accuracy=0.85, classes=2)
    codes = pl.col("task", "label").rank("dense").cast(pl.Int64) - 1
    labels = simulated.labels.with_columns(codes)
    labels.filter(np.random.default_rng(0).random(len(labels)) < 0.8).write_csv(tmp_path / "labels.csv")
    simulated.truth.with_columns(codes).write_csv(tmp_path / "truth.csv")
    return tmp_path


def test_the_names_that_they_import_or_replace_exist():
    pytest.importorskip("playwright")
    pytest.importorskip("pyspark")
    scripts = [path.stem for path in sorted(BENCHMARKS.glob("*.py")) if not path.stem.endswith("_side")]
    program = f"""
import pkgutil, {", ".join(scripts)}
for _, stand_ins in ablations.ABLATIONS.values():
    for name in stand_ins:
        print(name, pkgutil.resolve_name("crowdcost.policy.certify." + name))
"""
    assert "aiming._AIMS (" in python("-c", program)


def test_an_ablation_plays_its_jobs(crowd):
    assert "probes" in python("ablations.py", crowd, "--seeds", 1, "--kinds", "crowd", "--only", "probes")


def test_jobs_are_set_against_hindsight(crowd):
    assert "2 jobs;" in python("job_costs.py", "crowd", crowd, "--seeds", 1)
