"""What a certified job would cost, if it began from the pilot.

This is the job's own forecast, made before the answers to the job's first order, which a plan cannot have.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from crowdcost.core.joint import MOST_COMBINATIONS, Joint
from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.models.crowd.fitting import fitted_part
from crowdcost.planning.forecasting.measured import gold_part
from crowdcost.planning.pilots import FittedPilot, complete_like
from crowdcost.planning.terms import Terms
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel, one_thread
from crowdcost.policy.certify.frontier import at
from crowdcost.policy.certify.pilot import first_step
from crowdcost.policy.defaults import FIRST_ROUNDS, USUAL_RISK
from crowdcost.policy.history import JobState, quote_from
from crowdcost.policy.orders import Answers, Order
from crowdcost.proof.error_kinds import ErrorKinds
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


def job_pilot(pilot: FittedPilot, seed: int) -> dict[str, Votes]:
    """What a job would learn from: the complete answers, and of a large pilot a sample. All have the same rows."""
    complete = complete_like(pilot.labels, pilot.votes)
    if any(scenario.uneven and scenario.uneven.is_steered for scenario in pilot.scenarios.values()):
        complete = {name: votes.keep_tasks(votes.gold != UNKNOWN) for name, votes in complete.items()}
    return {name: fitted_part(votes, seed) for name, votes in complete.items()}


def quote_needs(pilot: Mapping[str, Votes], terms: Terms) -> list[str]:
    """What a quote needs and this plan lacks, in words. `pilot` is from `job_pilot`."""
    joint, gold = _joint(pilot), gold_part(next(iter(pilot.values()))).tasks
    needs = {
        "a target in place of a budget": terms.limit is None,
        "a target above zero": any(own.error == 0 and not own.by_class for own in terms.questions.values()),
        "a price for experts": not terms.expert_price,
        "experts who are never wrong": terms.expert_error,
        "unlimited use of experts": terms.expert_price and terms.most_expert_tasks < terms.tasks,
        "a free choice of strategy and method": terms.method is not None or not terms.has_every_strategy,
        f"{_LEAST_GOLD} gold tasks{' that answer every question' * terms.has_named_questions}": gold < _LEAST_GOLD,
        f"at most {MOST_CLASSES} classes": max(joint.sizes) > MOST_CLASSES,
        "fewer questions or tags": joint.combinations > MOST_COMBINATIONS,
    }
    return [need for need, is_lacking in needs.items() if is_lacking]


def job_quote(pilot: Mapping[str, Votes], terms: Terms) -> JobQuote | None:
    """None where a job is not what was asked for, or the gold is too little to steer one."""
    if quote_needs(pilot, terms):
        return None
    size, (crowd, expert) = min(terms.tasks, _MOST_TASKS), terms.sources
    if crowd.price >= expert.price:
        cost = terms.tasks * expert.price
        return JobQuote(cost=cost, low=cost, high=cost, overlap=0, expert_share=1)
    state = _with_pilot(pilot, size, terms)
    is_undecided, paid = state.offered.copy(), np.zeros(2)
    if order := first_step(state, np.inf, in_steps=False):
        is_undecided[order.task[order.source == 1]] = False
        paid = np.bincount(order.source, minlength=2) * state.prices
    labels, rest = 0.0, np.zeros(1)
    if is_undecided.any():
        with one_thread():
            forecast = CostForecast.of(FittedModel.of(state, FIRST_ROUNDS - bool(order)), is_undecided, USUAL_RISK)
        ahead, rest = forecast.costs.frontier, forecast.scenarios
        labels = at(ahead.place(forecast.loss_allowance.sum()), ahead.spend.sum(axis=0))
    cost, low, high = astuple(quote_from(float(paid.sum()), rest))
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


def _joint(pilot: Mapping[str, Votes]) -> Joint:
    return Joint(tuple(votes.classes for votes in pilot.values()))


def _with_pilot(pilot: Mapping[str, Votes], size: int, terms: Terms) -> JobState:
    """The pilot's tasks come first, and only inform. A job takes a task's answers to all questions as one label."""
    joint, rows = _joint(pilot), next(iter(pilot.values()))
    label = joint.whole(votes.label for votes in pilot.values())
    truth = joint.whole(votes.gold for votes in pilot.values())
    error_kinds = ErrorKinds.of(*(targets.limited for targets in terms.questions.values()), joint=joint)
    state = JobState.empty(np.arange(rows.tasks + size) >= rows.tasks, error_kinds, terms.sources, terms.seed)
    gold = np.flatnonzero((truth != UNKNOWN) & (rows.overlap > 0))
    confidence = None if terms.has_named_questions else rows.confidence  # A job has none for one question among many.
    answers = Answers(
        task=np.concatenate((rows.task, gold), dtype=np.int64),
        source=np.repeat([0, 1], [len(label), len(gold)]),
        worker=np.concatenate((rows.worker, np.full(len(gold), UNKNOWN, np.int32))),
        label=np.concatenate((label, truth[gold])),
        confidence=None if confidence is None else np.r_[confidence, np.full(len(gold), np.nan)],
    )
    return replace(state.after(Order(answers.task, answers.source), answers), paid=np.zeros(2))
