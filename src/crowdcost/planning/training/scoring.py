"""What held-out predictions are scored against, and how their hits become an estimate."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats
from crowdcost.planning.training.estimates import Accuracy

FOLDS = 5
LEAST_GOLD = 20

# Log-normal: about 1%, and with 95% within ten times that either way.
_SHARED = np.geomspace(1e-5, 1, 100)
_SHARED_PRIOR = -((np.log(_SHARED / 0.01) / 1.2) ** 2) / 2


@dataclass(frozen=True, eq=False)
class AnswerKey:
    """For each test instance, its `gold` and the `crowd`'s label, which was combined without that gold."""

    gold: Codes
    crowd: Codes

    @property
    def basis(self) -> str:
        """`truth` if all have gold, `gold` if enough do to correct the crowd's labels, or else `crowd`."""
        known = self.gold != UNKNOWN
        if known.all():
            return "truth"
        return "gold" if np.count_nonzero(known & (self.crowd != UNKNOWN)) >= LEAST_GOLD else "crowd"

    def estimate(self, predicted: Codes, fold: Codes, used: float) -> Accuracy:
        """[round, instance]: each prediction and the fold that made it. A model saw the share `used` of the pool."""
        hits: Flags = predicted == np.where(self.gold == UNKNOWN, self.crowd, self.gold)
        rounds, tested = hits.shape
        scores = self._corrected(predicted) if self.basis == "gold" else hits.mean(axis=0)
        # How each trial fared beside the other rounds on its own test instances.
        surprise = (hits - hits.mean(axis=0)) * math.sqrt(rounds / (rounds - 1))
        trial = (fold + FOLDS * np.arange(rounds)[:, None]).ravel()
        sizes = np.bincount(trial)
        swing = np.bincount(trial, surprise.ravel()) / sizes
        noise = _purchase_noise(swing, float(np.mean(surprise**2)), float(sizes.mean()))
        pulls = np.concatenate([(scores - scores.mean()) / tested, swing / len(swing)])
        known = int(np.count_nonzero(self.gold != UNKNOWN)) if self.basis == "gold" else tested
        # Trials that share most of their instances are more alike than fresh purchases would be.
        return Accuracy(float(np.clip(scores.mean(), 0, 1)), pulls, noise * (1 + 2 * used), known)

    def _corrected(self, predicted: Codes) -> Floats:
        """Agreement with the crowd, corrected by how it differs from being right on the gold: a regression estimator.

        It is unbiased however poor the crowd is, so long as the gold is a random sample.
        """
        right, agreed = (predicted == self.gold).mean(axis=0), (predicted == self.crowd).mean(axis=0)
        labelled = self.crowd != UNKNOWN
        sample = labelled & (self.gold != UNKNOWN)
        moments = np.cov(right[sample], agreed[sample])
        slope = float(np.clip(moments[0, 1] / moments[1, 1], 0, 1)) if moments[1, 1] > 0 else 0.0
        fitted = right[sample].mean() + slope * (agreed - agreed[sample].mean())
        scores = fitted + sample * (right - fitted) * labelled.sum() / sample.sum()
        return np.asarray(np.where(labelled, scores, right))


def _purchase_noise(swing: Floats, unsteady: float, tested: float) -> float:
    """The variance of a trial's accuracy, apart from the noise of testing it on only `tested` instances.

    `unsteady` is the variance of one instance's hit between trials, and the noise is the part that instances share. A
    small test says little of that part, so this is its posterior mean under a wide prior.
    """
    if unsteady == 0:
        return 0.0
    variances = unsteady * (_SHARED + 1 / tested)
    fit = -(len(swing) * np.log(variances) + swing @ swing / variances) / 2
    return unsteady * float(softmax(fit + _SHARED_PRIOR) @ _SHARED)
