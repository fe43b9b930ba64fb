"""Check what a plan is asked for."""

from collections.abc import Iterable
from typing import Any

from crowdcost.api.pilot import MOST_OVERLAP
from crowdcost.api.pricing import Pricing
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.models.aggregation.methods import check_method, method_name
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies import EXPERT_STRATEGIES, STRATEGIES, usual_strategies
from crowdcost.specification.targets import Targets

_MOST_QUESTIONS = 1_000
_LONGEST_CURRENCY = 12


def check_terms(
    *,
    tasks: int,
    targets: Targets,
    budget: float | None = None,
    pricing: Pricing,
    fee: float | str,
    expert_price: float | None,
    expert_error: float | str = 0.0,
    max_expert_tasks: int | None = None,
    max_overlap: int,
    strategies: Iterable[str] | None,
    method: object,
    test_questions: int | None = None,
    pass_mark: float | str | None = None,
    level: float | str,
) -> Terms:
    if targets.has_target and budget is not None:
        target = "a target error" if targets.error is not None else "targets"
        raise InputError(f"Give {target} or a budget, not both: the plan finds the one from the other.")
    if not targets.has_target and budget is None:
        raise InputError("Give a target error (--target-error) or a budget (--budget).")
    if max_expert_tasks is not None and expert_price is None:
        raise InputError("max_expert_tasks needs the price of an expert's label (--expert-price).")
    names = _check_strategies(strategies, expert_price is not None, pricing.prices is not None)
    if (test_questions is not None or pass_mark is not None) and "screen" not in names:
        raise InputError("test_questions and pass_mark belong to the strategy screen, which is left out.")
    return Terms(
        tasks=checks.count("tasks", tasks),
        budget=None if budget is None else checks.amount("budget", budget),
        price=None if pricing.prices else checks.price("price", pricing.price),
        prices=pricing.prices,
        fee=checks.rate("fee", fee),
        expert_price=None if expert_price is None else checks.price("expert_price", expert_price),
        expert_error=checks.rate("expert_error", expert_error, one=False),
        max_expert_tasks=None
        if max_expert_tasks is None
        else checks.count("max_expert_tasks", max_expert_tasks, least=0),
        max_overlap=checks.count("max_overlap", max_overlap, most=MOST_OVERLAP),
        strategies=names,
        method=None if method is None else check_method(method),
        test_questions=None
        if test_questions is None
        else checks.count("test_questions", test_questions, most=_MOST_QUESTIONS),
        pass_mark=None if pass_mark is None else checks.rate("pass_mark", pass_mark, zero=False),
        level=checks.rate("level", level, zero=False, one=False),
        targets=targets,
    )


def check_currency(currency: object) -> str:
    if not isinstance(currency, str) or len(currency) > _LONGEST_CURRENCY:
        raise InputError(f"currency must be a sign or a short code, such as € or EUR, not {currency!r}.")
    return currency


def as_settings(terms: Terms) -> dict[str, Any]:
    method = None if terms.method is None else method_name(terms.method)
    return {**terms.options(), "method": method, "prices": terms.prices.by_name() if terms.prices else None}


def _check_strategies(strategies: object, has_experts: bool, by_source: bool) -> tuple[str, ...]:
    if strategies is None:
        return usual_strategies(by_source=by_source, has_experts=has_experts)
    given = [strategies] if isinstance(strategies, str) or not isinstance(strategies, Iterable) else list(strategies)
    names = {checks.choice("A strategy", name, STRATEGIES) for name in given}
    if not names:
        raise InputError(f"strategies must name at least one of {', '.join(STRATEGIES)}.")
    if not has_experts and names <= set(EXPERT_STRATEGIES):
        raise InputError(f"The strategy {min(names)} needs the price of an expert's label (--expert-price).")
    if names == {"cascade"} and not by_source:
        raise InputError("The strategy cascade needs a price for each source (--prices).")
    if by_source and not names & {"cascade", "expert"}:
        raise InputError(f"The strategy {min(names)} needs one --price. With --prices, choose cascade or expert.")
    return tuple(name for name in usual_strategies(by_source=by_source, has_experts=True) if name in names)
