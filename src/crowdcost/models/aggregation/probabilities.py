"""Every class's probability for every task, as a long table of codes."""

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets, Votes
from crowdcost.models.aggregation.decisions import Decisions
from crowdcost.models.aggregation.em import Decider
from crowdcost.models.blocks import blocks, tasks_per_block

_NEGLIGIBLE = 1e-6
# With many classes, nearly all rows would be far-fetched ones, and too many to hold.
_MANY_CLASSES, _NEGLIGIBLE_AMONG_MANY = 20, 1e-3


def probability_rows(model: Decider | None, votes: Votes, decisions: Decisions) -> tuple[Offsets, Offsets, Floats]:
    """Task, class and probability. A task's label has its confidence; with no model, it is the task's only row."""
    if model is None:
        task = np.flatnonzero(decisions.label != UNKNOWN)
        return task, decisions.label[task].astype(np.int64), decisions.confidence[task]
    least = _NEGLIGIBLE if votes.classes <= _MANY_CLASSES else _NEGLIGIBLE_AMONG_MANY
    parts = []
    for tasks, block in blocks(votes, tasks_per_block(votes.classes)):
        label, confidence = decisions.label[tasks], decisions.confidence[tasks]
        chosen = label[:, None] == np.arange(votes.classes)
        table = _with_confidence(model.probabilities(block), chosen, confidence)
        task, k = np.nonzero(((table >= least) | chosen) & (label != UNKNOWN)[:, None])
        parts.append((task + tasks.start, k, table[task, k]))
    task, k, probability = (np.concatenate(column) for column in zip(*parts, strict=True))
    return task, k, probability


def _with_confidence(table: Floats, chosen: Flags, confidence: Floats) -> Floats:
    """Move each row straight towards its label or towards equal shares, which keeps the classes in order."""
    own = (table * chosen).sum(axis=1)
    surer = confidence >= own
    even = 1 / table.shape[1]
    gap = np.where(surer, 1.0, even) - own
    way = np.divide(confidence - own, gap, out=np.zeros(len(own)), where=np.abs(gap) > 1e-15)
    moved = table + way[:, None] * (np.where(surer[:, None], chosen, even) - table)
    return np.where(chosen, confidence[:, None], moved)
