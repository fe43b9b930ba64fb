"""The ways to buy crowd labels that a plan considers, each with its forecast, before any task goes to experts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from crowdcost.core.labels import Votes
from crowdcost.core.progress import Progress, between
from crowdcost.core.questions import ONLY
from crowdcost.models.aggregation.methods import Method, method_name
from crowdcost.planning.balance import balances
from crowdcost.planning.forecasting.cascades import project_cascades
from crowdcost.planning.forecasting.curve import Curve
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.planning.forecasting.projection import Projection, Usage
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.policy.strategies.base import CrowdPolicy, PlanningContext
from crowdcost.policy.strategies.fixed import Fixed, overlaps_up_to
from crowdcost.specification.loss import Loss


@dataclass(frozen=True, eq=False, kw_only=True)
class Purchase:
    """A policy and a method, with what they will give on each question."""

    strategy: str
    method: str
    policy: CrowdPolicy
    projections: Mapping[str, Projection]
    mean_price: float = 1.0  # Of its labels, where each source has a price of its own.
    pool_accuracy: float = 0.0  # The share of true labels in a simulated pool, before the policy screens it.

    def about(self, question: str) -> Self:
        """As if that were the only question."""
        return self if question == ONLY else replace(self, projections={ONLY: self.projections[question]})

    @property
    def projection(self) -> Projection:
        """Of a lone question."""
        return self.projections[ONLY]

    @property
    def curve(self) -> Curve:
        return self.projection.curve

    @property
    def usage(self) -> Usage:
        """The same for every question, since one label answers them all."""
        return next(iter(self.projections.values())).usage

    @property
    def overlap(self) -> float:
        return self.usage.overlap

    def labels(self, tasks: int) -> float:
        """The crowd labels paid for, test answers included."""
        return self.usage.labels(tasks)

    def units(self, tasks: int) -> float:
        """What `Terms.label_price` multiplies: the labels, or with a price for each source, their bill."""
        return self.labels(tasks) * self.mean_price


@dataclass(frozen=True, eq=False)
class Candidates:
    """They hold for any `price`, expert's price, target error or budget, and any job of the same `Scale`.

    With a recall or a precision they hold for those targets only. `floor` is where the crowd's error levels off, if
    the plan has one measure.
    """

    purchases: Sequence[Purchase] = ()
    floor: Curve | None = None
    shows_floor: bool = False  # If not, `floor` is only the least error of the purchases.


def simulate_purchases(
    scenarios: Mapping[str, Scenario], terms: Terms, progress: Progress = lambda done: None
) -> Candidates:
    """With one price for all labels: run each strategy's policies on each question's simulated crowd."""
    first = next(iter(scenarios.values()))
    runs = _policies_to_try(first, terms)
    overlaps = overlaps_up_to(terms.max_overlap)
    pool_accuracy = float(first.accuracy.mean(axis=0) @ first.pool.share)
    # One question is finished before the next begins, since a forecaster holds all its simulated jobs.
    found: dict[tuple[int, CrowdPolicy], dict[str, list[Projection]]] = {}
    parts = len(scenarios) * len(runs)
    for place, (name, scenario) in enumerate(scenarios.items()):
        forecaster = Forecaster(scenario, terms.tasks, overlaps, terms.questions[name])
        for number, (_, policies, method) in enumerate(runs):
            done = place * len(runs) + number
            forecaster.simulate(policies, method, between(progress, done / parts, (done + 1) / parts))
            for policy in policies:
                project = partial(forecaster.projection, policy, method)
                found.setdefault((number, policy), {})[name] = balances(project, terms.about(name))
    purchases = [
        Purchase(
            strategy=strategy,
            method=method_name(method),
            policy=policy,
            projections=projections,
            pool_accuracy=pool_accuracy,
        )
        for number, (strategy, policies, method) in enumerate(runs)
        for policy in policies
        for projections in _matched(found[number, policy])
    ]
    if terms.measure == "several":
        return Candidates(purchases)
    deepest = [purchase.curve for purchase in purchases if purchase.policy == Fixed(terms.max_overlap)]
    curves = filter(None, [forecaster.floor(terms.method or "auto"), *deepest])
    return Candidates(purchases, min(curves, key=lambda curve: curve.mean[0]), first.shows_floor)


def measure_cascades(golds: Mapping[str, Votes], terms: Terms, progress: Progress = lambda done: None) -> Candidates:
    """With a price for each source: run cascades on the real labels of `PricedPilot.votes`. Nothing is simulated."""
    assert terms.prices
    price = terms.prices.by_name()

    def balanced(projectors: Mapping[str, Callable[[Loss], Projection]]) -> list[dict[str, Projection]]:
        return _matched({name: balances(project, terms.about(name)) for name, project in projectors.items()})

    cascades = project_cascades(golds, terms.questions, terms.prices, terms.max_overlap, terms.seed, progress)
    purchases = [
        Purchase(
            strategy="cascade",
            method="auto",
            policy=cascade,
            projections=projections,
            mean_price=sum(ask.share * price[ask.source] for ask in cascade.asks) / cascade.overlap,
        )
        for cascade, projectors in cascades.items()
        for projections in balanced(projectors)
    ]
    if terms.measure == "several":
        return Candidates(purchases)
    return Candidates(purchases, min((purchase.curve for purchase in purchases), key=lambda curve: curve.mean[0]))


def _policies_to_try(scenario: Scenario, terms: Terms) -> list[tuple[str, Sequence[CrowdPolicy], Method]]:
    """Each strategy's policies, with the method that combines their labels."""
    context = PlanningContext(
        pilot=scenario.pilot,
        crowd=scenario.crowd,
        accuracy=scenario.accuracy,
        pool=scenario.pool,
        tasks=terms.tasks,
        max_overlap=terms.max_overlap,
        test_questions=terms.test_questions,
        pass_mark=terms.pass_mark,
    )
    runs: list[tuple[str, Sequence[CrowdPolicy], Method]] = []
    for strategy, proposers in STRATEGIES.items():
        # A fixed overlap is always tried: it tells what the crowd can do alone.
        if strategy != "fixed" and strategy not in terms.strategies:
            continue
        for policies in filter(None, (propose(context) for propose in proposers)):
            runs.append((strategy, policies, terms.method or "auto"))
            if strategy == "fixed" and terms.method is None and terms.is_plain:
                runs.append((strategy, policies, "majority"))
    return runs


def _matched(balanced: Mapping[str, Sequence[Projection]]) -> list[dict[str, Projection]]:
    """From each question's `balances`: all those that are best without experts, and all that need fewest of them."""
    without_experts = {name: projections[0] for name, projections in balanced.items()}
    with_experts = {name: projections[-1] for name, projections in balanced.items()}
    return [without_experts] if with_experts == without_experts else [without_experts, with_experts]
