"""Choose among the purchases, and say how firm the choice is and what its price leaves out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from scipy.special import ndtr, ndtri

from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.gold_need import GoldNeed, gold_need
from crowdcost.planning.options import Option, best_of, best_options, crowd_estimate, expert_tasks, without_experts
from crowdcost.planning.purchases import Candidates, Purchase
from crowdcost.planning.terms import Terms
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.random_sample import EXPECTED_SHARE
from crowdcost.specification.per_question import level_per_question

_LITTLE_GOLD = 100  # With fewer gold tasks, a plan says what more would bring even if its verdict is settled.
_NOISE = 0.2  # From seed to seed, the top of an interval moves by up to about this part of its margin.
_STEADY = 0.05  # A cost that moves by less than this part of itself gets no warning.


class Borderline(NamedTuple):
    """The range of a cost under other margins. `most` is None if the target may turn out to be beyond reach.

    Where the forecast `is_simulated`, another seed moves its margin so far. Else the margin follows from the gold.
    """

    is_crowd_alone: bool
    is_simulated: bool
    least: float
    most: float | None


@dataclass(frozen=True)
class AuditPrice:
    """The expert answers that `crowdcost audit` will ask for."""

    tasks: int
    cost: float


@dataclass(frozen=True, eq=False)
class Advice:
    """`nearest` is the best option even if it fails, and `crowd` the same among purchases without experts.

    `least` has the least error, `low` and `high` of any of those. It need not be `crowd`'s, which goes by its `high`.
    """

    options: Sequence[Option]
    nearest: Option
    crowd: Option
    floor: Estimate | None = None
    more_gold: GoldNeed | None = None
    least: Estimate | None = None
    lacks_gold: bool = False
    shows_floor: bool = False
    borderline: Sequence[Borderline] = ()

    @property
    def best(self) -> Option | None:
        return self.nearest if self.nearest.verdict == "reaches" else None


def advise(candidates: Candidates, terms: Terms, gold_tasks: Mapping[str, int]) -> Advice | None:
    """None if no strategy that was asked for applies."""
    purchases = candidates.purchases
    options = best_options(purchases, terms)
    if not options:
        return None
    nearest = best_of(options.values(), terms)
    crowds = [without_experts(purchase, terms) for purchase in purchases]
    crowd = best_of(crowds, terms)
    least = Estimate(min(one.error for one in crowds), min(one.low for one in crowds), min(one.high for one in crowds))
    gold = min(gold_tasks[name] for name in terms.judged_questions)
    in_doubt = next((option for option in (nearest, crowd) if option.verdict == "undecided"), None)
    if in_doubt is None and gold < _LITTLE_GOLD:
        in_doubt = nearest if nearest._purchase else crowd
    return Advice(
        options=list(options.values()),
        nearest=nearest,
        crowd=crowd,
        floor=crowd_estimate(candidates.floor, terms) if candidates.floor else None,
        more_gold=gold_need(in_doubt, terms) if in_doubt else None,
        least=None if terms.measure == "several" else least,
        lacks_gold=not gold,
        shows_floor=candidates.shows_floor,
        borderline=_borderlines(nearest, crowd, purchases, terms),
    )


def with_gold_priced(advice: Advice, purchases: Sequence[Purchase], terms: Terms, task_price: float) -> Advice:
    """With what `more_gold` would cost and save. `task_price` is that of a pilot task's labels."""
    if (need := advice.more_gold) is None or terms.expert_price is None:
        return advice
    saving = None
    if advice.best and terms.limit is not None:
        saving = max(advice.best.cost - _best(purchases, replace(terms, more_gold=need.tasks)).cost, 0)
    cost = round(need.tasks * (task_price + terms.expert_price), 8)
    return replace(advice, more_gold=replace(need, cost=cost, saving=saving))


def audit_price(best: Option | None, terms: Terms) -> AuditPrice | None:
    """One sample serves all questions. Under costs, a recall or a precision, its size depends on the final labels."""
    aimed = {name: targets for name, targets in terms.questions.items() if targets.has_target}
    if best is None or best.method is None or terms.expert_price is None:
        return None
    settled = 0 if terms.expert_error else expert_tasks(best.expert_share, terms.tasks)
    sizes = []
    for name, targets in aimed.items():
        if targets.by_class or targets.costs or not targets.error:
            return None
        design = AuditDesign(terms.tasks, terms.about(name).level, settled=settled)
        if targets.error < design.ceiling:
            sizes.append(design.size(targets.error, EXPECTED_SHARE * targets.error, terms.tasks - design.settled))
    return AuditPrice(max(sizes), round(max(sizes) * terms.expert_price, 8)) if sizes else None


def _best(purchases: Sequence[Purchase], terms: Terms) -> Option:
    return best_of(best_options(purchases, terms).values(), terms)


def _borderlines(best: Option, crowd: Option, purchases: Sequence[Purchase], terms: Terms) -> list[Borderline]:
    """Would a slightly different margin give another cost? Where the error is flat, it moves the cost a long way.

    So the best purchase and the crowd alone are priced again, with every interval a little narrower and a little wider.
    """
    if terms.limit is None or best.verdict != "reaches":
        return []
    shaken = [_with_margins_scaled(terms, 1 + noise) for noise in (-_NOISE, _NOISE)]
    found = _moved(best, [_best(purchases, other) for other in shaken], terms, is_crowd_alone=False)
    if best.expert_share and crowd.verdict == "reaches" and crowd.strategy in terms.strategies:
        again = [best_of((without_experts(purchase, other) for purchase in purchases), other) for other in shaken]
        found += _moved(crowd, again, terms, is_crowd_alone=True)
    return found


def _with_margins_scaled(terms: Terms, factor: float) -> Terms:
    """At the level that makes each question's interval so many times as wide."""
    own_level = level_per_question(terms.level, terms.questions)
    outside = 2 * float(ndtr(factor * ndtri((1 - own_level) / 2)))
    return replace(terms, level=1 - outside * len(terms.judged_questions))


def _moved(option: Option, again: Sequence[Option], terms: Terms, *, is_crowd_alone: bool) -> list[Borderline]:
    lucky, unlucky = again
    most = unlucky.cost if unlucky.verdict == "reaches" else None
    is_steady = most is not None and max(option.cost - lucky.cost, most - option.cost) <= _STEADY * option.cost
    return [] if is_steady else [Borderline(is_crowd_alone, terms.prices is None, lucky.cost, most)]
