"""Whole tasks as integer arrays: what an executor keeps of its partition between passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdcost.core.labels import Flags, Floats, Votes, runs
from crowdcost.formats.coding import renumbering
from crowdcost.models.aggregation.decisions import keys_of, lottery


@dataclass(frozen=True, eq=False)
class Block:
    """Tasks in the order of their ids. Workers and classes have the codes of the whole table."""

    votes: Votes
    tasks: pl.Series

    def keep(self, tasks: Flags) -> "Block":
        return Block(self.votes.keep_tasks(tasks), self.tasks.filter(tasks))

    def sample(self, share: float | Floats) -> "Block":
        return self if np.all(share >= 1) else self.keep(lottery(keys_of(self.tasks), share))

    def scored(self) -> "Block":
        """Only the labels that have a confidence."""
        assert self.votes.confidence is not None
        votes = self.votes.keep_rows(~np.isnan(self.votes.confidence))
        return Block(votes, self.tasks).keep(votes.overlap > 0)


@dataclass(frozen=True, eq=False)
class Renumbering:
    """Drops the workers and classes that no label which counts has, and a faulty confidence. Reading shows which."""

    workers: Flags
    classes: Flags
    has_confidence: bool

    def __call__(self, votes: Votes) -> Votes:
        if not self.has_confidence:
            votes = replace(votes, confidence=None)
        if not self.workers.all():
            votes = replace(votes, worker=renumbering(self.workers)[votes.worker], workers=int(self.workers.sum()))
        if not self.classes.all():
            label, gold, expert = (renumbering(self.classes)[old] for old in (votes.label, votes.gold, votes.expert))
            votes = replace(votes, label=label, gold=gold, expert=expert, classes=int(self.classes.sum()))
        return votes


def join_blocks(blocks: Sequence[Block]) -> Votes:
    """The votes of all, in the order of task ids, as `read` would give them."""
    order = pl.concat([block.tasks for block in blocks]).arg_sort().to_numpy()
    overlap, worker, label, gold, expert = (
        np.concatenate([getattr(block.votes, name) for block in blocks])
        for name in ("overlap", "worker", "label", "gold", "expert")
    )
    rows, starts = runs((np.cumsum(overlap) - overlap)[order], overlap[order])
    first = blocks[0].votes
    scores = [block.votes.confidence for block in blocks if block.votes.confidence is not None]
    sizes, confidence = (first.workers, first.classes), np.concatenate(scores)[rows] if scores else None
    return Votes(starts, worker[rows], label[rows], gold[order], expert[order], *sizes, confidence)


def no_tasks(workers: int, classes: int) -> Votes:
    none = np.empty(0, np.int32)
    return Votes(np.zeros(1, np.int64), none, none, none, none, workers, classes)
