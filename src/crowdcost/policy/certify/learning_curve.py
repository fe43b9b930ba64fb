"""What the rest of a job costs if the experts' next answers, on the most doubtful tasks, also teach the learner.

A task's *certainty* is minus the logarithm of its chance of error. The part of it that is owed to the content is taken
to grow as a power of the number of answers: the *pace*.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import Floats
from crowdcost.policy.certify.aiming import ProofTerms
from crowdcost.policy.certify.checking import Queue, stretches

USUAL_PACE = 0.5  # As the error of most estimates falls.
PACES = (0.1, 0.3, USUAL_PACE, 0.7, 1.0)  # Equally likely. Near 0 the content has told all, and at 1 it has only begun.
_GROWTHS = np.geomspace(1.2, 100, 14) - 1  # Further answers, over those so far.
_MOST_ERROR = 0.999  # A task can be an error of several kinds, and their chances may add up to more.


@dataclass(frozen=True, eq=False, kw_only=True)
class LearningCurve:
    queue: Queue
    terms: ProofTerms
    spread: float  # That of `FittedModel`.
    known: int  # The experts' answers so far.
    label_growth: float  # How many times as many tasks will have labels from the other sources, which teach too.
    room: int  # The most that the learner takes.
    share: float  # Of the certainty, that is owed to the content.

    def cheapest(self, pace: float) -> tuple[float, float]:
        """How many more tasks the experts see in all, and how many of those first, to teach."""
        best = self.answers_after(0, pace), 0.0
        for taught in self.known * _GROWTHS:
            if taught >= best[0]:
                break
            best = min(best, (self.answers_after(taught, pace), taught))
        return best

    def answers_after(self, taught: float, pace: float) -> float:
        """How many more tasks the experts see in all, if so many come first."""
        growth = max(min(self.known + taught, self.room) / self.known, self.label_growth)
        queue = _improved(self.queue, taught, 1 + self.share * (growth**pace - 1))
        checks = self.terms.checks(self.terms.drafts(queue, self.spread))
        return taught + float(queue.under(checks, stretches(self.spread)).mean())


def _improved(queue: Queue, taught: float, gain: float) -> Queue:
    """Without its most doubtful tasks, and with `gain` times the certainty for the others."""
    tasks: Floats = queue.tasks.sum(axis=0)
    left = np.clip((tasks.sum() - taught - (tasks.cumsum() - tasks)) / tasks, 0, 1)
    error = np.minimum(queue.errors.sum(axis=0) / tasks, _MOST_ERROR)
    return replace(queue, tasks=left * queue.tasks, errors=left * error ** (gain - 1) * queue.errors)
