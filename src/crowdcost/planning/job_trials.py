"""Quote a job from a trial's pilot, and then run that job on the rest with its real labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.models.crowd.fitting import fitted_part
from crowdcost.planning.quoting import JobQuote, as_one_label, job_quote, job_start
from crowdcost.planning.terms import Terms
from crowdcost.planning.trials import Replayed, Trial
from crowdcost.policy.certify.policy import Certify
from crowdcost.policy.defaults import FIRST_ROUNDS, USUAL_RISK
from crowdcost.policy.loop import Market, buy
from crowdcost.policy.markets.named import NamedMarket
from crowdcost.policy.markets.recorded import RecordedMarket


@dataclass(frozen=True, kw_only=True)
class ReplayedJob:
    """Its `quote`, and what the job then did. `overlap` and `expert_share` mean the same as in the quote."""

    quote: JobQuote
    real: Replayed
    overlap: float
    expert_share: float
    certified: bool


def trial_pilot(trial: Trial, seed: int) -> dict[str, Votes]:
    """What `job_pilot` would give. A trial's answers are all complete, and nothing steered them."""
    return {name: fitted_part(split.pilot, seed) for name, split in trial.splits.items()}


def replay_job(trial: Trial, terms: Terms, rng: Generator) -> ReplayedJob | None:
    """The job that a plan's last command starts. None if the plan has no quote."""
    pilot = trial_pilot(trial, terms.seed)
    if (quote := job_quote(pilot, terms)) is None:
        return None
    new_tasks = np.flatnonzero(trial.in_job)
    state = job_start(pilot, len(new_tasks), terms)
    # The pilot's tasks come first in the job. Nothing is on sale for them, so any of them can hold those places.
    places = np.concatenate((np.flatnonzero(~trial.in_job)[: state.votes.tasks - len(new_tasks)], new_tasks))
    by_question = {name: replace(split.stock, gold=split.truth) for name, split in trial.splits.items()}
    stock = as_one_label(by_question, terms).take_tasks(places)
    market: Market
    if terms.prices:
        market = NamedMarket(stock, stock.gold, terms.prices)
    else:
        # As `init` sets a crowd up, though the quote does not count on it.
        crowd, experts = state.sources
        state = replace(state, sources=(replace(crowd, can_block=True), experts))
        market = RecordedMarket(stock, stock.gold, state.sources, rng)

    state = buy(Certify(USUAL_RISK, rounds=FIRST_ROUNDS), market, state)

    answer = state.reference.answer
    final = np.where(answer == UNKNOWN, state.standing.label, answer)[state.offered]
    labels = dict(zip(trial.splits, state.error_kinds.joint.parts(final), strict=True))
    *from_sources, from_experts = (state.paid / len(new_tasks)).tolist()
    return ReplayedJob(
        quote=quote,
        real=trial.judge(labels, trial.in_job, state.spent),
        overlap=sum(from_sources),
        expert_share=from_experts,
        certified=state.standing.is_certified,
    )
