"""A job's first orders: a few random tasks, from the sources and from the experts.

Where the job has rounds to spare, a small first step shows how large a pilot is worth buying. It also gets a few cheap
labels for further tasks, so that the second step can send the experts those whose answers teach the most. A job that
has inherited a pilot needs only the small step, to show whether its tasks are like the earlier ones.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import pdtrc

from crowdcost.core.labels import UNKNOWN, Flags, Offsets
from crowdcost.core.streams import Stream
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel, random_keys
from crowdcost.policy.certify.frontier import at
from crowdcost.policy.history import JobOrder, JobState

# A pilot costs in proportion to its size, and the mistakes made for want of one in proportion to the job's cost over
# that size. Their sum is least at a multiple of the square root of that cost. Until it is known, the tasks stand in.
_TASKS_PER_ROOT, _FIRST_TASKS_PER_ROOT, _TASKS_PER_ROOT_OF_COST = 2, 0.6, 2.8
_LEAST_SECOND_STEP = 0.2  # Of the whole pilot.
_DEEPEST = 3  # Labels from one pool: the fewest that show both a majority and a split.
_MOST_OF_BUDGET = 0.25
_MOST_TASKS, _MOST_OF_JOB = 400, 0.05  # Before the quote, the job touches whichever is more.
# In the first step, a task's labels may cost this part of an expert's answer. Dearer sources wait for a reason.
_FIRST_LABELS = 0.5
_LEAST_RETURN = 5  # What such a source could save at best, over what trying it costs.
_WIDENING = 0.6  # Labels for further tasks may cost this part of what the experts would in a pilot of one step.
_WIDE_DEPTH = 2  # Those tasks get so many from each pool: the fewest that can disagree.
_LEAST_NET_PRICE = 0.2  # Of an answer for a task that seems bound for the experts anyway: it may not be.
_TO_COMPARE = 100  # Tasks. On so many, a source's agreement is known to within about 7 points.
_SURPRISE = 0.001  # Errors that are less likely than this show that the tasks differ from the inherited ones.


def first_step(state: JobState, money: float, *, in_steps: bool, is_reviewed: bool = False) -> JobOrder | None:
    """Tasks with labels at hand come first. None if nothing is missing.

    A source that joins a job later gets a pilot of its own. A pilot that `is_reviewed` must let a person compare the
    sources, so it labels no further tasks, and both its steps are random.
    """
    prices, depth = state.prices, _depths(state)
    if in_steps := in_steps and state.expert is not None:
        by_price = np.array(sorted(state.cheap_sources, key=lambda code: prices[code]), np.int64)
        depth[by_price[1:][(prices * depth)[by_price].cumsum()[1:] > _FIRST_LABELS * state.expert_price]] = 0
    if state.orders:
        depth[state.asked.any(axis=1) | np.array([source.expert for source in state.sources])] = 0
    if not depth.any():
        return None
    size, width = _first_sizes(state, depth) if in_steps and not state.orders else (_full_size(state),) * 2
    if is_reviewed and state.cheap_sources and not state.orders:
        size = width = max(size, min(_TO_COMPARE, _full_size(state)))
    if _has_inherited_a_pilot(state) and not state.orders:
        size = width = _small_size(state)
    task = _pilot_tasks(state)[:width]
    missing = np.hstack((_missing(state, task[:size], depth), _missing(state, task[size:], _wide(state, depth))))
    if (order := _within_budget(state, task, missing, money)) is not None:
        return order
    # One label is enough of a pilot to give every task a label.
    cheapest, task = int(prices.argmin()), task[state.offered[task]][:1]
    is_due = depth[cheapest] and len(task) and not state.asked[cheapest].any() and prices[cheapest] <= money
    return JobOrder(task, np.array([cheapest]), stage="pilot", is_cut=True) if is_due else None


def second_step(forecast: CostForecast, rest: float, money: float) -> JobOrder | None:
    """More tasks, if the `rest` of the job may cost enough. In any round, a trial of sources that could now pay."""
    fitted, ahead = forecast.fitted, forecast.frontier
    state, evidence, closing = fitted.state, fitted.evidence, ahead.closing
    prices, depth, is_known = state.prices, _depths(state), state.votes.expert != UNKNOWN
    place = forecast.place_if(1)
    escalated, is_tried = forecast.escalated, state.asked.any(axis=1)
    could_pay = escalated * (closing.expert_price - prices) > _LEAST_RETURN * _full_size(state) * prices * depth
    depth *= is_tried | could_pay | (np.arange(len(prices)) == state.expert)
    task = np.flatnonzero((evidence.votes.gold != UNKNOWN) | evidence.is_probe)
    size = min(_full_size(state), _TASKS_PER_ROOT_OF_COST * math.sqrt(rest / (prices @ depth)))
    known = is_known.sum() if _has_inherited_a_pilot(state) else is_known[: state.own_tasks].sum()
    more, others = int(size - known), state.offered & state.is_unasked
    if [order.stage for order in state.orders] not in ([], ["pilot"]) or more <= _LEAST_SECOND_STEP * size:
        depth *= ~is_tried
    elif (seen := others & (state.votes.overlap > 0)).sum() > more:
        limit = closing.expert_price / math.exp(at(place, np.log(closing.error_price)))
        task = np.concatenate((task, _probes(fitted, seen, limit, more)))
    else:
        task = np.concatenate((task, _in_random_order(state, others)[:more]))
    return _within_budget(state, task, _missing(state, task, depth), money)


def step_for_other_tasks(fitted: FittedModel, money: float) -> JobOrder | None:
    """The rest of a full pilot, if the small one has far more errors than the inherited answers led the job to expect.

    Those would go on to outweigh its own, so the order sets them aside.
    """
    state = fitted.state
    if not _has_inherited_a_pilot(state) or [order.stage for order in state.orders] != ["pilot"]:
        return None
    asked = np.unique(state.orders[0].task)
    asked = asked[state.votes.expert[asked] != UNKNOWN]
    predictions = fitted.predictions_without(asked)  # A fit that has seen the errors already expects them.
    errors = int((predictions.label[asked] != state.votes.expert[asked]).sum())
    expected = (1 - predictions.confidence[asked]).sum() + 1  # The one more allows for a model that is too sure.
    if not errors or pdtrc(errors - 1, expected) > _SURPRISE:
        return None
    task = _in_random_order(state, state.is_undecided)[: _full_size(state) - len(asked)]
    order = _within_budget(state, task, _missing(state, task, _depths(state) * state.asked.any(axis=1)), money)
    return replace(order, tasks_differ=True) if order else None


def _in_random_order(state: JobState, among: Flags) -> Offsets:
    task: Offsets = np.flatnonzero(among)[np.argsort(random_keys(state)[among])]
    return task


def _pilot_tasks(state: JobState) -> Offsets:
    """The best first. Inherited answers were bought for other tasks' sake, and cannot show what these are like."""
    if state.inherited and not state.orders:
        return _in_random_order(state, state.is_undecided)
    keys, has_labels, is_known = random_keys(state), state.votes.overlap > 0, state.votes.expert != UNKNOWN
    candidates = np.flatnonzero(state.offered | (has_labels & is_known & (not state.orders)))
    return candidates[np.lexsort((keys[candidates], ~is_known[candidates], ~has_labels[candidates]))]


def _has_inherited_a_pilot(state: JobState) -> bool:
    """Whether earlier answers of the experts have tried every source on as many tasks as a small pilot would."""
    if state.inherited is None:
        return False
    _, first = state.rounds[0]
    is_known = np.isin(first.task, first.task[first.source == state.expert])
    tried = np.bincount(first.source[is_known], minlength=len(state.sources))
    return state.expert is not None and bool((tried[[*state.cheap_sources, state.expert]] >= _small_size(state)).all())


def _first_sizes(state: JobState, depth: Offsets) -> tuple[int, int]:
    """How many tasks the experts get in the first of two steps, and how many get labels."""
    full, size = _full_size(state), _small_size(state)
    most, price = max(_MOST_TASKS, _MOST_OF_JOB * state.offered.sum()), float(state.prices @ _wide(state, depth))
    width = int(min(most, _WIDENING * full * state.expert_price / price) if price else most)
    return size, width if width > 2 * full else size  # Fewer would leave the second step little choice.


def _wide(state: JobState, depth: Offsets) -> Offsets:
    """The depths for a task that gets cheap labels alone."""
    return np.where(np.arange(len(depth)) == state.expert, 0, np.minimum(depth, _WIDE_DEPTH))


def _probes(fitted: FittedModel, among: Flags, limit: float, size: int) -> Offsets:
    """Tasks whose answers cost as much, net, as `size` random ones, and show more errors (Neyman allocation).

    A task with an expected loss near the `limit` would have cost nearly an expert's answer in any case.
    """
    task = np.flatnonzero(among)
    expected_loss = np.clip(fitted.predictions.expected_loss[task], 1e-9, max(limit, 1e-9))
    net = np.maximum(1 - expected_loss / limit, _LEAST_NET_PRICE)
    order = np.argsort(Stream.JOB_PROBES.rng(fitted.state.seed).random(len(task)) / np.sqrt(expected_loss / net))
    chosen: Offsets = task[order[net[order].cumsum() <= size * net.mean()]]
    return chosen


def _full_size(state: JobState) -> int:
    return math.ceil(_TASKS_PER_ROOT * math.sqrt(state.offered.sum()))


def _small_size(state: JobState) -> int:
    return math.ceil(_full_size(state) * _FIRST_TASKS_PER_ROOT / _TASKS_PER_ROOT)


def _depths(state: JobState) -> Offsets:
    """How many labels a pilot task gets from each source."""
    cheap = state.cheap_sources
    return np.array(
        [one.expert or min(one.max_overlap, _DEEPEST) * (code in cheap) for code, one in enumerate(state.sources)],
        np.int64,
    )


def _missing(state: JobState, task: Offsets, depth: Offsets) -> Offsets:
    """[source, task]"""
    missing: Offsets = np.maximum(depth[:, None] - state.asked[:, task], 0) * state.offered[task]
    if state.expert is not None:
        missing[state.expert] *= state.is_unasked[task]
    return missing


def _within_budget(state: JobState, task: Offsets, missing: Offsets, money: float) -> JobOrder | None:
    """A tight budget must first give every task a label. Where it cannot buy those cheaply, only the learner can."""
    is_bare = state.offered & (state.votes.overlap == 0) & (state.votes.expert == UNKNOWN)
    spare = max(money - state.prices.min() * int(is_bare.sum()), 0)
    if state.features is not None and not (spare and state.cheap_sources):
        spare = money
    fits = (state.prices @ missing).cumsum() <= min(_MOST_OF_BUDGET * money, spare)
    codes, place = np.nonzero(missing * fits)
    count = missing[codes, place]
    if not len(count):
        return None
    return JobOrder(np.repeat(task[place], count), np.repeat(codes, count), stage="pilot", is_cut=not fits.all())
