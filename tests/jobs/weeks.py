"""Simulated texts whose words tell their class, and people who answer for them."""

import numpy as np
import polars as pl

import crowdcost as cc

CLASSES = ["a", "b", "c"]
EXPERTS = cc.Source("experts", price=1.0, expert=True)
CROWD = cc.Source("crowd", price=0.05, max_overlap=5, can_block=True)
SETTINGS = {"classes": CLASSES, "sources": [EXPERTS], "target_error": 0.08, "rounds": 6, "seed": 0}


class Week:
    """Every week is numbered from 1. In the `misleading` share of its texts, the words are another class's."""

    def __init__(self, seed, size=400, misleading=0.0):
        self.rng = rng = np.random.default_rng(seed)
        label = rng.integers(3, size=size)
        topic = (label + (rng.random(size) < misleading)) % 3
        words = [[f"{'pqr'[own]}{n}" for n in rng.integers(25, size=3)] + [f"x{rng.integers(999)}"] for own in topic]
        self.tasks = pl.DataFrame({"task": range(1, size + 1), "text": map(" ".join, words)})
        self.truth = self.tasks.select("task", label=pl.Series(CLASSES).gather(label))
        self.sold = pl.DataFrame(schema={"task": pl.Int64, "source": pl.String})

    def job(self, **settings):
        return cc.Job(self.tasks, **({"seed": 0} if "after" in settings else SETTINGS) | settings)

    def sell(self, order):
        """Of a pool's eight workers, w0 is always wrong, and the others on a tenth of the tasks."""
        self.sold = pl.concat([self.sold, order.cast({"task": pl.Int64})])
        turn = self.sold.select(pl.int_range(pl.len()).over("task", "source")).to_series().tail(len(order))
        rows = self.sold.tail(len(order)).join(self.truth, on="task", maintain_order="left")
        worker, is_crowd = ((rows["task"] + turn) % 8).to_numpy(), (rows["source"] == "crowd").to_numpy()
        is_wrong = is_crowd & ((worker == 0) | (self.rng.random(len(rows)) < 0.1))
        code = rows["label"].cast(pl.Enum(CLASSES)).to_physical().to_numpy()
        label = pl.Series(CLASSES).gather((code + is_wrong * self.rng.integers(1, 3, len(rows))) % 3)
        return rows.with_columns(label=label, worker=pl.when(source="crowd").then("w" + pl.Series(worker).cast(str)))

    def finish(self, job):
        while (order := job.ask()) is not None:
            job.tell(self.sell(order))
        return job.result()

    def error(self, result):
        return (result.tasks["label"] != self.truth["label"]).fill_null(True).mean()

    def answered(self):
        return set(self.sold.filter(source="experts")["task"])
