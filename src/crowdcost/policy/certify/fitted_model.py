"""All that a job has learnt by the start of a round."""

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.beliefs import Verdicts
from crowdcost.models.aggregation.joint_beliefs import JointBeliefs
from crowdcost.models.crowd.ratings import DROP, LEAST_WEAK, rate_workers
from crowdcost.policy.certify.drift import new_drifts, with_workers
from crowdcost.policy.certify.evidence import Evidence
from crowdcost.policy.certify.lookahead import Ladder, Paths, look_ahead
from crowdcost.policy.certify.rationing import Rationing
from crowdcost.policy.history import Drift, JobState

_PATHS = 4_000
# However many answers there are, the expected errors may be off by this part. The prior counts as so many errors seen.
_LEAST_SPREAD, _PRIOR_ERRORS = 0.05, 2.0
_ESCALATED_WEIGHT, _PROBE_WEIGHT = 0.1, 0.5  # An answer for a hard task says little about the errors among easy ones.


@dataclass(frozen=True, eq=False)
class FittedModel:
    state: JobState
    evidence: Evidence
    beliefs: JointBeliefs
    rationing: Rationing
    verdicts: Verdicts  # Under the rationing.
    spread: float  # How far the true errors may be from the expected, as a standard deviation of their logarithm.
    ladder: Ladder
    drifts: tuple[Drift, ...]
    blocked: Codes  # Workers, from this round or an earlier one.
    rounds_of_labels: int  # How many are left, this one included.

    @classmethod
    def of(cls, state: JobState, rounds: int = 0) -> "FittedModel":
        """`rounds` is the aim for the whole job. With experts, the last two are kept for them."""
        whole, orders = Evidence.of(state), state.orders
        drifts = orders[-1].drifts if orders else ()
        rationing = Rationing.of(state.claims, state.decline_rate)

        def learn() -> tuple[Evidence, JointBeliefs, Verdicts]:
            evidence = whole.split(drifts) if drifts else whole
            beliefs = JointBeliefs.of(state.claims.joint, evidence.votes, evidence.source, _chance(state, 0))
            return evidence, beliefs, _verdicts(state, evidence, beliefs, rationing)

        evidence, beliefs, verdicts = learn()
        if new := new_drifts(evidence, beliefs, verdicts, drifts, _chance(state, 2)):
            drifts += new
            evidence, beliefs, verdicts = learn()
        drifts = tuple(with_workers(drift, whole, verdicts) for drift in drifts)
        blocked = np.concatenate([_weak_workers(state, evidence), *(order.blocked for order in orders)])
        is_blocked = np.isin(np.arange(evidence.votes.workers) % max(state.votes.workers, 1), blocked)
        evidence = replace(evidence, is_current=evidence.is_current & ~is_blocked)
        left = rounds - state.rounds_used - 2 * (state.expert is not None)
        heard = evidence.sources_of(evidence.is_current[evidence.votes.worker])
        ladder = Ladder.of({code: source for code, source in state.cheap_sources.items() if code in heard})
        blocked, spread = np.unique(blocked).astype(np.int32), _spread(state, evidence, verdicts, rationing)
        return cls(state, evidence, beliefs, rationing, verdicts, spread, ladder, drifts, blocked, left)

    def paths(self, is_open: Flags, size: int = _PATHS) -> Paths:
        return look_ahead(self.state, self.evidence, self.beliefs, self.ladder, is_open, _chance(self.state, 1), size)

    def with_ladder(self, ladder: Ladder) -> "FittedModel":
        state, votes = self.state, self.evidence.votes
        beliefs = self.beliefs.for_order(votes, ladder.places(len(state.sources)), _chance(state, 0))
        rationing = Rationing.of(state.claims, state.decline_rate)
        verdicts = _verdicts(state, self.evidence, beliefs, rationing)
        spread = _spread(state, self.evidence, verdicts, rationing)
        return replace(self, ladder=ladder, beliefs=beliefs, rationing=rationing, verdicts=verdicts, spread=spread)

    def under(self, rationing: Rationing) -> "FittedModel":
        if all(map(np.array_equal, rationing.loss, self.rationing.loss)) and np.array_equal(
            rationing.barred, self.rationing.barred
        ):
            return replace(self, rationing=rationing)
        return replace(
            self, rationing=rationing, verdicts=_verdicts(self.state, self.evidence, self.beliefs, rationing)
        )


def one_thread() -> AbstractContextManager[object]:
    """For linear algebra. On matrices this small, more threads only spin, and would change the rounding."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


_libraries = cache(ThreadpoolController)


def lots(state: JobState) -> Floats:
    """A random number for each task, the same in every round. Low ones go first."""
    return Stream.JOB_TASKS.rng(state.seed).random(state.votes.tasks)


def _verdicts(state: JobState, evidence: Evidence, beliefs: JointBeliefs, rationing: Rationing) -> Verdicts:
    accepted = np.where(state.standing.accepted, state.standing.label, UNKNOWN)
    return beliefs.verdicts(evidence.votes, accepted, rationing.loss, rationing.barred, rationing.choice)


def _spread(state: JobState, evidence: Evidence, verdicts: Verdicts, rationing: Rationing) -> float:
    """From the errors of each kind that the experts' answers should have shown, when all weigh alike."""
    votes = evidence.votes
    weight = ((votes.gold != UNKNOWN) | state.standing.accepted) + _ESCALATED_WEIGHT + _PROBE_WEIGHT * evidence.is_probe
    known = (votes.expert != UNKNOWN) & (votes.overlap > 0)
    seen = weight[known] @ verdicts.doubt[known] / rationing.weight.sum()
    return math.hypot((seen + _PRIOR_ERRORS) ** -0.5, _LEAST_SPREAD)


def _chance(state: JobState, use: int) -> Generator:
    return Stream.JOB_PLANS.rng(state.seed, len(state.orders), use)


def _weak_workers(state: JobState, evidence: Evidence) -> Codes:
    """Those whom `workers` would drop on enough of the questions, where their source can keep them out."""
    can_block = np.array([source.can_block for source in state.sources])[evidence.source] & evidence.is_current
    if not can_block.any() or not len(evidence.votes.label):
        return np.empty(0, np.int32)
    is_weak = [rate_workers(votes).advice == DROP for votes in state.claims.joint.split(evidence.votes)]
    weak = np.flatnonzero(can_block & (np.mean(is_weak, axis=0) >= LEAST_WEAK))
    return (weak % state.votes.workers).astype(np.int32)
