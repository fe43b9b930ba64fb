"""Every group's rates and mean grades, and the differences between groups, as tables for users."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy.special import ndtri

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets
from crowdcost.core.questions import YES
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.proof.rates.design import Design
from crowdcost.proof.rates.estimator import Estimate, Interval, Rows
from crowdcost.proof.rates.groups import Groups
from crowdcost.proof.reference import DECLINED, Reference
from crowdcost.specification.classes import grades_of, numbers_in, texts_of
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Targets

MOST_COMPARED, MOST_DIFFERENCES = 30, 10_000  # Groups, and rows. With more, chance would hide nearly every lead.
_MOST_GRADES = 11  # From 0 to 10. More numbers than that are likelier to be names.

Side: TypeAlias = tuple[Estimate, Interval]  # Of a comparison.


def quantile(risk: float, claims: int = 1) -> float:
    """For central intervals, so many of which hold together (Bonferroni)."""
    return float(-ndtri(risk / (2 * claims)))


def ratings(asked: Questionnaire, targets: Mapping[str, Targets]) -> dict[str, Floats]:
    """For each question whose classes are grades, their numbers. Named grades count from 1, in their stated order."""
    found = {}
    for name, classes in asked.classes.items():
        numbers, order = numbers_in(texts_of(classes)), targets[name].order
        if numbers is not None and (order or 2 < len(classes) <= _MOST_GRADES):
            found[name] = numbers
        elif order and (grades := grades_of(classes, order)) is not None:
            found[name] = grades + 1
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement:
    """What a sample shows. `grades` has the number that each class stands for, in the questions that are ratings."""

    design: Design
    reference: Reference
    groups: Groups
    asked: Questionnaire
    grades: Mapping[str, Floats]
    risk: float
    questions: int = 1  # That are measured apart, this one included, and whose differences are to hold together.

    @cached_property
    def rows(self) -> list[Rows]:
        """By group."""
        return [self._rows_of(task) for task in self.groups.members]

    @cached_property
    def intervals(self) -> list[Interval]:
        """By group, with a measure for each class."""
        return [rows.rate_intervals(quantile(self.risk)) for rows in self.rows]

    @property
    def margins(self) -> Floats:
        """[group]: half the width of its widest interval."""
        return np.array([one.margin for one in self.intervals])

    def is_held_up(self, margin: float) -> bool:
        """Whether drawn tasks that got no answer take up over half of this margin. More answers would do little."""
        return any(rows.missing_share > margin for rows in self.rows)

    @property
    def answers(self) -> int:
        """Those that the experts gave to tasks that chance picked."""
        return int((self._is_sampled & (self.reference.answer != UNKNOWN)).sum())

    @property
    def unanswered(self) -> int:
        return int((self.design.is_drawn & (self.reference.answer == UNKNOWN)).sum())

    @property
    def uncovered(self) -> int:
        """Tasks that have no answer, and for which no sample stands."""
        is_open = (self.groups.code != UNKNOWN) & (self.reference.answer == UNKNOWN)
        return int((is_open & (self.design.chance == 0)).sum())

    @property
    def declined(self) -> int:
        return int(((self.groups.code != UNKNOWN) & (self.reference.answer == DECLINED)).sum())

    @property
    def is_compared(self) -> bool:
        groups = len(self.groups.names)
        return 2 <= groups <= MOST_COMPARED and comb(groups, 2) * len(self._classes) <= MOST_DIFFERENCES

    def rates(self) -> pl.DataFrame:
        """`group`, any `question`, `label`, `rate`, `low` and `high`."""
        place = self._classes["place"].to_numpy()
        figures = np.hstack([np.array(one)[:, place] for one in self.intervals])
        return self._by_group(self._classes.drop("place"), "rate", figures)

    def mean_grades(self) -> pl.DataFrame:
        """`group`, any `question`, `mean`, `low` and `high`."""
        z = quantile(self.risk)
        figures = [np.array(one.interval(z)) for rows in self.rows for one in self._mean_grades(rows)]
        return self._by_group(self._ratings.drop("label"), "mean", np.hstack([np.empty((3, 0)), *figures]))

    def differences(self) -> pl.DataFrame:
        """`group` less `other`, for each class and mean grade. All the intervals hold together."""
        pairs = list(combinations(range(len(self.groups.names)), 2)) if self.is_compared else []
        measures = pl.concat([self._classes.drop("place"), self._ratings])
        place = np.concatenate((self._classes["place"], self.asked.joint.width + np.arange(len(self.grades))))
        z = quantile(self.risk, max(len(pairs), 1) * self._comparisons * self.questions)
        whole = [self._sides(rows, z) for rows in self.rows] if pairs else []
        found = [self._difference(one, other, whole, z) for one, other in pairs]
        figures = np.hstack([np.empty((3, 0)), *(own[:, place] for own, _ in found)])
        group, other = (self.groups.names.gather([pair[side] for pair in pairs]) for side in (0, 1))
        items = pl.Series([items for _, items in found], dtype=pl.Int64)
        table = pl.DataFrame({"group": group, "other": other, "items": items}).join(
            measures, how="cross", maintain_order="left_right"
        )
        figures = figures.round(12) + 0.0  # Or rounding would break an exact tie.
        table = table.with_columns(difference=figures[0], low=figures[1], high=figures[2])
        leader = pl.when(pl.col("low") > 0).then("group").when(pl.col("high") < 0).then("other")
        return table.select(pl.exclude("items"), leader=leader, items="items").fill_nan(None)

    @property
    def _is_sampled(self) -> Flags:
        return np.asarray(self.design.is_drawn & (self.groups.code != UNKNOWN))

    @property
    def _comparisons(self) -> int:
        """For each pair of groups. Of two classes, one tells all, unless the experts decline tasks."""
        are_mirrored = self.asked.are_tags or not self.declined
        return sum(1 if size == 2 and are_mirrored else size for size in self.asked.joint.sizes) + len(self.grades)

    @cached_property
    def _classes(self) -> pl.DataFrame:
        """Those that get a row, with their `place` among all the questions' classes. A tag is its own yes."""
        asked = self.asked
        if asked.is_one:
            return next(iter(asked.classes.values())).to_frame("label").with_row_index("place")
        parts = (pl.DataFrame({"question": name, "label": as_text(own)}) for name, own in asked.classes.items())
        table = pl.concat(parts).with_row_index("place")
        return table.filter(label=YES).select("place", label="question") if asked.are_tags else table

    @property
    def _ratings(self) -> pl.DataFrame:
        """The same columns for the mean grades, which have no label."""
        table = self._classes.drop("place").clear(len(self.grades))
        return table.with_columns(question=pl.Series([*self.grades], dtype=pl.String)) if "question" in table else table

    def _by_group(self, measures: pl.DataFrame, name: str, figures: Floats) -> pl.DataFrame:
        each = figures.shape[1] // len(self.rows)
        group = self.groups.names.gather(np.repeat(np.arange(len(self.rows)), each)).alias("group")
        columns = [column.gather(np.tile(np.arange(each), len(self.rows))) for column in measures]
        numbers = map(pl.Series, (name, "low", "high"), figures)
        return pl.DataFrame([group, *columns, *numbers]).fill_nan(None)

    def _rows_of(self, task: Offsets) -> Rows:
        return Rows.of(task, self.design, self.reference, self.asked.joint)

    def _mean_grades(self, rows: Rows) -> Iterator[Estimate]:
        return (rows.mean_grade(self.asked.names.index(name), grades) for name, grades in self.grades.items())

    def _sides(self, rows: Rows, z: float) -> list[Side]:
        return [(one, one.interval(z)) for one in (rows.rates(), *self._mean_grades(rows))]

    def _difference(self, one: int, other: int, whole: list[list[Side]], z: float) -> tuple[Floats, int | None]:
        """Its value and its ends by measure, and the number of items that pair the groups, if any do."""
        own, its = self.groups.shared(one, other)
        sides, coin = [whole[one], whole[other]], self.design.coin
        if len(own):
            for side, (group, task) in enumerate(((one, own), (other, its))):
                if len(task) < self.rows[group].tasks:
                    sides[side] = self._sides(self._rows_of(np.sort(task)), z)
        is_coupled = np.zeros(len(own), bool) if coin is None else coin[own] == coin[its]
        places = [np.argsort(np.argsort(task))[is_coupled] for task in (own, its)]
        figures = [_apart(first, second, places, z) for first, second in zip(*sides, strict=True)]
        return np.hstack(figures), len(own) or None


def _apart(side: Side, other_side: Side, places: list[Offsets], z: float) -> Floats:
    """The difference and its ends. Each end joins the distances to the two ends that lead there (Newcombe, 1998).

    Tasks at these `places` were drawn together, so what their errors share cancels. Gaps add up in full.
    """
    (one, own), (other, its) = side, other_side
    deviations = one.deviation * other.deviation
    correlation = np.clip(one.covariance(other, *places) / np.where(deviations, deviations, np.inf), -1, 1)
    ends = []
    for sign in (-1, 1):
        first, second = one.reach(own, sign), other.reach(its, -sign)
        shared = np.minimum(first.scatter, z * one.deviation) * np.minimum(second.scatter, z * other.deviation)
        scatter = np.sqrt(np.maximum(first.scatter**2 + second.scatter**2 - 2 * correlation * shared, 0))
        if len(places[0]):  # Errors that the sample has not shown need not cancel.
            least = (np.minimum(first.scatter, one.unseen(z, sign)), np.minimum(second.scatter, other.unseen(z, -sign)))
            scatter = np.maximum(scatter, np.maximum(*least))
        ends.append(first.centre - second.centre + sign * (scatter + first.gap + second.gap))
    return np.array([own.value - its.value, *ends])
