"""How an option's errors fall on the classes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crowdcost.core.labels import Floats, Offsets, Votes
from crowdcost.planning.forecasting.curve import Estimate, Interval, beta_interval
from crowdcost.planning.forecasting.measured import gold_part
from crowdcost.planning.options import Option
from crowdcost.planning.terms import Terms

_MOSTLY = 0.5


class Risk(NamedTuple):
    """From a target error of `least_target` up, rare classes could be mostly missed while the job does as forecast.

    The worst is the class `code`, with its `share` of the job and the part of it that is `missed`.
    """

    least_target: float
    code: int
    share: float
    missed: Estimate
    others: int


@dataclass(frozen=True, eq=False)
class ClassErrors:
    """`gold` counts each true class's gold tasks. Those `watched` could go missing with no target to show it."""

    terms: Terms
    gold: Floats
    watched: Offsets

    @classmethod
    def of(cls, pilot: Votes, terms: Terms) -> Self:
        gold = np.bincount(gold_part(pilot).gold, minlength=pilot.classes).astype(float)
        is_watched = (gold > 0) & (terms.targets.measure != "cost")
        is_watched[[target.code for target in terms.targets.of_classes if target.measure == "recall"]] = False
        return cls(terms, gold, np.flatnonzero(is_watched))

    def missed(self, option: Option) -> tuple[Floats, Interval] | None:
        """Each class's share of the job, and the share of its tasks that end up wrong."""
        if option._purchase is None or not self.gold.any():
            return None
        share, mean = self._means(option)
        return share, self._interval(mean, self.gold)

    def risks(self, option: Option) -> list[Risk]:
        """For every target, the loosest first: a looser one can hide more classes."""
        if option._purchase is None:
            return []
        rare = self.watched[option._purchase.projection.by_class.share[self.watched] < 0.5 / len(self.gold)]
        if not len(rare):
            return []
        share, mean = self._means(option)
        rare = rare[mean[rare] > 1.5 * option.error]
        rare = rare[np.argsort(-mean[rare], kind="stable")]
        missed = np.column_stack(self._interval(mean[rare], self.gold[rare]))
        rare, missed = rare[missed[:, 2] > _MOSTLY], missed[missed[:, 2] > _MOSTLY]
        hidden_from = np.where(_MOSTLY * share[rare] <= option.high, 0, _MOSTLY * share[rare])
        risks = []
        for target in sorted(set(hidden_from.tolist()), reverse=True):
            worst, *others = np.flatnonzero(hidden_from <= target)
            code = int(rare[worst])
            risks.append(Risk(target, code, float(share[code]), Estimate(*missed[worst].tolist()), len(others)))
        return risks

    def risk(self, option: Option) -> Risk | None:
        """At the plan's own target."""
        return next((one for one in self.risks(option) if one.least_target <= (self.terms.targets.error or 0)), None)

    def _means(self, option: Option) -> tuple[Floats, Floats]:
        assert option._purchase
        share, wrong, sent = option._purchase.projection.by_class.at(option.expert_share)
        return share, np.clip(wrong + self.terms.expert_error * sent, 1e-4, 1 - 1e-4)

    def _interval(self, mean: Floats, gold: Floats) -> Interval:
        return beta_interval(mean, mean * (1 - mean) / (gold + 3), self.terms.level)
