"""The mean of the experts' answers over some tasks: the mean guess, plus the weighted mean error of the guesses.

This is prediction-powered inference (Angelopoulos and others, 2023) in a finite population, and survey sampling's
difference estimator. A judge's bias is in the errors, so it cancels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, stdtrit

from crowdcost.core.joint import Joint
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.proof.rates.design import Design
from crowdcost.proof.rates.score_interval import distance, unseen
from crowdcost.proof.reference import Reference

_FEWEST_CASES = 5  # The textbook's least count for a normal approximation.
_DUST = 1e-6  # Of a task: more than floating point can be off by.


class Interval(NamedTuple):
    """Each by measure."""

    value: Floats
    low: Floats
    high: Floats

    @property
    def margin(self) -> float:
        """Half the width of the widest."""
        return round(float((self.high - self.low).max()) / 2, 12)


class Reach(NamedTuple):
    """The way from a `centre` to one end of an interval: the `scatter` of chance, and a `gap` that no sample closes."""

    centre: Floats
    scatter: Floats
    gap: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """Some tasks, such as a group's. Each one of the sample has a row, and others share one if they are alike."""

    joint: Joint
    tasks: int
    row: Offsets  # [task]: or `UNKNOWN`, outside the frame and where no sample stands for it.
    outside: int  # Tasks that the frame stands for.
    count: Floats
    chance: Floats
    frame_chance: Floats
    is_drawn: Flags
    guess: Floats  # [row, class]
    answer: Codes  # `UNKNOWN` unless it was drawn, and answered blind.
    other_row: Offsets  # With `other_answer`, as in `Reference`.
    other_answer: Codes
    known: Floats  # [class]: how many of all the tasks the experts gave it, for whatever reason.
    unknown: int

    @classmethod
    def of(cls, task: Offsets, design: Design, reference: Reference, joint: Joint) -> Self:
        answer, is_known = reference.answer[task], reference.answer[task] != UNKNOWN
        is_given = is_known & (design.chance[task] == 0)  # No sample stands for it, and none need.
        chance, frame_chance = (np.where(is_given, 1, one[task]) for one in (design.chance, design.frame_chance))
        is_drawn, is_listed = design.is_drawn[task] | is_given, (chance > 0) & (frame_chance > 0)
        # A task that stands only for itself needs no row of its own, and no guess.
        is_plain = is_drawn & is_known & (chance == 1)
        guessed = (column for table in design.guess.likeliest + design.guess.percent for column in table[task].T)
        own = [np.where(is_drawn, task, UNKNOWN), chance, frame_chance, *guessed]
        first, row = _alike([is_plain, np.where(is_plain, answer, 0), *(one * ~is_plain for one in own)], is_listed)
        counts = is_drawn & (reference.is_blind[task] | (chance == 1))
        place, other_answer = reference.others_of(task[first])
        return cls(
            joint=joint,
            tasks=len(task),
            row=row,
            outside=int(((chance > 0) & ~is_listed).sum()),
            count=np.bincount(row[is_listed], minlength=len(first)).astype(float),
            chance=chance[first],
            frame_chance=frame_chance[first],
            is_drawn=is_drawn[first],
            guess=design.guess.table(task[first], joint),
            answer=np.where(counts, answer, UNKNOWN)[first],
            other_row=place,
            other_answer=other_answer,
            known=joint.counts(answer[answer >= 0]).astype(float),
            unknown=int((~is_known).sum()),
        )

    def rates(self) -> "Estimate":
        """A measure for each class."""
        return Estimate(self, None)

    def rate_intervals(self, z: float) -> Interval:
        """A rate is a whole number of tasks, so to draw its ends in to the next such number leaves no truth out."""
        value, low, high = self.rates().interval(z)
        fewest, most = np.ceil(low * self.tasks - _DUST), np.floor(high * self.tasks + _DUST)
        low, high = np.sort([fewest, most], axis=0) / self.tasks + 0.0  # The sum turns -0 into 0.
        return Interval(np.clip(value, low, high), low, high)

    def mean_grade(self, question: int, grades: Floats) -> "Estimate":
        """One measure, among the tasks that the experts do not decline. That is a ratio, so it is linearised."""
        span, worth = self.joint.spans[question], np.zeros((self.joint.width, 1))
        rates = np.nan_to_num(self.rates().value[span])
        graded = float(rates.sum())
        mean = float(rates @ grades) / graded if graded else float(grades.mean())
        worth[span, 0] = (grades - mean) / (graded or 1)
        return Estimate(self, worth, offset=mean, limits=(grades.min(), grades.max()))

    @cached_property
    def weights(self) -> tuple[Floats, Floats]:
        """[row]: how many tasks it stands for in the frame, and in the sample if it is drawn.

        They are the inverse chances, scaled to add up to the tasks that there are (Hajek).
        """
        beyond = 1 / self.frame_chance - 1
        in_frame = 1 + beyond * _ratio(self.outside, float(self.count @ beyond))
        beyond = in_frame * (self.frame_chance / self.chance - 1)
        undrawn = (self.count * in_frame)[~self.is_drawn].sum()
        return in_frame, in_frame + beyond * _ratio(undrawn, (self.count * beyond)[self.is_drawn].sum())

    @property
    def missing_share(self) -> float:
        """Of the tasks, that for which drawn ones with no answer stand."""
        return float(self.weights[1] @ (self.is_drawn & (self.answer == UNKNOWN))) / self.tasks

    def foreseen(self, chance: Floats, taken: Offsets) -> Self:
        """Once so many more tasks of each row are drawn, at this `chance`, if their answers are like those so far."""
        more = self.count * (chance / self.chance - 1) * (self.answer != UNKNOWN)
        more *= _ratio(taken.sum(), more.sum())
        known, unknown = self.known + more @ self.joint.indicators(self.answer), self.unknown - round(more.sum())
        return replace(self, count=self.count + more - taken, chance=chance, known=known, unknown=unknown)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Of the mean `worth`, by [class, measure], of the tasks' answers. A declined task is worth 0.

    With no such table, each class is a measure.
    """

    rows: Rows
    worth: Floats | None
    offset: float = 0.0
    limits: tuple[float, float] = (0.0, 1.0)

    @cached_property
    def value(self) -> Floats:
        """NaN if nothing stands for these tasks."""
        if not self._is_sampled and not self.rows.known.any():
            return np.full(len(self._possible[0]), np.nan)
        return np.clip(np.clip(self._mean, *self._possible) + self.offset, *self.limits)

    def interval(self, z: float) -> Interval:
        """`z` is the normal quantile of each end."""
        ends = self._possible
        if self._is_sampled:
            ends = np.clip(self._end(z, -1), *ends), np.clip(self._end(z, 1), *ends)
        low, high = (np.clip(end + self.offset, *self.limits) for end in ends)
        return Interval(self.value, low, high)

    def reach(self, interval: Interval, sign: int) -> Reach:
        """To the end of its `interval` in this direction."""
        centre = np.where(np.isnan(interval.value), interval.low, interval.value)
        whole = abs((interval.high if sign > 0 else interval.low) - centre)
        gap = np.minimum(self._gap(sign), whole) if self._is_sampled else whole
        return Reach(centre, whole - gap, gap)

    def unseen(self, z: float, sign: int) -> Floats:
        """How far the truth may lie in this direction even if the sample shows no error."""
        rows, (in_frame, _) = self.rows, self.rows.weights
        count = rows.count * (in_frame - rows.is_drawn)
        some = count > 0
        room = np.maximum(sign * (self._extreme(sign) - self._expected[some]), 0)
        return unseen(room, count[some], self._roots[1][some], self._give[some], z) / rows.tasks

    @property
    def deviation(self) -> Floats:
        deviation: Floats = np.sqrt(self.rows.count @ self._errors**2) / self.rows.tasks
        return deviation

    @property
    def doubt(self) -> Floats:
        """The relative variance of the variance itself."""
        squares = self._errors**2
        return (self.rows.count @ squares**2) / np.maximum((self.rows.count @ squares) ** 2, np.finfo(float).tiny)

    def covariance(self, other: Self, own_place: Offsets, its_place: Offsets) -> Floats:
        """With an estimate whose tasks at `its_place` shared their coins with those at `own_place`."""
        own, its = self.rows.row[own_place], other.rows.row[its_place]
        both = (own != UNKNOWN) & (its != UNKNOWN)
        own, its = own[both], its[both]
        total = np.zeros(len(self.value))
        stages = zip(self.rows.weights, other.rows.weights, self._deviations, other._deviations, strict=True)
        for own_weight, its_weight, own_deviation, its_deviation in stages:
            lighter, heavier = np.sort([own_weight[own], its_weight[its]], axis=0)
            total += (heavier * (lighter - 1)) @ (own_deviation[own] * its_deviation[its])
        return total / (self.rows.tasks * other.rows.tasks)

    def _worth_of(self, table: Floats) -> Floats:
        return table if self.worth is None else table @ self.worth

    def _worth_of_answers(self, answer: Codes) -> Floats:
        return self._worth_of(self.rows.joint.indicators(answer))

    def _extreme(self, sign: int) -> Floats | float:
        """The most that a task can be worth, or the least."""
        return max(sign, 0) if self.worth is None else sign * (sign * self.worth).max(axis=0, initial=0)

    @cached_property
    def _possible(self) -> tuple[Floats, Floats]:
        """Whatever the tasks with no answer are."""
        rows, known = self.rows, self._worth_of(self.rows.known)
        least, most = ((known + rows.unknown * self._extreme(sign)) / rows.tasks for sign in (-1, 1))
        return least, most

    @cached_property
    def _covered(self) -> float:
        """How many tasks the rows stand for."""
        return float(self.rows.count @ self.rows.weights[0])

    @cached_property
    def _lending(self) -> Floats:
        """[row]: for how many other tasks of the frame its error stands."""
        in_frame, in_sample = self.rows.weights
        return np.where(self.rows.answer == UNKNOWN, 0, self.rows.count * (in_sample - in_frame))

    @property
    def _is_sampled(self) -> bool:
        return bool(self._lending.any() or (self._covered and not self.rows.count @ ~self.rows.is_drawn))

    @cached_property
    def _expected(self) -> Floats:
        """[row, measure]: the guess, with the sample's mean error added."""
        guess, lending = self._worth_of(self.rows.guess), self._lending
        return guess + lending @ (self._worth_of_answers(self.rows.answer) - guess) * _ratio(1, lending.sum())

    @cached_property
    def _filled(self) -> Floats:
        """[row, measure]: the answer, or else what is expected."""
        answer = self.rows.answer
        return np.where((answer == UNKNOWN)[:, None], self._expected, self._worth_of_answers(answer))

    @cached_property
    def _mean(self) -> Floats:
        mean: Floats = (self.rows.count * self.rows.weights[0]) @ self._filled * _ratio(1, self._covered)
        return mean

    @cached_property
    def _deviations(self) -> tuple[Floats, Floats]:
        """[row, measure]: of what is expected from its mean, and of the answer from what is expected."""
        return self._expected - self._mean, self._filled - self._expected

    @cached_property
    def _roots(self) -> tuple[Floats, Floats]:
        """[row]: what those two count for in the variance, as a factor on each."""
        in_frame, in_sample = (np.sqrt(weight * (weight - 1)) for weight in self.rows.weights)
        return in_frame, in_sample

    @cached_property
    def _errors(self) -> Floats:
        """[row, measure]: their squares add up to the variance of the total."""
        in_frame, in_sample = (root[:, None] * one for root, one in zip(self._roots, self._deviations, strict=True))
        return in_frame + in_sample

    @cached_property
    def _give(self) -> Floats:
        """[row]: a truth that is higher for all tasks leaves less of each error."""
        root = self._roots[1]
        return root * _ratio(1, (self.rows.count * root)[self.rows.is_drawn].sum())

    def _end(self, z: float, sign: int) -> Floats:
        """A few cases cannot show that the guesses know where the others are. So they prove no more of those."""
        rows, end = self.rows, self._end_by_guesses(z, sign)
        cases = (rows.count * (self._lending > 0)) @ (self._filled != self._extreme(sign))
        if (cases >= _FEWEST_CASES).all():
            return end
        unaided = replace(self, rows=replace(rows, guess=np.zeros_like(rows.guess)))._end_by_guesses(z, sign)
        return np.where(cases < _FEWEST_CASES, sign * np.maximum(sign * end, sign * unaided), end)

    def _end_by_guesses(self, z: float, sign: int) -> Floats:
        rows = self.rows
        least = self.unseen(z, sign) * rows.tasks
        freedom = max(float(rows.count @ ((rows.answer != UNKNOWN) & (rows.chance < 1))) - 1, 1)
        t = float(stdtrit(freedom, ndtr(z)))  # The variance is estimated too.
        give = self._give * rows.is_drawn
        counts = (give > 0) | (self._roots[0] > 0)
        scatter = distance(sign * self._errors[counts], rows.count[counts], give[counts], least, t) / rows.tasks
        return self._mean + sign * (scatter + self._gap(sign))

    def _gap(self, sign: int) -> Floats:
        """What no sample can settle, at its worst.

        Experts tend to leave the hard tasks, so a drawn one with no answer may be anything. And people look again only
        where they disagree with a label, so the tasks that a revised one stands for may be like any of its answers.
        """
        rows, (_, weight) = self.rows, self.rows.weights
        extreme, filled = sign * self._extreme(sign), sign * self._filled
        is_missing = rows.is_drawn & (rows.answer == UNKNOWN)
        missing = (rows.count * weight * is_missing) @ (extreme - filled)
        furthest = filled.copy()
        np.maximum.at(furthest, rows.other_row, sign * self._worth_of_answers(rows.other_answer))
        revised = (rows.count * (weight - 1) * (rows.answer != UNKNOWN)) @ (furthest - filled)
        uncovered = max(rows.tasks - self._covered, 0) * (extreme - sign * self._mean)
        gap: Floats = (missing + revised + uncovered) / rows.tasks
        return gap


def _alike(columns: list[np.ndarray], among: Flags) -> tuple[Offsets, Offsets]:
    """The first place of each set of equal rows `among` these, and each row's set or `UNKNOWN`."""
    place = np.flatnonzero(among)
    columns = [columns[0], *(column for column in columns[1:] if np.ptp(column))]  # To sort by the others is slow.
    place = place[np.lexsort([column[place] for column in columns])]
    is_first = np.arange(len(place)) == 0
    for column in columns:
        is_first[1:] |= column[place[1:]] != column[place[:-1]]
    row = np.full(len(among), UNKNOWN)
    row[place] = is_first.cumsum() - 1
    return place[is_first], row


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
