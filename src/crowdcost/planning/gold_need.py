"""How much more gold would settle a question that the pilot leaves open."""

from dataclasses import dataclass, field, replace

import numpy as np

from crowdcost.planning.options import Option, intervals
from crowdcost.planning.terms import Terms
from crowdcost.specification.target import Assessment

_ROUND_NUMBERS = (50, 100, 150, 200, 300, 400, 600, 800, 1000)
_NEARLY = 0.25
_NARROWER = 0.85  # An interval must shrink to this part of its width for the gold to be worth it.


@dataclass(frozen=True)
class GoldNeed:
    """With about `tasks` more gold tasks, the interval would be `low` to `high`, if its centre held.

    Among several targets, it is that of the one furthest from being met. With an expert's price, those tasks and
    their labels `cost` so much, and the `saving` is how much less the best purchase would then cost.
    """

    tasks: int
    low: float
    high: float
    cost: float | None = None
    saving: float | None = None
    _now: Assessment | None = field(default=None, repr=False, compare=False)


def gold_need(option: Option, terms: Terms) -> GoldNeed | None:
    """The least gold that would decide the target, or else win most of what gold can; None if that is little."""
    if option._purchase is None:
        return None
    share, index = np.array([option.expert_share]), 0
    rates = np.array([option.error, option.low, option.high]) / terms.targets.unit
    limit = None if terms.targets.error is None else terms.targets.error / terms.targets.unit
    if (targets := terms.targets).by_class:
        found = np.array(intervals(option._purchase, share, terms))[:, :, 0]
        index = targets.with_limit.start + int(targets.strain(found[:, 2]).argmax())
        rates, limit = found[index], targets.measured[index].limit
    needs = []
    for more in _ROUND_NUMBERS:
        error, low, high = intervals(option._purchase, share, replace(terms, more_gold=more))[index]
        # A narrower Beta has another median; what is previewed is the width around today's.
        shift = rates[0] - error[0]
        needs.append(GoldNeed(more, max(0.0, float(low[0] + shift)), min(1.0, float(high[0] + shift))))
    need = _enough(needs, rates[2] - rates[1], limit if option.verdict == "undecided" else None)
    if need is None or targets.is_plain:
        return need
    target = terms.targets.measured[index]
    after = Assessment.of(target, (rates[0], need.low, need.high), None)
    return GoldNeed(need.tasks, after.low, after.high, _now=Assessment.of(target, rates.tolist(), None))


def _enough(needs: list[GoldNeed], now: float, undecided: float | None) -> GoldNeed | None:
    """`now` is today's width, and `undecided` a limit that lies within it."""
    least = needs[-1].high - needs[-1].low
    if undecided is not None:
        for need in needs:
            if need.high - need.low <= _NARROWER * now and not need.low <= undecided < need.high:
                return need
    if least > _NARROWER * now:
        return None
    return next(need for need in needs if need.high - need.low <= least + _NEARLY * (now - least))
