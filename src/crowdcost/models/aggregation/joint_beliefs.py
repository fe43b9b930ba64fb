"""Beliefs about a label that answers several questions. Each has its own model: a worker may be good at only one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from crowdcost.core.joint import Joint
from crowdcost.core.labels import Codes, Flags, Floats, Offsets, Votes
from crowdcost.models.aggregation.beliefs import Beliefs, Verdicts, fit_beliefs


@dataclass(frozen=True, eq=False)
class JointBeliefs:
    """The methods are those of `Beliefs`, on joint labels."""

    joint: Joint
    questions: tuple[Beliefs, ...]

    @classmethod
    def of(cls, joint: Joint, votes: Votes, source: Offsets, rng: Generator) -> Self:
        return cls(joint, tuple(fit_beliefs(own, source, rng) for own in joint.split(votes)))

    def for_order(self, votes: Votes, place: Floats, rng: Generator) -> Self:
        return replace(self, questions=tuple(one.for_order(own, place, rng) for one, own in self._with(votes)))

    def likeliest(self, votes: Votes, task: Offsets) -> tuple[Codes, Floats]:
        """Each task's label, and its chance."""
        beliefs = [one.of(own, task) for one, own in self._with(votes)]
        label = self.joint.whole(belief.argmax(axis=1) for belief in beliefs)
        return label, np.prod([belief.max(axis=1) for belief in beliefs], axis=0)

    def verdicts(
        self,
        votes: Votes,
        frozen: Codes,
        loss: Sequence[Floats],
        barred: Flags | None = None,
        choice: Sequence[Floats] = (),
    ) -> Verdicts:
        """Doubts add up. The chances are those of being right on every question."""
        given = zip(self._with(votes), self.joint.parts(frozen), loss, choice or loss, self.joint.spans, strict=True)
        parts = [
            one.verdicts(own, kept, table, None if barred is None else barred[span], picks)
            for (one, own), kept, table, picks, span in given
        ]
        return Verdicts(
            label=self.joint.whole(part.label for part in parts),
            doubt=np.sum([part.doubt for part in parts], axis=0),
            confidence=np.prod([part.confidence for part in parts], axis=0),
            support=np.prod([part.support for part in parts], axis=0),
        )

    def _with(self, votes: Votes) -> list[tuple[Beliefs, Votes]]:
        return list(zip(self.questions, self.joint.split(votes), strict=True))
