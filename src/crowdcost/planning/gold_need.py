"""How much more gold would settle a question that the pilot leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from crowdcost.core.questions import ONLY
from crowdcost.planning.options import Option, by_question, intervals, rates_of, worst_first
from crowdcost.planning.terms import Terms
from crowdcost.specification.target import Assessment

_ROUND_NUMBERS = (50, 100, 150, 200, 300, 400, 600, 800, 1000)
_NEARLY = 0.25  # Gold is enough once no more than this part of what any amount could win is left.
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
    _now: Assessment = field(kw_only=True, repr=False, compare=False)  # The same interval today.
    _question: str = field(default=ONLY, repr=False, compare=False)


def gold_need(option: Option, terms: Terms) -> GoldNeed | None:
    """The least gold that would decide the target, or else win most of what gold can; None if that is little."""
    if option._purchase is None:
        return None
    question = worst_first(option, terms)[0]
    need = _for_question(by_question(option, terms)[question], terms.about(question))
    return need and replace(need, _question=question)


def _for_question(option: Option, terms: Terms) -> GoldNeed | None:
    targets = terms.targets
    if targets.by_class:
        each = rates_of(option, terms)
        index = targets.with_limit.start + int(targets.strain(each[:, 2]).argmax())
        rate, low, high = each[index].tolist()
    else:
        index = 0
        rate, low, high = (value / targets.unit for value in (option.error, option.low, option.high))
    ends = {}
    for more in _ROUND_NUMBERS:
        found = intervals(option._purchase, np.array([option.expert_share]), replace(terms, more_gold=more))[index]
        # A narrower Beta has another median; what is previewed is the width around today's.
        shift = rate - found.error[0]
        ends[more] = max(0.0, float(found.low[0] + shift)), min(1.0, float(found.high[0] + shift))
    target = targets.measured[index]
    tasks = _enough(ends, high - low, target.limit if option.verdict == "undecided" else None)
    if tasks is None:
        return None
    after = Assessment.of(target, (rate, *ends[tasks]), None)
    return GoldNeed(tasks, after.low, after.high, _now=Assessment.of(target, (rate, low, high), None))


def _enough(ends: Mapping[int, tuple[float, float]], now: float, undecided: float | None) -> int | None:
    """`ends` has the interval after each amount of gold. `now` is today's width, and `undecided` a limit within it."""
    widths = {tasks: high - low for tasks, (low, high) in ends.items()}
    if undecided is not None:
        for tasks, (low, high) in ends.items():
            if widths[tasks] <= _NARROWER * now and not low <= undecided < high:
                return tasks
    least = widths[max(widths)]
    if least > _NARROWER * now:
        return None
    return next(tasks for tasks, width in widths.items() if width <= least + _NEARLY * (now - least))
