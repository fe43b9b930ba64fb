"""Confidence on any scale, as a rank among the scores from the same source."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import Codes, Floats, Offsets

MOST_SCORES = 500_000


def sampled_share(scores: int) -> float:
    """The share of the tasks that sets the scales, in a job with so many scores."""
    return MOST_SCORES / max(scores, MOST_SCORES)


@dataclass(frozen=True, eq=False)
class Scales:
    """Source `s` gave `scores[starts[s]:starts[s + 1]]`, in rising order. So any batch is ranked alike."""

    starts: Offsets
    scores: Floats

    @classmethod
    def of(cls, confidence: Floats, source: Offsets | Codes) -> "Scales":
        has_one = ~np.isnan(confidence)
        confidence, source = confidence[has_one], source[has_one]
        return cls(np.concatenate(([0], np.bincount(source).cumsum())), confidence[np.lexsort((confidence, source))])

    def ranks(self, confidence: Floats, source: Offsets | Codes) -> Floats:
        """From -1 to 1, or 0 for a label with no confidence or from a source with no scale."""
        return _ranks(self.starts, self.scores, confidence, source.astype(np.int64, copy=False))


def confidence_ranks(confidence: Floats, source: Offsets) -> Floats:
    """Each label's rank among these labels from its source."""
    return Scales.of(confidence, source).ranks(confidence, source)


@kernel
def _ranks(starts: Offsets, scores: Floats, confidence: Floats, source: Offsets) -> Floats:
    ranks = np.zeros(len(source))
    for row in range(len(source)):
        if source[row] < len(starts) - 1 and not np.isnan(confidence[row]):
            own = scores[starts[source[row]] : starts[source[row] + 1]]
            if len(own):
                below, up_to = np.searchsorted(own, confidence[row]), np.searchsorted(own, confidence[row], "right")
                ranks[row] = (below + up_to) / len(own) - 1
    return ranks
