"""What one label does to a rival's score against the true class: the variable that every bound is about."""

from dataclasses import dataclass

import numpy as np

from crowdcost.theory._guarantee import NoGuarantee
from crowdcost.theory._majority import rows
from crowdcost.theory._pools import Accuracies, Floats, Pool, discrete
from crowdcost.theory._rules import Rule, WeightedVote, as_rule, tables_of, weights_of

NOT_AHEAD = NoGuarantee("on average the labels favour a wrong class at least as much as the true one")


@dataclass(frozen=True)
class Margins:
    """`gains[pair, worker, outcome]` is the rival's score less the truth's, with probability `chances[...]`.

    A pair is a true class and a rival; where all pairs behave alike there is one.
    """

    chances: Floats
    gains: Floats
    shares: Floats
    classes: int

    @property
    def means(self) -> Floats:
        """[pair, worker]: negative for a useful worker."""
        with np.errstate(invalid="ignore"):
            return np.asarray((self.chances * self.gains).sum(axis=2))

    @property
    def reach(self) -> Floats:
        """[pair, worker]: the largest gain or loss that can happen."""
        return np.asarray(np.abs(self.gains).max(axis=2))

    def as_one_worker(self) -> "Margins":
        """Drawing the worker becomes part of the outcome."""
        shape = (len(self.gains), 1, -1)
        chances = (self.chances * self.shares[:, np.newaxis]).reshape(shape)
        return Margins(chances, self.gains.reshape(shape), np.ones(1), self.classes)


def margins(pool: Pool, rule: Rule) -> Margins:
    workers = discrete(pool)
    rule = as_rule(rule, workers)
    if isinstance(workers, Accuracies) and isinstance(rule, WeightedVote):
        right, weights = workers.accuracies, weights_of(rule, workers)
        rival = (1 - right) / (workers.classes - 1)
        chances = np.stack([right, rival, rival * (workers.classes - 2)], axis=1)[np.newaxis]
        gains = np.stack([-weights, weights, np.zeros_like(weights)], axis=1)[np.newaxis]
    else:
        matrices, scores = tables_of(rule, workers)
        truths, rivals = np.nonzero(~np.eye(workers.classes, dtype=bool))
        chances = matrices[:, truths].swapaxes(0, 1)
        behind, ahead = scores[:, truths].swapaxes(0, 1), scores[:, rivals].swapaxes(0, 1)
        gains = np.subtract(ahead, behind, out=np.zeros_like(ahead), where=ahead != behind)
    drawn = workers.shares > 0
    gains = np.where(chances > 0, gains, 0.0)
    return Margins(chances[:, drawn], gains[:, drawn], workers.shares[drawn], workers.classes)


def pooled_margins(pool: Pool, rule: Rule) -> Margins:
    """For bounds that average over the pool. A majority sees only the mean worker, and each class's best rival."""
    if rule != "majority":
        return margins(pool, rule)
    chances = np.array([[[row.right, row.rivals[-1], max(0, 1 - row.right - row.rivals[-1])]] for row in rows(pool)])
    return Margins(chances, np.where(chances > 0, [-1.0, 1.0, 0.0], 0.0), np.ones(1), pool.classes)
