"""The table from which a plan's page picks the advice for other prices and another target or budget."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from crowdcost.core.phrases import currency_signs, printable
from crowdcost.planning.class_errors import ClassErrors, ClassRisk
from crowdcost.planning.options import (
    ROUNDING,
    VERDICTS,
    Option,
    all_options,
    crowd_units,
    expert_tasks,
    without_experts,
)
from crowdcost.planning.pilots import AssumedCrowd
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import NEGLIGIBLE, affordable_overlap, majority_vote, pilot_of, pilot_sizes
from crowdcost.report.charts.plan import strategy_name
from crowdcost.report.pages.hints import for_page
from crowdcost.report.text.phrasebook import Variables
from crowdcost.report.text.plan_figures import estimate_of
from crowdcost.report.text.plan_steps import purchase_step_variables, share_step_variables, step_templates
from crowdcost.report.text.plan_variables import (
    pilot_variables,
    purchase_variables,
    rare_class_variables,
    rare_error,
    share_variables,
)

_BEST_CASE_OVERLAPS = 60  # With three classes or more, the exact formula slows down as the overlap grows.


_Case: TypeAlias = tuple[float, int, str]
"""The least target at which it holds, the place of its variables in `classes`, and the class's own error."""


class _RiskTable:
    """For each option, the warning about a rare class that the command would give with it."""

    def __init__(self, errors: ClassErrors | None, tasks: int) -> None:
        self._errors, self._tasks = errors, tasks
        self.classes: list[Variables] = []  # Those that the cases so far refer to.

    def changes(self, options: Sequence[Option]) -> list[tuple[int, list[_Case]]]:
        """For one purchase: each number of experts at which the cases change, and the new ones."""
        if self._errors is None:
            return []
        found: list[tuple[int, list[_Case]]] = []
        for option in options:
            cases = [self._case(risk) for risk in self._errors.risks(option)]
            if cases != (found[-1][1] if found else []):
                found.append((expert_tasks(option.expert_share, self._tasks), cases))
        return found

    def _case(self, risk: ClassRisk) -> _Case:
        variables = for_page(rare_class_variables(risk))
        if variables not in self.classes:
            self.classes.append(variables)
        return risk.least_target, self.classes.index(variables), rare_error(risk)


def plan_model(facts: PlanFacts) -> dict[str, Any]:
    """`purchases` may be recommended; `crowd` tells what can be done without experts, whatever the strategies."""
    terms, purchases = facts.terms, facts.candidates.purchases
    # The reader may give a price for experts where the plan had none.
    strategies = terms.usual_strategies(has_experts=True) if terms.has_every_strategy else terms.strategies
    terms = replace(terms, expert_price=0.0, strategies=strategies)
    options = list(all_options(purchases, terms))
    options = _contenders(options) if terms.has_several_targets else _unbeaten(options, terms.tasks)
    crowd = [without_experts(purchase, terms) for purchase in purchases]
    shares = {expert_tasks(option.expert_share, terms.tasks): option for option in (*options, facts.advice.crowd)}
    risks = _RiskTable(facts.class_errors, terms.tasks)
    model = {
        "by_budget": terms.budget is not None,
        "budget_slack": 1 + ROUNDING,
        "units": _units(terms),
        "in_percent": terms.overall_measure == "error",
        "fixed": {"target_error": terms.limit} if terms.has_several_targets else {},
        "with_fee": 1 + terms.fee,
        "expert_error": terms.expert_error,
        "currency_signs": currency_signs(printable(terms.currency)),
        "strategies": terms.strategies,
        "purchases": _by_purchase(options, terms, risks),
        "rare_classes": risks.classes,
        "crowd": _by_purchase(crowd, terms),
        "shares": {
            experts: _printable({**share_variables(option, terms), **share_step_variables(option, terms)})
            for experts, option in shares.items()
        },
    }
    return model | _best_case(facts.basis, facts) if isinstance(facts.basis, AssumedCrowd) else model


def _printable(variables: Variables) -> Variables:
    return {name: printable(text) if isinstance(text, str) else text for name, text in variables.items()}


def _unbeaten(options: Sequence[Option], tasks: int) -> list[Option]:
    """Leave out what no price could make the best of its strategy."""
    rivals = defaultdict(list)
    for option in options:
        rivals[option.strategy, option.expert_share].append(option)

    def beats(one: Option, other: Option) -> bool:
        better = one.error < other.error and one.low <= other.low and one.high < other.high
        return better and crowd_units(one, tasks) <= crowd_units(other, tasks)

    return [one for one in options if not any(beats(rival, one) for rival in rivals[one.strategy, one.expert_share])]


def _contenders(options: Sequence[Option]) -> list[Option]:
    """With the targets fixed, a purchase has few shares of experts that any prices could make its best."""
    kept = set[int]()
    for _, group in groupby(options, lambda one: (one._purchase, one.expert_share > 0)):
        rows = list(group)
        verdict = min((one.verdict for one in rows), key=VERDICTS.index)
        rows = [one for one in rows if one.verdict == verdict]
        best = [rows[0], min(rows, key=lambda one: one._score.error), min(rows, key=lambda one: one._score.high)]
        kept.update(map(id, best))
    return [one for one in options if id(one) in kept]


def _units(terms: Terms) -> tuple[float, ...]:
    return (1, *[10**terms.digits] * 3)


def _by_purchase(options: Iterable[Option], terms: Terms, risks: _RiskTable | None = None) -> list[dict[str, Any]]:
    """Options in their order, which breaks ties. Those that differ only in their share of experts are rows of one.

    Among several targets each stands alone, with its figures and its questions' shares in words.
    """

    def purchase_of(option: Option) -> object:
        experts = option.expert_share if terms.has_several_targets else option.expert_share > 0
        return option._purchase, option.overlap, experts

    purchases = []
    for _, group in groupby(options, purchase_of):
        first, *_ = rows = list(group)
        variables = {
            **purchase_variables(first, terms),
            **purchase_step_variables(first),
            "strategy_name": strategy_name(first.strategy),
        }
        if terms.has_several_targets:
            variables |= {"estimate": estimate_of(first, terms), **share_step_variables(first, terms)}
        purchases.append(
            {
                "strategy": first.strategy,
                "units": crowd_units(first, terms.tasks),
                "variables": _printable(variables),
                "steps": [astuple(step) for step in step_templates(first, terms)],
                "rows": _rows(rows, terms),
                "risks": risks.changes(rows) if risks else [],
            }
        )
    return purchases


def _rows(options: Sequence[Option], terms: Terms) -> list[list[float]]:
    """Experts, error, low and high. To keep a page small, each row after the first holds its change, in `_units`."""
    rows = [[expert_tasks(one.expert_share, terms.tasks), *one._score] for one in options]
    return [rows[0], *np.diff(np.rint(np.multiply(rows, _units(terms))).astype(np.int64), axis=0).tolist()]


def _best_case(crowd: AssumedCrowd, facts: PlanFacts) -> dict[str, Any]:
    """The overlaps that do better than fewer labels would, and the pilot to run for each error."""
    terms = facts.terms
    most = terms.max_overlap if crowd.accuracy > 1 / crowd.classes else 1
    needed = max(_BEST_CASE_OVERLAPS, int(facts.advice.crowd.overlap), affordable_overlap(terms) if terms.budget else 0)
    votes, beyond = [majority_vote(crowd.accuracy, crowd.classes, 1, terms)], []
    for overlap in range(2, most + 1):
        if terms.budget is not None and votes[-1].error <= NEGLIGIBLE:
            break
        if overlap > needed and crowd.classes > 2:
            # It stands for all that is not held, and wins whenever any of that might.
            labels = overlap * terms.tasks
            beyond = [{"beyond": True, "strategy": "fixed", "units": labels, "rows": [(0, 0, 0, 0)]}]
            break
        vote = majority_vote(crowd.accuracy, crowd.classes, overlap, terms)
        if 0 < vote.error < votes[-1].error * (1 - ROUNDING) or (overlap == most and terms.budget is None):
            votes.append(vote)
    pilots = [(least, pilot_of(tasks, terms)) for least, tasks in pilot_sizes(crowd.classes, terms)]
    return {
        "crowd": _by_purchase(votes, terms) + beyond,
        "pilots": [
            {
                "least_error": least,
                "labels": one.tasks * one.overlap,
                "gold": one.tasks,
                "variables": pilot_variables(one),
            }
            for least, one in pilots
        ],
    }
