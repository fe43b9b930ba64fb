"""The answer that a theorem gives outside its premises."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class NoGuarantee:
    """Returned in place of a number when a premise fails. It is false, and arithmetic on it raises `TypeError`.

    `reason` is a clause that can follow "because".
    """

    reason: str

    def __bool__(self) -> Literal[False]:
        return False

    def __str__(self) -> str:
        return f"No guarantee, because {self.reason}."


AT_CHANCE = NoGuarantee("the labels are no better than chance")

# Rounding error must not buy a label: 1 - 0.95 is a hair above 0.05.
SLACK = 1e-12


def round_up(needed: float) -> int | NoGuarantee:
    """The least count, 1 or more, that is at least `needed`."""
    if not math.isfinite(needed):
        return NoGuarantee("the count it takes is too large for a float")
    return max(1, math.ceil(needed - min(needed * SLACK, 1e-9)))
