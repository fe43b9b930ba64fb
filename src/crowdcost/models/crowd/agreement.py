"""How far workers agree, and which classes each one confuses."""

import numpy as np
from scipy import sparse

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Votes
from crowdcost.models.aggregation.crosscheck import CrossCheck

MOST_CONFUSION_CELLS = 20_000_000


def krippendorff_alpha(votes: Votes) -> float | None:
    """Nominal alpha, over the tasks with two labels or more. None if those hold fewer than two classes."""
    paired = votes.keep_tasks(votes.overlap > 1)
    total, overlap = len(paired.label), paired.overlap
    by_class = np.bincount(paired.label).astype(np.float64)
    expected = total**2 - by_class @ by_class
    if expected == 0:
        return None
    cells, counts = np.unique(paired.task.astype(np.int64) * votes.classes + paired.label, return_counts=True)
    size = overlap[cells // votes.classes]
    return float(1 - (total - 1) * (counts * (size - counts) / (size - 1)).sum() / expected)


def ordinal_alpha(votes: Votes, grades: Floats) -> float | None:
    """Krippendorff's alpha with his ordinal distance: the squared difference of two labels' mid-ranks among all."""
    paired = votes.keep_tasks(votes.overlap > 1)
    _, grade, counts = np.unique(grades[paired.label], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return None
    rank, size = (counts.cumsum() - counts / 2)[grade], paired.overlap
    within = rank - (np.bincount(paired.task, rank) / size)[paired.task]
    observed = np.bincount(paired.task, within**2) @ (size / (size - 1))
    return float(1 - observed * (len(rank) - 1) / (len(rank) ** 2 * rank.var()))


def confusions(votes: Votes, check: CrossCheck) -> tuple[Codes, Codes, Floats]:
    """Each worker and label that occur together on checked tasks, and the expected number of those tasks by class."""
    classes, pinned = len(check.prior), votes.pinned
    task, label, right = votes.task[check.checked], votes.label[check.checked], check.right[check.checked]
    pairs, pair = np.unique(votes.worker[check.checked].astype(np.int64) * classes + label, return_inverse=True)
    _, first = np.unique(task.astype(np.int64) * classes + label, return_index=True)
    first = first[pinned[task[first]] == UNKNOWN]

    # The classes that nobody gave share what is left by their priors. Spread that over all, and correct the rest.
    left = 1 - np.bincount(task[first], right[first], votes.tasks)
    room = 1 - np.bincount(task[first], check.prior[label[first]], votes.tasks)
    spread = np.divide(left, room, out=np.zeros(votes.tasks), where=(room > 1e-9) & (pinned == UNKNOWN))
    known = np.flatnonzero(pinned != UNKNOWN)
    chances = np.r_[right[first] - spread[task[first]] * check.prior[label[first]], np.ones(len(known))]
    truth = sparse.csr_array(
        (chances, (np.r_[task[first], known], np.r_[label[first], pinned[known]])), (votes.tasks, classes)
    )
    gave = sparse.csr_array((np.ones(len(task)), (pair, task)), (len(pairs), votes.tasks))
    counts = (gave @ truth).toarray() + np.outer(gave @ spread, check.prior)
    worker, given = np.divmod(pairs, classes)
    return worker.astype(np.int32), given.astype(np.int32), np.maximum(counts[:, : votes.classes], 0)
