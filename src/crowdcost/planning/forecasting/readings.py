"""What a method makes of a simulated job: final labels, or beliefs from which any loss can choose them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Votes
from crowdcost.models.aggregation.correction import LEAST_GOLD_TO_CORRECT
from crowdcost.models.aggregation.decisions import Decisions
from crowdcost.models.aggregation.methods import Method
from crowdcost.models.posterior.examples import Examples
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.policy.orders import State
from crowdcost.specification.loss import Loss

_TAUGHT_TASKS = 4_000


@dataclass(frozen=True, eq=False)
class Decided:
    decisions: Decisions

    def labels(self, loss: Loss) -> tuple[Codes, Floats]:
        """Each task's label, and how safe it is."""
        return self.decisions.label, self.decisions.confidence


@dataclass(frozen=True, eq=False)
class Believed:
    votes: Votes
    belief: Floats  # [task, class]

    def labels(self, loss: Loss) -> tuple[Codes, Floats]:
        label, risk = loss.pick(self.belief)
        return label, -risk

    # With these two it can stand for the fitted model in a `Posterior`.
    def probabilities(self, votes: Votes) -> Floats:
        return self.belief

    def voices(self, votes: Votes) -> Floats:
        return np.empty(0)


Reading: TypeAlias = Decided | Believed


def read(state: State, method: Method, seed: int) -> Reading:
    if not state.loss.is_zero_one and isinstance(method, str):
        return Believed(state.votes, state.fit(method).probabilities(state.votes))
    return Decided(state.decisions(method, seed))


def calibrated(jobs: Sequence[Reading], truths: Sequence[Codes], first: int, gold: int) -> list[Reading]:
    """As `aggregate` corrects beliefs with so many `gold` tasks. Those before `first` were known to the method.

    The real weights are learnt once, from the pilot, whichever version of the crowd is the true one. So one set of
    weights is fitted to all the jobs, whose tasks together count as that gold.
    """
    believed = [job for job in jobs if isinstance(job, Believed)]
    if gold < LEAST_GOLD_TO_CORRECT or not believed:
        return list(jobs)
    task = np.arange(first, min(len(truths[0]), first + _TAUGHT_TASKS // len(jobs)))
    answer = np.concatenate([truth[task] for truth in truths])
    taught = _joined([Believed(job.votes.take_tasks(task), job.belief[task]) for job in believed])
    count = np.full(len(answer), gold / len(answer))
    examples = Examples(replace(taught.votes, expert=answer), np.arange(len(answer)), count)
    posterior = Posterior.prior(examples.votes, [taught], np.zeros(1, np.int64)).fitted(examples)

    def corrected(job: Believed) -> Believed:
        own = replace(posterior, methods=[job], source=np.zeros(job.votes.workers, np.int64))
        return replace(job, belief=own.probabilities(job.votes))

    return [corrected(job) for job in believed]


def _joined(jobs: Sequence[Believed]) -> Believed:
    label, overlap = (np.concatenate([getattr(job.votes, name) for job in jobs]) for name in ("label", "overlap"))
    unknown = np.full(len(overlap), UNKNOWN, np.int32)
    votes = Votes(np.r_[0, overlap.cumsum()], np.zeros_like(label), label, unknown, unknown, 1, jobs[0].votes.classes)
    return Believed(votes, np.concatenate([job.belief for job in jobs]))
