"""The certificate: a bound on how many final labels the experts would not confirm. It assumes nothing of the sources.

Tasks are accepted one after another. Each one's label is frozen, and then a coin sends it to the experts as a spot
check. Accepting ends at a number of errors found that was fixed beforehand. Each kind of error has such a rule of its
own. `docs/certificate.md` has the proof.
"""

import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainccinv

from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.core.streams import Stream
from crowdcost.proof.error_kinds import ErrorKinds

_SECRET_BITS = 128
_SIDES = 1_000_000  # Of a coin. Rates are rounded up to whole sides, so that the printed figure is the one used.


@dataclass(frozen=True)
class StopRule:
    """Checks at `rate`, up to the `stop_at`-th error found, miss more than `allowed` errors with at most `risk`."""

    allowed: int
    rate: float
    stop_at: int
    risk: float

    def heads(self, coin: Codes) -> Flags:
        return coin < round(self.rate * _SIDES)


def allowed_errors(target: float, tasks: int) -> int:
    """The most errors whose share does not pass the target."""
    nearest = round(target * tasks)
    return nearest - (nearest / tasks > target)


def least_rates(allowed: int, stop_at: Offsets, risk: float) -> Floats:
    """The check rates at which `allowed + stop_at` coins show fewer than `stop_at` heads with a chance below `risk`."""
    rates: Floats = np.minimum((np.floor(betainccinv(stop_at, allowed + 1, risk) * _SIDES) + 1) / _SIDES, 1.0)
    return rates


@dataclass(frozen=True, eq=False)
class Frozen:
    """Tasks in order, the labels that they keep from now on, and which of them chance sent to the experts."""

    task: Offsets
    label: Codes
    checked: Flags


@dataclass(frozen=True, eq=False)
class Acceptance(Frozen):
    """A task is checked if its `coin` shows heads for the rule of any kind of error that its label could be."""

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
    error_kinds: ErrorKinds,
    seed: int | None,
    most_checks: float = np.inf,
) -> Acceptance:
    """Accept these tasks in turn. To keep to `most_checks`, stop after the last of them: no later coin is looked at."""
    coin = (_chance(task, label, seed).random(len(task)) * _SIDES).astype(np.int32)
    checked = np.zeros(len(task), bool)
    for rule, kind in zip(rules, error_kinds.kinds, strict=True):
        checked |= rule.heads(coin) & error_kinds.exposes(kind, label)
    taken = checked.cumsum() - checked < most_checks
    return Acceptance(task[taken], label[taken], checked[taken], coin[taken], rules)


def sample(task: Offsets, label: Codes, size: int, risk: float, seed: int | None) -> Sample:
    return Sample(task, label, _chance(task, label, seed).permutation(len(task)) < size, risk)


def _chance(task: Offsets, label: Codes, seed: int | None) -> np.random.Generator:
    """With no seed, nobody can foresee the coins. With one, they follow from it and from the labels."""
    if seed is None:
        return np.random.default_rng(secrets.randbits(_SECRET_BITS))
    return Stream.JOB_COINS.rng(seed, zlib.crc32(task.astype("<i8").tobytes() + label.astype("<i4").tobytes()))
