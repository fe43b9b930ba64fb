"""Do the chains that fit a crowd agree?

Several of the model's parts can stand in for each other, and chains may differ on those while they describe the same
labels and truths. So they are compared on what a forecast rests on: the error of a short vote and of a long one.
"""

import numpy as np
from scipy.special import ndtr

from crowdcost.core.labels import Floats
from crowdcost.models.crowd.likelihood import Way
from crowdcost.models.crowd.model import AMBIGUITY, Crowd

SETTLED, UNSETTLED = 1.03, 1.1  # R-hat: chains run on while it is above the first, and users are told of the second.
_OVERLAPS = (3, 15)
_NEGLIGIBLE = 0.005  # Chains that differ by this much in error agree well enough, however sure each one is.


def r_hat(crowd: Crowd, chains: int) -> float:
    """The worse of the two votes. The chains' versions are interleaved."""
    return max(split_r_hat(_vote_error(crowd, overlap).reshape(-1, chains).T, _NEGLIGIBLE) for overlap in _OVERLAPS)


def split_r_hat(draws: Floats, negligible: float = 0.0) -> float:
    """Of `draws[chain, step]`: the spread of all draws over that within half a chain (Gelman et al. 2013, 11.4)."""
    halves = draws.reshape(2 * len(draws), -1)
    within, between = halves.var(axis=1, ddof=1).mean(), halves.mean(axis=1).var(ddof=1)
    return float(np.sqrt(1 + (between - within / halves.shape[1]) / (within + negligible**2)))


def _vote_error(crowd: Crowd, overlap: int) -> Floats:
    """[version], roughly: as a contest of each task's leaning and rival, among average workers, with a normal lead."""
    ways, classes = (crowd.share @ crowd.ways).T[:, :, None], crowd.classes
    either = (ways[Way.HABIT] + ways[Way.GUESS]) / classes
    for_leaning = ways[Way.KNOW] + ways[Way.READ] * (1 - AMBIGUITY) + either
    for_rival = ways[Way.READ] * AMBIGUITY + ways[Way.SLIP] / (classes - 1) + either
    lead = for_leaning - for_rival
    wins = ndtr(lead * np.sqrt(overlap / (for_leaning + for_rival - lead**2 + 1e-9)))[:, None]
    rival_is_true = crowd.rival_is_true + (1 - crowd.rival_is_true) / (classes - 1)
    right = wins * (1 - crowd.misled) + (1 - wins) * crowd.misled * rival_is_true[:, None, None]
    error: Floats = 1 - (crowd.leaning[:, :, None] * crowd.level * right).sum(axis=(1, 2))
    return error
