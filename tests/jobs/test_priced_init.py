"""`init` from a pilot that has a price for each source."""

import tomllib

import polars as pl
import pytest
from pilots import crowd

import crowdcost as cc

POOL, TRUTH = crowd(60, 3, [0.8] * 10)
JUDGE = TRUTH.with_columns(worker=pl.lit("acme/judge (v2)"), source=pl.lit("acme/judge (v2)"), price=0.01)
POOL = POOL.with_columns(pl.col("worker").cast(pl.String), source=pl.lit("Experts"), price=0.1)
LABELS = pl.concat([POOL, JUDGE], how="diagonal_relaxed")
INIT = ["init", "job", "--tasks-file", "tasks.csv", "--target-error", "10%", "--expert-price", 1]
PILOT = ["--from", "pilot.csv", "--gold", "gold.csv"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LABELS.filter(pl.col("task") < 40).write_csv("pilot.csv")
    TRUTH.head(40).write_csv("gold.csv")
    TRUTH.slice(40).select("task").write_csv("tasks.csv")
    LABELS.drop("price").write_csv("all.csv")
    POOL.write_csv("pool.csv")


def sources(tmp_path):
    return tomllib.loads((tmp_path / "job/job.toml").read_text())["sources"]


def test_each_source_gets_its_price_its_labels_and_a_name_that_is_fit_for_files(command, tmp_path):
    assert "'acme/judge (v2)' is called 'acme-judge-v2'" in command(*INIT, *PILOT, "--fee", "10%").out
    found = {name: (own["price"], own.get("max_overlap")) for name, own in sources(tmp_path).items()}
    assert found == {"Experts-2": (0.11, 3), "acme-judge-v2": (0.011, None), "experts": (1, None)}
    assert set(pl.read_csv("job/pilot-acme-judge-v2.csv")["worker"]) == {"acme-judge-v2"}
    assert cc.Job.open("job").status().spent == pytest.approx(40 * (3 * 0.11 + 0.011 + 1))


def test_in_a_rehearsal_each_source_sells_only_its_own_labels(command, tmp_path):
    assert command(*INIT, *PILOT, "--recorded", "all.csv", "--max-overlap", 2).status == 0
    pool, judge, _ = sources(tmp_path).values()
    assert [len(pl.read_csv(f"job/{own['labels']}")) for own in (pool, judge)] == [180, 60]
    assert pool["max_overlap"] == 2


def test_one_price_makes_one_crowd_of_them(command, tmp_path):
    assert command(*INIT, *PILOT, "--price", 0.05, "--fee", "20%").status == 0
    assert {name: own["price"] for name, own in sources(tmp_path).items()} == {"crowd": 0.06, "experts": 1}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--prices", "pilot.csv"], "--prices needs a pilot"),
        ([*PILOT, "--prices", "pilot.csv", "--price", 1], "not both"),
        (["--fee", "5%"], "--fee is added to a price"),
        ([*PILOT, "--recorded", "pool.csv"], "have none from 'acme/judge (v2)'"),
    ],
)
def test_what_cannot_be_set_up_is_named(command, tmp_path, words, message):
    assert message in command(*INIT, *words).err
    assert not (tmp_path / "job").exists()
