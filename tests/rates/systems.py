"""Two systems that answer the same prompts, and a judge that is lenient to the worse one."""

import numpy as np
import polars as pl

import crowdcost as cc

EXPERTS = cc.Source("experts", price=0.6, expert=True)
JUDGE = cc.Source("judge", price=0.002)


class Systems:
    """`truth` and `judged` have each `task` and its `label`."""

    def __init__(self, prompts=1_000, seed=0):
        rng, size = np.random.default_rng(seed), 2 * prompts
        place = rng.permutation(size)
        prompt, is_worse = place // 2, place % 2 == 1
        passes = 0.8 * rng.random(prompts)[prompt] + 0.2 * rng.random(size) < np.where(is_worse, 0.55, 0.65)
        judged = np.where(is_worse & (rng.random(size) < 0.5), True, passes ^ (rng.random(size) < 0.03))
        self.tasks = pl.DataFrame(
            {"task": range(size), "prompt": prompt, "system": np.where(is_worse, "birch", "alder")}
        )
        self.truth, self.judged = (
            self.tasks.select("task", label=np.where(one, "pass", "fail")) for one in (passes, judged)
        )
        self.stock = {"experts": self.truth, "judge": self.judged}

    def job(self, tasks=None, **settings):
        usual = {"classes": ["fail", "pass"], "sources": [JUDGE, EXPERTS], "target_margin": 0.06, "group": "system"}
        return cc.Job(
            self.tasks if tasks is None else tasks, **usual | {"seed": 0, "learn": False, "rounds": 6} | settings
        )

    def sell(self, order):
        parts = (order.filter(source=name).join(own, on="task") for name, own in self.stock.items())
        return pl.concat(parts).with_columns(worker="source")

    def finish(self, job):
        while (order := job.ask()) is not None:
            job.tell(self.sell(order))
        return job.status()

    def true_rates(self):
        counts = self.tasks.join(self.stock["experts"], on="task").group_by(group="system", label="label").len()
        return counts.with_columns(true=pl.col("len") / pl.col("len").sum().over("group"))

    def holds(self, rates, slack=0.0):
        """Whether every interval has the truth in it. One in twenty may not, so most tests allow some `slack`."""
        table = rates.join(self.true_rates(), on=["group", "label"])
        is_near = pl.col("true").is_between(pl.col("low") - slack - 1e-9, pl.col("high") + slack + 1e-9)
        return len(table) == len(rates) and table.select(is_near.all()).item()

    def write(self, folder):
        for name, table in {"tasks": self.tasks, "truth": self.truth}.items():
            table.write_csv(folder / f"{name}.csv")
        self.judged.with_columns(worker=pl.lit("judge")).write_csv(folder / "judge.csv")


def bought(status, source):
    return status.sources.filter(source=source)["labels"].item()
