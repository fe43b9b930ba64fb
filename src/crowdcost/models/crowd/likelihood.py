"""The chance of a label and of a truth, given what is hidden of a task. Whatever fits or draws a crowd uses these."""

from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np

from crowdcost.core.kernels import helper
from crowdcost.core.labels import Codes, Floats, Offsets

Chance = TypeVar("Chance", float, Floats)

# Keeps a label that the crowd could never give from ruling out every state.
TINY = 1e-12


class Way(IntEnum):
    KNOW = 0  # Gives the leaning.
    READ = 1  # Gives the leaning or the rival, by the task's ambiguity.
    SLIP = 2  # Gives a class that is confused with the leaning.
    HABIT = 3  # Gives the worker's favourite class.
    GUESS = 4  # Gives a class at random, common ones more often.


class Observed(NamedTuple):
    """As in `Votes`."""

    starts: Offsets
    worker: Codes
    label: Codes
    gold: Codes


class LabelModel(NamedTuple):
    """What decides the labels in one version of a `Crowd`."""

    ways: Floats  # [worker, way]
    favourite: Codes  # [worker]
    confused: Floats  # [leaning, class]
    class_shares: Floats  # [class]


@helper
def given_way(
    is_leaning: Chance, is_rival: Chance, ambiguity: Chance, confusion: Chance, is_favourite: Chance, share: Chance
) -> tuple[Chance, Chance, Chance, Chance, Chance]:
    """A class's chance under each `Way`. At one ambiguity it is linear, so means over tasks give the mean chance."""
    return is_leaning, (1 - ambiguity) * is_leaning + ambiguity * is_rival, confusion, is_favourite, share


@helper
def by_way(model: LabelModel, worker: int, label: int, lean: int, rival: int, ambiguity: float) -> tuple[float, ...]:
    """For each `Way`, the chance that the worker takes it and gives `label`."""
    ways, favourite, confused, class_shares = model
    who, given = np.uint32(worker), np.uint32(label)  # Unsigned indices spare numba its test for negative ones.
    know, read, slip, habit, guess = given_way(
        label == lean, label == rival, ambiguity, confused[lean, given], label == favourite[who], class_shares[given]
    )
    return (
        ways[who, 0] * know,
        ways[who, 1] * read,
        ways[who, 2] * slip,
        ways[who, 3] * habit,
        ways[who, 4] * guess + TINY,
    )


@helper
def label_chance(model: LabelModel, worker: int, label: int, lean: int, rival: int, ambiguity: float) -> float:
    know, read, slip, habit, guess = by_way(model, worker, label, lean, rival, ambiguity)
    return know + slip + guess + habit + read


@helper
def truth_chance(is_leaning: float, is_rival: float, hidden: float, misled: float, rival_is_true: float) -> float:
    """The chance that a class is the truth. The last three are its entries in the `Crowd`'s tables of those names."""
    return (1 - misled) * is_leaning + misled * (rival_is_true * is_rival + (1 - rival_is_true) * hidden)
