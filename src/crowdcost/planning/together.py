"""One purchase for several questions: the same overlap for all, and experts for the tasks that any question sends.

A question's forecast counts only the tasks that it sends itself, so it holds however the questions' errors are related.
The price takes their tasks to coincide no more than by chance.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import Offsets
from crowdcost.planning.options import (
    ROUNDING,
    VERDICTS,
    Option,
    Verdict,
    alone,
    best_of,
    best_options,
    intervals,
    judged,
)
from crowdcost.planning.purchase import Purchase
from crowdcost.planning.terms import Terms

_SHARES = np.arange(200) / 200
_EXCHANGE_RATES = np.geomspace(1e-4, 1e3, 300)


@dataclass(frozen=True, eq=False)
class Question:
    """`purchases` are of a fixed overlap. One that has no target has `terms` with a budget."""

    purchases: Sequence[Purchase]
    terms: Terms


@dataclass(frozen=True, kw_only=True)
class JointOption(Option):
    """`error`, `low` and `high` are those of the question with the most; `questions` has each one's own."""

    questions: Mapping[str, Option]


def joint_options(questions: Mapping[str, Question], budget: float | None) -> list[JointOption]:
    """The best without experts, with them, and of experts alone, where there are any. The best comes first."""
    terms = next(iter(questions.values())).terms
    crowd, mixed = [], []
    for overlap in sorted(set.intersection(*({one.overlap for one in own.purchases} for own in questions.values()))):
        at = {
            name: replace(own, purchases=[one for one in own.purchases if one.overlap == overlap])
            for name, own in questions.items()
        }
        crowd.append(_joined({name: _alone(own) for name, own in at.items()}, questions, budget))
        if terms.most_expert_tasks:
            parts = _for_targets(at) if budget is None else _for_budget(at, budget - crowd[-1].cost)
            mixed.append(_joined(parts, questions, budget))
    most = terms.most_expert_tasks / terms.tasks * (1 + ROUNDING)
    mixed = [option for option in mixed if 0 < option.expert_share <= most]
    experts = {name: best_options([], own.terms).get("expert") for name, own in questions.items()}
    whole = {name: option for name, option in experts.items() if option}
    groups = [crowd, mixed, [_joined(whole, questions, budget)] if whole else []]

    def rank(option: JointOption) -> tuple[int, float, float]:
        tier, error = VERDICTS.index(option.verdict), sum(one.error for one in option.questions.values())
        if budget is not None:
            return (tier, option.cost, error) if tier else (tier, error, option.cost)
        bars = ((option.questions[name], own.terms.bar) for name, own in questions.items())
        excess = sum(max(judged(one)[1] / (bar or ROUNDING) - 1, 0) for one, bar in bars if bar is not None)
        return tier, excess, option.cost

    return sorted((min(group, key=rank) for group in groups if group), key=rank)


def _alone(question: Question) -> Option:
    return best_of((alone(purchase, question.terms) for purchase in question.purchases), question.terms)


def _for_targets(questions: Mapping[str, Question]) -> dict[str, Option]:
    """Each question sends the fewest tasks that meet its targets."""
    found = {}
    for name, own in questions.items():
        terms = replace(own.terms, strategies=("fixed", "escalate"))
        found[name] = _alone(own) if terms.bar is None else best_of(best_options(own.purchases, terms).values(), terms)
    return found


def _for_budget(questions: Mapping[str, Question], money: float) -> dict[str, Option]:
    """The fewest errors in all. The shares that the crowd keeps multiply, so their logarithms are traded."""
    terms = next(iter(questions.values())).terms
    affordable = min(max(money, 0) / (terms.expert_price or ROUNDING), terms.most_expert_tasks)
    curves = {
        name: intervals(own.purchases[0], _SHARES, own.terms)[0].error * own.terms.targets.unit
        for name, own in questions.items()
    }
    sent = -_EXCHANGE_RATES[:, None] * np.log1p(-_SHARES)
    traded = np.array([(curve + sent).argmin(axis=1) for curve in curves.values()]).T

    def affordable_of(splits: Offsets) -> Offsets:
        return splits.compress(np.rint((1 - np.prod(1 - _SHARES[splits], axis=1)) * terms.tasks) <= affordable, axis=0)

    # Where a curve is not convex the trade leaves money unspent, so each question's share is also varied alone.
    start = np.vstack([affordable_of(traded), np.zeros(len(curves), np.int64)])[0]
    steps = np.arange(len(_SHARES))[:, None]
    splits = affordable_of(np.vstack([np.where(own, steps, start) for own in np.eye(len(curves), dtype=bool)]))
    errors = np.sum([curve[own] for curve, own in zip(curves.values(), splits.T, strict=True)], axis=0)
    pairs = zip(questions.items(), _SHARES[splits[errors.argmin()]].tolist(), strict=True)
    return {name: alone(own.purchases[0], own.terms, share) for (name, own), share in pairs}


def _joined(parts: Mapping[str, Option], questions: Mapping[str, Question], budget: float | None) -> JointOption:
    terms, worst = next(iter(questions.values())).terms, max(parts.values(), key=lambda one: one.error)
    share = 1 - math.prod(1 - one.expert_share for one in parts.values())
    cost = terms.tasks * worst.overlap * terms.label_price + round(share * terms.tasks) * (terms.expert_price or 0)
    verdicts: list[Verdict] = [parts[name].verdict for name, own in questions.items() if own.terms.bar is not None]
    if budget is not None:
        verdicts = ["reaches" if cost <= budget * (1 + ROUNDING) else "cannot"]
    return JointOption(
        strategy="expert" if worst.method is None else "escalate" if share else "fixed",
        method=worst.method,
        overlap=worst.overlap,
        expert_share=share,
        cost=round(cost, 8),
        error=worst.error,
        low=worst.low,
        high=worst.high,
        verdict=max(verdicts, key=VERDICTS.index),
        questions=parts,
    )
