"""Would another seed give another cost? Where the error is flat, a little noise moves the cost a long way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from scipy.special import ndtr, ndtri

from crowdcost.planning.options import Option, alone, best_of, best_options
from crowdcost.planning.purchase import Purchase
from crowdcost.planning.terms import Terms
from crowdcost.planning.together import Question, joint_options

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
    shaken = _shaken(terms)
    found = _moved(best, [best_of(best_options(purchases, one).values(), one) for one in shaken], False)
    if best.expert_share and crowd.verdict == "reaches" and crowd.strategy in terms.strategies:
        found += _moved(crowd, [best_of((alone(each, one) for each in purchases), one) for one in shaken], True)
    return found


def joint_borderlines(best: Option, questions: Mapping[str, Question], strategies: Sequence[str]) -> list[Borderline]:
    """The same for the one purchase that meets the targets of several questions."""
    if best.verdict != "reaches":
        return []
    again = []
    for terms in zip(*(_shaken(own.terms) for own in questions.values()), strict=True):
        shaken = {name: replace(own, terms=one) for (name, own), one in zip(questions.items(), terms, strict=True)}
        again.append(next((one for one in joint_options(shaken, None) if one.strategy in strategies), best))
    return _moved(best, again, False)


def _shaken(terms: Terms) -> list[Terms]:
    deviations = ndtri((1 + terms.level) / 2)
    return [replace(terms, level=2 * float(ndtr(deviations * (1 + noise))) - 1) for noise in (-_NOISE, _NOISE)]


def _moved(option: Option, again: Sequence[Option], is_crowd_alone: bool) -> list[Borderline]:
    lucky, unlucky = again
    most = unlucky.cost if unlucky.verdict == "reaches" else None
    is_steady = most is not None and max(option.cost - lucky.cost, most - option.cost) <= _STEADY * option.cost
    return [] if is_steady else [Borderline(is_crowd_alone, lucky.cost, most)]
