"""Check the options that `plan` and `backtest` share, once, into `Terms`."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from crowdcost.api.pilot import check_pool
from crowdcost.api.pricing import Pricing, refuse_with_prices
from crowdcost.api.questions import merged_settings
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import joined
from crowdcost.core.questions import ONLY
from crowdcost.models.aggregation.methods import Method, method_name
from crowdcost.planning.terms import MOST_OVERLAP, Terms
from crowdcost.policy.strategies import EXPERT_STRATEGIES, STRATEGIES, STRATEGIES_BY_QUESTION, usual_strategies
from crowdcost.specification.targets import Targets

_MOST_TEST_QUESTIONS = 1_000
_Checked = TypeVar("_Checked")


def check_terms(
    questions: Mapping[str, Targets],
    pricing: Pricing,
    method: Method | None,
    *,
    tasks: int,
    budget: float | None = None,
    fee: float | str,
    expert_price: float | None,
    expert_error: float | str = 0.0,
    max_expert_tasks: int | None = None,
    max_overlap: int,
    strategies: Iterable[str] | None,
    test_questions: int | None = None,
    pass_mark: float | str | None = None,
    labels_per_worker: float | None,
    pool_size: int | str | None,
    level: float | str,
    currency: str,
    seed: int,
) -> Terms:
    """The first three are checked already. The others are as the user gave them."""
    if pricing.prices:
        refuse_with_prices(method=method, test_questions=test_questions, pass_mark=pass_mark)
        refuse_with_prices(labels_per_worker=labels_per_worker, pool_size=pool_size)
    pool_size, labels_per_worker = check_pool(pool_size, labels_per_worker)
    terms = Terms(
        tasks=checks.count("tasks", tasks),
        questions=questions,
        budget=_if_given(checks.amount, "budget", budget),
        price=None if pricing.prices else checks.price("price", pricing.price),
        prices=pricing.prices,
        price_notes=pricing.notes,
        fee=checks.rate("fee", fee),
        expert_price=_if_given(checks.price, "expert_price", expert_price),
        expert_error=checks.rate("expert_error", expert_error, one=False),
        max_expert_tasks=_if_given(partial(checks.count, least=0), "max_expert_tasks", max_expert_tasks),
        max_overlap=checks.count("max_overlap", max_overlap, most=MOST_OVERLAP),
        strategies=_check_strategies(
            strategies,
            has_experts=expert_price is not None,
            by_source=pricing.prices is not None,
            by_question=ONLY not in questions,
        ),
        method=method,
        test_questions=_if_given(partial(checks.count, most=_MOST_TEST_QUESTIONS), "test_questions", test_questions),
        pass_mark=_if_given(partial(checks.rate, zero=False), "pass_mark", pass_mark),
        level=checks.rate("level", level, zero=False, one=False),
        labels_per_worker=labels_per_worker,
        pool_size=pool_size,
        currency=checks.currency(currency),
        seed=checks.count("seed", seed, least=0),
    )
    _refuse_conflicts(terms)
    return terms


def as_settings(terms: Terms) -> dict[str, Any]:
    """Under the names of the options. A target is given by question where the questions differ in it."""
    targets = {name: {"target_error": own.error, **own.options()} for name, own in terms.questions.items()}
    settings = {
        name: value for name, value in vars(terms).items() if name not in ("questions", "price_notes", "more_gold")
    }
    settings["method"] = None if terms.method is None else method_name(terms.method)
    settings["prices"] = terms.prices.by_name() if terms.prices else None
    return settings | merged_settings(targets)


def _if_given(check: Callable[[str, Any], _Checked], name: str, value: object) -> _Checked | None:
    return None if value is None else check(name, value)


def _refuse_conflicts(terms: Terms) -> None:
    if terms.limit is not None and terms.budget is not None:
        target = "a target error" if any(own.error is not None for own in terms.questions.values()) else "targets"
        raise InputError(f"Give {target} or a budget, not both: the plan finds the one from the other.")
    if terms.limit is None and terms.budget is None:
        raise InputError("Give a target error (--target-error) or a budget (--budget).")
    if terms.max_expert_tasks is not None and terms.expert_price is None:
        raise InputError("max_expert_tasks needs the price of an expert's label (--expert-price).")
    if (terms.test_questions is not None or terms.pass_mark is not None) and "screen" not in terms.strategies:
        why = "takes one question at a time" if terms.has_named_questions else "is left out"
        raise InputError(f"test_questions and pass_mark belong to the strategy screen, which {why}.")


def _check_strategies(strategies: object, *, has_experts: bool, by_source: bool, by_question: bool) -> tuple[str, ...]:
    if strategies is None:
        return usual_strategies(by_source=by_source, has_experts=has_experts, by_question=by_question)
    given = [strategies] if isinstance(strategies, str) or not isinstance(strategies, Iterable) else list(strategies)
    names = {checks.choice("A strategy", name, STRATEGIES) for name in given}
    if not names:
        raise InputError(f"strategies must name at least one of {', '.join(STRATEGIES)}.")
    if by_question and (others := names - set(STRATEGIES_BY_QUESTION)):
        raise InputError(
            f"For several questions, the strategies are {joined(STRATEGIES_BY_QUESTION)}, not {min(others)}. "
            "A job (crowdcost init) buys them in rounds."
        )
    if not has_experts and names <= set(EXPERT_STRATEGIES):
        raise InputError(f"The strategy {min(names)} needs the price of an expert's label (--expert-price).")
    if names == {"cascade"} and not by_source:
        raise InputError("The strategy cascade needs a price for each source (--prices).")
    if by_source and not names & {"cascade", "expert"}:
        raise InputError(f"The strategy {min(names)} needs one --price. With --prices, choose cascade or expert.")
    possible = usual_strategies(by_source=by_source, has_experts=True, by_question=by_question)
    return tuple(name for name in possible if name in names)
