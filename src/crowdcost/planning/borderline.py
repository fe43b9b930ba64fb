"""Would another seed give another cost? Where the error is flat, a little noise moves the cost a long way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from scipy.special import ndtr, ndtri

from crowdcost.planning.options import Option, alone, best_of, best_options
from crowdcost.planning.purchase import Purchase
from crowdcost.planning.terms import Terms

_NOISE = 0.2  # From seed to seed, the top of an interval moves by up to about this part of its margin.
_STEADY = 0.05


class Borderline(NamedTuple):
    """The range of a cost. `most` is None if the target may turn out to be beyond reach."""

    is_crowd_alone: bool
    least: float
    most: float | None


def borderlines(best: Option, crowd: Option, purchases: Sequence[Purchase], terms: Terms) -> list[Borderline]:
    """Price the best purchase and the crowd alone again, with every interval a little narrower and a little wider."""
    if terms.bar is None or best.verdict != "reaches":
        return []
    deviations = ndtri((1 + terms.level) / 2)
    shaken = [replace(terms, level=2 * float(ndtr(deviations * (1 + noise))) - 1) for noise in (-_NOISE, _NOISE)]
    found = [(False, best, [best_of(best_options(purchases, one).values(), one) for one in shaken])]
    if best.expert_share and crowd.verdict == "reaches" and crowd.strategy in terms.strategies:
        found.append((True, crowd, [best_of((alone(each, one) for each in purchases), one) for one in shaken]))
    ranges = []
    for is_alone, option, (lucky, unlucky) in found:
        most = unlucky.cost if unlucky.verdict == "reaches" else None
        if most is None or max(option.cost - lucky.cost, most - option.cost) > _STEADY * option.cost:
            ranges.append(Borderline(is_alone, lucky.cost, most))
    return ranges
