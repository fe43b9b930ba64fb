"""The policy that runs a job: a pilot, rounds of labels and spot checks, and experts for what is left."""

import math
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import Flags
from crowdcost.policy.certify.allowances import likely_in_reach
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel, one_thread
from crowdcost.policy.certify.pilot import first_step, second_step
from crowdcost.policy.certify.proving import needs_repair, next_round, repair
from crowdcost.policy.certify.unproven import by_forecast, corrections, wind_down
from crowdcost.policy.defaults import USUAL_ROUNDS
from crowdcost.policy.history import SLACK, JobOrder, JobState, Quote
from crowdcost.proof.certificate import next_sample_risk, risk_left

_SAMPLE_RISK = 0.1  # With a budget, the rule leaves this part of the risk for samples, in case the money runs out.
_ROUNDS_FOR_STEPS = 10  # With fewer, the pilot is one order.
_LEAST_RAISE = 0.25  # Of the money spent.
_LEAST_CHANCE = 0.25  # Of reaching the target within the budget. Below it, the job gives the target up.


@dataclass(frozen=True)
class Certify:
    """Proves the state's claims. The proof may fail with a chance of `risk`.

    It aims to need no more than so many `rounds`.
    """

    risk: float
    budget: float | None = None
    rounds: int = USUAL_ROUNDS

    def order(self, state: JobState) -> JobOrder | None:
        if not state.standing.is_in_reach():
            return None
        last = state.orders[-1] if state.orders else None
        money = math.inf if self.budget is None else max(self.budget * (1 + SLACK / 2) - state.spent, 0)
        is_open = state.offered & ~state.standing.accepted & state.is_unasked
        is_raised = last is not None and (self.budget or math.inf) > (last.budget or math.inf)
        if last and last.stage == "sample" and not _starts_again(state, is_open, money, is_raised):
            order = corrections(state, is_open, money) if is_raised else None
            return order and replace(last, task=order.task, source=order.source, frozen=None, budget=self.budget)
        if state.expert is not None and not is_open.any() and not needs_repair(state.standing):
            return None
        # Where labels cannot save anything, the rest goes to the experts.
        is_settled = state.standing.is_closed or _allows_none(state) or not state.cheap_sources or not is_open.any()
        is_settled &= state.expert is not None and state.expert_price * int(is_open.sum()) <= money
        if not is_settled and (pilot := first_step(state, money, in_steps=self.rounds >= _ROUNDS_FOR_STEPS)):
            return replace(pilot, budget=self.budget, drifts=last.drifts if last else ())
        with one_thread():
            fitted = FittedModel.of(state, self.rounds)
            if state.expert is None:
                order = by_forecast(fitted, money)
            elif not is_open.any():
                order = repair(fitted, money)
            elif not likely_in_reach(fitted):
                order = None
            elif is_settled:
                order = state.last_for_experts(np.flatnonzero(is_open))
            else:
                order = self._round(fitted, is_open, money)
        return order and replace(order, budget=self.budget, drifts=fitted.drifts, blocked=fitted.blocked)

    def _round(self, fitted: FittedModel, is_open: Flags, money: float) -> JobOrder:
        state, price = fitted.state, fitted.state.expert_price
        past = [order.frozen for order in state.orders]
        risk = risk_left(self.risk, past) * (1 if self.budget is None else 1 - _SAMPLE_RISK)
        forecast = CostForecast.of(fitted, is_open, risk)
        is_over = state.standing.is_closed
        rest = np.array([price * len(forecast.task)]) if is_over else forecast.scenarios
        low, cost, high = (state.spent + np.quantile(rest, [0.05, 0.5, 0.95])).tolist()
        quote = Quote(cost, low, high)
        if self.rounds >= _ROUNDS_FOR_STEPS and (more := second_step(forecast, high - state.spent, money)):
            return replace(more, quote=quote)
        is_in_reach = not is_over and np.quantile(rest, _LEAST_CHANCE) <= money
        order = next_round(forecast, cost, money) if is_in_reach else None
        if order is None:
            fitted, costs = forecast.without_checks(is_open)
            order = wind_down(fitted, forecast.task, costs, next_sample_risk(self.risk, past), money)
            if order.frozen:  # A job that goes on gets little back from a sample.
                quote = Quote(*(amount + price * int(order.frozen.checked.sum()) for amount in (cost, low, high)))
        return replace(order, quote=quote)


def _allows_none(state: JobState) -> bool:
    """Whether every label could be an error that no task may have."""
    tasks, claims = int(state.offered.sum()), state.claims
    is_forbidden = np.any([claim.charge > claim.target.limit * tasks for claim in claims.claims], axis=0)
    return claims.covers_a_question(np.asarray(claims.exposed[is_forbidden].any(axis=0)))


def _starts_again(state: JobState, is_open: Flags, money: float, is_raised: bool) -> bool:
    """That gives up the last sample's bound, so it takes enough money for a better one, or for missing labels."""
    if (is_open & (state.votes.overlap == 0)).any():
        return is_raised or first_step(state, money, in_steps=False) is not None
    return is_raised and money >= min(_LEAST_RAISE * state.spent, state.expert_price * int(is_open.sum()))
