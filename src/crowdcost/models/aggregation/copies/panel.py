"""A few judges who see the same tasks, and which of them are near-copies of each other.

Good judges agree too. So two are copies only if they differ far less than independent judges of their accuracy would,
and that accuracy is taken from gold and from the other judges, never from a fit that the two could have swayed.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Grouped, Offsets, Votes

MOST_JUDGES = 64
_NEARLY_ALL = 0.8
# Copies differ on at most this share of their tasks, and on at most this share of what independent judges would.
_MOST_DIFFERING, _MOST_OF_INDEPENDENT = 0.12, 0.4
# Imagined disagreements, and standard errors, which keep chance from making copies of two judges.
_DOUBT, _GOLD_MARGIN, _WITNESS_MARGIN = 3.0, 1.5, 3.0
# A judge vouches for a pair only from this many times as far away as they are from each other.
_WITNESS_DISTANCE = 2.0


def panel_counts(votes: Votes, workers: int) -> Floats:
    """What `Panel.of` needs. The counts of blocks of tasks add up."""
    counts = np.zeros(workers * (2 * workers + votes.classes + 2) + 1)
    _count(votes.grouped, votes.gold, _parts(counts, workers))
    counts[-1] = np.count_nonzero(votes.overlap)
    return counts


@dataclass(frozen=True, eq=False)
class Panel:
    leader: Codes  # [worker]: the first of their near-copies, or themselves.
    place: Floats  # [worker]: 0 if asked about nearly every task, and higher the less often they are.

    @classmethod
    def of(cls, counts: Floats, leader: Codes) -> "Panel | None":
        """In a panel, someone sees nearly every task. The others may be asked only about some.

        `leader` has the copies that are known already. A panel needs two voices besides them.
        """
        parts = _parts(counts, len(leader))
        seen = parts[0].diagonal()
        if len(np.unique(leader[seen > 0])) < 2 or seen.max() < _NEARLY_ALL * counts[-1]:
            return None
        shared, differing, given, on_gold = parts
        distance, shares = differing / np.maximum(shared, 1), given / np.maximum(seen, 1)[:, None]
        leader = leader.copy()
        close = np.argwhere(np.triu((distance <= _MOST_DIFFERING) & (shared > 0), 1))
        if len(close):
            closest_first = close[np.argsort(distance[close[:, 0], close[:, 1]], kind="stable")]
            _join(closest_first, (shared, distance, 1 - shares @ shares.T), _error_range(*on_gold), leader)
        return cls(leader, np.where(seen < _NEARLY_ALL * counts[-1], 1 - seen / counts[-1], 0))


def _parts(counts: Floats, workers: int) -> tuple[Floats, ...]:
    """Tasks shared, and tasks differed on, by pair; labels by worker and class; labels and errors on gold by worker."""
    pairs = 2 * workers * workers
    given, on_gold = counts[pairs : -1 - 2 * workers], counts[-1 - 2 * workers : -1]
    return *counts[:pairs].reshape(2, workers, workers), given.reshape(workers, -1), on_gold.reshape(2, workers)


def _error_range(checked: Floats, wrong: Floats) -> Floats:
    """[low or high, worker], by Wilson's interval. Without gold it runs from 0 to 1."""
    imagined = _GOLD_MARGIN**2
    reach = _GOLD_MARGIN * np.sqrt(wrong * (checked - wrong) / np.maximum(checked, 1) + imagined / 4)
    ends: Floats = (wrong + imagined / 2 + np.array([-reach, reach])) / (checked + imagined)
    return ends


@kernel
def _count(rows: Grouped, gold: Codes, parts: tuple[Floats, ...]) -> None:
    (starts, worker, label), (shared, differing, given, on_gold) = rows, parts
    for task in range(len(gold)):
        for row in range(starts[task], starts[task + 1]):
            given[worker[row], label[row]] += 1
            if gold[task] != UNKNOWN:
                on_gold[0, worker[row]] += 1
                on_gold[1, worker[row]] += label[row] != gold[task]
            for other in range(starts[task], starts[task + 1]):
                shared[worker[row], worker[other]] += 1
                differing[worker[row], worker[other]] += label[row] != label[other]


@kernel
def _join(pairs: Offsets, tables: tuple[Floats, ...], error: Floats, leader: Codes) -> None:
    """Put each of `pairs` that are copies under one leader."""
    shared, distance, _ = tables
    for first, second in pairs:
        if leader[first] == leader[second]:
            continue
        # Independent judges differ at least when just one of them errs, and at most when either does.
        low, also_low = min(error[0, first], 0.5), min(error[0, second], 0.5)
        # On hard tasks a whole panel errs together. That is `dependence`, and makes no two of them copies.
        least = min(low + also_low - 2 * low * also_low, _distance_to_others(first, second, tables))
        independent = max(min(_by_witnesses(first, second, tables, leader), error[1, first] + error[1, second]), least)
        tasks = shared[first, second]
        if distance[first, second] * tasks + _DOUBT <= _MOST_OF_INDEPENDENT * (independent * tasks + _DOUBT):
            kept, dropped = min(leader[first], leader[second]), max(leader[first], leader[second])
            for who in range(len(leader)):
                leader[who] = kept if leader[who] == dropped else leader[who]


@helper
def _distance_to_others(first: int, second: int, tables: tuple[Floats, ...]) -> float:
    shared, distance, _ = tables
    differing, tasks = 0.0, 0.0
    for other in range(len(shared)):
        if other != first and other != second:
            differing += distance[first, other] * shared[first, other] + distance[second, other] * shared[second, other]
            tasks += shared[first, other] + shared[second, other]
    return differing / tasks if tasks else 1.0


@helper
def _by_witnesses(first: int, second: int, tables: tuple[Floats, ...], leader: Codes) -> float:
    """How often the two would differ if they were independent, or 0 if no two other judges can tell.

    Agreement beyond chance between independent judges is a product of their skills. So for witnesses `a` and `b`,
    that of the pair is (first with a) * (second with b) / (a with b).
    """
    shared, distance, by_chance = tables
    products, agreement, near = 0.0, 0.0, _WITNESS_DISTANCE * distance[first, second]
    for a in range(len(leader)):
        if _is_witness(a, first, second, tables, leader):
            for b in range(len(leader)):
                if a != b and distance[a, b] > near and _is_witness(b, first, second, tables, leader):
                    with_first = by_chance[first, a] - distance[first, a]
                    products += with_first * (by_chance[second, b] - distance[second, b])
                    noise = math.sqrt(distance[a, b] * (1 - distance[a, b]) / shared[a, b])
                    agreement += by_chance[a, b] - distance[a, b] - _WITNESS_MARGIN * noise
    return by_chance[first, second] - products / agreement if agreement > 0 else 0.0


@helper
def _is_witness(who: int, first: int, second: int, tables: tuple[Floats, ...], leader: Codes) -> bool:
    """A judge who was asked only about the hard tasks would make any pair look worse than they are."""
    shared, distance, _ = tables
    is_apart = min(distance[who, first], distance[who, second]) > _WITNESS_DISTANCE * distance[first, second]
    most = max(shared[who, who], shared[first, first], shared[second, second])
    saw_the_same = min(shared[who, first], shared[who, second]) >= _NEARLY_ALL * most
    return bool(leader[who] == who and who != leader[first] and who != leader[second] and is_apart and saw_the_same)
