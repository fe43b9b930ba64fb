"""Pools: where the workers come from."""

from dataclasses import KW_ONLY, dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from crowdcost.core import checks
from crowdcost.core.errors import InputError

Floats: TypeAlias = NDArray[np.float64]

MOST_CLASSES = 10**6


@dataclass(frozen=True, eq=False, init=False)
class Accuracies:
    """Workers who are right with these probabilities, and spread their mistakes evenly (the one-coin model).

    `shares` says how often each is drawn; the default is equally often.
    """

    accuracies: Floats
    shares: Floats
    classes: int

    def __init__(self, accuracies: ArrayLike, *, shares: ArrayLike | None = None, classes: int = 2) -> None:
        values = np.atleast_1d(probabilities("accuracy", accuracies))
        if values.ndim != 1:
            raise InputError("accuracies must be one number or a flat list.")
        vars(self).update(
            accuracies=values, shares=_shares("shares", shares, len(values)), classes=class_count(classes)
        )

    @property
    def mean(self) -> float:
        """The accuracy of a label from a random worker."""
        return min(1.0, float(self.shares @ self.accuracies))


@dataclass(frozen=True)
class BetaPool:
    """One-coin workers whose accuracies follow Beta(`a`, `b`)."""

    a: float
    b: float
    _: KW_ONLY
    classes: int = 2

    def __post_init__(self) -> None:
        vars(self).update(
            a=checks.amount("a", self.a, zero=False),
            b=checks.amount("b", self.b, zero=False),
            classes=class_count(self.classes),
        )

    @property
    def mean(self) -> float:
        """The accuracy of a label from a random worker."""
        return self.a / (self.a + self.b)


@dataclass(frozen=True, eq=False, init=False)
class Confusions:
    """Workers with one confusion matrix each: `matrices[worker, truth, label]`, rows summing to 1.

    `shares` says how often each worker is drawn, and `prior` how common each class is; both default to equal.
    Exact errors are averaged over the prior. Guarantees hold for every class, so they ignore it.
    """

    matrices: Floats
    shares: Floats
    prior: Floats

    def __init__(self, matrices: ArrayLike, *, shares: ArrayLike | None = None, prior: ArrayLike | None = None) -> None:
        values = probabilities("A confusion matrix's entry", matrices)
        values = values[np.newaxis] if values.ndim == 2 else values
        if values.ndim != 3 or values.shape[1] != values.shape[2] or values.shape[1] < 2:
            raise InputError(f"A confusion matrix must be square, with 2 or more classes; the shape is {values.shape}.")
        totals = values.sum(axis=2, keepdims=True)
        if np.abs(totals - 1).max() > 1e-6:
            raise InputError("Each row of a confusion matrix must sum to 1: rows are true classes, columns are labels.")
        vars(self).update(
            matrices=_frozen(values / totals),
            shares=_shares("shares", shares, len(values)),
            prior=_shares("prior", prior, values.shape[1]),
        )

    @classmethod
    def from_row(cls, row: ArrayLike, *, truth: int = 0) -> Self:
        """Workers who give label `j` with probability `row[j]` when the class is `truth`, and likewise for the rest."""
        values = probabilities("A row's entry", row)
        if values.ndim != 1 or not 2 <= len(values) <= 2000:
            raise InputError("row must be a flat list with one probability for each of 2 to 2,000 classes.")
        truth = checks.count("truth", truth, least=0, most=len(values) - 1)
        return cls([np.roll(values, other - truth) for other in range(len(values))])

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.prior)

    @property
    def mean(self) -> float:
        """The accuracy of a label from a random worker, on a random task."""
        return min(1.0, float(self.prior @ np.diag(mean_matrix(self))))


Pool: TypeAlias = Accuracies | BetaPool | Confusions
PoolLike: TypeAlias = Pool | ArrayLike


def as_pool(pool: PoolLike, classes: int | None = None) -> Pool:
    """A number or a flat list means accuracies; anything deeper means confusion matrices."""
    if not isinstance(pool, Accuracies | BetaPool | Confusions):
        values = probabilities("accuracy", pool)
        if values.ndim < 2:
            return Accuracies(values, classes=2 if classes is None else classes)
        pool = Confusions(values)
    if classes is not None and classes != pool.classes:
        raise InputError(f"classes is {classes!r}, but the pool has {pool.classes} classes.")
    return pool


def as_crew(crew: PoolLike, classes: int | None = None) -> Accuracies | Confusions:
    """A crew is a list of workers who each give one label."""
    workers = as_pool(crew, classes)
    if isinstance(workers, BetaPool) or np.ptp(workers.shares) > 0:
        raise InputError("A crew lists its workers one by one: give accuracies or confusion matrices, without shares.")
    return workers


def as_one_coin(accuracies: PoolLike, classes: int | None = None) -> Accuracies:
    crew = as_crew(accuracies, classes)
    if not isinstance(crew, Accuracies):
        raise InputError("This result is for one-coin workers: give a list of accuracies, not confusion matrices.")
    return crew


def mean_matrix(pool: Confusions) -> Floats:
    return np.tensordot(pool.shares, pool.matrices, 1)


def discrete(pool: Pool) -> Accuracies | Confusions:
    """The pool as a finite list, to average over."""
    return discrete_beta(pool) if isinstance(pool, BetaPool) else pool


def discrete_beta(pool: BetaPool) -> Accuracies:
    """Tanh-sinh nodes over the quantiles, which cope with a weight that is infinite at 0 or 1."""
    steps = np.arange(-400, 401) / 128
    quantiles = special.expit(np.pi * np.sinh(steps))
    accuracies = np.clip(special.betaincinv(pool.a, pool.b, quantiles), 1e-15, 1 - 1e-15)
    return Accuracies(accuracies, shares=np.cosh(steps) * quantiles * quantiles[::-1], classes=pool.classes)


def support(pool: Pool) -> Accuracies | Confusions:
    """Where to look for extremes. A Beta pool holds every accuracy from 0 to 1, however seldom."""
    if not isinstance(pool, BetaPool):
        return pool
    return Accuracies(np.append(discrete_beta(pool).accuracies, np.linspace(0, 1, 1001)), classes=pool.classes)


def class_count(classes: object) -> int:
    return checks.count("classes", classes, least=2, most=MOST_CLASSES)


def numbers(name: str, values: object) -> Floats:
    """A read-only copy of one or more finite numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must be given in lists of equal length.") from None
    if array.dtype.kind not in "iuf" or not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must be one or more finite numbers.")
    return _frozen(array.astype(np.float64))


def probabilities(name: str, values: object) -> Floats:
    array = numbers(name, checks.rate(name, values) if isinstance(values, str) else values)
    outside = array[(array < 0) | (array > 1)]
    if outside.size:
        raise InputError(f"{name} must be a rate from 0 to 1, not {outside[0]:g}.")
    return array


def _shares(name: str, shares: ArrayLike | None, length: int) -> Floats:
    values = np.ones(length) if shares is None else numbers(name, shares)
    if values.shape != (length,) or values.min() < 0 or values.sum() == 0:
        raise InputError(f"{name} must be {length} numbers of 0 or more, not all 0.")
    return _frozen(values / values.sum())


def _frozen(array: Floats) -> Floats:
    array.flags.writeable = False
    return array
