"""The job's policy, in the one loop, on simulated sources."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from crowdcost.core.sources import Source
from crowdcost.policy.certify.policy import Certify
from crowdcost.policy.history import JobState
from crowdcost.policy.loop import buy
from crowdcost.policy.orders import Answers
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.specification.target import Target

EXPERT = Source("expert", price=1.0, expert=True)
CROWD = Source("crowd", price=0.04, max_overlap=7)
USUAL = Certify(risk=0.05)
WORKERS = 20


@dataclass
class Market:
    """`accuracy(source, worker, task, round)` gives the chance that each label is right."""

    truth: np.ndarray
    sources: tuple
    accuracy: object
    confidence: object = None
    seed: int = 0

    def __post_init__(self):
        self.rng, self.rounds, self.blocked = np.random.default_rng(self.seed), 0, set()
        self.heard = [set() for _ in self.truth]

    def fill(self, order):
        self.blocked |= set(order.blocked.tolist())
        worker = np.array([self._worker(*row) for row in zip(order.task, order.source, strict=True)], np.int32)
        chance = self.accuracy(order.source, worker, order.task, self.rounds)
        is_right = (self.rng.random(len(worker)) < chance) | (worker < 0)
        self.rounds += 1
        confidence = self.confidence and self.confidence(is_right + self.rng.normal(0, 0.4, len(worker)))
        return Answers(order.task, order.source, worker, self.truth[order.task] ^ ~is_right, confidence)

    def _worker(self, task, source):
        if not self.sources[source].is_pool:
            return -1 if self.sources[source].expert else source
        worker = self.rng.choice(sorted(set(range(WORKERS)) - self.heard[task] - self.blocked))
        self.heard[task].add(worker)
        return worker


def start(accuracy, sources=(CROWD, EXPERT), tasks=2000, seed=0, confidence=None, target=0.05):
    truth = np.random.default_rng([seed, 1]).integers(2, size=tasks).astype(np.int32)
    state = JobState.empty(np.ones(tasks, bool), ErrorKinds.of([Target.error(2, target)]), sources, seed)
    return Market(truth, sources, accuracy, confidence, seed), state


def run(accuracy, policy=USUAL, **world):
    market, state = start(accuracy, **world)
    return buy(policy, market, state), market


def steady(*rates):
    return lambda source, *_: np.array([*rates, 1.0])[source]


def test_a_good_crowd_costs_far_less_than_experts_and_what_was_quoted():
    state, _ = run(steady(0.85))
    quote = next(order.quote for order in state.orders if order.stage == "labels")
    assert state.standing.is_certified
    assert quote.low <= state.spent <= quote.high
    assert state.spent < 0.35 * 2000
    assert state.orders[-1].drifts == ()


def test_a_crowd_that_guesses_is_dropped_after_the_pilot():
    state, _ = run(steady(0.5), target=0.02, sources=(replace(CROWD, price=0.1), EXPERT))
    assert state.standing.is_certified
    assert state.spent < 1.05 * 2000


@pytest.mark.parametrize("rounds", [4, 6, 12])
def test_it_keeps_near_the_rounds_aimed_for(rounds):
    state, _ = run(steady(0.8), Certify(0.05, rounds=rounds))
    assert len(state.orders) <= rounds + 1


@pytest.mark.parametrize("tasks", [300, 20_000])
@pytest.mark.parametrize("price", [0, 0.01, 0.3])
def test_the_quote_comes_within_the_largest_pilot(tasks, price):
    market, state = start(steady(0.8), (Source("judge", price=price), EXPERT), tasks, target=0.1)
    while (order := USUAL.order(state)).stage == "pilot":
        state = state.after(order, market.fill(order))
    assert order.quote
    assert 0 < state.asked.any(axis=0).sum() <= max(400, tasks / 20)


def test_an_easy_job_gets_a_smaller_pilot():
    def pilot(rate, target):
        state, _ = run(steady(rate), target=target, sources=(Source("judge", price=0.02), EXPERT), tasks=10_000)
        return sum((order.source == 1).sum() for order in state.orders if order.stage == "pilot")

    assert pilot(0.99, 0.2) < 0.6 * pilot(0.7, 0.05)


def test_workers_who_go_bad_are_named_and_the_quote_rises():
    def accuracy(source, worker, task, number):
        return np.where((worker < 8) & (number >= 2), 0.3, 0.85)

    state, _ = run(accuracy, tasks=4000)
    (drift,) = state.orders[-1].drifts
    assert drift.round == 2
    assert drift.after < drift.before - 0.1
    assert set(drift.workers) == set(range(8))
    assert next(order for order in state.orders if order.drifts).quote.cost > state.orders[2].quote.cost
    assert state.standing.is_certified


def test_a_judge_that_goes_bad_shows_against_the_experts():
    sources = (Source("judge", price=0.01), EXPERT)
    state, _ = run(lambda source, worker, task, number: 0.95 if number < 2 else 0.6, sources=sources, tasks=4000)
    assert [(drift.source, drift.against) for drift in state.orders[-1].drifts] == [(0, "expert")]


def test_weak_workers_are_kept_out_only_where_the_source_allows():
    def accuracy(source, worker, task, number):
        return np.where(worker < 4, 0.45, 0.88)

    assert run(accuracy, sources=(replace(CROWD, can_block=True), EXPERT))[1].blocked == set(range(4))
    assert run(accuracy)[1].blocked == set()


def test_a_cascade_asks_the_cheap_judges_first_and_leaves_out_the_useless():
    prices = {"cheap": 0.004, "also cheap": 0.005, "useless": 0.1, "good": 0.15}
    sources = (*(Source(name, price=price) for name, price in prices.items()), EXPERT)
    state, _ = run(steady(0.88, 0.88, 0.5, 0.97), target=0.04, sources=sources, tasks=6000)
    cheap, also_cheap, useless, good, expert = state.paid / 6000
    assert min(cheap, also_cheap) > 0.95
    assert useless < 0.07  # Only the pilot asked it.
    assert 0.1 < good < 0.7
    assert expert < 0.2


def test_confidence_saves_money_on_any_scale():
    def cost(confidence):
        return run(steady(0.8), sources=(Source("judge", price=0.001), EXPERT), confidence=confidence)[0].spent

    plain = cost(lambda score: score)
    assert plain < 0.6 * cost(None)
    assert cost(lambda score: 100 * np.exp(score)) == plain
    assert cost(lambda score: -score) == plain


def test_a_small_raise_keeps_the_bound_and_a_large_one_buys_labels_again():
    policy = Certify(0.05, budget=200, rounds=5)
    stopped, market = run(steady(0.8), policy, target=0.03)
    assert stopped.standing.by_sample[0].checks
    assert stopped.votes.overlap.min() > 0
    corrected = buy(replace(policy, budget=215), market, stopped)
    assert 214 <= corrected.spent <= 215
    assert corrected.standing.by_sample[0].checks == stopped.standing.by_sample[0].checks
    assert corrected.standing.rates < stopped.standing.rates
    done = buy(replace(policy, budget=None), market, corrected)
    assert done.standing.is_certified
    assert done.paid[0] > 1.5 * stopped.paid[0]


def test_with_no_experts_it_buys_for_the_target_and_proves_nothing():
    lax, strict = (run(steady(0.8), target=target, sources=(CROWD,))[0] for target in (0.3, 0.1))
    assert lax.votes.overlap.min() > 0
    assert strict.spent > 2 * lax.spent
    assert strict.standing.unproven == 2000
