"""How many errors of each kind the targets allow, and the weights that make a job use them all.

For recall and precision that depends on how common the class turns out to be. The count is a cautious forecast. If it
proves too high, the certificate says so, and corrections make up the difference.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import UNKNOWN, Floats, Offsets
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.frontier import Frontier, at
from crowdcost.proof.certificate import allowed_errors
from crowdcost.proof.error_kinds import CountedTarget
from crowdcost.proof.reference import DECLINED
from crowdcost.specification.balancing import balanced

USUAL_USE = 0.75  # Of the errors allowed: those that a rule lets through, on average.
_CAUTION = 1.0  # Standard deviations of a class's size.
# Recall needs a bound on false labels too. With no precision asked for, it is twice those expected, and a few more.
_SPARE_FALSE, _MOST_FALSE = 5, 0.25


@dataclass(frozen=True, eq=False)
class ClassSizes:
    """By class of one question, for the whole job."""

    size: Floats
    false: Floats  # If every task that the experts have not seen got its likeliest label.

    @classmethod
    def of(cls, fitted: FittedModel, question: int, caution: float) -> "ClassSizes":
        state, votes = fitted.state, fitted.posterior.joint.split(fitted.evidence.votes)[question]
        posterior = fitted.posterior.questions[question]
        is_known, is_labelled = state.offered & (votes.expert != UNKNOWN), state.offered & posterior.has_evidence(votes)
        is_declined = state.offered & (state.reference.answer == DECLINED)
        mass, variance, false = np.zeros((3, votes.classes))
        for task, _, belief in posterior.in_blocks(votes):
            belief = belief[(is_labelled & ~is_known & ~is_declined)[task]]
            mass, variance = mass + belief.sum(axis=0), variance + (belief * (1 - belief)).sum(axis=0)
            false += np.bincount(belief.argmax(axis=1), 1 - belief.max(axis=1), votes.classes)
        size = mass + np.bincount(votes.expert[is_known], minlength=votes.classes)
        seen, tasks = int((is_known | is_labelled | is_declined).sum()), int(state.offered.sum())
        # Tasks that nobody has seen are like the others and an earlier pilot's, which may lack a rare class by chance.
        sample = size + np.bincount(votes.gold[~state.offered & (votes.gold != UNKNOWN)], minlength=votes.classes)
        unseen = (tasks - seen) * (sample + 0.5) / (sample + 0.5).sum()
        deviation = np.sqrt(variance + (fitted.spread * variance) ** 2)
        return cls(np.maximum(size - caution * deviation, 0) + unseen, false * tasks / max(seen, 1))


def likely_in_reach(fitted: FittedModel) -> bool:
    """False if the experts have left more tasks with no answer than a hopeful count of the classes would allow."""
    standing, error_kinds = fitted.state.standing, fitted.state.error_kinds
    if not standing.given_up or not error_kinds.by_class:
        return True
    sizes = [ClassSizes.of(fitted, question, -_CAUTION).size for question in range(len(error_kinds.joint.sizes))]
    return standing.is_in_reach(np.concatenate(sizes))


def allowances(fitted: FittedModel, ahead: Frontier | None, *, is_proven: bool = True) -> Offsets:
    """[kind]. Mistakes of several costs share their target as the errors `ahead` do.

    Tasks that the experts have left with no answer stay unproven, and so use up some of the errors allowed.
    """
    state = fitted.state
    error_kinds, tasks = state.error_kinds, int(state.offered.sum())
    given_up = state.standing.given_up * is_proven
    allowed = np.full(len(error_kinds.kinds), float(tasks))
    overall = [one for one in error_kinds.targets if one.false is None]
    by_class = [one for one in error_kinds.targets if one.false is not None]
    for one in overall:
        allowed[one.charge > 0] = _for_overall(one, ahead, tasks, given_up)

    use = USUAL_USE if is_proven else 1
    for question in sorted({one.question for one in by_class}):
        sizes = ClassSizes.of(fitted, question, _CAUTION * is_proven)
        of_question = [one for one in by_class if one.question == question]
        for code in sorted({one.target.code for one in of_question}):
            of_class = [one for one in of_question if one.target.code == code]
            for kind, most in _for_class(of_class, sizes.size[code], sizes.false[code], use).items():
                allowed[kind] = min(allowed[kind], most - given_up)
    return np.array(np.maximum(allowed, 0), np.int64)


def _for_overall(counted: CountedTarget, ahead: Frontier | None, tasks: int, given_up: int) -> Floats | int:
    """For each kind that an error or a mean cost is charged for."""
    charge, limit = counted.charge, counted.target.limit
    own = charge > 0
    if own.sum() == 1 or ahead is None:
        return allowed_errors(limit, tasks) - given_up
    place = np.interp(USUAL_USE * limit * tasks, charge @ ahead.errors, np.arange(len(ahead.expected_loss)))
    errors = np.array([at(float(place), curve) for curve in ahead.errors[own]])
    wanted = errors + 2 * np.sqrt(errors) + 3  # A rule needs a wider margin on few errors.
    allowed: Floats = wanted * (limit * tasks * (1 - 1e-12) - given_up) / (charge[own] @ wanted)
    return allowed


def _for_class(targets: list[CountedTarget], size: float, usual_false: float, use: float) -> dict[int, float]:
    """By kind. Both counts are shares of the tasks that get the class, and that number depends on both."""
    limits = {one.target.measure: one.target.limit for one in targets}
    recall = limits.get("recall", 0.0)
    missed = false = 0.0
    for _ in range(10):
        lost = use * missed if "recall" in limits else min(usual_false, size / 2)
        given = max(size - lost + min(use * false, usual_false), 0)
        unasked = min(2 * usual_false + _SPARE_FALSE, _MOST_FALSE * given)
        false = limits["precision"] * given if "precision" in limits else unasked
        missed = min(recall / (1 - recall) * (given - false), size)
    counts = {int(one.charge.argmax()): missed for one in targets if one.target.measure == "recall"}
    return counts | {one.false: false for one in targets if one.false is not None}


def balanced_frontier(
    error_budget: ErrorBudget, solve: Callable[[ErrorBudget], Frontier], first: Callable[[Frontier], int] = lambda _: 0
) -> Frontier:
    """The frontier under weights at which all kinds run out together. No place before `first` can be had."""
    if len(error_budget.weight) == 1:
        return solve(error_budget)

    def attempt(weight: Floats) -> tuple[Frontier, Floats]:
        weighed = error_budget.weighed(weight)
        ahead = solve(weighed)
        place = max(ahead.place(weighed.total), first(ahead))
        errors = np.array([at(place, curve) for curve in ahead.errors])
        return ahead, (errors + 1) / (weighed.allowance + 1)

    return balanced(error_budget.weight, attempt)


def priced(error_budget: ErrorBudget) -> ErrorBudget:
    """A start for balancing, with mistakes weighed by their costs."""
    charge = sum(one.charge for one in error_budget.error_kinds.targets if one.target.measure == "cost")
    return error_budget.weighed(np.where(np.greater(charge, 0), charge, np.ones_like(error_budget.weight)))
