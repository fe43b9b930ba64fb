"""When to stop buying labels for a task, and what the whole job then costs for each number of errors let through.

An error is given a price. A task then costs the least of three: its doubt times that price, an expert, or another label
and what follows. This is solved backwards along the paths by regression on the doubt (Longstaff and Schwartz, 2001).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.policy.certify.lookahead import Paths
from crowdcost.policy.certify.rationing import Rationing
from crowdcost.specification.loss import expected, least_loss

_PRICES = 48
_DEAREST = 300  # In experts' answers: the highest price of an error, unless errors are scarcer than that.
_NO_LABEL = 2.0  # Stands for the doubt of a task with no label, which cannot be accepted.
_BIN_WIDTH, _BINS = 0.4, 51  # In log-odds, and in each group.
_LEAST_IN_BIN = 8
_GAP = 1_000  # Between groups, so that one line through all their knots does not blur them.


@dataclass(frozen=True, eq=False)
class Situations:
    """Where tasks stand: the group of their label, and its doubt."""

    group: Offsets
    doubt: Floats

    @classmethod
    def of(cls, rationing: Rationing, label: Codes, doubt: Floats) -> "Situations":
        return cls(rationing.group(label) * np.isfinite(doubt), np.minimum(doubt, _NO_LABEL))

    def __getitem__(self, among: int | Flags) -> "Situations":
        return Situations(self.group[among], self.doubt[among])

    @property
    def key(self) -> Floats:
        return _GAP * self.group + self.doubt

    @property
    def bins(self) -> Offsets:
        bounded = np.clip(self.doubt, 1e-4, 1 - 1e-4)
        log_odds = np.where(self.doubt < _NO_LABEL, np.log(bounded / (1 - bounded)), 10)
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
        return np.where(tasks.doubt < _NO_LABEL, price * tasks.doubt + self.check_price[tasks.group], np.inf)


@dataclass(frozen=True, eq=False)
class Frontier:
    """Totals over the open tasks, for each price of an error."""

    rationing: Rationing
    terms: ClosingCosts
    spend: Floats  # [group, price]: on labels.
    accepted: Floats  # [group, price]
    errors: Floats  # [kind, price]: among the accepted.
    knots: list[Floats]  # [rung][knot]: keys.
    onward: list[Floats]  # [rung][price, knot]: the cost of a task that takes this rung.
    last_rung: NDArray[np.int8]  # [rung, price, path]: how far such a task climbs.
    situations: Situations  # [rung, path]
    free: int  # As in the ladder.

    @property
    def doubt(self) -> Floats:
        """[price]: of the accepted tasks."""
        return self.rationing.weight @ self.errors

    def place(self, doubt: float) -> float:
        """Where so much doubt gets through: an index, or a point between two."""
        return float(np.interp(doubt, self.doubt, np.arange(_PRICES)))

    def gain(self, index: int, rung: int, tasks: Situations) -> Floats:
        """What taking a rung saves on average, after its own price. A free one always saves something."""
        stop = np.minimum(self.terms.accepting(slice(index, index + 1), tasks)[0], self.terms.expert_price)
        gain: Floats = stop - np.interp(tasks.key, self.knots[rung], self.onward[rung][index])
        return np.maximum(gain, np.finfo(float).tiny) if rung < self.free else gain

    def reach(self, index: int, rung: int, tasks: Situations, quantile: float) -> Offsets:
        """How far to climb at once: so far that only this share of such tasks would have stopped sooner."""
        bins, own = self.situations[rung].bins, tasks.bins
        reach = np.full(len(own), rung + 1)
        for code in np.intersect1d(bins, own):
            reach[own == code] = np.quantile(self.last_rung[rung, index, bins == code], quantile, method="lower")
        return reach


def at(place: float, curve: Floats) -> float:
    return float(np.interp(place, np.arange(_PRICES), curve))


def frontier(paths: Paths, rationing: Rationing, expert_price: float) -> Frontier:
    terms, (rungs, size) = _terms(paths, rationing, expert_price), paths.price.shape
    joint, kinds = rationing.claims.joint, rationing.claims.kinds
    questions = zip(paths.belief, rationing.choice, joint.spans, strict=True)
    label = [least_loss(belief, choice, rationing.barred[span]) for belief, choice, span in questions]
    chance = np.array(
        [
            expected(one.chances(rationing.decline_rate), paths.belief[one.question], label[one.question])
            for one in kinds
        ]
    )
    situations = Situations.of(
        rationing, joint.whole(label), np.where(paths.has_labels, np.tensordot(rationing.weight, chance, 1), np.inf)
    )
    knots: list[Floats] = []
    onward: list[Floats] = []
    last_rung, is_accepted = np.empty((rungs, _PRICES, size), np.int8), np.empty((rungs + 1, _PRICES, size), bool)
    cost, last = np.zeros((_PRICES, size)), np.full((_PRICES, size), rungs)
    end = last.copy()  # Where each path stops, from its own position.
    for rung in range(rungs, -1, -1):
        stop = np.minimum(terms.accepting(slice(None), situations[rung]), terms.expert_price)
        is_accepted[rung], goes_on = stop < terms.expert_price, np.zeros(stop.shape, bool)
        if rung < rungs:
            cost, last_rung[rung] = cost + paths.price[rung], last
            keys, mean, between = _regress(situations[rung], cost)
            knots.insert(0, keys)
            onward.insert(0, mean)
            goes_on = (between < stop) | (rung < paths.free)
        cost, last = np.where(goes_on, cost, stop), np.where(goes_on, last, rung)
        end[:, paths.position == rung] = last[:, paths.position == rung]

    groups = np.arange(rationing.exposed.shape[1])[:, None]
    spend, accepted = np.zeros((2, len(groups), _PRICES))
    errors, paid = np.zeros((len(chance), _PRICES)), np.zeros(size)
    for rung in range(rungs + 1):
        ending, member = (end == rung) * paths.weight, situations.group[rung] == groups
        spend += (member * paid) @ ending.T
        ending *= is_accepted[rung]
        accepted, errors = accepted + member @ ending.T, errors + chance[:, rung] @ ending.T
        paid += paths.price[rung] * (paths.position <= rung) if rung < rungs else 0
    errors = np.maximum.accumulate(errors, axis=1)
    return Frontier(rationing, terms, spend, accepted, errors, knots, onward, last_rung, situations, paths.free)


def _terms(paths: Paths, rationing: Rationing, expert_price: float) -> ClosingCosts:
    saved = expert_price * np.maximum(1 - rationing.by_group(rationing.check_rate), 0.01)
    net = float(saved.max())
    cheapest = paths.price[paths.price > 0].min(initial=net)
    dearest = max(_DEAREST, 2 * paths.weight.sum() / max(rationing.total, 1e-3))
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
