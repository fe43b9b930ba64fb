"""What the pilot's gold shows directly, with no model."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.core.streams import Stream
from crowdcost.specification.target import Target

_SUBSETS = 20
_MOST_TASKS = 2_000
_SIGNIFICANT = 2.33  # One-sided, at 1%.


@dataclass(frozen=True)
class Dependence:
    """How often a label on a gold task is wrong, and how often when another label on that task is wrong."""

    wrong: float
    wrong_together: float
    significant: bool


def gold_part(votes: Votes) -> Votes:
    return votes.keep_tasks((votes.gold != UNKNOWN) & (votes.overlap > 0))


def label_accuracy(votes: Votes) -> float | None:
    """Each gold task weighs the same, however many labels it got."""
    gold = gold_part(votes)
    if not gold.tasks:
        return None
    return float(np.mean(np.bincount(gold.task, gold.label == gold.gold[gold.task]) / gold.overlap))


def beats_chance(votes: Votes) -> bool:
    """Are labels on gold tasks clearly more often true than the same labels dealt to those tasks at random?"""
    gold = gold_part(votes)
    frequency = np.bincount(gold.label, minlength=gold.classes) / len(gold.label)
    lead = np.bincount(gold.task, gold.label == gold.gold[gold.task]) / gold.overlap - frequency[gold.gold]
    return bool(np.ptp(gold.gold) == 0 or lead.mean() > _SIGNIFICANT * lead.std() / np.sqrt(gold.tasks))


def shown_by_labels(votes: Votes, target: Target) -> float:
    """The part of the differences in loss between given labels that is more than luck: 1 - 1/F, as James and Stein."""
    gold = gold_part(votes)
    loss, (_, group, count) = target.loss[gold.gold[gold.task], gold.label], np.unique(gold.label, False, True, True)
    if len(count) < 2 or not np.ptp(loss):
        return 0.0
    between = count @ (np.bincount(group, loss) / count - loss.mean()) ** 2
    return float(1 - 1 / max(1, between / (len(count) - 1) / loss.var()))


def majority_errors(votes: Votes, most_overlap: int, seed: int) -> list[tuple[int, float, int]]:
    """Rows of overlap, error and gold tasks: majority vote on random subsets of each gold task's labels."""
    gold, rng = gold_part(votes), Stream.LABEL_SUBSETS.rng(seed)
    gold = gold.keep_tasks(rng.permutation(gold.tasks) < _MOST_TASKS)
    if not gold.tasks:
        return []
    depth = min(most_overlap, int(np.median(gold.overlap)))
    task, everyone = gold.task, np.arange(gold.tasks)
    wrong = np.zeros((depth, gold.tasks))
    for _ in range(_SUBSETS):
        label = gold.label[np.argsort(task + rng.random(len(task)))]
        counts = np.zeros((gold.tasks, gold.classes), np.int16)
        for turn in range(depth):
            deep = everyone[gold.overlap > turn]
            counts[deep, label[gold.starts[deep] + turn]] += 1
            top = counts == counts.max(axis=1, keepdims=True)
            wrong[turn] += (1 - top[everyone, gold.gold] / top.sum(axis=1)) / _SUBSETS
    counted = [gold.overlap > turn for turn in range(depth)]
    return [(turn + 1, float(wrong[turn, deep].mean()), int(deep.sum())) for turn, deep in enumerate(counted)]


def dependence(votes: Votes) -> Dependence | None:
    """Tarone's test that wrong labels gather on some tasks, beyond what each class's error rate explains."""
    gold = votes.keep_tasks((votes.gold != UNKNOWN) & (votes.overlap > 1))
    labels = gold.overlap
    wrong = np.bincount(gold.task, gold.label != gold.gold[gold.task], minlength=gold.tasks)
    if not 0 < wrong.sum() < labels.sum():
        return None
    rate = (np.bincount(gold.gold, wrong) / np.maximum(np.bincount(gold.gold, labels), 1))[gold.gold]
    varied = (rate > 0) & (rate < 1)
    excess = ((wrong - labels * rate)[varied] ** 2 / (rate * (1 - rate))[varied] - labels[varied]).sum()
    significant = bool(excess > _SIGNIFICANT * np.sqrt(2.0 * (labels * (labels - 1))[varied].sum()))
    together = (wrong * (wrong - 1)).sum() / (wrong * (labels - 1)).sum()
    return Dependence(float(wrong.sum() / labels.sum()), float(together), significant)
