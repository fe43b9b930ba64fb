"""The designs of spot checks, of a job's own sample, and of one that a user brings."""

from dataclasses import replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Offsets
from crowdcost.proof.certificate import coins_for
from crowdcost.proof.rates.design import Design, Draw, Guess
from crowdcost.proof.rates.groups import Groups
from crowdcost.proof.reference import Reference
from crowdcost.proof.standing import Standing

_NEARLY_NEVER = 1e-12  # A chance that no coin reaches, but that is not the 0 of a task outside every sample.


def spot_checks(standing: Standing, reference: Reference, offered: Flags) -> Design:
    """The frozen labels are the guesses, and their checks the sample. Any other answer stands only for itself."""
    is_given = offered & (standing.check_chance == 0) & (reference.answer != UNKNOWN)
    guess = Guess.of_labels(standing.label, standing.error_kinds.joint)
    return Design.without_frame(np.where(is_given, 1, standing.check_chance), standing.is_check | is_given, guess)


def first_draw(start: Design, groups: Groups, seed: int | None) -> Draw:
    """Toss each task's coin. From now on, a task is drawn just if that is below its chance.

    A task that a spot check has passed over gets a coin above the chance that it had. Where there were no checks, the
    tasks of one item share a coin, so that the experts see the same items of every group.
    """
    task, has_checks = np.arange(len(groups.code)), start.is_sampled
    coin = coins_for(task, groups.code, seed).random(len(task))
    is_paired = not has_checks and bool((groups.item != UNKNOWN).any())
    if is_paired:
        _, first, same = np.unique(groups.item, return_index=True, return_inverse=True)
        coin = np.where(groups.item == UNKNOWN, coin, coin[first[same]])
    coin = np.where(start.is_drawn, 0, start.chance + (1 - start.chance) * coin)
    chance = np.where(groups.code == UNKNOWN, 0, np.maximum(start.chance, _NEARLY_NEVER))
    return Draw(replace(start, chance=chance, coin=coin if is_paired else None), coin, has_checks, is_first=True)


def taken_sample(is_drawn: Flags, stratum: Offsets, groups: Groups, guess: Guess) -> Design:
    """A sample that is random within each stratum of each group. It is paired if it has only whole items."""
    cell = stratum * len(groups.names) + groups.code
    in_cell, in_stratum = (
        (np.bincount(key, is_drawn) / np.maximum(np.bincount(key), 1))[key] for key in (cell, stratum)
    )
    design = Design.without_frame(np.where(in_cell > 0, in_cell, in_stratum), is_drawn, guess)
    has_item = groups.item != UNKNOWN
    if not has_item.any() or np.isin(groups.item[has_item & ~is_drawn], groups.item[has_item & is_drawn]).any():
        return design
    return replace(design, coin=groups.item.astype(float))
