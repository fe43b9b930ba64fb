"""Which sources to ask, and for how many tasks, so that their labels and the experts' answers cost least together.

With the share `left` of a group's variance `V` unexplained, `n` answers in a frame of `M` of its `N` tasks give its
rate the variance `V left (1/n - 1/M) + V (1/M - 1/N)`. So a frame some times the size of the sample brings most of
what the labels can, however many tasks there are.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets, Votes
from crowdcost.policy.certify.evidence import Evidence
from crowdcost.policy.history import JobState
from crowdcost.policy.measure.sizing import Aim
from crowdcost.policy.measure.steadiness import is_steady
from crowdcost.policy.source_choice import Chosen, stepwise
from crowdcost.proof.rates.design import Design
from crowdcost.proof.rates.groups import Groups

# The shares of a group that a frame may have. They are far apart, so that it seldom grows.
FRAMES: Floats = np.exp2(-np.arange(20.0))
_LEAST_FRAME = 2  # Times the sample. In a smaller frame, the sample could run out of tasks.
_DEEPEST = 3  # Labels from one pool. Further ones add little to a mean.
_LEAST_PRICE = 1e-4  # Of an expert's answer. Even a free label takes time.
_MOST_FOR_TRIALS = 0.5  # Of an expert's answer: what labels for the same task may cost, only to try their sources.
_HOPE = 2  # A source is tried for as long as it would pay if it were so many standard errors better.
_WIDEST_CLASSES = 10  # The others' intervals are narrower anyway.

Seat: TypeAlias = tuple[int, int]  # A source, and which of a task's labels from it.


class Plan(NamedTuple):
    seats: Chosen
    frame: Floats  # [group]
    answers: Floats  # [group]: how many more.
    cost: float  # Of those and the labels, in experts' answers.


@dataclass(frozen=True, eq=False, kw_only=True)
class Panels:
    """`content` has what the learner makes of the `sampled` tasks, and `variance` is each group's largest."""

    state: JobState
    evidence: Evidence
    is_earlier: Flags  # [row]: the label is from before the coins, and so serves for nothing.
    groups: Groups
    design: Design
    coin: Floats
    aim: Aim
    sampled: Offsets
    content: Floats
    variance: Floats
    frames: Floats
    most_for_labels: float  # In experts' answers.

    @cached_property
    def seats(self) -> list[Seat]:
        """The cheapest first. Those of a source that sells no more may be filled already."""
        state = self.state
        is_heard = np.isin(np.arange(len(state.sources)), self.evidence.sources_of(~self.is_earlier))
        codes = [
            code for code in np.argsort(state.prices, kind="stable") if code in state.cheap_sources or is_heard[code]
        ]
        steady = [int(code) for code in codes if is_steady(state, self.evidence, self.groups, code)]
        return [(code, turn) for code in steady for turn in range(min(state.sources[code].max_overlap, _DEEPEST))]

    def best(self, *, may_buy: bool = True) -> Plan:
        """Unless it `may_buy`, only labels that are in hand count."""

        def plan(seats: Chosen) -> Plan:
            return self._plan(seats, self._left(seats), may_buy=may_buy)

        def larger(seats: Chosen) -> list[Chosen]:
            return [(*seats, seat) for seat in self._next_seats(seats)]

        found = stepwise((), larger, lambda seats: plan(seats).cost)
        return min(plan(()), plan(found), key=lambda one: one.cost)

    def trials(self, plan: Plan) -> Chosen:
        """The seats outside the plan that may yet prove to pay, and that the drawn tasks should therefore fill."""
        left, chosen, price = self._left(plan.seats), list[int](), 0.0
        for seat in self._next_seats(plan.seats):
            tried = int(self._has_label[seat][self.sampled].sum())
            correlation = math.sqrt(max(1 - self._left((*plan.seats, seat)) / left, 0)) if left else 0
            hoped = min(correlation + _HOPE / math.sqrt(tried), 1) if tried else 1
            if self._plan((*plan.seats, seat), left * (1 - hoped**2), may_buy=True).cost < plan.cost:
                price += self._prices[seat]
                if price <= _MOST_FOR_TRIALS and self.seats[seat][0] in self.state.cheap_sources:
                    chosen.append(seat)
        return tuple(chosen)

    def frame_chance(self, plan: Plan) -> Floats:
        """[task]: as in `Design`. A task that has had a chance to be drawn had one to be in the frame."""
        chance = np.maximum(plan.frame[self.groups.code], self.design.chance)
        return np.where((self.coin < chance) & (self.groups.code != UNKNOWN), chance, 0)

    def missing(self, seats: Chosen, among: Flags) -> tuple[Offsets, Offsets]:
        """The task and the source of each label that those seats lack."""
        seat, task = np.nonzero(~self._has_label[list(seats)] & among)
        order = np.argsort(self.coin[task], kind="stable")  # So an order that is cut short still fills a frame.
        return task[order], np.array([self.seats[one][0] for one in seats], np.int64)[seat[order]]

    def votes(self, plan: Plan) -> Votes:
        """Without the labels that only tried a source. A task has those because it was drawn."""
        return self.evidence.votes.keep_rows(self.is_earlier | self._is_in(plan.seats))

    def _next_seats(self, seats: Chosen) -> list[int]:
        is_open = (turn == 0 or place - 1 in seats for place, (_, turn) in enumerate(self.seats))
        return [place for place, is_so in enumerate(is_open) if is_so and place not in seats]

    def _plan(self, seats: Chosen, left: float, *, may_buy: bool) -> Plan:
        tasks, so_far = self._sizes
        frames = self.frames if seats else self.frames[:1]
        framed, variance = frames[:, None] * tasks, self.variance
        room = self.aim.variance + variance / tasks - variance * (1 - left) / framed
        needed = np.where(room > 0, variance * left / np.maximum(room, np.finfo(float).tiny ** 0.5), np.inf)
        alone = variance / (self.aim.variance + variance / tasks)
        needed = np.maximum(needed, np.minimum(self.aim.least_chance(tasks) * tasks, alone))
        has_room = (_LEAST_FRAME * np.maximum(needed, so_far) <= framed) | (framed == tasks)
        answers = np.where(has_room, np.maximum(needed - so_far, 0), np.inf)
        labels = np.zeros_like(answers)
        for seat in seats:
            is_for_sale = may_buy and self.seats[seat][0] in self.state.cheap_sources
            lacking = self._lacking[seat]
            labels += self._prices[seat] * lacking if is_for_sale else np.where(lacking, np.inf, 0)
        # A frame that the money cannot fill is of no use.
        is_free = not self.state.prices[[self.seats[seat][0] for seat in seats]].any()
        costs = answers + np.where(is_free | (labels <= self.most_for_labels / len(tasks)), labels, np.inf)
        best, group = costs.argmin(axis=0), np.arange(len(tasks))
        return Plan(seats, frames[best], answers[best, group], float(costs[best, group].sum()))

    @cached_property
    def _sizes(self) -> tuple[Offsets, Offsets]:
        """[group]: its tasks, and those drawn."""
        members = self.groups.members
        return np.array([len(task) for task in members]), np.array([self.design.is_drawn[own].sum() for own in members])

    @cached_property
    def _prices(self) -> Floats:
        """[seat]: in experts' answers."""
        state = self.state
        return np.array([max(state.prices[code] / state.expert_price, _LEAST_PRICE) for code, _ in self.seats])

    @cached_property
    def _has_label(self) -> Flags:
        """[seat, task]: or its source has none to give."""
        own = len(self.coin)
        return np.array([self.state.asked[code, :own] > turn for code, turn in self.seats], bool).reshape(-1, own)

    @cached_property
    def _lacking(self) -> list[Offsets]:
        """[seat][frame, group]: how many labels it would take."""
        first = np.where(self.design.is_drawn, 0, self.coin)
        return [
            np.array([np.searchsorted(np.sort(first[task][~has[task]]), self.frames) for task in self.groups.members]).T
            for has in self._has_label
        ]

    @cached_property
    def _seat_of_row(self) -> Offsets:
        votes, source = self.evidence.votes, self.evidence.source
        seat = np.full((len(self.state.sources), _DEEPEST + 1), UNKNOWN)
        for place, (code, turn) in enumerate(self.seats):
            seat[code, turn] = place
        found: Offsets = seat[source[votes.worker], np.minimum(votes.turn_in(source), _DEEPEST)]
        return found

    def _is_in(self, seats: Chosen) -> Flags:
        """[row]"""
        return np.isin(self._seat_of_row, seats)

    def _left(self, seats: Chosen) -> float:
        """The share of the variance within groups that a regression leaves, with Akaike's allowance for its fit."""
        products, size = self._products, len(self.sampled)
        if not products[0, 0]:
            return 1.0
        used = [place for place in (1, 2, *(3 + seat for seat in seats)) if products[place, place]]
        weights = np.linalg.lstsq(products[np.ix_(used, used)], products[used, 0])[0]
        left = 1 - weights @ products[used, 0] / products[0, 0]
        return float(np.clip(left * (1 + 2 * len(used) / size), 0, 1))

    @cached_property
    def _products(self) -> Floats:
        """Of the answers, the content, the earlier labels and each seat's, with one another."""
        task, joint = self.sampled, self.state.error_kinds.joint
        if not len(task):
            return np.zeros((1, 1))
        answers = joint.indicators(self.state.votes.expert[task])
        widest = np.argsort(-answers.var(axis=0), kind="stable")[:_WIDEST_CLASSES]
        votes, place = self.evidence.votes, np.full(self.evidence.votes.tasks, UNKNOWN)
        place[task] = np.arange(len(task))
        weight, group = 1 / self.design.chance[task], self.groups.code[task]

        def centred(table: Floats, has_one: Flags) -> Floats:
            sums = np.zeros((len(self.groups.names), len(widest)))
            np.add.at(sums, group, (weight * has_one)[:, None] * table)
            means = sums / np.maximum(np.bincount(group, weight * has_one, len(sums)), 1)[:, None]
            return np.ravel((np.sqrt(weight) * has_one)[:, None] * (table - means[group]))

        def shares(is_counted: Flags) -> Floats:
            row = np.flatnonzero(is_counted & (place[votes.task] != UNKNOWN))
            table, labels = np.zeros((len(task), len(widest))), np.bincount(place[votes.task[row]], minlength=len(task))
            np.add.at(table, place[votes.task[row]], joint.indicators(votes.label[row])[:, widest])
            return centred(table / np.maximum(labels, 1)[:, None], labels > 0)

        everyone = np.ones(len(task), bool)
        columns = [centred(answers[:, widest], everyone), centred(self.content[:, widest], everyone)]
        columns += [shares(self.is_earlier), *(shares(self._is_in((seat,))) for seat in range(len(self.seats)))]
        return np.array(columns) @ np.array(columns).T
