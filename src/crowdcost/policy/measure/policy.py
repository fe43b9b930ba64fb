"""The policy that measures rates: a pilot, labels where they pay, and the experts' answers until the margin is met."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets
from crowdcost.policy.certify.evidence import Evidence
from crowdcost.policy.certify.fitted_model import one_thread
from crowdcost.policy.history import JobOrder, JobState, Purpose, Quote, quote_from
from crowdcost.policy.measure.guessing import Guesser
from crowdcost.policy.measure.panel import FRAMES, Panels, Plan
from crowdcost.policy.measure.sizing import Aim, Queue
from crowdcost.proof.rates.design import Design, Draw, Guess
from crowdcost.proof.rates.drawing import first_draw
from crowdcost.proof.rates.estimator import Rows
from crowdcost.proof.rates.groups import Groups

_MOST_OF_BUDGET = 0.5  # For the pilot. Its answers all count, but a guess would have placed the rest better.
_LEAST_STEP = 0.03  # Of a group's answers so far. Fewer are not worth a round.
_LAST_CHANCE = 0.9  # With which the last round that the job aims for is to be enough.
_LEAST_SAVING = 0.02  # Of the whole cost: what a round of labels must save.
_SPREAD_OF_GUESSES = 0.15  # How far a sample may be off its forecast for what the guesses will be worth, in logarithms.
_SCENARIOS = ndtri(np.linspace(0.01, 0.99, 99))


@dataclass(frozen=True, eq=False, kw_only=True)
class Measure:
    """`start` has what chance the tasks have had without this policy, and `last` is its own latest draw."""

    aim: Aim
    groups: Groups
    start: Design
    last: Draw | None
    budget: float | None
    money_for_labels: float  # What is left of a budget that only labels draw on, as the experts are unpaid.
    has_fixed_price: bool  # For the experts' answers.
    rounds_left: int  # This one included.

    def order(self, state: JobState) -> JobOrder | None:
        """For a job whose margin is not met."""
        money = state.money_left(self.budget)
        with one_thread():
            order = self._owed(state) or self._next(state, money)
        return replace(order, budget=self.budget) if order else None

    def quote_to_go_on(self, state: JobState) -> Quote | None:
        order = replace(self, budget=None).order(state)
        return order.quote if order else None

    def _owed(self, state: JobState) -> JobOrder | None:
        """Drawn tasks whose orders were cancelled, or whose answers no longer hold."""
        is_drawn = self.last.design.is_drawn if self.last else self.start.is_drawn
        task = np.flatnonzero(is_drawn & state.is_unasked[: len(is_drawn)])
        return JobOrder(task, state.expert_codes(task), stage="experts") if len(task) else None

    def _next(self, state: JobState, money: float) -> JobOrder | None:
        if not state.affordable(money):
            return None
        draw = self.last or first_draw(self.start, self.groups, state.coin_seed)
        if not draw.design.is_sampled:
            return self._pilot(state, draw, money)
        guesser = Guesser.of(state)
        panels = self._panels(state, draw, guesser)
        in_hand, plan = panels.best(may_buy=False), panels.best()
        if labels := self._labels(panels, plan, in_hand, money):
            return labels
        frame_chance = panels.frame_chance(in_hand)
        votes = panels.votes(in_hand)
        if guesser.reads_content or len(votes.label):
            guess = guesser.guess(votes, panels.evidence.source, self.groups.code, frame_chance > 0)
        else:
            guess = Guess.none(len(frame_chance), state.error_kinds.joint)
        draw = replace(draw, design=replace(draw.design, frame_chance=frame_chance, guess=guess))
        return self._answers(panels, in_hand, draw, money)

    def _pilot(self, state: JobState, draw: Draw, money: float) -> JobOrder | None:
        """Every task of a group has the same chance. The sources that could pay label the same tasks."""
        panels = self._panels(state, draw, None)
        trials, queues = panels.trials(panels.best(may_buy=False)), self._queues(state, draw)
        sizes = np.array([min(self.aim.first_answers(queue.rows.tasks), len(queue)) for queue in queues])
        price = state.expert_price + sum(state.prices[panels.seats[seat][0]] for seat in trials)
        if price * sizes.sum() > _MOST_OF_BUDGET * money:
            fewest = min(int(np.count_nonzero(sizes)), state.affordable(money))
            sizes = _shared_out(sizes, max(int(_MOST_OF_BUDGET * money / price), fewest))
        return self._drawing(panels, draw, queues, sizes, trials, money, stage="pilot") if sizes.any() else None

    def _labels(self, panels: Panels, plan: Plan, in_hand: Plan, money: float) -> JobOrder | None:
        """They get a round of their own, so that they can say which tasks the experts should see."""
        state = panels.state
        if plan.cost * state.expert_price > money:
            # The margin is out of reach. Labels pay only if they do at the margin that the money can buy.
            wider = self.aim.margin * math.sqrt(plan.cost * state.expert_price / money)
            affordable = replace(panels, aim=replace(self.aim, margin=min(wider, 0.5)))
            whole, (plan, in_hand) = plan, (affordable.best(), affordable.best(may_buy=False))
        else:
            whole = plan
        task, source = panels.missing(plan.seats, panels.frame_chance(plan) > 0)
        order = JobOrder(task, source, stage="labels")
        is_worth_a_round = in_hand.cost - plan.cost > _LEAST_SAVING * (plan.cost + len(panels.sampled))
        is_in_time = self.rounds_left > 2 or (self.rounds_left > 1 and not in_hand.seats)
        if not (len(task) and is_worth_a_round and is_in_time) or state.price_of(order) > _MOST_OF_BUDGET * money:
            return None
        spread = math.hypot(2 * _SPREAD_OF_GUESSES, len(panels.sampled) ** -0.5)
        labels = state.expert_price * (whole.cost - whole.answers.sum())
        return replace(order, quote=self._quote(panels, labels, whole.answers.sum(), spread), labels_ahead=labels)

    def _answers(self, panels: Panels, plan: Plan, draw: Draw, money: float) -> JobOrder | None:
        """A part of what seems needed while there are rounds to spare, and rather too much in the last."""
        state, queues = panels.state, [queue.tilted() for queue in self._queues(panels.state, draw)]
        needs = np.array([queue.needed(self.aim.margin) for queue in queues])
        drawn = np.array([queue.drawn for queue in queues])
        spreads = np.array([queue.spread(need) for queue, need in zip(queues, needs, strict=True)])
        boldness = ndtri(min(1 / max(self.rounds_left, 1), _LAST_CHANCE))
        sizes = np.maximum((drawn + needs) * np.exp(boldness * spreads) - drawn, _LEAST_STEP * drawn)
        sizes = np.ceil(np.maximum(sizes, needs / 2)) * (needs > 0)
        sizes = np.minimum(sizes, [len(queue) for queue in queues]).astype(int)
        trials = panels.trials(plan) if self.rounds_left > 2 else ()
        # A round counts only once it is whole, so one whose price is an estimate must not go near the budget.
        most = state.affordable(money) if self.has_fixed_price else max(state.affordable(money / 2), 1)
        if needs.sum() > most:
            sizes, trials = _narrowest(queues, needs, most), ()
        elif sizes.sum() > most:
            sizes = needs
        order = self._drawing(panels, draw, queues, sizes, trials, money, stage="experts")
        if not sizes.any() and any(queue.margin(0) > self.aim.margin for queue in queues):
            return None
        spread = np.linalg.norm(spreads * (drawn + needs)) / max((drawn + needs).sum(), 1)
        spread = math.hypot(spread, _SPREAD_OF_GUESSES * needs.sum() / max((drawn + needs).sum(), 1))
        labels = state.price_of(order) - state.expert_price * sizes.sum()
        return replace(order, quote=self._quote(panels, labels, np.maximum(needs, sizes).sum(), spread, sizes.sum()))

    def _drawing(
        self,
        panels: Panels,
        draw: Draw,
        queues: list[Queue],
        sizes: Offsets,
        trials: tuple[int, ...],
        money: float,
        *,
        stage: Purpose,
    ) -> JobOrder:
        """Raise each group's chances until so many more of its tasks are drawn."""
        state, design = panels.state, draw.design
        chance, is_drawn = design.chance.copy(), design.is_drawn.copy()
        for task, queue, size in zip(self.groups.members, queues, sizes, strict=True):
            is_framed = queue.rows.row != UNKNOWN
            chance[task[is_framed]] = queue.chance(size)[queue.rows.row[is_framed]]
            is_drawn[task[queue.first(size)]] = True
        task = np.flatnonzero(is_drawn & ~design.is_drawn & state.is_unasked[: len(is_drawn)])
        draw = replace(draw, design=replace(design, chance=chance, is_drawn=is_drawn), is_first=self.last is None)
        order = JobOrder(task, state.expert_codes(task), stage=stage, draw=draw)
        tried, source = panels.missing(trials, is_drawn & (chance < 1))
        both = replace(order, task=np.concatenate((task, tried)), source=np.concatenate((order.source, source)))
        return both if state.price_of(both) <= money else order

    def _quote(self, panels: Panels, labels: float, answers: float, spread: float, least: int = 0) -> Quote:
        """Of `labels` that cost so much, and about so many more `answers`."""
        state, so_far = panels.state, len(panels.sampled)
        most = int((state.offered & state.is_unasked).sum())
        scenarios = np.clip((so_far + answers) * np.exp(spread * _SCENARIOS) - so_far, min(least, most), most)
        return quote_from(state.spent + labels, state.expert_price * scenarios)

    def _queues(self, state: JobState, draw: Draw) -> list[Queue]:
        joint = state.error_kinds.joint
        return [
            Queue(Rows.of(task, draw.design, state.reference, joint), draw.coin[task], self.aim)
            for task in self.groups.members
        ]

    def _panels(self, state: JobState, draw: Draw, guesser: Guesser | None) -> Panels:
        design, evidence = draw.design, Evidence.of(state)
        is_sampled: Flags = design.is_drawn & (design.chance < 1)
        sampled = np.flatnonzero(is_sampled & (state.votes.expert[: len(is_sampled)] != UNKNOWN))
        own = (number for number, (order, _) in enumerate(state.rounds) if isinstance(order, JobOrder))
        return Panels(
            state=state,
            evidence=evidence,
            is_earlier=evidence.round < next(own, len(state.rounds)),
            groups=self.groups,
            design=design,
            coin=draw.coin,
            aim=self.aim,
            sampled=sampled,
            content=guesser.by_content(sampled) if guesser else np.empty(0),
            variance=self._variances(state, sampled, design),
            frames=FRAMES[:1] if draw.has_checks else FRAMES,
            most_for_labels=self.money_for_labels / state.expert_price if state.expert_price else math.inf,
        )

    def _variances(self, state: JobState, sampled: Offsets, design: Design) -> Floats:
        """[group]: the largest of its classes', with one more answer for each and one against."""
        found, joint = [], state.error_kinds.joint
        for group in range(len(self.groups.names)):
            task = sampled[self.groups.code[sampled] == group]
            weight = 1 / design.chance[task]
            counts = weight @ joint.indicators(state.votes.expert[task]) * len(task) / max(weight.sum(), 1)
            rates = (counts + 1) / (len(task) + 2)
            found.append((rates * (1 - rates)).max())
        return np.array(found)


def _shared_out(sizes: Offsets, total: int) -> Offsets:
    """So many in all, as evenly as these `sizes` allow."""
    turn = np.concatenate([np.arange(size) for size in sizes])
    group = np.repeat(np.arange(len(sizes)), sizes)
    return np.bincount(group[np.argsort(turn, kind="stable")[:total]], minlength=len(sizes))


def _narrowest(queues: list[Queue], needs: Offsets, total: int) -> Offsets:
    """So many answers in all, each for the group whose interval is then widest. A width falls as the root of them."""
    widths = [
        queue.margin(0) * np.sqrt((queue.drawn + 1) / (queue.drawn + 1 + np.arange(need)))
        for queue, need in zip(queues, needs, strict=True)
    ]
    group = np.repeat(np.arange(len(needs)), needs)
    return np.bincount(group[np.argsort(-np.concatenate(widths), kind="stable")[:total]], minlength=len(needs))
