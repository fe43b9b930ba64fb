"""An audit that can measure a rare class: the tasks labelled as each named class are sampled at their own rate.

Strata follow the final labels and the targets alone, so the answers can be scored without a record of the draw.
"""

import math
from collections.abc import Iterator
from typing import assert_never

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.proof.audit.random_sample import EXPECTED_SHARE, draw, error_interval, sample_size, surplus_chance
from crowdcost.proof.audit.stratified_interval import DRAWS, Stratum, stratified_interval
from crowdcost.specification.target import Target
from crowdcost.specification.targets import Targets

# Recall also rests on how many labels of its class are right. That is sampled to add this part to its variance.
_FROM_PRECISION = 0.25
_LEAST_RIGHT = 0.05
_UNLIKELY = 1e-4
_FEWEST_DRAWS = 1_000


def strata_of(targets: Targets, label: Codes) -> Offsets:
    """[task]: 1 and up for each class that a target names, and 0 for all other labels."""
    stratum = np.zeros(len(label), np.int64)
    for number, code in enumerate(sorted({one.code for one in targets.of_classes}), 1):
        stratum[label == code] = number
    return stratum


def sampling_rates(
    targets: Targets, label: Codes, confidence: Floats | None, expected: float | None, level: float, endless: bool
) -> Floats:
    """[task]: the chance of a draw that gives each target `POWER` to pass. `expected` is the overall rate."""
    rates, level = np.zeros(len(label)), targets.level_for_each(level)

    def need(among: Flags, limit: float, likely: float, margin: float = 1.0) -> None:
        if (tasks := int(among.sum())) and limit < 1:
            size = sample_size(None if endless else tasks, limit, likely, level, tasks) if limit else tasks
            rates[among] = np.maximum(rates[among], min(1.0, margin * size / tasks))

    for target in targets.limited:
        own, likely = label == target.code, EXPECTED_SHARE * target.limit
        if target.measure == "error" or target.measure == "cost":
            need(np.ones(len(label), bool), target.limit, likely if expected is None else expected)
        elif target.measure == "precision":
            need(own, target.limit, likely)
        elif target.measure != "recall":
            assert_never(target.measure)
        elif own.any() and not own.all():
            right = _precision_guess(targets, target, None if confidence is None else confidence[own])
            found = right * own.sum() / (~own).sum()
            limit, likely = (found * rate / (1 - rate) for rate in (target.limit, likely))
            need(~own, limit, likely, 1 + _FROM_PRECISION)
            misses = rates[~own].mean() * likely * (~own).sum()
            # A rare class also gets its share of the sample, which costs little.
            fair = rates[~own].mean() * min(own.sum(), _FROM_PRECISION * (~own).sum())
            enough = misses * max(1.0, (1 - right) / right / _FROM_PRECISION)
            rates[own] = np.maximum(rates[own], min(1.0, max(fair, enough) / own.sum()))
    stratum = strata_of(targets, label)
    # The same for all of a stratum, and never 0, so that the overall error can be told too.
    by_stratum = np.array([rates[stratum == number].max(initial=0) for number in range(stratum.max() + 1)])
    least = by_stratum[by_stratum > 0].min(initial=1)
    return np.where(by_stratum > 0, by_stratum, least)[stratum]


def draw_at(rates: Floats, size: int, seed: int) -> Offsets:
    """Task codes in an order that hides their strata. A larger sample begins with the smaller one."""
    shuffled = draw(len(rates), len(rates), seed)
    return shuffled[np.argsort(np.arange(1, len(rates) + 1) / rates[shuffled], kind="stable")[:size]]


def measured(
    target: Target, label: Codes, known: Codes, blank: Flags, stratum: Offsets, level: float
) -> tuple[float, ...]:
    parts = (stratum == number for number in np.unique(stratum))
    return stratified_interval(
        [Stratum.of(target, known[own], label[own], int(blank[own].sum())) for own in parts], level
    )


def by_class(
    label: Codes, known: Codes, blank: Flags, settled: Flags, stratum: Offsets, classes: int, level: float
) -> Iterator[tuple[float | None, ...]]:
    """For each class: tasks labelled, those audited, and the precision and recall with their ends, where shown.

    The `settled` tasks are a stratum of their own, all `known`.
    """
    answered = known != UNKNOWN
    labelled, audited, unanswered, right, sure = (
        np.bincount(label[flags & (label != UNKNOWN)], minlength=classes).tolist()
        for flags in (np.ones_like(blank), answered & ~settled, blank, (label == known) & ~settled, settled)
    )
    sizes, blanks = np.bincount(stratum), np.bincount(stratum, blank).astype(int)
    truth, given, place = known[answered], label[answered], stratum[answered]
    # [stratum]: which labels it holds, with `UNKNOWN` last.
    holds = [np.bincount(label[stratum == one] % (classes + 1), minlength=classes + 1) > 0 for one in range(len(sizes))]
    for code in range(classes):
        precision: tuple[float | None, ...] = (None,) * 3
        recall = precision
        if audited[code]:
            drawn, rest = audited[code] + unanswered[code], labelled[code] - sure[code]
            low = error_interval(right[code], drawn, rest, level)[0]
            high = error_interval(right[code] + unanswered[code], drawn, rest, level)[1]
            value, share = right[code] / audited[code], sure[code] / labelled[code]
            precision = tuple(one + share * (1 - one) for one in (value, min(low, value), max(high, value)))
        if (is_true := truth == code).any():
            seen, strata = np.column_stack([is_true & (given != code), is_true]).astype(float), []
            for one in np.flatnonzero(sizes):
                can_miss = float(holds[one].sum() > holds[one][code])
                possible = np.array([[0.0, holds[one][code]], [can_miss, can_miss]])
                own = seen[place == one]
                strata.append(Stratum(own, possible, blanks[one], sizes[one] - len(own) - blanks[one]))
            value, low, high = stratified_interval(
                strata, level, draws=max(_FEWEST_DRAWS, DRAWS // math.ceil(classes / 2))
            )
            recall = 1 - value, 1 - high, 1 - low
        yield labelled[code], audited[code], *precision, *recall


def oversampled(label: Codes, drawn: Flags, stratum: Offsets) -> int | None:
    """A class that the sample holds far more of than chance would give, although no target names it."""
    label, drawn = label[stratum == 0], drawn[stratum == 0]
    codes, place, tasks = np.unique(label, return_inverse=True, return_counts=True)
    found, size = np.bincount(place, drawn, len(codes)).astype(int), int(drawn.sum())
    for code, own, among in zip(codes.tolist(), found.tolist(), tasks.tolist(), strict=True):
        is_many = code != UNKNOWN and own * len(label) > size * among
        if is_many and surplus_chance(own, size, among, len(label)) < _UNLIKELY / len(codes):
            return int(code)
    return None


def _precision_guess(targets: Targets, recall: Target, confidence: Floats | None) -> float:
    """From its own target, or else as many false alarms as misses; and no more than the labels' confidence."""
    own = next((one for one in targets.measured if one.measure == "precision" and one.code == recall.code), recall)
    guess = 1 - EXPECTED_SHARE * own.limit
    return max(_LEAST_RIGHT, guess if confidence is None else min(guess, float(confidence.mean())))
