"""Price every purchase at every expert share, and pick the best of each strategy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from crowdcost.core.labels import Floats
from crowdcost.planning.forecasting.curve import SHARES, Curve, Estimate, Interval
from crowdcost.planning.purchase import Purchase
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies.base import CrowdPolicy, Instruction
from crowdcost.policy.strategies.cascade import Ask, Cascade
from crowdcost.policy.strategies.experts import Escalate, ExpertsAlone
from crowdcost.policy.strategies.fixed import Fixed
from crowdcost.specification.target import Assessment

Verdict: TypeAlias = Literal["reaches", "cannot", "undecided"]

# A step adds at most 0.5% to the experts' bill, or else 0.1% of the job.
_EXPERT_SHARES = np.r_[1:400, 400:800:2, 800:1000:4] / 1000
VERDICTS: tuple[Verdict, ...] = ("reaches", "undecided", "cannot")
ROUNDING = 1e-9  # A cost that equals the budget but for rounding is within it.
_NO_CROWD = Curve(np.full_like(SHARES, 0.5), np.ones_like(SHARES))


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to label the job. `low` and `high` bound its error; `steps` carry it out.

    `verdict` is "reaches" if `high` meets the target, "cannot" if `low` misses it, else "undecided". Under a budget
    it says whether the option is affordable. `overlap` is a mean for `adaptive` and `cascade`, and 0 for `expert`.
    A cascade's `asks` come in order, each with a `source`, its `share` of the tasks, and which `turn` of a pool it is.

    With costs, `error` is the mean cost per task. With a recall or a precision, `targets` has the `value`, `low`,
    `high` and `verdict` of each, and the option's `verdict` is the worst of them.
    """

    strategy: str
    method: str | None
    overlap: float
    expert_share: float
    cost: float
    error: float
    low: float
    high: float
    verdict: Verdict
    steps: tuple[Instruction, ...] = ()
    asks: tuple[Ask, ...] = ()
    targets: tuple[Assessment, ...] = ()
    _purchase: Purchase | None = field(default=None, repr=False, compare=False)
    _strain: tuple[float, float] | None = field(default=None, repr=False, compare=False)


class _Row(NamedTuple):
    """The figures of an option. Most are only compared, and a tuple is much quicker to make."""

    expert_share: float
    cost: float
    error: float
    low: float
    high: float
    strain: tuple[float, float] | None  # Among several targets, the worst rate over its limit, at `low` and `high`.


def judged(option: Option | _Row) -> tuple[float, float]:
    """The interval that is held against `Terms.bar`."""
    return (option._strain if isinstance(option, Option) else option.strain) or (option.low, option.high)


def assessments(option: Option, terms: Terms) -> tuple[Assessment, ...]:
    """One for each target that has a limit. Empty unless there is a recall or a precision among them."""
    if not (targets := terms.targets).by_class:
        return ()
    rates = np.array(intervals(option._purchase, np.array([option.expert_share]), terms))[:, :, 0]
    return tuple(Assessment.of(*pair, VERDICTS) for pair in zip(targets.measured, rates, strict=True))[
        targets.with_limit
    ]


def intervals(purchase: Purchase | None, shares: Floats, terms: Terms) -> list[Interval]:
    """Of the rate of each measured target."""
    level, errs = terms.level_for_each, terms.expert_error
    curves = purchase.projection.curves if purchase else _experts_alone(terms)
    return [
        curve.interval(shares, terms.tasks, level, expert_error=errs, more_gold=terms.more_gold) for curve in curves
    ]


def crowd_estimate(curve: Curve, terms: Terms) -> Estimate:
    """The error or the mean cost, without experts."""
    return curve.alone(terms.tasks, terms.level_for_each, terms.targets.unit)


def expert_tasks(share: float, tasks: int) -> int:
    return round(share * tasks)


def policies_of(option: Option, terms: Terms) -> tuple[CrowdPolicy | None, Escalate | ExpertsAlone | None]:
    """What an option buys from the crowd, and then from experts."""
    if option.method is None:
        return None, ExpertsAlone()
    crowd = option._purchase.policy if option._purchase else Fixed(int(option.overlap))
    has_experts = expert_tasks(option.expert_share, terms.tasks) > 0
    return crowd, Escalate(option.expert_share, terms.method or option.method) if has_experts else None


def crowd_labels(option: Option, tasks: int) -> float:
    """The crowd labels that an option pays for."""
    return option._purchase.labels(tasks) if option._purchase else option.overlap * tasks


def crowd_units(option: Option, tasks: int) -> float:
    return option._purchase.units(tasks) if option._purchase else option.overlap * tasks


def all_options(purchases: Sequence[Purchase], terms: Terms) -> Iterator[Option]:
    """The table from which both a plan and its page choose. No price, target or budget changes which rows it has."""
    for strategy, purchase, shares in _offers(purchases, terms):
        yield from (_option(strategy, purchase, row, terms) for row in _rows(purchase, shares, terms))


def best_options(purchases: Sequence[Purchase], terms: Terms) -> dict[str, Option]:
    """The best of `all_options` for each strategy that has one, whether or not it reaches the target."""
    best: dict[str, Option] = {}
    for strategy, purchase, shares in _offers(purchases, terms):
        rivals = [best[strategy]] if strategy in best else []
        if rivals and rivals[0].verdict == "reaches":  # What costs clearly more cannot win, and intervals are slow.
            shares = shares[_costs(purchase, shares, terms) <= (terms.budget or rivals[0].cost) * 1.01 + 0.01]
        if rows := _rows(purchase, shares, terms):
            row = min(rows, key=lambda row: _rank(row, terms))
            best[strategy] = best_of([*rivals, _option(strategy, purchase, row, terms)], terms)
    return {strategy: best[strategy] for strategy in terms.strategies if strategy in best}


def alone(purchase: Purchase, terms: Terms, share: float = 0.0) -> Option:
    """The purchase with no experts after it, or with them for just this share of the tasks."""
    return _option(purchase.strategy, purchase, _rows(purchase, np.array([share]), terms)[0], terms)


def best_of(options: Iterable[Option], terms: Terms) -> Option:
    """The cheapest that reaches the target, or the most accurate within the budget; failing that, the nearest."""
    return min(options, key=lambda option: _rank(option, terms))


def verdict_on(low: float, high: float, cost: float, terms: Terms) -> Verdict:
    if terms.bar is None:
        return "reaches" if cost <= (terms.budget or 0) * (1 + ROUNDING) else "cannot"
    if high <= terms.bar:
        return "reaches"
    return "cannot" if low > terms.bar else "undecided"


def _rank(option: Option | _Row, terms: Terms) -> tuple[int, float, float]:
    low, high = judged(option)
    tier = VERDICTS.index(verdict_on(low, high, option.cost, terms))
    if terms.bar is None:
        return (tier, option.cost, option.error) if tier else (tier, option.error, option.cost)
    return (tier, high, option.cost) if tier else (tier, option.cost, option.error)


def _offers(purchases: Sequence[Purchase], terms: Terms) -> Iterator[tuple[str, Purchase | None, Floats]]:
    """Each strategy's purchases, with the shares of tasks that experts may take after them."""
    most = terms.most_expert_tasks
    counts = np.unique(np.r_[np.rint(_EXPERT_SHARES * terms.tasks), most])
    shares = counts[(counts > 0) & (counts <= most) & (counts < terms.tasks)] / terms.tasks
    for purchase in purchases:
        with_experts = "escalate" if purchase.strategy == "fixed" else purchase.strategy
        if purchase.strategy in terms.strategies:
            yield purchase.strategy, purchase, np.zeros(1)
        if with_experts in terms.strategies and ("escalate" in terms.strategies or terms.prices):
            yield with_experts, purchase, shares
    if "expert" in terms.strategies and most == terms.tasks:
        yield "expert", None, np.ones(1)


def _costs(purchase: Purchase | None, shares: Floats, terms: Terms) -> Floats:
    crowd = purchase.units(terms.tasks) * terms.label_price if purchase else 0.0
    return crowd + np.rint(shares * terms.tasks) * (terms.expert_price or 0)


def _rows(purchase: Purchase | None, shares: Floats, terms: Terms) -> list[_Row]:
    found = np.array(intervals(purchase, shares, terms))
    interval = np.round(found[0] * terms.targets.unit, terms.digits)
    rows = np.column_stack([shares, _costs(purchase, shares, terms), *interval]).tolist()
    strains: list[Any] = [None] * len(rows)
    if terms.targets.by_class:
        strains = list(map(tuple, np.round(terms.targets.strain(found[:, 1:]).max(axis=0), 12).T.tolist()))
    return [
        _Row(share, round(cost, 8), error, low, high, strain)
        for (share, cost, error, low, high), strain in zip(rows, strains, strict=True)
    ]


def _experts_alone(terms: Terms) -> list[Curve]:
    if (targets := terms.targets).is_plain:
        return [_NO_CROWD]
    parts = [(targets.shares @ one.counted.diagonal(), targets.shares @ one.slip) for one in targets.measured]
    return [
        replace(_NO_CROWD, counted=counted * _NO_CROWD.counted, exposure=SHARES * slip / counted)
        for counted, slip in parts
    ]


def _option(strategy: str, purchase: Purchase | None, row: _Row, terms: Terms) -> Option:
    return Option(
        strategy=strategy,
        method=purchase.method if purchase else None,
        overlap=purchase.overlap if purchase else 0,
        verdict=verdict_on(*judged(row), row.cost, terms),
        asks=purchase.policy.asks if purchase and isinstance(purchase.policy, Cascade) else (),
        _purchase=purchase,
        _strain=row.strain,
        expert_share=row.expert_share,
        cost=row.cost,
        error=row.error,
        low=row.low,
        high=row.high,
    )
