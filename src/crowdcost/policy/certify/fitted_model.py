"""All that a job has learnt by the start of a round."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.holding_out import without_answers
from crowdcost.models.aggregation.methods import cross_fitted
from crowdcost.models.crowd.ratings import LEAST_WEAK, should_drop
from crowdcost.models.posterior.joint import JointPosterior
from crowdcost.models.posterior.posterior import Posterior, Predictions
from crowdcost.policy.certify.content import with_content, without_learners_picks, worth_of_content
from crowdcost.policy.certify.drift import new_drifts, with_workers
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.evidence import Evidence
from crowdcost.policy.certify.lookahead import Paths, Route, look_ahead
from crowdcost.policy.certify.rounds import NO_ROUNDS, Rounds
from crowdcost.policy.history import Drift, JobState, Learnt

_PATHS = 4_000
# However many answers there are, the expected errors may be off by this part. The prior counts as so many errors seen.
_LEAST_SPREAD, _PRIOR_ERRORS = 0.05, 2.0
_LEARNER_SPREAD = 0.35  # A learner is judged mostly on its doubts, and may be this far off about the rest.
_ESCALATED_WEIGHT, _PROBE_WEIGHT = 0.1, 0.5  # An answer for a hard task says little about the errors among easy ones.


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    state: JobState
    evidence: Evidence
    posterior: JointPosterior
    error_budget: ErrorBudget
    predictions: Predictions  # Under the error budget.
    spread: float  # How far the true errors may be from the expected, as a standard deviation of their logarithm.
    learnt: Learnt | None  # Unless the content tells nothing.
    route: Route
    drifts: tuple[Drift, ...]
    blocked: Codes  # Workers, from this round or an earlier one.
    rounds: Rounds
    rounds_of_labels: int  # How many are left, this one included.

    @classmethod
    def of(cls, state: JobState, rounds: Rounds = NO_ROUNDS) -> "FittedModel":
        whole, drifts = Evidence.of(state), state.drifts
        error_budget = ErrorBudget.of(state.error_kinds, state.decline_rate)

        def learn() -> tuple[Evidence, JointPosterior, JointPosterior, Predictions]:
            evidence = whole.split(drifts) if drifts else whole
            blind, posterior = _fit_posteriors(state, evidence)
            return evidence, blind, posterior, _predictions(state, evidence, posterior, error_budget)

        evidence, blind, posterior, predictions = learn()
        if new := new_drifts(evidence, posterior, predictions, drifts, _chance(state, 2)):
            drifts += new
            evidence, blind, posterior, predictions = learn()
        drifts = tuple(with_workers(drift, whole, predictions) for drift in drifts)
        blocked = np.concatenate([_weak_workers(state, evidence), *(order.blocked for order, _ in state.rounds)])
        is_blocked = np.isin(np.arange(evidence.votes.workers) % max(state.votes.workers, 1), blocked)
        evidence = replace(evidence, is_current=evidence.is_current & ~is_blocked)
        heard = evidence.sources_of(evidence.is_current[evidence.votes.worker])
        route = Route.of({code: source for code, source in state.cheap_sources.items() if code in heard})
        learnt = worth_of_content(state, evidence.votes, blind, posterior)
        return cls(
            state=state,
            evidence=evidence,
            posterior=posterior,
            error_budget=error_budget,
            predictions=predictions,
            spread=_spread(state, evidence, predictions, error_budget, learnt),
            learnt=learnt,
            route=route,
            drifts=drifts,
            blocked=np.unique(blocked).astype(np.int32),
            rounds=rounds,
            rounds_of_labels=rounds.for_labels(state),
        )

    def paths(self, is_undecided: Flags, size: int = _PATHS) -> Paths:
        return look_ahead(
            self.state, self.evidence, self.posterior, self.route, is_undecided, _chance(self.state, 1), size
        )

    def with_route(self, route: Route) -> "FittedModel":
        state, votes = self.state, self.evidence.votes
        posterior = self.posterior.fitted_to_experts(votes, _chance(state, 0), route.places(len(state.sources)))
        error_budget = ErrorBudget.of(state.error_kinds, state.decline_rate)
        predictions = _predictions(state, self.evidence, posterior, error_budget)
        spread = _spread(state, self.evidence, predictions, error_budget, self.learnt)
        return replace(
            self, route=route, posterior=posterior, error_budget=error_budget, predictions=predictions, spread=spread
        )

    def predictions_without(self, task: Offsets) -> Predictions:
        """Had the experts not answered these tasks."""
        votes = self.evidence.votes
        evidence = replace(self.evidence, votes=without_answers(votes, np.isin(np.arange(votes.tasks), task)))
        return _predictions(self.state, evidence, _fit_posteriors(self.state, evidence)[1], self.error_budget)

    def under(self, error_budget: ErrorBudget) -> "FittedModel":
        has_same_loss = all(map(np.array_equal, error_budget.loss, self.error_budget.loss))
        if has_same_loss and np.array_equal(error_budget.barred, self.error_budget.barred):
            return replace(self, error_budget=error_budget)
        predictions = _predictions(self.state, self.evidence, self.posterior, error_budget)
        return replace(self, error_budget=error_budget, predictions=predictions)


def one_thread() -> AbstractContextManager[object]:
    """For linear algebra. On matrices this small, more threads only spin, and would change the rounding."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


_libraries = cache(ThreadpoolController)


def random_keys(state: JobState) -> Floats:
    """A random number for each task, the same in every round. Low ones go first."""
    return Stream.JOB_TASKS.rng(state.seed).random(state.votes.tasks)


def _fit_posteriors(state: JobState, evidence: Evidence) -> tuple[JointPosterior, JointPosterior]:
    """One from the labels alone, and one that also reads the tasks' content."""
    joint = state.error_kinds.joint
    unpicked = without_learners_picks(state, evidence.votes)
    priors = tuple(Posterior.prior(votes, cross_fitted(votes), evidence.source) for votes in joint.split(unpicked))
    blind = JointPosterior(joint, priors).fitted_to_experts(unpicked, _chance(state, 0))
    pairs = zip(joint.split(evidence.votes), blind.questions, strict=True)
    return blind, JointPosterior(joint, tuple(with_content(state, *pair, _chance(state, 3)) for pair in pairs))


def _predictions(
    state: JobState, evidence: Evidence, posterior: JointPosterior, error_budget: ErrorBudget
) -> Predictions:
    accepted = np.where(state.standing.accepted, state.standing.label, UNKNOWN)
    kept = state.or_existing(accepted)
    found = posterior.predictions(evidence.votes, kept, error_budget.loss, error_budget.barred, error_budget.choice)
    found.expected_loss[state.is_undecided & error_budget.bars(kept)] = np.inf
    return found


def _spread(
    state: JobState, evidence: Evidence, predictions: Predictions, error_budget: ErrorBudget, learnt: Learnt | None
) -> float:
    """From the errors of each kind that the experts' answers should have shown, when all weigh alike."""
    votes = evidence.votes
    is_random = votes.gold != UNKNOWN
    for order in state.orders:
        is_random[order.spot_checks] = True
    weight = is_random + _ESCALATED_WEIGHT + _PROBE_WEIGHT * evidence.is_probe
    known = (votes.expert != UNKNOWN) & (predictions.label != UNKNOWN)
    seen = weight[known] @ predictions.expected_loss[known] / error_budget.weight.sum()
    return math.hypot((seen + _PRIOR_ERRORS) ** -0.5, _LEAST_SPREAD, _LEARNER_SPREAD * learnt.share if learnt else 0)


def _chance(state: JobState, use: int) -> Generator:
    return Stream.JOB_PLANS.rng(state.seed, len(state.orders), use)


def _weak_workers(state: JobState, evidence: Evidence) -> Codes:
    """Those whom `workers` would drop on enough of the questions, where their source can keep them out."""
    can_block = np.array([source.can_block for source in state.sources])[evidence.source] & evidence.is_current
    if not can_block.any() or not len(evidence.votes.label):
        return np.empty(0, np.int32)
    by_question = state.error_kinds.joint.split(without_learners_picks(state, evidence.votes))
    is_weak = [should_drop(votes) for votes in by_question]
    weak = np.flatnonzero(can_block & (np.mean(is_weak, axis=0) >= LEAST_WEAK))
    return (weak % state.votes.workers).astype(np.int32)
