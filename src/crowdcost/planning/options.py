"""Price every purchase at every expert share, and pick the best of each strategy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from crowdcost.core.labels import Floats
from crowdcost.core.questions import ONLY
from crowdcost.planning.expert_shares import divide, marginal_gain
from crowdcost.planning.forecasting.curve import SHARES, Curve, Estimate, Interval
from crowdcost.planning.purchases import Purchase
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
_STRAIN_DIGITS = 12  # So that a rate which is its limit on paper meets it.
_NO_CROWD = Curve(np.full_like(SHARES, 0.5), np.ones_like(SHARES))


class Score(NamedTuple):
    """What options are ranked by: the error and its interval, summed over the questions.

    With several targets, `low` and `high` are instead the worst strain: a target's rate over its limit.
    """

    error: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to label the job: a `strategy` of buying labels and a `method` of combining them, at a `cost`.

    `low` and `high` bound its `error`, and `steps` carry it out.

    `verdict` is "reaches" if `high` meets the target, "cannot" if `low` misses it, else "undecided". Under a budget
    it says whether the option is affordable. `overlap` is a mean for `adaptive` and `cascade`, and 0 for `expert`.
    A cascade's `asks` come in order, each with a `source`, its `share` of the tasks, and which `turn` of a pool it is.

    With costs, `error` is the mean cost per task. With a recall or a precision, `targets` has the `value`, `low`,
    `high` and `verdict` of each, and the option's `verdict` is the worst of them.

    With several questions, `questions` has each one's own forecast and the `expert_share` that it sends. The option's
    `error`, `low` and `high` are those of the question with the most, and its `verdict` is the worst of theirs.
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
    questions: Mapping[str, "Option"] = field(default_factory=dict, hash=False)
    _score: Score = field(repr=False, compare=False)
    _question_shares: Sequence[float] = field(repr=False, compare=False)  # In the order of `Terms.questions`.
    _purchase: Purchase | None = field(default=None, repr=False, compare=False)


class _Row(NamedTuple):
    """The figures of an option. Most are only compared, and a tuple is much quicker to make."""

    expert_share: float
    cost: float
    estimate: Sequence[float]
    score: Sequence[float]
    question_shares: Sequence[float]


def all_options(purchases: Sequence[Purchase], terms: Terms) -> Iterator[Option]:
    """Every purchase at every share of experts that is on offer."""
    for strategy, purchase, shares in _offers(purchases, terms):
        yield from (_option(strategy, purchase, row, terms) for row in _rows(purchase, shares, terms))


def best_options(purchases: Sequence[Purchase], terms: Terms) -> dict[str, Option]:
    """The best of `all_options` for each strategy that has one, whether or not it reaches the target."""
    best: dict[str, Option] = {}
    limit, budget = terms.limit, terms.budget
    for strategy, purchase, shares in _offers(purchases, terms):
        rivals = [best[strategy]] if strategy in best else []
        if rivals and rivals[0].verdict == "reaches":  # What costs clearly more cannot win, and intervals are slow.
            shares = shares[_costs(purchase, shares, terms) <= (budget or rivals[0].cost) * 1.01 + 0.01]
        if len(shares):
            row = min(_rows(purchase, shares, terms), key=lambda row: _rank(row.score, row.cost, limit, budget))
            best[strategy] = best_of([*rivals, _option(strategy, purchase, row, terms)], terms)
    return {strategy: best[strategy] for strategy in terms.strategies if strategy in best}


def best_of(options: Iterable[Option], terms: Terms) -> Option:
    """The cheapest that reaches the target, or the most accurate within the budget; failing that, the nearest."""
    return min(options, key=lambda option: _rank(option._score, option.cost, terms.limit, terms.budget))


def without_experts(purchase: Purchase, terms: Terms) -> Option:
    (row,) = _rows(purchase, np.zeros(1), terms)
    return _option(purchase.strategy, purchase, row, terms)


def by_question(option: Option, terms: Terms) -> dict[str, Option]:
    """The option as each question sees it, with only the tasks that it sends to experts itself."""
    if not terms.has_named_questions:
        return {ONLY: option}
    parts = {}
    for name, share in zip(terms.questions, option._question_shares, strict=True):
        purchase, own = _about(option._purchase, name), terms.about(name)
        (row,) = _rows(purchase, np.array([share]), own)
        parts[name] = _option(option.strategy, purchase, row._replace(cost=option.cost), own)
    return parts


def worst_first(option: Option, terms: Terms) -> list[str]:
    """The questions, from the one that is furthest from its targets, or under a budget the one with the most error."""
    parts = by_question(option, terms)

    def badness(name: str) -> float:
        if terms.limit is None:
            return parts[name].error
        if not terms.questions[name].has_target:
            return -np.inf
        highs = rates_of(parts[name], terms.about(name))[:, 2]
        return float(terms.questions[name].strain(highs).max())

    return sorted(parts, key=badness, reverse=True) if len(parts) > 1 else list(parts)


def rates_of(option: Option, terms: Terms) -> Floats:
    """[measured target, middle or low or high], for a lone question."""
    return np.array(intervals(option._purchase, np.array([option.expert_share]), terms))[:, :, 0]


def assessments(option: Option, terms: Terms) -> tuple[Assessment, ...]:
    """For a lone question: one for each target that has a limit, or for its error if none has."""
    targets = terms.targets
    if targets.by_class:
        pairs = zip(targets.limited, rates_of(option, terms)[targets.with_limit], strict=True)
        return tuple(Assessment.of(target, rates, VERDICTS) for target, rates in pairs)
    overall = Assessment(
        measure=targets.measure,
        label=None,
        wanted=targets.error,
        value=option.error,
        low=option.low,
        high=option.high,
        verdict=option.verdict if targets.has_target else None,
    )
    return (overall,)


def assessments_by_question(option: Option, terms: Terms) -> dict[str, tuple[Assessment, ...]]:
    return {name: assessments(part, terms.about(name)) for name, part in by_question(option, terms).items()}


def in_full(option: Option, terms: Terms) -> Option:
    """With its `targets` and `questions`, which are too slow to fill in for every row of the table."""
    if terms.has_named_questions:
        parts = by_question(option, terms)
        return replace(option, questions={name: in_full(part, terms.about(name)) for name, part in parts.items()})
    return replace(option, targets=assessments(option, terms)) if terms.targets.by_class else option


def intervals(purchase: Purchase | None, shares: Floats, terms: Terms) -> list[Interval]:
    """Of the rate of each measured target of a lone question."""
    curves = purchase.projection.curves if purchase else _experts_alone(terms)
    level = terms.level_for_each
    return [
        curve.interval(shares, terms.tasks, level, expert_error=terms.expert_error, more_gold=terms.more_gold)
        for curve in curves
    ]


def crowd_estimate(curve: Curve, terms: Terms) -> Estimate:
    """The error or the mean cost of a lone question, without experts."""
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


def verdict_on(score: Sequence[float], cost: float, limit: float | None, budget: float | None) -> Verdict:
    """A question that has no target, beside others that do, has neither a `limit` nor a `budget`."""
    if limit is None:
        return "reaches" if budget is None or cost <= budget * (1 + ROUNDING) else "cannot"
    _, low, high = score
    if high <= limit:
        return "reaches"
    return "cannot" if low > limit else "undecided"


def _rank(score: Sequence[float], cost: float, limit: float | None, budget: float | None) -> tuple[int, float, float]:
    error, _, high = score
    tier = VERDICTS.index(verdict_on(score, cost, limit, budget))
    if limit is None:
        return (tier, cost, error) if tier else (tier, error, cost)
    return (tier, high, cost) if tier else (tier, cost, error)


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
    """One for each share of the tasks that goes to experts."""
    sent = _shares_by_question(purchase, shares, terms)
    each_estimate, strains = [], []
    for name, targets in terms.questions.items():
        rates = np.array(intervals(_about(purchase, name), sent[name], terms.about(name)))
        each_estimate.append(np.round(rates[0] * targets.unit, terms.digits))
        if terms.has_several_targets and targets.has_target:
            strains.append(targets.strain(rates[:, 1:]).max(axis=0))
    estimates = np.array(each_estimate)  # [question, middle or low or high, row]
    highest = estimates[estimates[:, 0].argmax(axis=0), :, np.arange(len(shares))]
    scores = np.round(estimates.sum(axis=0), terms.digits)
    if strains:
        scores[1:] = np.round(np.max(strains, axis=0), _STRAIN_DIGITS)
    costs = [round(cost, 8) for cost in _costs(purchase, shares, terms).tolist()]
    question_shares = np.column_stack(list(sent.values())).tolist()
    return list(map(_Row, shares.tolist(), costs, highest.tolist(), scores.T.tolist(), question_shares))


def _shares_by_question(purchase: Purchase | None, shares: Floats, terms: Terms) -> dict[str, Floats]:
    """The experts go to the targets that are furthest from being met. Under a budget, where they mend most errors."""
    if purchase is None or not shares.any():
        return dict.fromkeys(terms.questions, shares)
    nothing = dict.fromkeys(terms.questions, np.zeros_like(shares))
    senders = terms.judged_questions
    if len(senders) == 1:
        return nothing | {senders[0]: shares}

    def need(name: str) -> Floats:
        targets, rates = terms.questions[name], intervals(purchase.about(name), SHARES, terms.about(name))
        if terms.limit is None:
            return marginal_gain(rates[0].error * targets.unit)
        worst: Floats = targets.strain([rate.high for rate in rates]).max(axis=0)
        return worst

    return nothing | divide(shares, {name: need(name) for name in senders})


def _about(purchase: Purchase | None, question: str) -> Purchase | None:
    return None if purchase is None else purchase.about(question)


def _experts_alone(terms: Terms) -> list[Curve]:
    if (targets := terms.targets).is_plain:
        return [_NO_CROWD]
    parts = [(targets.shares @ one.counted.diagonal(), targets.shares @ one.slip) for one in targets.measured]
    return [
        replace(_NO_CROWD, counted=counted * _NO_CROWD.counted, exposure=SHARES * slip / counted)
        for counted, slip in parts
    ]


def _option(strategy: str, purchase: Purchase | None, row: _Row, terms: Terms) -> Option:
    error, low, high = row.estimate
    return Option(
        strategy=strategy,
        method=purchase.method if purchase else None,
        overlap=purchase.overlap if purchase else 0,
        expert_share=row.expert_share,
        cost=row.cost,
        error=error,
        low=low,
        high=high,
        verdict=verdict_on(row.score, row.cost, terms.limit, terms.budget),
        asks=purchase.policy.asks if purchase and isinstance(purchase.policy, Cascade) else (),
        _score=Score(*row.score),
        _purchase=purchase,
        _question_shares=row.question_shares,
    )
