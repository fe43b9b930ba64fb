"""What a certified job would cost, if it began from the pilot.

This is the job's own forecast, made before the answers to the job's first order, which a plan cannot have.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from crowdcost.core.joint import MOST_COMBINATIONS, Joint
from crowdcost.core.labels import UNKNOWN, Flags, Floats, Votes
from crowdcost.core.sources import MOST_JOB_SOURCES, MOST_JOB_TASKS, bill
from crowdcost.models.crowd.fitting import fitted_part
from crowdcost.planning.forecasting.measured import gold_part
from crowdcost.planning.pilots import FittedPilot, Pilot, complete_like
from crowdcost.planning.terms import Terms
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel, one_thread
from crowdcost.policy.certify.frontier import at
from crowdcost.policy.certify.pilot import first_step
from crowdcost.policy.certify.rounds import Rounds
from crowdcost.policy.defaults import FIRST_ROUNDS, USUAL_RISK
from crowdcost.policy.history import JobState, quote_from
from crowdcost.policy.orders import Answers, Order
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.specification.questionnaire import MOST_CLASSES

_LEAST_GOLD = 50
# A job's own interval comes after its own pilot. From a plan's, real jobs strayed so many times as far, in logarithms.
_WIDENING = 1.2
_DRAWS = 3  # A forecast's own random numbers move it by about 3%. A plan pools a few, and always the same ones.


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


def job_pilot(pilot: Pilot, seed: int) -> dict[str, Votes]:
    """What a job would learn from: the complete answers, and of a large pilot a sample. All have the same rows."""
    complete = complete_like(pilot.labels, pilot.votes)
    scenarios = pilot.scenarios.values() if isinstance(pilot, FittedPilot) else ()
    if any(scenario.uneven and scenario.uneven.is_steered for scenario in scenarios):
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
        f"at most {MOST_CLASSES:,} classes": max(joint.sizes) > MOST_CLASSES,
        "fewer questions or tags": joint.combinations > MOST_COMBINATIONS,
        f"at most {MOST_JOB_SOURCES - 1} priced sources": len(terms.sources) > MOST_JOB_SOURCES,
    }
    return [need for need, is_lacking in needs.items() if is_lacking]


def job_quote(pilot: Mapping[str, Votes], terms: Terms) -> JobQuote | None:
    """None where a job is not what was asked for, or the gold is too little to steer one."""
    if quote_needs(pilot, terms):
        return None
    size = min(terms.tasks, MOST_JOB_TASKS)  # More tasks take several jobs, and so are quoted in proportion.
    state = job_start(pilot, size, terms)
    if not state.cheap_sources or state.allows_no_error:
        cost = bill(state.sources[-1:], [terms.tasks])
        return JobQuote(cost=cost, low=cost, high=cost, overlap=0, expert_share=1)
    quote, scale = _forecast(state), terms.tasks / size
    return replace(quote, cost=quote.cost * scale, low=quote.low * scale, high=quote.high * scale)


def job_start(pilot: Mapping[str, Votes], size: int, terms: Terms) -> JobState:
    """A job of `size` new tasks, before its first order. The pilot's tasks come first, and only inform.

    A job takes a task's answers to all questions as one label.
    """
    joint, whole = _joint(pilot), as_one_label(pilot, terms)
    sources, sold_by = terms.sources, np.zeros(len(whole.label), np.int64)
    if terms.prices:
        sources = (*terms.prices.for_job(whole, terms.max_overlap, terms.fee), sources[-1])
        sold_by = terms.prices.source[whole.worker]
    error_kinds = ErrorKinds.of(*(targets.limited for targets in terms.questions.values()), joint=joint)
    state = JobState.empty(np.arange(whole.tasks + size) >= whole.tasks, error_kinds, sources, terms.seed)
    gold = np.flatnonzero((whole.gold != UNKNOWN) & (whole.overlap > 0))
    answers = Answers(
        task=np.concatenate((whole.task, gold), dtype=np.int64),
        source=np.concatenate((sold_by, state.expert_codes(gold))),
        worker=np.concatenate((whole.worker, np.full(len(gold), UNKNOWN, np.int32))),
        label=np.concatenate((whole.label, whole.gold[gold])),
        confidence=None if whole.confidence is None else np.r_[whole.confidence, np.full(len(gold), np.nan)],
    )
    return replace(state.after(Order(answers.task, answers.source), answers), paid=np.zeros(len(sources)))


def as_one_label(by_question: Mapping[str, Votes], terms: Terms) -> Votes:
    """The questions have the same rows. A job has no confidence for one question among many."""
    joint, rows = _joint(by_question), next(iter(by_question.values()))
    return replace(
        rows,
        label=joint.whole(votes.label for votes in by_question.values()),
        gold=joint.whole(votes.gold for votes in by_question.values()),
        classes=joint.combinations,
        confidence=None if terms.has_named_questions else rows.confidence,
    )


def _forecast(state: JobState) -> JobQuote:
    """For the tasks on offer, from the job's own policy. Some source costs less than the experts."""
    size, is_undecided = int(state.offered.sum()), state.offered.copy()
    first = first_step(state, np.inf, in_steps=False)
    sold_by = first.source if first else np.empty(0, np.int64)
    if first:
        is_undecided[first.task[sold_by == state.expert]] = False
    label_prices = state.prices[sold_by[sold_by != state.expert]]
    labels, on_labels, rest = float(len(label_prices)), float(label_prices.sum()), np.zeros(1)
    if is_undecided.any():
        rounds = Rounds(FIRST_ROUNDS, used=int(bool(first)))
        with one_thread():
            draws = [_one_draw(replace(state, seed=draw), rounds, is_undecided) for draw in range(_DRAWS)]
        scenarios, counts, spends = zip(*draws, strict=True)
        rest, labels, on_labels = np.concatenate(scenarios), labels + fmean(counts), on_labels + fmean(spends)
    first_cost = bill(state.sources, np.bincount(sold_by, minlength=len(state.sources)).tolist())
    quote = quote_from(first_cost, rest)
    low, high = (quote.cost * (end / quote.cost) ** _WIDENING for end in (quote.low, quote.high))
    return JobQuote(
        cost=quote.cost,
        low=min(max(low, size * float(state.prices.min())), quote.cost),  # Every task takes a label.
        high=max(min(high, size * state.expert_price), quote.high),  # A job that does badly hands over to the experts.
        overlap=labels / size,
        expert_share=float(np.clip((quote.cost - on_labels) / state.expert_price / size, 0, 1)),
    )


def _one_draw(state: JobState, rounds: Rounds, is_undecided: Flags) -> tuple[Floats, float, float]:
    """Equally likely costs, the labels bought, and what those cost. The fit is let go, since it can be large."""
    forecast = CostForecast.of(FittedModel.of(state, rounds), is_undecided, USUAL_RISK)
    place, ahead = forecast.aim.place, forecast.frontier
    return forecast.scenarios, at(place, ahead.labels), at(place, ahead.spend)


def _joint(pilot: Mapping[str, Votes]) -> Joint:
    return Joint(tuple(votes.classes for votes in pilot.values()))
