"""The experts' answers, which a certificate is about."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Offsets

DECLINED = -2  # In the place of a label: the experts looked at the task, and have no label for it.

# Takes answers and labels, and says which of the labels are errors by those answers.
Judge: TypeAlias = Callable[[Codes, Codes], Flags]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    answer: Codes  # [task]: the one that counts now. It is a label, `DECLINED` or `UNKNOWN`.
    is_blind: Flags  # [task]: they answered it unaware of its label, and did not only correct that by hand.
    given_up: Flags  # [task]: it was ordered from them, and the job no longer waits for an answer.
    # Their answers that differ from the one that counts: those that were corrected, and second opinions.
    other_task: Offsets
    other_answer: Codes

    @classmethod
    def unrevised(cls, answer: Codes, given_up: Flags) -> Self:
        return cls(
            answer=answer,
            is_blind=answer != UNKNOWN,
            given_up=given_up,
            other_task=np.empty(0, np.int64),
            other_answer=np.empty(0, np.int32),
        )

    def widened(self, tasks: int) -> Self:
        """To so many tasks. It has no answer for the further ones."""
        more = (0, tasks - len(self.answer))
        answer = np.pad(self.answer, more, constant_values=UNKNOWN)
        return replace(self, answer=answer, is_blind=np.pad(self.is_blind, more), given_up=np.pad(self.given_up, more))

    def findings(self, task: Offsets, label: Codes, is_error: Judge) -> "Findings":
        """What the experts' answers say of these labels. A task may come more than once."""
        answer = self.answer[task]
        is_wrong = (answer != UNKNOWN) & is_error(answer, label)
        by_any, by_all = is_wrong.copy(), is_wrong.copy()
        place, other = self.others_of(task)
        by_other = is_error(other, label[place])
        by_any[place[by_other]] = True
        by_all[place[~by_other]] = False
        is_blind = self.is_blind[task]
        return Findings(is_wrong=is_wrong, fails_check=by_any | ~is_blind, earns_credit=by_all & is_blind)

    def others_of(self, task: Offsets) -> tuple[Offsets, Codes]:
        """A row for each other answer to each of these tasks: the task's place among them, and the answer."""
        order = np.argsort(self.other_task, kind="stable")
        first, end = (np.searchsorted(self.other_task[order], task, side) for side in ("left", "right"))
        place = np.repeat(np.arange(len(task)), end - first)
        turn = np.arange(len(place)) - np.searchsorted(place, place)
        return place, self.other_answer[order[first[place] + turn]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """People look again only where they disagree with a label. So a second look may count against it, never for it."""

    is_wrong: Flags  # By the answer that counts now.
    fails_check: Flags  # By any of the answers, or for want of a blind one.
    earns_credit: Flags  # By all of the answers, a blind one among them. Correcting it takes one off the bound.
