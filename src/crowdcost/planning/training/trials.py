"""Train the user's model on simulated purchases, and test it on instances that it has not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np

from crowdcost.core.kernels import in_threads
from crowdcost.core.labels import UNKNOWN, Codes, Votes
from crowdcost.core.progress import Progress
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.holding_out import without_answers
from crowdcost.models.aggregation.methods import Method, combine
from crowdcost.models.crowd.conditioning import condition_tasks, truth_chances
from crowdcost.models.crowd.drawing import Tasks
from crowdcost.models.crowd.model import Crowd
from crowdcost.planning.training.estimates import Accuracy
from crowdcost.planning.training.instances import Instances
from crowdcost.planning.training.learners import Learner, TrainingError
from crowdcost.planning.training.purchases import draw_supply
from crowdcost.planning.training.scoring import FOLDS, AnswerKey
from crowdcost.planning.training.truths import draw_truths

MOST_TRAINED = 100_000
_MOST_TESTED = 10_000
# Even a small purchase draws its unknown truths with the help of this many instances.
_LEAST_FOR_TRUTHS = 800
# Of the table of chances for instances whose truth is unknown.
_MOST_CELLS = 10_000_000
# In place of an overlap: train on instances that have gold, and on no others.
GOLD = -1


class Point(NamedTuple):
    overlap: int
    instances: int


@dataclass(frozen=True, eq=False)
class _Draw:
    """`rows` are the training instances, ascending, and `order` the order in which they are bought.

    `gold_rows` are all the instances with gold that the trial does not test on, in random order.
    """

    rows: np.ndarray
    order: np.ndarray
    votes: Votes
    tasks: Tasks
    gold_rows: np.ndarray


class Trials:
    """Rounds of cross-validation. Within a trial, every point buys the same instances and labels, as far as it goes."""

    def __init__(
        self,
        instances: Instances,
        learner: Learner,
        crowd: Crowd,
        *,
        method: Method,
        depth: int,
        trials: int,
        most: int,
        seed: int,
    ) -> None:
        """No point will want more than `depth` labels for each of `most` instances."""
        self._votes, self._learner, self._crowd = instances.votes, learner, crowd
        self._method, self._depth, self._seed = method, depth, seed
        size, rng = self._votes.tasks, Stream.TRAINING_FOLDS.rng(seed)
        self.largest = min(size - -(-size // FOLDS), MOST_TRAINED, most)
        if np.any(self._votes.pinned == UNKNOWN):
            self.largest = min(self.largest, _MOST_CELLS // self._votes.classes)
        self._numbers = instances.numbers
        self._tested = _test_sample(self._votes, rng)
        self._folds = np.array([rng.permutation(size) % FOLDS for _ in range(-(-trials // FOLDS))], np.int32)
        self._has_gold = self._votes.gold != UNKNOWN
        most_in_fold = max(np.bincount(folds[self._has_gold], minlength=FOLDS).max() for folds in self._folds)
        self.largest_gold = min(int(self._has_gold.sum() - most_in_fold), self.largest)
        self.chance = 1 / self._votes.classes
        self.count = FOLDS * len(self._folds)
        self.key = AnswerKey(self._votes.gold[self._tested], _crowd_labels(instances, method, seed)[self._tested])
        self._trial = cache(self._draw_trial)
        self._found: dict[Point, Accuracy | TrainingError] = {}

    def measure(self, points: Sequence[Point], progress: Progress) -> dict[Point, Accuracy | TrainingError]:
        new = [point for point in dict.fromkeys(points) if point not in self._found]
        predicted = {point: np.empty((len(self._folds), len(self._tested)), np.int32) for point in new}
        failures: dict[Point, dict[int, TrainingError]] = {point: {} for point in new}
        numbers, finished, lock = range(self.count if new else 0), [], Lock()

        def run(number: int) -> None:
            with self._learner.limit_threads(limits=1, user_api="openmp"):
                self._run(number, predicted, failures)
            with lock:
                finished.append(number)
                progress(len(finished) / len(numbers))

        # Small noisy samples draw the same warnings from an estimator hundreds of times.
        with warnings.catch_warnings(action="ignore"), self._learner.limit_threads(limits=1, user_api="blas"):
            in_threads(run, numbers, safe=self._learner.is_thread_safe and isinstance(self._method, str))
        for point in new:
            if failed := failures[point]:
                self._found[point] = failed[min(failed)]
            else:
                used = point.instances / (int(self._has_gold.sum()) if point.overlap == GOLD else self._votes.tasks)
                self._found[point] = self.key.estimate(predicted[point], self._folds[:, self._tested], used)
        return {point: self._found[point] for point in points}

    def _run(self, number: int, predicted: dict[Point, Codes], failures: dict[Point, dict[int, TrainingError]]) -> None:
        (round_, fold), trial = divmod(number, FOLDS), self._trial(number)
        rng = Stream.TRAINING_PURCHASES.rng(self._seed, number)
        seed = int(rng.integers(2**31))  # Before the supply, whose use of chance depends on the other overlaps.
        supply = draw_supply(trial.tasks, trial.votes, self._depth, rng)
        is_tested = self._folds[round_, self._tested] == fold
        for point, predictions in predicted.items():
            if point.overlap == GOLD:
                rows = trial.gold_rows[: point.instances]
                labels = self._votes.gold[rows]
            else:
                bought = trial.order[: point.instances]
                rows, labels = trial.rows[bought], supply.final_labels(point.overlap, bought, self._method, seed)
            try:
                answers = self._learner.predict(rows, labels, self._tested[is_tested], seed)
                predictions[round_, is_tested] = answers
            except TrainingError as error:
                failures[point][number] = error

    def _draw_trial(self, number: int) -> _Draw:
        round_, fold = divmod(number, FOLDS)
        rng = Stream.TRAINING_TRUTHS.rng(self._seed, number)
        keep = np.zeros(self._votes.tasks, bool)
        keep[rng.permutation(np.flatnonzero(self._folds[round_] != fold))[: max(self.largest, _LEAST_FOR_TRUTHS)]] = (
            True
        )
        rows, votes = np.flatnonzero(keep), self._votes.keep_tasks(keep)
        version, truth = number % self._crowd.versions, votes.pinned
        if np.any(truth == UNKNOWN):
            chances = np.where(truth[:, None] == UNKNOWN, truth_chances(self._crowd, version, votes), 0)
            chances[truth != UNKNOWN, truth[truth != UNKNOWN]] = 1
            truth = draw_truths(chances, rows, self._numbers, self._learner, rng)
        order, tasks = rng.permutation(len(rows)), condition_tasks(self._crowd, version, votes, truth, rng)
        gold_rows = rng.permutation(np.flatnonzero(self._has_gold & (self._folds[round_] != fold)))
        return _Draw(rows, order, votes, tasks, gold_rows)


def _test_sample(votes: Votes, rng: np.random.Generator) -> np.ndarray:
    """A random sample of the rows, which loses none of a pilot's gold if that is scarce."""
    order, is_gold = rng.permutation(votes.tasks), votes.gold != UNKNOWN
    if np.count_nonzero(is_gold) <= _MOST_TESTED // 2:
        order = order[np.argsort(~is_gold[order], kind="stable")]
    return np.sort(order[:_MOST_TESTED])


def _crowd_labels(instances: Instances, method: Method, seed: int) -> Codes:
    """Each row's combined label, or its expert's answer. Gold plays no part, so that it can check them."""
    votes = instances.votes
    if instances.pilot is None:
        return votes.expert
    combined = combine(without_answers(instances.pilot._votes), method, seed=seed).label[instances.task]
    labels = np.where(votes.expert == UNKNOWN, combined, votes.expert)
    return np.where(instances.task == UNKNOWN, np.int32(UNKNOWN), labels)
