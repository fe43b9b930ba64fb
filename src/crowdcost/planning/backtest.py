"""One trial of a backtest: plan from a pilot, replay on the job, and set the two side by side."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import polars as pl
from numpy.random import Generator

from crowdcost import theory
from crowdcost.planning.advice import study, study_sources
from crowdcost.planning.best_case import majority_vote
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.options import Option, assessments, best_of, best_options, crowd_estimate, policies_of
from crowdcost.planning.purchase import Purchase
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import pilot_accuracy, textbook
from crowdcost.planning.trials import Replayed, Trial
from crowdcost.policy.trust import Trust, gold_sample

# The columns of each table. A plan's real figures are null where the job's labels cannot carry it out.
_FORECASTS = {"method": str, "overlap": int} | dict.fromkeys(
    ["error", "low", "high", "real_error", "textbook_error"], float
)
_PLANS = {"target_error": float, "strategy": str, "best": bool, "method": str} | dict.fromkeys(
    ["overlap", "expert_share", "error", "low", "high", "cost", "real_error", "real_cost"], float
)
_TARGETS = (
    {"strategy": str, "best": bool, "measure": str, "label": str}
    | dict.fromkeys(["wanted", "value", "low", "high", "real"], float)
    | {"met": bool}
)

Tables: TypeAlias = tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]  # Forecasts, plans, and the plans' several targets.


def check_trial(
    trial: Trial, scenario: Scenario, terms: Terms, target_errors: Sequence[float | None], rng: Generator
) -> Tables:
    """Each strategy's plan is checked if it claims to reach the target; so is the textbook formula's."""
    purchases, accuracy, classes = study(scenario, terms).purchases, pilot_accuracy(scenario), trial.stock.classes
    forecasts = [
        _forecast(purchase, terms, real)
        | (
            {"textbook_error": theory.majority_error(accuracy, int(purchase.overlap), classes=classes)}
            if terms.targets.is_plain
            else {}
        )
        for purchase in _distinct(purchases)
        if purchase.strategy == "fixed"
        and (real := trial.replay(purchase.policy, None, terms.method or purchase.method, terms.sources, rng))
    ]

    def replay(option: Option) -> Replayed | None:
        if option.strategy == "textbook" and option.overlap > terms.max_overlap:
            return None
        method = "majority" if option.strategy == "textbook" else terms.method or option.method or "majority"
        return trial.replay(*policies_of(option, terms), method, terms.sources, rng)

    plans = _plans(purchases, terms, target_errors, replay, lambda aimed: _textbook_option(accuracy, classes, aimed))
    return pl.DataFrame(forecasts, _FORECASTS), *plans


def check_priced_trial(trial: Trial, terms: Terms, target_errors: Sequence[float | None], seed: int) -> Tables:
    """With a price for each source. The forecasts are of the dearest cascade of each length, without experts."""
    assert terms.prices
    gold = gold_sample(trial.pilot)
    purchases, trust = study_sources(gold, terms, seed).purchases, Trust.learnt(gold, terms.prices)
    by_length = {purchase.policy.most_labels: purchase for purchase in _distinct(purchases)}
    forecasts = [
        _forecast(purchase, terms, trial.replay_by_source(purchase.policy, None, trust, terms.sources))
        for _, purchase in sorted(by_length.items())
    ]

    def replay(option: Option) -> Replayed:
        return trial.replay_by_source(*policies_of(option, terms), trust, terms.sources)

    return pl.DataFrame(forecasts, _FORECASTS), *_plans(purchases, terms, target_errors, replay, lambda _: [])


def _distinct(purchases: Sequence[Purchase]) -> list[Purchase]:
    """Of a policy's balances, the first: that without experts."""
    first: dict[object, Purchase] = {}
    for purchase in purchases:
        first.setdefault((purchase.method, purchase.policy), purchase)
    return list(first.values())


def _forecast(purchase: Purchase, terms: Terms, real: Replayed) -> dict[str, object]:
    found = vars(crowd_estimate(purchase.curve, terms))
    return {"method": purchase.method, "overlap": purchase.policy.most_labels, **found, "real_error": real.error}


def _plans(
    purchases: Sequence[Purchase],
    terms: Terms,
    target_errors: Sequence[float | None],
    replay: Callable[[Option], Replayed | None],
    rivals: Callable[[Terms], list[Option]],
) -> tuple[pl.DataFrame, pl.DataFrame]:
    plans, several = [], []
    for target in target_errors:
        aimed = replace(terms, targets=replace(terms.targets, error=target))
        options = [option for option in best_options(purchases, aimed).values() if option.verdict == "reaches"]
        for option in [*options, *rivals(aimed)]:
            outcome = {"real_error": real.error, "real_cost": real.cost} if (real := replay(option)) else {}
            is_best = option in options and option is best_of(options, aimed)
            each = [{"strategy": option.strategy, "best": is_best, **row} for row in _each_target(option, aimed, real)]
            met = real and (all(row["met"] for row in each) if each else real.error <= (target or 0))
            row = {name: vars(option).get(name) for name in _PLANS}
            plans.append(row | {"target_error": target, "best": is_best, **outcome, "met": met})
            several += each
    return pl.DataFrame(plans, _PLANS | {"met": bool}), pl.DataFrame(several, _TARGETS)


def _each_target(option: Option, terms: Terms, real: Replayed | None) -> list[dict[str, object]]:
    rows = [{name: vars(one).get(name) for name in _TARGETS if name in vars(one)} for one in assessments(option, terms)]
    targets = terms.targets
    if real and targets.by_class:
        for row, target, rate in zip(rows, targets.limited, real.rates[targets.with_limit], strict=True):
            row |= {"real": target.value(rate), "met": not target.is_missed(rate)}
    return rows


def _textbook_option(accuracy: float, classes: int, terms: Terms) -> list[Option]:
    overlap = textbook(accuracy, classes, terms).overlap if terms.targets.is_plain else None
    return [replace(majority_vote(accuracy, classes, overlap, terms), strategy="textbook")] if overlap else []
