"""How often each worker differs from a few others, who are likely to include any copy of theirs.

A table of all pairs would not fit a large crowd. So one pass draws a few partners for each worker from those who gave
the same label, and a second counts exactly. A copy is drawn unless it is a small part of the company that they keep.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Grouped, Offsets, Votes
from crowdcost.models.aggregation.decisions import mix
from crowdcost.models.aggregation.em import SumOverTasks

# A worker has so many seats for partners. A pair gets a chance from each side, and a ring needs only a chain of pairs.
_SEATS = 8
# A ticket holds its draw above its partner's code, so the lowest ticket names the winner.
_CODE_BITS, _DRAW_BITS = 31, 20
_NO_TICKET = np.iinfo(np.int64).max
_MOST_HANDICAP = 2 ** (62 - _CODE_BITS - _DRAW_BITS)


class Pairs(NamedTuple):
    """By pair: its two workers, the tasks that both labelled, and those on which they differ. One may come twice."""

    first: Codes
    second: Codes
    shared: Offsets
    differing: Offsets

    def only(self, keep: Flags) -> "Pairs":
        return Pairs(self.first[keep], self.second[keep], self.shared[keep], self.differing[keep])


@dataclass(frozen=True, eq=False)
class Draw:
    """Adds up over blocks of tasks, to the same result however they are split."""

    tickets: Offsets  # [worker, seat]
    compared: int  # Tasks with several labels.
    split: int  # Those that are not unanimous.

    @property
    def pairs(self) -> tuple[Codes, Codes]:
        """Each worker, and each partner that they drew."""
        worker, seat = np.nonzero(self.tickets != _NO_TICKET)
        return worker.astype(np.int32), (self.tickets[worker, seat] % 2**_CODE_BITS).astype(np.int32)

    def __add__(self, other: Self) -> "Draw":
        return Draw(np.minimum(self.tickets, other.tickets), self.compared + other.compared, self.split + other.split)


def draw_partners(total: SumOverTasks, workers: int) -> Draw:
    def draw(votes: Votes) -> Draw:
        tickets = np.full((workers, _SEATS), _NO_TICKET)
        return Draw(tickets, *_draw(votes.grouped, votes.classes, tickets))

    return total(draw, 8 * workers * _SEATS)


def compare_partners(total: SumOverTasks, draw: Draw, least_shared: int) -> Pairs:
    """The drawn pairs that share so many tasks."""
    code = draw.tickets % 2**_CODE_BITS
    # An empty seat names the last worker, who has no labels.
    partner = np.where(draw.tickets == _NO_TICKET, len(code) - 1, code).astype(np.int32)
    shared, differing = total(partial(_compared, partner), 16 * partner.size)
    first, seat = np.nonzero(shared >= least_shared)
    return Pairs(first.astype(np.int32), partner[first, seat], shared[first, seat], differing[first, seat])


def _compared(partner: Codes, votes: Votes) -> Offsets:
    counts = np.zeros((2, *partner.shape), np.int64)
    _compare(votes.grouped, partner, counts[0], counts[1])
    return counts


@kernel
def _draw(rows: Grouped, classes: int, tickets: Offsets) -> tuple[int, int]:
    """Each label pairs its worker with the first and the latest who gave it, so the time follows the labels."""
    starts, worker, label = rows
    given, first, latest = np.zeros(classes, np.int64), np.empty(classes, np.int64), np.empty(classes, np.int64)
    compared, split = 0, 0
    for task in range(len(starts) - 1):
        start, end = starts[task], starts[task + 1]
        if end - start < 2:
            continue
        # A block knows no task's id, so the task's labels seed its draws.
        seed = np.uint64(0)
        for row in range(start, end):
            seed += mix(np.uint64(worker[row]) * np.uint64(classes) + np.uint64(label[row]))
            given[label[row]] += 1
            first[label[row]] = UNKNOWN
        compared += 1
        split += given[label[start]] < end - start
        for row in range(start, end):
            who, k = worker[row], label[row]
            if first[k] == UNKNOWN:
                first[k] = who
            else:
                # Copies stand out where few others agree with them, so those tasks get the lower tickets.
                handicap = min((given[k] - 1) ** 2, _MOST_HANDICAP)
                _offer(tickets, who, latest[k], seed, handicap)
                if first[k] != latest[k]:
                    _offer(tickets, who, first[k], seed, handicap)
            latest[k] = who
        for row in range(start, end):
            given[label[row]] = 0
    return compared, split


@helper
def _offer(tickets: Offsets, one: int, other: int, seed: np.uint64, handicap: int) -> None:
    key = mix(seed + (np.uint64(one) << np.uint64(_CODE_BITS)) + np.uint64(other))
    draw = (np.int64(key >> np.uint64(64 - _DRAW_BITS)) * handicap) << _CODE_BITS
    tickets[one, other % _SEATS] = min(tickets[one, other % _SEATS], draw + other)
    tickets[other, one % _SEATS] = min(tickets[other, one % _SEATS], draw + one)


@kernel
def _compare(rows: Grouped, partner: Codes, shared: Offsets, differing: Offsets) -> None:
    starts, worker, label = rows
    label_of = np.full(len(partner), UNKNOWN, np.int32)
    for task in range(len(starts) - 1):
        for row in range(starts[task], starts[task + 1]):
            label_of[worker[row]] = label[row]
        for row in range(starts[task], starts[task + 1]):
            for seat in range(_SEATS):
                theirs = label_of[partner[worker[row], seat]]
                if theirs != UNKNOWN:
                    shared[worker[row], seat] += 1
                    differing[worker[row], seat] += theirs != label[row]
        for row in range(starts[task], starts[task + 1]):
            label_of[worker[row]] = UNKNOWN
