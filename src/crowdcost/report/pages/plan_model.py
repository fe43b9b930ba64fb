"""The table from which a plan's page picks the advice for other prices and another target or budget."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from itertools import groupby
from typing import Any

import numpy as np

from crowdcost.core.phrases import currency_signs, printable
from crowdcost.planning.best_case import NEGLIGIBLE, majority_vote, pilot_of, pilot_sizes
from crowdcost.planning.options import ROUNDING, VERDICTS, Option, all_options, alone, crowd_units, expert_tasks, judged
from crowdcost.planning.steps import purchase_step_blanks, share_step_blanks, step_templates
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import affordable_overlap
from crowdcost.policy.strategies import usual_strategies
from crowdcost.report.charts.plan import strategy_name
from crowdcost.report.pages.plan_risks import RiskTable
from crowdcost.report.plan_facts import Guess, PlanFacts
from crowdcost.report.text.plan_blanks import estimate_of, pilot_blanks, purchase_blanks, share_blanks

_BEST_CASE_OVERLAPS = 60  # With three classes or more, the exact formula slows down as the overlap grows.


def plan_model(facts: PlanFacts) -> dict[str, Any]:
    """`purchases` may be recommended; `crowd` tells what can be done without experts, whatever the strategies."""
    basis, terms = facts.basis, facts.terms
    # The reader may give a price for experts where the plan had none.
    every = usual_strategies(by_source=terms.prices is not None, has_experts=True)
    strategies = every if terms.has_every_strategy else terms.strategies
    terms = replace(terms, expert_price=0.0, strategies=strategies)
    purchases = [] if isinstance(basis, Guess) else basis.study.purchases
    options = list(all_options(purchases, terms))
    options = _contenders(options) if terms.targets.by_class else _unbeaten(options, terms.tasks)
    crowd = [alone(purchase, terms) for purchase in purchases]
    shares = {expert_tasks(option.expert_share, terms.tasks): option for option in (*options, facts.advice.crowd)}
    risks = None if isinstance(basis, Guess) else RiskTable(basis, terms)
    return {
        "by_budget": terms.budget is not None,
        "budget_slack": 1 + ROUNDING,
        "units": _units(terms),
        "in_percent": terms.targets.measure == "error",
        "fixed": {"target_error": terms.bar} if terms.targets.by_class else {},
        "with_fee": 1 + terms.fee,
        "expert_error": terms.expert_error,
        "currency_signs": currency_signs(printable(facts.currency)),
        "strategies": terms.strategies,
        "purchases": _by_purchase(options, terms, risks),
        "rare_classes": risks.classes() if risks else [],
        "crowd": _by_purchase(crowd, terms),
        "shares": {
            experts: {**share_blanks(option, terms), **share_step_blanks(option, terms)}
            for experts, option in shares.items()
        },
    } | (_best_case(basis, facts) if isinstance(basis, Guess) else {})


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
        best = [rows[0], min(rows, key=lambda one: one.error), min(rows, key=lambda one: judged(one)[1])]
        kept.update(map(id, best))
    return [one for one in options if id(one) in kept]


def _units(terms: Terms) -> tuple[float, ...]:
    return (1, *[10**terms.digits] * 3)


def _by_purchase(options: Iterable[Option], terms: Terms, risks: RiskTable | None = None) -> list[dict[str, Any]]:
    """Options in their order, which breaks ties. Those that differ only in their share of experts are rows of one.

    Among several targets each stands alone, with its figures in words.
    """
    purchases = []
    for _, group in groupby(
        options,
        lambda one: (one._purchase, one.overlap, one.expert_share if terms.targets.by_class else one.expert_share > 0),
    ):
        first, *_ = rows = list(group)
        blanks = {"strategy_name": strategy_name(first.strategy), **purchase_step_blanks(first)}
        blanks |= {"estimate": estimate_of(first, terms)} if terms.targets.by_class else {}
        said = {**purchase_blanks(first, terms), **blanks}
        purchases.append(
            {
                "strategy": first.strategy,
                "units": crowd_units(first, terms.tasks),
                "blanks": {name: printable(text) if isinstance(text, str) else text for name, text in said.items()},
                "steps": [astuple(step) for step in step_templates(first, terms)],
                "rows": _rows(rows, terms),
                "risks": risks.changes(rows) if risks else [],
            }
        )
    return purchases


def _rows(options: Sequence[Option], terms: Terms) -> list[list[float]]:
    """Experts, error, low and high. To keep a page small, each row after the first holds its change, in `_units`."""
    rows = [[expert_tasks(one.expert_share, terms.tasks), one.error, *judged(one)] for one in options]
    return [rows[0], *np.diff(np.rint(np.multiply(rows, _units(terms))).astype(np.int64), axis=0).tolist()]


def _best_case(guess: Guess, facts: PlanFacts) -> dict[str, Any]:
    """The overlaps that do better than fewer labels would, and the pilot to run for each error."""
    terms = facts.terms
    most = terms.max_overlap if guess.accuracy > 1 / guess.classes else 1
    needed = max(_BEST_CASE_OVERLAPS, int(facts.advice.crowd.overlap), affordable_overlap(terms) if terms.budget else 0)
    votes, beyond = [majority_vote(guess.accuracy, guess.classes, 1, terms)], []
    for overlap in range(2, most + 1):
        if terms.budget is not None and votes[-1].error <= NEGLIGIBLE:
            break
        if overlap > needed and guess.classes > 2:
            # It stands for all that is not held, and wins whenever any of that might.
            labels = overlap * terms.tasks
            beyond = [{"beyond": True, "strategy": "fixed", "units": labels, "rows": [(0, 0, 0, 0)]}]
            break
        vote = majority_vote(guess.accuracy, guess.classes, overlap, terms)
        if 0 < vote.error < votes[-1].error * (1 - ROUNDING) or (overlap == most and terms.budget is None):
            votes.append(vote)
    pilots = [(least, pilot_of(tasks, terms)) for least, tasks in pilot_sizes(guess.classes, terms)]
    return {
        "crowd": _by_purchase(votes, terms) + beyond,
        "pilots": [
            {"least_error": least, "labels": one.tasks * one.overlap, "gold": one.tasks, "blanks": pilot_blanks(one)}
            for least, one in pilots
        ],
    }
