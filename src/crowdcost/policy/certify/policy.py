"""The policy that runs a job: a pilot, rounds of labels and spot checks, and experts for what is left."""

import math
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Floats
from crowdcost.policy.certify.accepting import further_checks, with_acceptance
from crowdcost.policy.certify.allowances import likely_in_reach
from crowdcost.policy.certify.choosing import choose
from crowdcost.policy.certify.corrections import correction_costs, corrections
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel, one_thread
from crowdcost.policy.certify.pilot import first_step, second_step, step_for_other_tasks
from crowdcost.policy.certify.rounds import Rounds
from crowdcost.policy.certify.unproven import by_forecast, wind_down
from crowdcost.policy.defaults import FEW_TASKS, USUAL_ROUNDS
from crowdcost.policy.history import JobOrder, JobState, Quote, quote_from
from crowdcost.proof.certificate import next_sample_risk, risk_left

_SAMPLE_RISK = 0.1  # With a budget, the rule leaves this part of the risk for samples, in case the money runs out.
_LEAST_RAISE = 0.25  # Of the money spent.
_LEAST_CHANCE = 0.25  # Of reaching the target within the budget. Below it, the job gives the target up.


@dataclass(frozen=True)
class Certify:
    """Proves the state's targets. The proof may fail with a chance of `risk`.

    It aims to need no more than so many `rounds`. Its pilot `is_reviewed` if a person compares the sources on it.
    """

    risk: float
    budget: float | None = None
    rounds: int = USUAL_ROUNDS
    is_reviewed: bool = False

    def order(self, state: JobState) -> JobOrder | None:
        if not state.standing.is_in_reach():
            return None
        money = state.money_left(self.budget)
        with one_thread():
            order = self._after_stop(state, money) if state.is_stopped else self._next(state, money)
        return replace(order, budget=self.budget) if order else None

    def quote_to_go_on(self, state: JobState) -> Quote | None:
        """For a job that its budget has stopped short of its targets: the cheaper of the two ways to them."""
        if not state.is_stopped or state.standing.is_certified or not state.standing.is_in_reach():
            return None
        with one_thread():
            fitted = FittedModel.of(state, Rounds(self.rounds))
            return quote_from(state.spent, min(self._ways_on(fitted), key=np.mean))

    def _next(self, state: JobState, money: float) -> JobOrder | None:
        """First the cases that need no model: the job owes checks, is over, or lacks a pilot."""
        is_undecided, rounds = state.is_undecided, Rounds(self.rounds)
        if checks := further_checks(state, money):
            return replace(checks, drifts=state.drifts, learnt=state.orders[-1].learnt)
        if state.expert is not None and not is_undecided.any() and state.standing.is_certified:
            return None
        if not _experts_finish(state, money) and (
            pilot := first_step(state, money, in_steps=rounds.in_steps, is_reviewed=self.is_reviewed)
        ):
            return replace(pilot, drifts=state.drifts)

        fitted = FittedModel.of(state, rounds)
        if state.expert is None:
            order = by_forecast(fitted, money)
        elif not is_undecided.any():
            order = corrections(fitted, self.budget)
        elif not likely_in_reach(fitted):
            order = None
        elif _experts_finish(state, money):
            order = state.last_for_experts(np.flatnonzero(is_undecided))
        else:
            order = step_for_other_tasks(fitted, money) or self._round(fitted, money)
        return replace(order, drifts=fitted.drifts, blocked=fitted.blocked, learnt=fitted.learnt) if order else None

    def _round(self, fitted: FittedModel, money: float) -> JobOrder:
        """Forecast the rest of the job, and then order more of the pilot, a usual round, or the end."""
        state = fitted.state
        forecast = self._forecast(fitted)
        rest = _rest(forecast)
        quote, labels_ahead = quote_from(state.spent, rest), forecast.labels_ahead
        if fitted.rounds.in_steps and (pilot := second_step(forecast, quote.high - state.spent, money)):
            return replace(pilot, quote=quote, labels_ahead=labels_ahead)
        if not state.standing.is_closed and np.quantile(rest, _LEAST_CHANCE) <= money:
            choice = choose(forecast, quote.cost)
            if order := with_acceptance(choice, forecast, money):
                return replace(order, quote=quote, labels_ahead=labels_ahead)

        fitted, ahead = forecast.without_checks(state.is_undecided)
        order = wind_down(fitted, forecast.task, ahead, next_sample_risk(self.risk, state.frozen), money)
        # A job that starts again gets little back from a sample, so its price comes on top.
        sample = state.expert_price * len(order.spot_checks)
        return replace(order, quote=quote_from(state.spent + sample, rest), labels_ahead=labels_ahead)

    def _forecast(self, fitted: FittedModel) -> CostForecast:
        risk = risk_left(self.risk, fitted.state.frozen) * (1 if self.budget is None else 1 - _SAMPLE_RISK)
        return CostForecast.of(fitted, fitted.state.is_undecided, risk)

    def _after_stop(self, state: JobState, money: float) -> JobOrder | None:
        """To start again gives up the last sample's bound, so it takes missing labels, or money for a better bound."""
        if state.standing.is_certified:
            return None
        is_raised = (self.budget or math.inf) > (state.orders[-1].budget or math.inf)
        lacks_labels = (state.is_undecided & (state.votes.overlap == 0) & (state.standing.label == UNKNOWN)).any()
        if lacks_labels and (is_raised or first_step(state, money, in_steps=False)):
            return self._next(state, money)
        if not state.affordable(money):
            return None
        fitted = FittedModel.of(state, Rounds(self.rounds))
        by_corrections, by_starting_again = self._ways_on(fitted)
        is_enough = money >= min(_LEAST_RAISE * state.spent, float(np.median(by_starting_again)))
        if is_enough and by_starting_again.mean() < by_corrections.mean():
            return self._next(state, money)
        order = corrections(fitted, self.budget)
        quote = quote_from(state.spent, min(by_corrections, by_starting_again, key=np.mean))
        return replace(order, quote=quote, drifts=fitted.drifts, learnt=fitted.learnt) if order else None

    def _ways_on(self, fitted: FittedModel) -> tuple[Floats, Floats]:
        """What a stopped job may cost from here: if it only corrects its labels, and if it starts again."""
        by_corrections = correction_costs(fitted)
        if not fitted.state.is_undecided.any() or not fitted.state.expert_price:  # To start again saves nothing.
            return by_corrections, by_corrections
        return by_corrections, _rest(self._forecast(fitted))


def _rest(forecast: CostForecast) -> Floats:
    """Equally likely costs of what is still to buy."""
    state = forecast.fitted.state
    return np.array([state.expert_price * len(forecast.task)]) if state.standing.is_closed else forecast.scenarios


def _experts_finish(state: JobState, money: float) -> bool:
    """Whether cheaper labels can save nothing, and the money lets the experts answer the rest."""
    undecided = int(state.is_undecided.sum())
    if state.expert is None or state.expert_price * undecided > money:
        return False
    has_evidence = state.features is not None or state.votes.overlap[state.is_undecided].any()
    has_no_help = not state.cheap_sources and not (has_evidence and state.votes.tasks > FEW_TASKS)
    rest_is_free = state.expert_price * undecided == 0
    return state.standing.is_closed or state.allows_no_error or has_no_help or rest_is_free
