"""How often two suspects would differ if they were honest, by the evidence from outside their group.

Skill runs from 0 (chance) to 1 (never wrong), and independent workers agree beyond chance by the product of their
skills. So a suspect's skill follows from how they agree with outsiders, and how those agree with each other.
"""

from enum import IntEnum

import numpy as np

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Grouped, Offsets, Votes

# Until outsiders or known answers show otherwise, a suspect gets the skill of a very good worker (95% right on two
# classes), which counts as so many tasks.
_PRESUMED_SKILL, _PRESUMED_TASKS = 0.9, 10.0
# No evidence makes anyone better than this, so enough tasks with no disagreement always make copies.
_MOST_SKILL = 0.99
# Further classes share these columns. That saves memory, and errs towards taking agreement for chance.
_MOST_CLASSES = 32
_TINY = 1e-9


class Column(IntEnum):
    """`WITH` counts a kind of task, and the columns after it sum the share of labels that differ there."""

    WITH_FELLOWS = 0  # Another of the group labelled it.
    AGAINST_FELLOWS = 1
    WITH_OUTSIDERS = 2
    AGAINST_OUTSIDERS = 3
    WITH_WITNESSES = 4  # Two outsiders labelled it, or its class is known, which is as good as two who never err.
    AGAINST_WITNESSES = 5
    AMONG_WITNESSES = 6
    LABELS = 7  # From here on, a column for each class.


def record_size(classes: int) -> int:
    return Column.LABELS + min(classes, _MOST_CLASSES)


def records(suspects: Offsets, leader: Codes, votes: Votes) -> Floats:
    """[suspect, column], for workers in the order of their codes. Those of blocks of tasks add up."""
    place = np.full(len(leader), UNKNOWN)
    place[suspects] = np.arange(len(suspects))
    found = np.zeros((len(suspects), record_size(votes.classes)))
    _count(votes.grouped, votes.pinned, votes.classes, leader, place, found)
    return found


def honest_disagreement(first: Floats, second: Floats) -> Floats:
    """[pair], from a record for each of its workers."""
    shares = [
        record[:, Column.LABELS :] / record[:, Column.LABELS :].sum(axis=1)[:, None] for record in (first, second)
    ]
    by_chance = np.maximum(1 - (shares[0] * shares[1]).sum(axis=1), _TINY)
    agreement = _skill(first, by_chance) * _skill(second, by_chance)

    # On hard tasks everyone errs together, which makes no copies. So two may agree as well as they do with outsiders.
    both = first + second
    with_outsiders = both[:, Column.WITH_OUTSIDERS] - both[:, Column.AGAINST_OUTSIDERS] / by_chance
    usual = (with_outsiders + _PRESUMED_TASKS * agreement) / (both[:, Column.WITH_OUTSIDERS] + _PRESUMED_TASKS)
    disagreement: Floats = by_chance * (1 - np.minimum(np.maximum(agreement, usual), _MOST_SKILL**2))
    return disagreement


def _skill(record: Floats, by_chance: Floats) -> Floats:
    tasks = record[:, Column.WITH_WITNESSES] + _PRESUMED_TASKS
    against = record[:, Column.AGAINST_WITNESSES] / by_chance + _PRESUMED_TASKS * (1 - _PRESUMED_SKILL)
    among = record[:, Column.AMONG_WITNESSES] / by_chance
    witnesses_skill = np.sqrt(np.maximum(1 - among / tasks, _TINY))
    skill: Floats = np.clip((1 - against / tasks) / witnesses_skill, 0, 1)
    return skill


@kernel
def _count(rows: Grouped, pinned: Codes, classes: int, leader: Codes, place: Offsets, found: Floats) -> None:
    starts, worker, label = rows
    given, given_inside = np.zeros(classes, np.int64), np.zeros(classes, np.int64)
    # The rows of each group on a task form a chain from its `last` one, so the time follows the labels.
    last = np.full(len(leader), UNKNOWN)
    before, inside = np.empty(len(worker), np.int64), np.empty(len(worker), np.int64)
    for task in range(len(pinned)):
        start, end = starts[task], starts[task + 1]
        agreeing = 0  # Pairs of equal labels.
        for row in range(start, end):
            agreeing += given[label[row]]
            given[label[row]] += 1
            if place[worker[row]] != UNKNOWN:
                before[row], last[leader[worker[row]]] = last[leader[worker[row]]], row

        for row in range(start, end):
            link, members, agreeing_outside = last[leader[worker[row]]], 0, agreeing
            last[leader[worker[row]]] = UNKNOWN
            while link != UNKNOWN:
                given_inside[label[link]] += 1
                agreeing_outside -= given[label[link]] - given_inside[label[link]]
                inside[members], link = link, before[link]
                members += 1
            for member in inside[:members]:
                record, k = found[place[worker[member]]], label[member]
                fellows = (members - 1, given_inside[k] - 1)
                outsiders = (end - start - members, given[k] - given_inside[k])
                _enter(record, k, pinned[task], fellows, outsiders, agreeing_outside)
            for member in inside[:members]:
                given_inside[label[member]] = 0

        for row in range(start, end):
            given[label[row]] = 0


@helper
def _enter(
    record: Floats, label: int, known: int, inside: tuple[int, int], outside: tuple[int, int], agreeing_outside: int
) -> None:
    """`inside` and `outside` the group are the task's other labels, and how many of those are the same as this one."""
    (fellows, fellows_alike), (outsiders, outsiders_alike) = inside, outside
    record[Column.LABELS.value + label % _MOST_CLASSES] += 1
    if fellows:
        record[Column.WITH_FELLOWS.value] += 1
        record[Column.AGAINST_FELLOWS.value] += 1 - fellows_alike / fellows
    if outsiders:
        record[Column.WITH_OUTSIDERS.value] += 1
        record[Column.AGAINST_OUTSIDERS.value] += 1 - outsiders_alike / outsiders
    if known != UNKNOWN:
        record[Column.WITH_WITNESSES.value] += 1
        record[Column.AGAINST_WITNESSES.value] += label != known
    elif outsiders > 1:
        record[Column.WITH_WITNESSES.value] += 1
        record[Column.AGAINST_WITNESSES.value] += 1 - outsiders_alike / outsiders
        record[Column.AMONG_WITNESSES.value] += 1 - 2 * agreeing_outside / (outsiders * (outsiders - 1))
