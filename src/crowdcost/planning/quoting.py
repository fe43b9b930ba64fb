"""What a certified job would cost, if it began from the pilot. This is the job's own quote, from its own policy."""

from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.planning.forecasting.measured import gold_part
from crowdcost.planning.terms import Terms
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel, one_thread
from crowdcost.policy.certify.frontier import at
from crowdcost.policy.certify.pilot import first_step
from crowdcost.policy.defaults import FIRST_ROUNDS, USUAL_RISK
from crowdcost.policy.history import JobState
from crowdcost.policy.orders import Answers, Order
from crowdcost.proof.claims import Claims
from crowdcost.specification.questionnaire import MOST_CLASSES

# A larger job is quoted in proportion. That is a little too high, since its spot checks grow more slowly.
_MOST_TASKS = 200_000
_LEAST_GOLD = 50
# A job's own interval comes after its own pilot. From this one, real jobs strayed so many times as far, in logarithms.
WIDENING = 1.6


@dataclass(frozen=True, kw_only=True)
class JobQuote:
    """The `cost` of the new tasks, spot checks included, with a central 90% interval from `low` to `high`.

    About `overlap` labels per task are bought, and an `expert_share` of the tasks goes to experts.
    """

    cost: float
    low: float
    high: float
    overlap: float
    expert_share: float


def quote_needs(pilot: Votes, terms: Terms) -> list[str]:
    """What a quote needs and this plan lacks, in words."""
    needs = {
        "a target in place of a budget": terms.bar is None,
        "a target above zero": terms.bar == 0,
        "a price for experts": not terms.expert_price,
        "experts who are never wrong": terms.expert_error,
        "unlimited use of experts": terms.expert_price and terms.most_expert_tasks < terms.tasks,
        "a free choice of strategy and method": terms.method is not None or not terms.has_every_strategy,
        f"{_LEAST_GOLD} gold tasks": gold_part(pilot).tasks < _LEAST_GOLD,
        f"at most {MOST_CLASSES} classes": pilot.classes > MOST_CLASSES,
    }
    return [need for need, is_lacking in needs.items() if is_lacking]


def job_quote(pilot: Votes, terms: Terms, seed: int) -> JobQuote | None:
    """None where a job is not what was asked for, or the gold is too little to steer one."""
    if quote_needs(pilot, terms):
        return None
    size, (crowd, expert) = min(terms.tasks, _MOST_TASKS), terms.sources
    if crowd.price >= expert.price:
        cost = terms.tasks * expert.price
        return JobQuote(cost=cost, low=cost, high=cost, overlap=0, expert_share=1)
    state = _with_pilot(pilot, size, terms, seed)
    is_open, paid = state.offered.copy(), np.zeros(2)
    if order := first_step(state, np.inf, in_steps=False):
        is_open[order.task[order.source == 1]] = False
        paid = np.bincount(order.source, minlength=2) * state.prices
    labels, rest = 0.0, np.zeros(1)
    if is_open.any():
        with one_thread():
            forecast = CostForecast.of(FittedModel.of(state, FIRST_ROUNDS - bool(order)), is_open, USUAL_RISK)
        ahead, rest = forecast.costs.frontier, forecast.scenarios
        labels = at(ahead.place(forecast.allowance.sum()), ahead.spend.sum(axis=0))
    low, cost, high = (paid.sum() + np.quantile(rest, [0.05, 0.5, 0.95])).tolist()
    whole = 1.1 * size * expert.price  # A job that does badly soon hands over to the experts.
    low, high = cost * (low / cost) ** WIDENING, max(min(cost * (high / cost) ** WIDENING, whole), high)
    labels, scale = labels + float(paid[0]), terms.tasks / size
    return JobQuote(
        cost=cost * scale,
        low=low * scale,
        high=high * scale,
        overlap=labels / (crowd.price or np.inf) / size,
        expert_share=float(np.clip((cost - labels) / expert.price / size, 0, 1)),
    )


def _with_pilot(pilot: Votes, size: int, terms: Terms, seed: int) -> JobState:
    """The pilot's tasks come first, and only inform."""
    claims = Claims.of(terms.targets.limited)
    state = JobState.empty(np.arange(pilot.tasks + size) >= pilot.tasks, claims, terms.sources, seed)
    gold = np.flatnonzero((pilot.gold != UNKNOWN) & (pilot.overlap > 0))
    answers = Answers(
        task=np.concatenate((pilot.task, gold), dtype=np.int64),
        source=np.repeat([0, 1], [len(pilot.label), len(gold)]),
        worker=np.concatenate((pilot.worker, np.full(len(gold), UNKNOWN, np.int32))),
        label=np.concatenate((pilot.label, pilot.gold[gold])),
        confidence=None if pilot.confidence is None else np.r_[pilot.confidence, np.full(len(gold), np.nan)],
    )
    return replace(state.after(Order(answers.task, answers.source), answers), paid=np.zeros(2))
