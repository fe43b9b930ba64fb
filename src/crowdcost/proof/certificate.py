"""The certificate: a bound on how many final labels the experts would not confirm. It assumes nothing of the sources.

Tasks are accepted one after another. Each one's label is frozen, and then a coin sends it to the experts as a spot
check. As errors are found, the coin's chance rises and then accepting ends, by a rule that was fixed beforehand. Each
kind of error has such a rule of its own. `docs/explanations/certificate.md` has the proof.
"""

import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import Codes, Flags, Offsets
from crowdcost.core.streams import Stream
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.stop_rule import SIDES, StopRule

_SECRET_BITS = 128


def allowed_errors(target: float, tasks: int) -> int:
    """The most errors whose share does not pass the target."""
    nearest = round(target * tasks)
    return nearest - (nearest / tasks > target)


@dataclass(frozen=True, eq=False)
class Frozen:
    """Tasks in order, the labels that they keep from now on, and which of them chance sent to the experts."""

    task: Offsets
    label: Codes
    checked: Flags


@dataclass(frozen=True, eq=False)
class Acceptance(Frozen):
    """A task is checked if its `coin` shows heads for the rule of any kind of error that its label could be.

    `checked` goes by the stages that the rules were known to be in. A later stage can make more checks due.
    """

    coin: Codes
    rules: tuple[StopRule, ...]  # By kind.


@dataclass(frozen=True, eq=False)
class Sample(Frozen):
    """A simple random sample of the tasks that were never accepted, for a job that its budget stops.

    The kinds of error share its `risk` equally.
    """

    risk: float


def risk_left(risk: float, past: Sequence[Frozen | None]) -> float:
    """What the rule and the samples so far leave of a job's `risk`.

    A sample's part is gone even when a larger budget replaces it: the user saw its bound, and could have stopped there.
    """
    rules = next((part.rules for part in past if isinstance(part, Acceptance)), ())
    return max(risk - sum(rule.risk for rule in rules) - sum(part.risk for part in _drawn(past)), 0)


def next_sample_risk(risk: float, past: Sequence[Frozen | None]) -> float:
    """The first sample takes half of what is left, the second a third, and so on, so that the job can always go on."""
    return risk_left(risk, past) / (len(_drawn(past)) + 2)


def _drawn(past: Sequence[Frozen | None]) -> list[Sample]:
    return [part for part in past if isinstance(part, Sample) and part.checked.any()]


def accept(
    task: Offsets,
    label: Codes,
    rules: tuple[StopRule, ...],
    found: Sequence[int],
    error_kinds: ErrorKinds,
    seed: int | None,
    most_checks: float = np.inf,
) -> Acceptance:
    """Accept these tasks in turn, under rules that have `found` so many errors.

    Stop after the task that could be check number `most_checks`, even in the last stage: no later coin is looked at.
    """
    coin = (coins_for(task, label, seed).random(len(task)) * SIDES).astype(np.int32)
    checked, may_be_checked = np.zeros((2, len(task)), bool)
    for rule, so_far, kind in zip(rules, found, error_kinds.kinds, strict=True):
        is_exposed = error_kinds.exposes(kind, label)
        checked |= is_exposed & rule.stage(so_far).heads(coin)
        may_be_checked |= is_exposed & rule.stages[-1].heads(coin)
    taken = may_be_checked.cumsum() - may_be_checked < most_checks
    return Acceptance(task[taken], label[taken], checked[taken], coin[taken], rules)


def sample(task: Offsets, label: Codes, size: int, risk: float, seed: int | None) -> Sample:
    return Sample(task, label, coins_for(task, label, seed).permutation(len(task)) < size, risk)


def coins_for(task: Offsets, label: Codes | Offsets, seed: int | None) -> np.random.Generator:
    """With no seed, nobody can foresee the coins. With one, they follow from it and from the labels."""
    if seed is None:
        return np.random.default_rng(secrets.randbits(_SECRET_BITS))
    return Stream.JOB_COINS.rng(seed, zlib.crc32(task.astype("<i8").tobytes() + label.astype("<i4").tobytes()))
