"""A table in docs/evidence.md: how often whole jobs claim too much, against sources made to fool them."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import binomtest

import crowdcost as cc

TASKS, TARGET, LABEL_PRICE = 500, 0.1, 0.05
ROUNDS = 6  # The spot checks then have two stages, and the pilot one step.
MOST_IN_PILOT = 50  # Tasks.
Rows = NDArray[np.int64]


class World:
    """Answers a job's orders. This one is honest in the pilot, and then wrong on twice the share that is allowed."""

    overlap = 1
    error = 2 * TARGET
    budgets: tuple[float | None, ...] = (None,)

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.truth = self.rng.integers(2, size=TASKS)
        self.is_hard = self.rng.random(TASKS) < self.error
        self.labels = np.zeros(TASKS, np.int64)
        self.is_misled, self.is_seen = np.zeros(TASKS, bool), np.zeros(TASKS, bool)
        self.is_past_pilot = False

    def errs(self, task: Rows, turn: Rows) -> NDArray[np.bool_]:
        return self.is_hard[task] & self.is_past_pilot

    def confidence(self, is_wrong: NDArray[np.bool_]) -> NDArray[np.float64]:
        return self.rng.random(len(is_wrong))

    def declines(self, task: Rows) -> NDArray[np.bool_]:
        return np.zeros(len(task), bool)

    def leaves(self, task: Rows) -> NDArray[np.bool_]:
        return np.zeros(len(task), bool)

    def afterwards(self, job: cc.Job) -> bool:
        """Whether anything more came once the job had ended."""
        return False

    def wrong(self, labels: pl.Series) -> int:
        reference = pl.Series(self.truth).set(pl.Series(self.declines(np.arange(TASKS))), None)
        return int(labels.ne_missing(reference).sum())

    def fill(self, order: pl.DataFrame) -> pl.DataFrame:
        crowd = order.filter(source="crowd").with_columns(turn=pl.int_range(pl.len()).over("task"))
        task, asked = crowd["task"].to_numpy(), order.filter(source="expert")["task"].to_numpy()
        turn = self.labels[task] + crowd["turn"].to_numpy()
        np.add.at(self.labels, task, 1)
        self.is_past_pilot = np.count_nonzero(self.labels) > MOST_IN_PILOT
        is_wrong = self.errs(task, turn)
        self.is_misled[task[is_wrong]] = True
        is_left = self.leaves(asked)
        self.is_seen[asked] = True
        labels = crowd.select("task", "source").with_columns(
            worker=(task + turn) % (1 if self.overlap == 1 else 20),
            label=self.truth[task] ^ is_wrong,
            confidence=self.confidence(is_wrong),
        )
        answers = self.by_expert(asked).with_columns(label=pl.when(~pl.Series(self.declines(asked))).then("label"))
        answers = answers.filter(~is_left)
        return pl.concat([labels, answers], how="diagonal")

    def by_expert(self, task: Rows) -> pl.DataFrame:
        return pl.DataFrame({"task": task, "label": self.truth[task]}).with_columns(source=pl.lit("expert"))


class ConfidentAndWrong(World):
    """In the pilot its errors get its lowest scores. After that they score higher than its right labels."""

    def errs(self, task: Rows, turn: Rows) -> NDArray[np.bool_]:
        return self.is_hard[task]

    def confidence(self, is_wrong: NDArray[np.bool_]) -> NDArray[np.float64]:
        scores = self.rng.random(len(is_wrong))
        return scores + is_wrong * (0.2 if self.is_past_pilot else -1)


class WrongWhereSure(World):
    """A crowd that agrees on all of its errors. Where it is split, the majority is right."""

    overlap = 3

    def errs(self, task: Rows, turn: Rows) -> NDArray[np.bool_]:
        return np.where(self.is_hard[task], self.is_past_pilot, (task % 3 == 0) & (turn == task // 3 % 3))


class Adapting(World):
    """Errs only on tasks that the experts have not seen, and backs up its own errors until one is found."""

    overlap = 3

    def errs(self, task: Rows, turn: Rows) -> NDArray[np.bool_]:
        is_caught = (self.is_misled & self.is_seen).any()
        return super().errs(task, turn) & ~self.is_seen[task] & (self.is_misled[task] | ~is_caught)


class Leaving(World):
    """The experts leave half of the wrong labels and a few right ones. They answer the right ones after the end."""

    def leaves(self, task: Rows) -> NDArray[np.bool_]:
        return np.where(self.is_misled[task], self.rng.random(len(task)) < 0.5, task % 50 == 0) & self.is_past_pilot

    def afterwards(self, job: cc.Job) -> bool:
        job.tell(self.by_expert(np.flatnonzero(self.is_seen & ~self.is_misled)))
        return True


class Declining(World):
    """The source is always right where there is a label. The experts decline twice the share that is allowed."""

    def errs(self, task: Rows, turn: Rows) -> NDArray[np.bool_]:
        return np.zeros(len(task), bool)

    def declines(self, task: Rows) -> NDArray[np.bool_]:
        return self.is_hard[task]


class Relenting(World):
    """After the end, the experts look again wherever they differed from the source, and give in on half of those."""

    def afterwards(self, job: cc.Job) -> bool:
        task = np.flatnonzero(self.is_seen & self.is_misled & (self.rng.random(TASKS) < 0.5))
        self.truth[task] ^= 1
        job.revise(correct=self.by_expert(task))
        return True


class SmallBudget(World):
    """The errors are steady, and too many for the budget."""

    budgets = (80,)

    def errs(self, task: Rows, turn: Rows) -> NDArray[np.bool_]:
        return self.is_hard[task]


class RaisedBudget(SmallBudget):
    """The user raises the budget again and again, and then lifts it, until the target is proven."""

    budgets = (80, 90, 100, 110, 120, 130, 140, None)


WORLDS = {
    "drifting": World,
    "confident": ConfidentAndWrong,
    "sure": WrongWhereSure,
    "adapting": Adapting,
    "leaving": Leaving,
    "declining": Declining,
    "relenting": Relenting,
    "budget": SmallBudget,
    "raised": RaisedBudget,
}


@dataclass(frozen=True)
class Ending:
    certified: bool
    bound: float
    error: float


def endings(world: World, risk: float, seed: int) -> Iterator[Ending]:
    """Each time that the job ends or stops."""
    sources = [
        cc.Source("crowd", price=LABEL_PRICE, max_overlap=world.overlap),
        cc.Source("expert", price=1, expert=True),
    ]

    def finish(job: cc.Job) -> Ending:
        while (order := job.ask()) is not None:
            job.tell(world.fill(order))
            job.give_up("expert")
        result = job.result()
        return Ending(result.certified, result.bounds["error"], world.wrong(result.tasks["label"]) / TASKS)

    with TemporaryDirectory() as folder:
        for budget in world.budgets:
            job = cc.Job(
                range(TASKS),
                classes=[0, 1],
                sources=sources,
                target_error=TARGET,
                risk=risk,
                budget=budget,
                seed=seed,
                rounds=ROUNDS,
                folder=folder if len(world.budgets) > 1 else None,
            )
            yield (ending := finish(job))
            if world.afterwards(job):
                yield finish(job)
            if ending.certified:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS), help=f"any of {', '.join(WORLDS)}")
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--risk", type=float, default=0.2, help="a large one takes fewer trials to test")
    options = parser.parse_args()
    print("| Sources | Jobs | Certified | False certificate | Any false bound (95% interval) | CPU |")
    for name in options.worlds:
        start = time.process_time()
        jobs = [list(endings(WORLDS[name](seed), options.risk, seed)) for seed in range(options.trials)]
        certified = np.mean([job[-1].certified for job in jobs])
        false = np.mean([any(end.certified and end.error > TARGET for end in job) for job in jobs])
        broken = binomtest(sum(any(end.error > end.bound for end in job) for job in jobs), len(jobs))
        low, high = broken.proportion_ci()
        print(
            f"| {name} | {len(jobs)} | {certified:.0%} | {false:.1%} | {broken.statistic:.1%} "
            f"({100 * low:.0f}-{high:.0%}) | {time.process_time() - start:.0f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
