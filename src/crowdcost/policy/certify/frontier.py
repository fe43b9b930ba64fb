"""When to stop buying labels for a task, and what the whole job then costs for each number of errors let through.

An error is given a price. A task then costs the least of three: its expected loss times that price, an expert, or
another label and what follows. This is solved backwards along the paths, by regression on the expected loss (Longstaff
and Schwartz, 2001). The frontier is the result at each of a range of prices, and a *place* is a point along it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.policy.certify.checking import Queue
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.lookahead import Paths
from crowdcost.specification.pair_table import PairTable

_PRICES = 48
_DEAREST = 300  # In experts' answers: the highest price of an error, unless errors are scarcer than that.
_NO_LABEL = 2.0  # Stands for the expected loss of a task with no label, which cannot be accepted.
_BIN_WIDTH, _BINS = 0.4, 51  # In log-odds, and in each group.
_LEAST_IN_BIN = 8
_GAP = 1_000  # Between groups, so that one line through all their knots does not blur them.


@dataclass(frozen=True, eq=False)
class Situations:
    """Where tasks stand: the group of their label, and its expected loss."""

    group: Offsets
    expected_loss: Floats

    @classmethod
    def of(cls, error_budget: ErrorBudget, label: Codes, expected_loss: Floats) -> "Situations":
        return cls(error_budget.group(label) * np.isfinite(expected_loss), np.minimum(expected_loss, _NO_LABEL))

    def __getitem__(self, among: int | Flags) -> "Situations":
        return Situations(self.group[among], self.expected_loss[among])

    @property
    def key(self) -> Floats:
        return _GAP * self.group + self.expected_loss

    @property
    def bins(self) -> Offsets:
        bounded = np.clip(self.expected_loss, 1e-4, 1 - 1e-4)
        log_odds = np.where(self.expected_loss < _NO_LABEL, np.log(bounded / (1 - bounded)), 10)
        bins: Offsets = _BINS * self.group + ((log_odds + 10) / _BIN_WIDTH).astype(np.int64)
        return bins


@dataclass(frozen=True, eq=False)
class ClosingCosts:
    """What ending a task costs, beyond the spot checks that the least checked group has."""

    error_price: Floats  # From the highest down. At index 0 nothing is accepted.
    expert_price: float
    check_price: Floats  # [group]

    def accepting(self, index: slice | Offsets, tasks: Situations) -> Floats:
        """[price, task] for a slice of the prices, or [task] for an index for each."""
        price = self.error_price[index, None] if isinstance(index, slice) else self.error_price[index]
        return np.where(
            tasks.expected_loss < _NO_LABEL, price * tasks.expected_loss + self.check_price[tasks.group], np.inf
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Frontier:
    """Totals over the undecided tasks, for each price of an error."""

    error_budget: ErrorBudget
    closing: ClosingCosts
    labels: Floats  # [price]
    spend: Floats  # [price]: on those.
    accepted: Floats  # [group, price]
    errors: Floats  # [kind, price]: among the accepted.
    queued: Floats  # [price, group, bin]: all tasks, by the expected loss at which their labels end.
    queued_errors: Floats  # [price, kind, bin]
    expert_price: float
    knots: list[Floats]  # [step][knot]: keys.
    onward: list[Floats]  # [step][price, knot]: the cost of a task that takes this step.
    last_step: NDArray[np.int8]  # [step, price, path]: how far such a task goes.
    situations: Situations  # [step, path]
    free: int  # As in the route.

    @property
    def expected_loss(self) -> Floats:
        """[price]: of the accepted tasks."""
        return self.error_budget.weight @ self.errors

    def place(self, expected_loss: float) -> float:
        """Where so much expected loss gets through: an index, or a point between two."""
        return float(np.interp(expected_loss, self.expected_loss, np.arange(_PRICES)))

    def costs(self, check_rate: Floats) -> Floats:
        """[price], with these rates of spot checks for the kinds of error. A job need not accept all that it may."""
        unchecked = (1 - self.error_budget.by_group(check_rate)) @ self.accepted
        return np.minimum.accumulate(self.spend + self.expert_price * (self.queued[0].sum() - unchecked))

    def queue(self, place: float) -> Queue:
        share = np.maximum(1 - np.abs(place - np.arange(_PRICES)), 0)
        tasks, errors = np.tensordot(share, self.queued, 1), np.tensordot(share, self.queued_errors, 1)
        filled = np.flatnonzero(tasks[:, :-1].any(axis=0))  # The last bin is that of tasks with no label.
        return Queue(tasks[:, filled], errors[:, filled], self.error_budget.exposed, tasks[:, -1].sum())

    def gain(self, index: int, step: int, tasks: Situations) -> Floats:
        """What taking a step saves on average, after its own price. A free one always saves something."""
        stop = np.minimum(self.closing.accepting(slice(index, index + 1), tasks)[0], self.closing.expert_price)
        gain: Floats = stop - np.interp(tasks.key, self.knots[step], self.onward[step][index])
        return np.maximum(gain, np.finfo(float).tiny) if step < self.free else gain

    def reach(self, index: int, step: int, tasks: Situations, quantile: float) -> Offsets:
        """How many steps to take at once: so far that only this share of such tasks would have stopped sooner."""
        bins, own = self.situations[step].bins, tasks.bins
        reach = np.full(len(own), step + 1)
        for code in np.intersect1d(bins, own):
            reach[own == code] = np.quantile(self.last_step[step, index, bins == code], quantile, method="lower")
        return reach


def at(place: float, curve: Floats) -> float:
    return float(np.interp(place, np.arange(_PRICES), curve))


def frontier(paths: Paths, error_budget: ErrorBudget, expert_price: float) -> Frontier:
    closing, (steps, size) = _closing_costs(paths, error_budget, expert_price), paths.price.shape
    joint, kinds = error_budget.error_kinds.joint, error_budget.error_kinds.kinds
    questions = zip(paths.belief, error_budget.choice, joint.spans, strict=True)
    label = [PairTable.of(choice).least(belief, error_budget.barred[span]) for belief, choice, span in questions]
    label = [np.where(own == UNKNOWN, best, own) for best, own in zip(label, joint.parts(paths.existing), strict=True)]
    can_be_accepted = paths.has_labels & ~error_budget.bars(paths.existing)
    chance = np.array(
        [one.chance(paths.belief[one.question], label[one.question], error_budget.decline_rate) for one in kinds]
    )
    situations = Situations.of(
        error_budget,
        joint.whole(label),
        np.where(can_be_accepted, np.tensordot(error_budget.weight, chance, 1), np.inf),
    )
    knots: list[Floats] = []
    onward: list[Floats] = []
    last_step, is_accepted = np.empty((steps, _PRICES, size), np.int8), np.empty((steps + 1, _PRICES, size), bool)
    cost, last = np.zeros((_PRICES, size)), np.full((_PRICES, size), steps)
    end = last.copy()  # Where each path stops, from its own position.
    for step in range(steps, -1, -1):
        stop = np.minimum(closing.accepting(slice(None), situations[step]), closing.expert_price)
        is_accepted[step], goes_on = stop < closing.expert_price, np.zeros(stop.shape, bool)
        if step < steps:
            cost, last_step[step] = cost + paths.price[step], last
            keys, mean, between = _regress(situations[step], cost)
            knots.insert(0, keys)
            onward.insert(0, mean)
            goes_on = (between < stop) | (step < paths.free)
        cost, last = np.where(goes_on, cost, stop), np.where(goes_on, last, step)
        end[:, paths.position == step] = last[:, paths.position == step]

    # From here on, [price, path], at the step where each path ends.
    path = np.arange(size)
    ending = end * size + path
    group, bins = situations.group.take(ending), situations.bins.take(ending)
    own = chance.reshape(len(kinds), -1)[:, ending]
    taken = paths.weight * is_accepted[end, np.arange(_PRICES)[:, None], path]

    def bought(per_step: Floats | Flags) -> Floats:
        before = np.vstack((np.zeros(size), per_step.cumsum(axis=0)))
        total: Floats = (before.take(ending) - before[paths.position, path]) @ paths.weight
        return total

    groups = error_budget.exposed.shape[1]
    return Frontier(
        error_budget=error_budget,
        closing=closing,
        labels=bought(paths.is_on_sale),
        spend=bought(paths.price),
        accepted=_totals(group, taken, groups).T,
        errors=np.maximum.accumulate((own * taken).sum(axis=2), axis=1),
        queued=_totals(bins, paths.weight, groups * _BINS).reshape(_PRICES, groups, _BINS),
        queued_errors=np.stack([_totals(bins % _BINS, one * paths.weight, _BINS) for one in own], axis=1),
        expert_price=expert_price,
        knots=knots,
        onward=onward,
        last_step=last_step,
        situations=situations,
        free=paths.free,
    )


def _totals(code: Offsets, weight: Floats, codes: int) -> Floats:
    """[price, code], from a code and a weight for each [price, path]."""
    cell = code + codes * np.arange(_PRICES)[:, None]
    totals = np.bincount(cell.ravel(), np.broadcast_to(weight, cell.shape).ravel(), _PRICES * codes)
    return totals.astype(float).reshape(_PRICES, codes)


def _closing_costs(paths: Paths, error_budget: ErrorBudget, expert_price: float) -> ClosingCosts:
    saved = expert_price * np.maximum(1 - error_budget.by_group(error_budget.check_rate), 0.01)
    net = float(saved.max())
    cheapest = paths.price[paths.price > 0].min(initial=net)
    dearest = max(_DEAREST, 2 * paths.weight.sum() / max(error_budget.total, 1e-3))
    error_price = np.geomspace(dearest * net, max(cheapest, 1e-4 * net), _PRICES)
    error_price[0] *= 1e9
    return ClosingCosts(error_price, net, net - saved)


def _regress(tasks: Situations, cost: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean key and costs in each bin, and the lines between them at each path."""
    bins, key = tasks.bins, tasks.key
    counts = np.bincount(bins)
    member = (bins[:, None] == np.flatnonzero(counts >= min(_LEAST_IN_BIN, counts.max()))).astype(float)
    member /= member.sum(axis=0)
    knots, mean = key @ member, cost @ member
    place = np.interp(key, knots, np.arange(len(knots)))
    return knots, mean, mean @ np.maximum(1 - np.abs(place - np.arange(len(knots))[:, None]), 0)
