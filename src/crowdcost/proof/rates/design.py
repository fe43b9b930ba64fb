"""How a sample was drawn, and what was guessed of the tasks without it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crowdcost.core.joint import Joint
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets

_MOST_CLASSES_IN_FULL = 8  # Of more, only the likeliest keeps its own chance, so that a guess stays small.


@dataclass(frozen=True, eq=False)
class Guess:
    """By question, each task's likeliest classes and their chances. The other classes share what is left.

    A guess may be as wrong as it likes, but must not depend on whether its task was drawn, nor on its answer.
    """

    likeliest: tuple[NDArray[np.int16], ...]  # [question][task, place]
    percent: tuple[NDArray[np.uint8], ...]

    @classmethod
    def none(cls, tasks: int, joint: Joint) -> Self:
        """The same for every task, until some are `set`."""
        places = [size - 1 if size <= _MOST_CLASSES_IN_FULL else 1 for size in joint.sizes]
        return cls(
            tuple(np.tile(np.arange(own, dtype=np.int16), (tasks, 1)) for own in places),
            tuple(np.full((tasks, own), 100 // size, np.uint8) for own, size in zip(places, joint.sizes, strict=True)),
        )

    @classmethod
    def of_labels(cls, label: Codes, joint: Joint) -> Self:
        """Each is taken to be right. A task with none gets all classes alike."""
        parts = list(zip(joint.parts(label), joint.sizes, strict=True))
        return cls(
            tuple(np.maximum(part, 0).astype(np.int16)[:, None] for part, _ in parts),
            tuple(np.where(part == UNKNOWN, 100 // size, 100).astype(np.uint8)[:, None] for part, size in parts),
        )

    def set(self, question: int, task: Offsets, chances: Floats) -> None:
        """From a table by [task, class]."""
        likeliest = np.argsort(-chances, axis=1, kind="stable")[:, : self.likeliest[question].shape[1]]
        self.likeliest[question][task] = likeliest
        self.percent[question][task] = np.rint(100 * np.take_along_axis(chances, likeliest, axis=1))

    def table(self, task: Offsets, joint: Joint) -> Floats:
        """[task, class], with the questions side by side."""
        tables = []
        for likeliest, percent, size in zip(self.likeliest, self.percent, joint.sizes, strict=True):
            own = percent[task] / 100
            left = (1 - own.sum(axis=1, keepdims=True)) / (size - own.shape[1])
            tables.append(np.repeat(left, size, axis=1))
            np.put_along_axis(tables[-1], likeliest[task], own, axis=1)
        return np.hstack(tables)


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """All by task. The tasks of the *frame*, a random part of all, have a guess, and the sample is drawn among those.

    A task that went to the experts for any reason but chance is drawn with a `chance` of 1. One that no sample stands
    for has a chance of 0. Tasks with the same `coin` were drawn together.
    """

    chance: Floats  # Of being drawn, the frame's own included.
    is_drawn: Flags
    frame_chance: Floats  # Of being in the frame, for those that are, and else 0.
    guess: Guess
    coin: Floats | None = None

    @classmethod
    def without_frame(cls, chance: Floats, is_drawn: Flags, guess: Guess) -> Self:
        return cls(chance=chance, is_drawn=is_drawn, frame_chance=np.ones(len(chance)), guess=guess)

    @property
    def is_sampled(self) -> bool:
        """Whether chance has drawn any task."""
        return bool((self.is_drawn & (self.chance < 1)).any())


@dataclass(frozen=True, eq=False)
class Draw:
    """A job's design after one of its orders. A task is in the frame, or drawn, if its `coin` is below that chance."""

    design: Design
    coin: Floats
    has_checks: bool  # It began from the spot checks of a certificate.
    is_first: bool  # Its coins are new.
