"""How an option's errors fall on the classes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from crowdcost.core.labels import Floats, Offsets
from crowdcost.planning.forecasting.curve import Estimate, Interval, beta_interval
from crowdcost.planning.forecasting.measured import gold_part
from crowdcost.planning.options import Option, by_question
from crowdcost.planning.pilots import Pilot
from crowdcost.planning.terms import Terms

_MOSTLY = 0.5
_RARE = 0.5  # A rare class has less than this part of an even share.
_CLEARLY_WORSE = 1.5  # Times the job's error.
_PRIOR_TASKS = 3  # Beside a class's gold, so that one with none still has an interval.


class ClassRisk(NamedTuple):
    """Rare classes could be mostly missed while the job does as forecast.

    The worst is the class `label` of a `question`, with its `share` of the job and the part of it that is `missed`.
    """

    question: str
    label: str
    share: float
    missed: Estimate
    others: int


@dataclass(frozen=True, eq=False)
class _Question:
    """`gold` counts each true class's gold tasks. Those `watched` could go missing with no target to show it."""

    name: str
    terms: Terms
    classes: pl.Series
    gold: Floats
    watched: Offsets

    def table(self, option: Option) -> pl.DataFrame | None:
        if option._purchase is None or not self.gold.any():
            return None
        share, mean = self._means(option)
        columns = {"share": share, "gold": self.gold.astype(int), **self._interval(mean, self.gold)._asdict()}
        return pl.DataFrame(columns).head(len(self.classes)).insert_column(0, self.classes.alias("label"))

    def risk(self, option: Option) -> ClassRisk | None:
        if option._purchase is None:
            return None
        rare = self.watched[option._purchase.projection.by_class.share[self.watched] < _RARE / len(self.gold)]
        if not len(rare):
            return None
        share, mean = self._means(option)
        rare = rare[mean[rare] > _CLEARLY_WORSE * option.error]
        rare = rare[np.argsort(-mean[rare], kind="stable")]
        missed = np.column_stack(self._interval(mean[rare], self.gold[rare]))
        # Most of the class must fit into the errors that are forecast, or that the target allows.
        can_hide = _MOSTLY * share[rare] <= max(option.high, self.terms.targets.error or 0)
        at_risk = np.flatnonzero(can_hide & (missed[:, 2] > _MOSTLY))
        if not len(at_risk):
            return None
        code, estimate = int(rare[at_risk[0]]), Estimate(*missed[at_risk[0]].tolist())
        return ClassRisk(self.name, str(self.classes[code]), float(share[code]), estimate, len(at_risk) - 1)

    def _means(self, option: Option) -> tuple[Floats, Floats]:
        assert option._purchase
        share, wrong, sent = option._purchase.projection.by_class.at(option.expert_share)
        return share, np.clip(wrong + self.terms.expert_error * sent, 1e-4, 1 - 1e-4)

    def _interval(self, mean: Floats, gold: Floats) -> Interval:
        return beta_interval(mean, mean * (1 - mean) / (gold + _PRIOR_TASKS), self.terms.level)


@dataclass(frozen=True, eq=False)
class ClassErrors:
    terms: Terms
    questions: tuple[_Question, ...]

    @classmethod
    def of(cls, pilot: Pilot, terms: Terms) -> Self:
        questions = []
        for name, votes in pilot.votes.items():
            targets = terms.questions[name]
            gold = np.bincount(gold_part(votes).gold, minlength=votes.classes).astype(float)
            is_watched = (gold > 0) & (targets.measure != "cost")
            is_watched[[target.code for target in targets.of_classes if target.measure == "recall"]] = False
            classes = pilot.labels._by_question[name]._ids.classes
            questions.append(_Question(name, terms.about(name), classes, gold, np.flatnonzero(is_watched)))
        return cls(terms, tuple(questions))

    def tables(self, option: Option) -> dict[str, pl.DataFrame | None]:
        """For each question with gold: each class's share of the job, and the share of its tasks that end up wrong."""
        parts = by_question(option, self.terms)
        return {question.name: question.table(parts[question.name]) for question in self.questions}

    def risk(self, option: Option) -> ClassRisk | None:
        """The worst class of any question is named, and the others are counted."""
        parts = by_question(option, self.terms)
        risks = [risk for question in self.questions if (risk := question.risk(parts[question.name]))]
        if not risks:
            return None
        worst = max(risks, key=lambda risk: risk.missed.error)
        return worst._replace(others=sum(1 + risk.others for risk in risks) - 1)
