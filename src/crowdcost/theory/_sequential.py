"""Buying labels one at a time, and stopping when the answer is clear."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.theory._guarantee import AT_CHANCE, SLACK, NoGuarantee, round_up
from crowdcost.theory._hoeffding import log_odds_needed
from crowdcost.theory._pools import Confusions, Floats, PoolLike, as_crew, class_count, numbers


@dataclass(frozen=True)
class Stopping:
    """The exact `error` of a stopping rule, and the `labels` that it buys per task on average."""

    error: float
    labels: float


def stop_at_lead(accuracy: float, lead: int, *, max_overlap: int | None = None) -> Stopping:
    """Two classes: ask until one leads by `lead` labels. At `max_overlap` (up to 10,000), take the majority."""
    accuracy, lead = checks.rate("accuracy", accuracy), checks.count("lead", lead)
    if max_overlap is not None:
        return _capped(accuracy, lead, checks.count("max_overlap", max_overlap, most=10_000))
    if accuracy == 0.5:
        return Stopping(0.5, float(lead) ** 2)
    log_odds = lead * float(special.logit(accuracy))
    return Stopping(float(special.expit(-log_odds)), lead * math.tanh(log_odds / 2) / (2 * accuracy - 1))


def lead_error_bound(accuracy: float, lead: int, *, classes: int = 2) -> float | NoGuarantee:
    """A bound on the error of asking until one class leads all others by `lead`. It is exact for two classes.

    Every worker has this `accuracy`, which must be above chance, and spreads mistakes evenly.
    """
    lead, evidence = checks.count("lead", lead), _evidence(accuracy, classes)
    if isinstance(evidence, NoGuarantee):
        return evidence
    return float(special.expit(math.log(classes - 1) - lead * evidence))


def least_lead(accuracy: float, target_error: float, *, classes: int = 2) -> int | NoGuarantee:
    """The lead at which `lead_error_bound` reaches `target_error`."""
    evidence, target = _evidence(accuracy, classes), checks.rate("target_error", target_error)
    needed = log_odds_needed(classes, target)
    if isinstance(needed, NoGuarantee):
        return needed
    return evidence if isinstance(evidence, NoGuarantee) else round_up((needed + math.log1p(-target)) / evidence)


def class_posterior(crew: PoolLike, labels: ArrayLike, *, classes: int | None = None) -> Floats:
    """The probability of each class, after known workers gave these `labels` (one each, counted from 0).

    Stopping once the largest reaches 1 - target keeps the error, averaged over the classes, within the target.
    """
    workers, given = as_crew(crew, classes), np.atleast_1d(numbers("labels", labels))
    if given.shape != workers.shares.shape or not np.isin(given, np.arange(workers.classes)).all():
        raise InputError(f"labels must hold one class from 0 to {workers.classes - 1} for each worker.")
    if isinstance(workers, Confusions):
        chances = np.vstack([workers.prior, workers.matrices[np.arange(len(given)), :, given.astype(int)]])
    else:
        right = workers.accuracies[:, np.newaxis]
        chosen = given[:, np.newaxis] == np.arange(workers.classes)
        chances = np.where(chosen, right, (1 - right) / (workers.classes - 1))
    log_chances = special.xlogy(1, chances).sum(axis=0)
    if np.isneginf(log_chances).all():
        raise InputError("These workers could not have given these labels, whatever the class.")
    return np.asarray(special.softmax(log_chances))


def _evidence(accuracy: float, classes: int) -> float | NoGuarantee:
    """The log likelihood ratio of one label."""
    evidence = math.log(class_count(classes) - 1) + float(special.logit(checks.rate("accuracy", accuracy)))
    return evidence if evidence > SLACK else AT_CHANCE


def _capped(accuracy: float, lead: int, cap: int) -> Stopping:
    lead = min(lead, cap)
    undecided = np.zeros(2 * lead - 1)
    undecided[lead - 1] = 1
    error = labels = 0.0
    for _ in range(cap):
        labels += undecided.sum()
        moved = np.convolve(undecided, [1 - accuracy, 0, accuracy])
        error, undecided = error + moved[0], moved[1:-1]
    return Stopping(float(error + undecided[: lead - 1].sum() + undecided[lead - 1] / 2), float(labels))
