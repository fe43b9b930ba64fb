"""The policy that runs a job: a pilot, rounds of labels and spot checks, and experts for what is left."""

import math
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import Flags
from crowdcost.policy.certify.allowances import likely_in_reach
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel, one_thread
from crowdcost.policy.certify.pilot import first_step, second_step
from crowdcost.policy.certify.proving import further_checks, needs_repair, next_round, repair
from crowdcost.policy.certify.unproven import by_forecast, corrections, wind_down
from crowdcost.policy.defaults import USUAL_ROUNDS
from crowdcost.policy.history import JobOrder, JobState, Quote, quote_from
from crowdcost.proof.certificate import next_sample_risk, risk_left

PILOTQ = 0.95
_STAGES = 3
_SAMPLE_RISK = 0.1  # With a budget, the rule leaves this part of the risk for samples, in case the money runs out.
_ROUNDS_FOR_STEPS = 10  # With fewer, the pilot is one order.
_LEAST_RAISE = 0.25  # Of the money spent.
_LEAST_CHANCE = 0.25  # Of reaching the target within the budget. Below it, the job gives the target up.


@dataclass(frozen=True)
class Certify:
    """Proves the state's targets. The proof may fail with a chance of `risk`.

    It aims to need no more than so many `rounds`.
    """

    risk: float
    budget: float | None = None
    rounds: int = USUAL_ROUNDS

    def order(self, state: JobState) -> JobOrder | None:
        """First the cases that need no model: the job is over, its budget has stopped it, or it lacks a pilot."""
        if not state.standing.is_in_reach():
            return None
        money = state.money_left(self.budget)
        # Neither accepted nor sent to the experts yet.
        is_undecided = state.offered & ~state.standing.accepted & state.is_unasked
        last = state.orders[-1] if state.orders else None

        if checks := further_checks(state, money):
            return replace(checks, budget=self.budget, drifts=last.drifts if last else ())
        if last and last.is_budget_stop and not _starts_again(state, is_undecided, money, self._is_raised(last)):
            return self._while_stopped(state, last, is_undecided, money)
        if state.expert is not None and not is_undecided.any() and not needs_repair(state.standing):
            return None
        if not _experts_finish(state, is_undecided, money):
            pilot = first_step(state, money, in_steps=self.rounds >= _ROUNDS_FOR_STEPS)
            if pilot is not None:
                return replace(pilot, budget=self.budget, drifts=last.drifts if last else ())

        with one_thread():
            fitted = FittedModel.of(state, self.rounds - _STAGES + 1)
            order = self._by_model(fitted, is_undecided, money)
        if order is None:
            return None
        return replace(order, budget=self.budget, drifts=fitted.drifts, blocked=fitted.blocked)

    def _is_raised(self, last: JobOrder) -> bool:
        return (self.budget or math.inf) > (last.budget or math.inf)

    def _while_stopped(self, state: JobState, last: JobOrder, is_undecided: Flags, money: float) -> JobOrder | None:
        """A raise that is too small to start again buys corrections, which keep the sample's bound and lower it."""
        order = corrections(state, is_undecided, money) if self._is_raised(last) else None
        if order is None:
            return None
        return replace(last, task=order.task, source=order.source, frozen=None, budget=self.budget)

    def _by_model(self, fitted: FittedModel, is_undecided: Flags, money: float) -> JobOrder | None:
        state = fitted.state
        if state.expert is None:
            return by_forecast(fitted, money)
        if not is_undecided.any():
            return repair(fitted, money)
        if not likely_in_reach(fitted):
            return None
        if _experts_finish(state, is_undecided, money):
            return state.last_for_experts(np.flatnonzero(is_undecided))
        return self._round(fitted, is_undecided, money)

    def _round(self, fitted: FittedModel, is_undecided: Flags, money: float) -> JobOrder:
        """Forecast the rest of the job, and then order more of the pilot, a usual round, or the end."""
        state, price = fitted.state, fitted.state.expert_price
        past = [order.frozen for order in state.orders]
        risk = risk_left(self.risk, past) * (1 if self.budget is None else 1 - _SAMPLE_RISK)
        forecast = CostForecast.of(fitted, is_undecided, risk, _STAGES)
        can_accept = not state.standing.is_closed
        rest = forecast.scenarios if can_accept else np.array([price * len(forecast.task)])
        quote = quote_from(state.spent, rest)

        if self.rounds >= _ROUNDS_FOR_STEPS and (pilot := second_step(forecast, float(np.quantile(rest, PILOTQ)), money)):
            return replace(pilot, quote=quote)
        may_afford = np.quantile(rest, _LEAST_CHANCE) <= money
        if can_accept and may_afford and (order := next_round(forecast, quote.cost, money)):
            return replace(order, quote=quote)

        fitted, ahead = forecast.without_checks(is_undecided)
        order = wind_down(fitted, forecast.task, ahead, next_sample_risk(self.risk, past), money)
        # A job that goes on gets little back from a sample, so its price comes on top.
        sample = price * int(order.frozen.checked.sum()) if order.frozen else 0
        return replace(order, quote=Quote(quote.cost + sample, quote.low + sample, quote.high + sample))


def _experts_finish(state: JobState, is_undecided: Flags, money: float) -> bool:
    """Whether cheaper labels can save nothing, and the money lets the experts answer the rest."""
    if state.expert is None or state.expert_price * int(is_undecided.sum()) > money:
        return False
    return state.standing.is_closed or _allows_none(state) or not state.cheap_sources or not is_undecided.any()


def _allows_none(state: JobState) -> bool:
    """Whether every label could be an error that no task may have."""
    tasks, error_kinds = int(state.offered.sum()), state.error_kinds
    is_forbidden = np.any([one.charge > one.target.limit * tasks for one in error_kinds.targets], axis=0)
    return error_kinds.covers_a_question(np.asarray(error_kinds.exposed[is_forbidden].any(axis=0)))


def _starts_again(state: JobState, is_undecided: Flags, money: float, is_raised: bool) -> bool:
    """That gives up the last sample's bound, so it takes enough money for a better one, or for missing labels."""
    if (is_undecided & (state.votes.overlap == 0)).any():
        return is_raised or first_step(state, money, in_steps=False) is not None
    return is_raised and money >= min(_LEAST_RAISE * state.spent, state.expert_price * int(is_undecided.sum()))
