"""The parameters of `auto`, and the arrays that pass between its E-step and its M-step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from crowdcost.core.labels import Floats, Votes
from crowdcost.models.aggregation.auto.e_step import Arrays, sweep
from crowdcost.models.aggregation.auto.graded import Raters, with_order
from crowdcost.models.aggregation.auto.m_step import maximise
from crowdcost.models.aggregation.copies.groups import Copies
from crowdcost.models.aggregation.copies.panel import Panel
from crowdcost.models.aggregation.copies.search import find_copies
from crowdcost.models.aggregation.em import Model, SumOverTasks, log_odds

# Past either limit, workers keep their own recall on each class but share one table of which mistakes they make.
_MOST_CLASSES_FOR_OWN_SHEETS, _MOST_CELLS_FOR_OWN_SHEETS = 32, 8_000_000
# Dependence is taken to be this until more than so many labels show otherwise. Real crowds have about 0.02 to 0.13.
_USUAL_DEPENDENCE, _DEPENDENCE_PRIOR_LABELS = 0.05, 300.0
# The matrices of the first passes are too rough to measure dependence against.
_PASSES_BEFORE_DEPENDENCE = 2
_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class Auto(Model):
    """Two readings of a task's labels, blended by how dependent votes are.

    The first reads each label through its worker's confusion matrix: `log_chance[worker, label, class]`, or, where
    workers share one sheet of mistakes, that sheet plus `log_miss[worker, class]`. The second takes each label at face
    value, with its worker's `weight`. The first is best when workers err independently. When they err together, its
    classes drift towards whatever the crowd agrees on, and the second holds them in place.

    Each group of `copies` is one worker to both readings: it has one voice on a task, and one record, its leader's.
    With `grades` there is a third reading, which knows that a label says most about the grades near it.
    """

    most_passes: ClassVar[int] = 15

    recall: Floats
    log_chance: Floats
    log_miss: Floats
    weight: Floats
    log_shares: Floats
    dependence: float = _USUAL_DEPENDENCE
    dependence_labels: float = 0.0
    strengths: Floats
    copies: Copies | None = None
    panel: Panel | None = None
    # Tasks got more labels because their first ones differed. That hides dependence, so only gold may show it.
    is_adaptive: bool = False

    @classmethod
    def start(cls, accuracy: Floats, classes: int) -> Self:
        recall, diagonal = np.outer(accuracy, np.ones(classes)), np.eye(classes)
        weight = log_odds(accuracy, classes)
        if _has_own_sheets(len(accuracy), classes):
            log_chance, log_miss = weight[:, None, None] * diagonal, np.empty((0, classes))
        else:
            log_chance, log_miss = (diagonal[None] - 1) * np.log(classes - 1), np.log(1 - recall)
        return cls(
            classes=classes,
            recall=recall,
            log_chance=log_chance,
            log_miss=log_miss,
            weight=weight,
            log_shares=np.zeros(classes),
            strengths=np.zeros(3),
        )

    @classmethod
    def cells(cls, workers: int, classes: int) -> int:
        return ((workers if _has_own_sheets(workers, classes) else 1) * classes + 2 * workers) * classes

    def prepared(self, total: SumOverTasks) -> Self:
        copies, panel = find_copies(total, len(self.recall), self.classes)
        return replace(self, copies=copies, panel=panel)

    def statistics(self, votes: Votes) -> Floats:
        statistics = np.zeros(self.log_chance.size + 2 * self.recall.size + 4 * self.classes + 3)
        *parts, residuals = self._parts(statistics)
        wanted = residuals if self.passes >= _PASSES_BEFORE_DEPENDENCE else np.empty(0)
        self._sweep(votes, (*parts, wanted), np.empty((0, self.classes)))
        return statistics

    def probabilities(self, votes: Votes) -> Floats:
        out, sheets = np.empty((votes.tasks, self.classes)), np.empty((0, 0, 0))
        self._sweep(votes, (sheets, sheets, np.empty((0, 0)), np.empty(0)), out)
        if self.grades is None:
            return out
        voice = own if len(own := self.voices(votes)) else np.ones(len(votes.label))
        return with_order(out, self._renamed(votes), voice, self._raters, self.log_shares, self.grades, self.dependence)

    @cached_property
    def _raters(self) -> Raters:
        assert self.grades is not None
        return Raters.of(self.log_chance, self.log_miss, np.exp(self.log_shares), self.grades)

    def updated(self, statistics: Floats) -> Self:
        parts, arrays, strengths = self._parts(statistics), self._arrays(), np.empty(3)
        recall, log_chance, log_miss, weight, log_shares = fitted = tuple(np.empty(old.shape) for old in arrays)
        moved, (products, squares, labels) = maximise(parts, arrays, fitted, strengths), parts[-1].tolist()
        dependence = labels * products / (squares + 1e-9) + _DEPENDENCE_PRIOR_LABELS * _USUAL_DEPENDENCE
        dependence = max(0.0, dependence / (labels + _DEPENDENCE_PRIOR_LABELS))
        settled = max(moved, abs(dependence - self.dependence)) < _TOLERANCE
        return type(self)(
            classes=self.classes,
            passes=self.passes + 1,
            converged=settled and self.passes >= _PASSES_BEFORE_DEPENDENCE,
            recall=recall,
            log_chance=log_chance,
            log_miss=log_miss,
            weight=weight,
            log_shares=log_shares,
            dependence=dependence,
            dependence_labels=labels,
            strengths=strengths,
            copies=self.copies,
            panel=self.panel,
            is_adaptive=self.is_adaptive,
            grades=self.grades,
        )

    def voices(self, votes: Votes) -> Floats:
        return self.copies.voices(votes) if self.copies else np.empty(0)

    def findings(self) -> tuple[str, ...]:
        shared = []
        if len(self.log_miss):
            shared.append("With so many classes or workers, all share one table of which classes get confused.")
        if self.dependence_labels < _DEPENDENCE_PRIOR_LABELS:
            basis = "Too few tasks have gold or four labels to show whether workers err together, so that is assumed"
        elif self.dependence < 0.01:
            return *shared, "Workers err almost independently, so each label counts in full."
        else:
            basis = "Workers err together"
        effective = 5 / (1 + 4 * self.dependence)
        return *shared, f"{basis} (correlation {self.dependence:.2f}): five labels count as {effective:.1f}."

    def _parts(self, statistics: Floats) -> Arrays:
        """Four views of the statistics.

        Expected counts in the shape of `log_chance`. Expected right labels, and all labels, by worker and class.
        By class: belief on open tasks, gold tasks, squared belief over labels, and the same over right labels.
        For dependence: products of pairs of surprises, squared surprises, and the labels that they rest on.
        """
        first = self.log_chance.size
        second = first + 2 * self.recall.size
        counts, by_worker = statistics[:first].reshape(self.log_chance.shape), statistics[first:second]
        return counts, by_worker.reshape(2, -1, self.classes), statistics[second:-3].reshape(4, -1), statistics[-3:]

    def _arrays(self) -> Arrays:
        return self.recall, self.log_chance, self.log_miss, self.weight, self.log_shares

    def _renamed(self, votes: Votes) -> Votes:
        return self.copies.renamed(votes) if self.copies else votes

    def _sweep(self, votes: Votes, parts: Arrays, out: Floats) -> None:
        sides = votes.gold, votes.expert, self.voices(votes)
        sweep(self._renamed(votes).grouped, sides, self._arrays(), self.dependence, self.is_adaptive, parts, out)


def _has_own_sheets(workers: int, classes: int) -> bool:
    return classes <= _MOST_CLASSES_FOR_OWN_SHEETS and workers * classes * classes <= _MOST_CELLS_FOR_OWN_SHEETS
