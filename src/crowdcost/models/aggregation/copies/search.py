"""Find the workers who differ too seldom for chance or skill to explain.

Good workers agree too, so skill comes from known answers and outsiders, never from a fit that copies could sway.
Where neither can tell, copies and flawless workers look the same. They are taken for copies, which claims less.
"""

import math
from functools import partial

import numpy as np
from scipy.special import rel_entr

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.models.aggregation.copies.groups import Copies, has_company, leaders
from crowdcost.models.aggregation.copies.pairs import Draw, Pairs, compare_partners, draw_partners
from crowdcost.models.aggregation.copies.panel import MOST_JUDGES, Panel, panel_counts
from crowdcost.models.aggregation.copies.records import Column, honest_disagreement, record_size, records
from crowdcost.models.aggregation.em import SumOverTasks, sum_in_memory

# On fewer tasks than this, honest workers often never differ, and their skill cannot be told.
_LEAST_SHARED = 20
# A model that is run twice does not quite repeat itself. So copies may differ on this share of their tasks, and on this
# share of what honest workers would.
_MOST_DIFFERING, _MOST_OF_HONEST = 0.01, 0.1
# The chance that an honest pair is taken for copies. A crowd shares it out, as if its workers were paired off.
_FALSE_ALARM = 0.01
# With less, a fitted crowd's shared error stays near its prior, which is that unanimous workers are right.
_GOLD_FOR_SHARED_ERROR = 30


def find_copies(total: SumOverTasks, workers: int, classes: int) -> tuple[Copies | None, Panel | None]:
    """The copies and the panel, where there are any. `workers` counts a last one with no labels."""
    draw = draw_partners(total, workers)
    if _is_one_voice(total, draw, classes):
        leader = leaders(*draw.pairs, workers)  # Not those who only labelled alone: nothing shows that they copy.
    else:
        leader = _leaders_of_copies(total, compare_partners(total, draw, _LEAST_SHARED), workers, classes)
    panel = None
    if workers <= MOST_JUDGES + 1:
        panel = Panel.of(total(partial(panel_counts, workers=workers), 16 * workers * (workers + classes)), leader)
        leader = panel.leader if panel else leader
    return Copies(leader) if has_company(leader).any() else None, panel


def copies_in(votes: Votes) -> Copies | None:
    return find_copies(sum_in_memory(votes), votes.workers + 1, votes.classes)[0]


def for_forecast(votes: Votes) -> Votes:
    """The labels to fit a crowd to: one from each group of copies.

    If that leaves no task a second label, the crowd would be fitted as if more labels helped, where the pilot shows
    that they only repeat. Given gold to measure the shared error, the labels therefore stay as they are.
    """
    if not (copies := copies_in(votes)):
        return votes
    distinct = copies.removed_from(votes)
    gold = np.count_nonzero(votes.overlap[votes.gold != UNKNOWN])
    return votes if distinct.overlap.max() < 2 and gold >= _GOLD_FOR_SHARED_ERROR else distinct


def _is_one_voice(total: SumOverTasks, draw: Draw, classes: int) -> bool:
    """Try the whole crowd as one pair: if one label was copied to each worker, no two of them need share many tasks."""
    if draw.compared < _LEAST_SHARED or draw.split > _MOST_DIFFERING * draw.compared:
        return False
    workers = len(draw.tickets)
    record = _records(total, np.arange(workers), np.zeros(workers, np.int32), classes).sum(axis=0, keepdims=True)
    honest = honest_disagreement(record, record)
    return bool(_is_beyond_chance(np.array([draw.compared]), np.array([draw.split]), honest, _FALSE_ALARM)[0])


def _leaders_of_copies(total: SumOverTasks, pairs: Pairs, workers: int, classes: int) -> Codes:
    """Pairs that hardly differ link up into groups of suspects, who cannot vouch for each other."""
    pairs = pairs.only(pairs.differing <= _MOST_DIFFERING * pairs.shared)
    is_open, is_copy = np.ones(len(pairs.first), bool), np.zeros(len(pairs.first), bool)
    least_run = _LEAST_SHARED
    while is_open.any():
        tried = pairs.only(is_open)
        leader = leaders(tried.first, tried.second, workers)
        suspects = np.flatnonzero(has_company(leader))
        record = _records(total, suspects, leader, classes)
        first, second = record[np.searchsorted(suspects, tried.first)], record[np.searchsorted(suspects, tried.second)]
        honest = honest_disagreement(first, second)
        is_unlikely = _is_beyond_chance(tried.shared, tried.differing, honest, _FALSE_ALARM / (workers // 2))

        compared = np.bincount(leader[suspects], record[:, Column.WITH_FELLOWS])
        differing = np.bincount(leader[suspects], record[:, Column.AGAINST_FELLOWS])
        is_united = (differing <= _MOST_DIFFERING * compared)[leader[tried.first]]
        is_copy[is_open] = is_united & is_unlikely
        # Lucky pairs chain good workers into a group that differs within. It is tried again without its weakest links.
        least_run *= 2
        is_open[is_open] = ~is_united & (tried.shared >= least_run * (tried.differing + 1))
    return leaders(pairs.first[is_copy], pairs.second[is_copy], workers)


def _records(total: SumOverTasks, suspects: Offsets, leader: Codes, classes: int) -> Floats:
    return total(partial(records, suspects, leader), 8 * len(suspects) * record_size(classes))


def _is_beyond_chance(shared: Offsets, differing: Offsets, honest: Floats, false_alarm: float) -> Flags:
    """By Chernoff's bound on the chance of so few disagreements, which is exact where there are none."""
    seen = differing / shared
    surprise = shared * (rel_entr(seen, honest) + rel_entr(1 - seen, 1 - honest))
    return np.asarray((seen <= _MOST_OF_HONEST * honest) & (surprise >= -math.log(false_alarm)))
