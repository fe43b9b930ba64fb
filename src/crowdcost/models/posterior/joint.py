"""The posterior of a label that answers several questions. Each has its own model: a worker may be good at only one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from crowdcost.core.joint import Joint
from crowdcost.core.labels import Codes, Flags, Floats, Offsets, Votes
from crowdcost.models.posterior.posterior import Posterior, Predictions


@dataclass(frozen=True, eq=False)
class JointPosterior:
    """The methods are those of `Posterior`, on joint labels."""

    joint: Joint
    questions: tuple[Posterior, ...]

    def fitted_to_experts(self, votes: Votes, rng: Generator, place: Floats | None = None) -> Self:
        return replace(self, questions=tuple(one.fitted_to_experts(own, rng, place) for one, own in self._with(votes)))

    @property
    def reads_content(self) -> bool:
        return any(one.reads_content for one in self.questions)

    def has_evidence(self, votes: Votes) -> Flags:
        """[task]: on every question."""
        has_evidence: Flags = np.all([one.has_evidence(own) for one, own in self._with(votes)], axis=0)
        return has_evidence

    def likeliest(self, votes: Votes, task: Offsets) -> tuple[Codes, Floats]:
        """Each task's label, and its chance."""
        chances = [one.probabilities(own, task) for one, own in self._with(votes)]
        label = self.joint.whole(belief.argmax(axis=1) for belief in chances)
        return label, np.prod([belief.max(axis=1) for belief in chances], axis=0)

    def predictions(
        self,
        votes: Votes,
        frozen: Codes,
        loss: Sequence[Floats],
        barred: Flags | None = None,
        choice: Sequence[Floats] = (),
    ) -> Predictions:
        """Expected losses add up. The chances are those of being right on every question."""
        given = zip(self._with(votes), self.joint.parts(frozen), loss, choice or loss, self.joint.spans, strict=True)
        parts = [
            one.predictions(own, kept, table, None if barred is None else barred[span], picks)
            for (one, own), kept, table, picks, span in given
        ]
        return Predictions(
            label=self.joint.whole(part.label for part in parts),
            expected_loss=np.sum([part.expected_loss for part in parts], axis=0),
            confidence=np.prod([part.confidence for part in parts], axis=0),
            support=np.prod([part.support for part in parts], axis=0),
        )

    def _with(self, votes: Votes) -> list[tuple[Posterior, Votes]]:
        return list(zip(self.questions, self.joint.split(votes), strict=True))
