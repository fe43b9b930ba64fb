"""From a pilot to a recommendation: simulate the purchases, then decide among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from crowdcost.core.labels import Votes
from crowdcost.core.progress import Progress, between
from crowdcost.models.aggregation.methods import method_name
from crowdcost.planning.balance import balances
from crowdcost.planning.borderline import Borderline, borderlines
from crowdcost.planning.forecasting.cascades import project_cascades
from crowdcost.planning.forecasting.curve import Curve, Estimate
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.planning.forecasting.projection import Projection
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.gold_need import GoldNeed, gold_need
from crowdcost.planning.options import Option, alone, best_of, best_options, crowd_estimate
from crowdcost.planning.purchase import Purchase
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.policy.strategies.base import Brief, CrowdPolicy
from crowdcost.policy.strategies.fixed import Fixed, overlaps_up_to

_LITTLE_GOLD = 100


@dataclass(frozen=True, eq=False)
class Study:
    """The forecasts. They hold for any `price`, expert's price, target or budget, and any job of the same `Scale`.

    With a recall or a precision they hold for those targets only, and there is no `floor`.
    """

    purchases: Sequence[Purchase]
    floor: Curve | None
    shows_floor: bool = False  # If not, `floor` is only the least error of the purchases.


@dataclass(frozen=True, eq=False)
class Advice:
    """`nearest` is the best option even if it fails, and `crowd` the same among purchases without experts.

    `least` has the least error, `low` and `high` of any of those. It need not be `crowd`'s, which goes by its `high`.
    """

    options: Sequence[Option]
    nearest: Option
    crowd: Option
    floor: Estimate | None = None
    more_gold: GoldNeed | None = None
    more_gold_for: Option | None = None
    least: Estimate | None = None
    lacks_gold: bool = False
    shows_floor: bool = False
    borderline: Sequence[Borderline] = ()

    @property
    def best(self) -> Option | None:
        return self.nearest if self.nearest.verdict == "reaches" else None


def study(scenario: Scenario, terms: Terms, progress: Progress = lambda done: None) -> Study:
    brief = Brief(
        pilot=scenario.pilot,
        crowd=scenario.crowd,
        accuracy=scenario.accuracy,
        pool=scenario.pool,
        tasks=terms.tasks,
        max_overlap=terms.max_overlap,
        test_questions=terms.test_questions,
        pass_mark=terms.pass_mark,
    )
    # A fixed overlap is always studied: it tells what the crowd can do alone.
    wanted = [name for name in STRATEGIES if name == "fixed" or name in terms.strategies]
    proposed = [(name, policies) for name in wanted for propose in STRATEGIES[name] if (policies := propose(brief))]
    method, overlaps = terms.method or "auto", overlaps_up_to(terms.max_overlap)
    work = [(name, policies, method) for name, policies in proposed]
    if terms.method is None and terms.targets.is_plain:
        work.insert(1, ("fixed", proposed[0][1], "majority"))
    forecaster, purchases = Forecaster(scenario, terms.tasks, overlaps, terms.targets), []
    for part, (name, policies, its_method) in enumerate(work):
        forecaster.simulate(policies, its_method, between(progress, part / len(work), (part + 1) / len(work)))
        purchases += [
            Purchase(
                strategy=name,
                method=method_name(its_method),
                policy=policy,
                projection=projection,
                note=_note(policy, projection, scenario),
            )
            for policy in policies
            for projection in balances(partial(forecaster.projection, policy, its_method), terms)
        ]
    if terms.targets.by_class:
        return Study(purchases, None)
    deepest = [purchase.curve for purchase in purchases if purchase.policy == Fixed(terms.max_overlap)]
    curves = filter(None, [forecaster.floor(method), *deepest])
    return Study(purchases, min(curves, key=lambda curve: curve.mean[0]), scenario.shows_floor)


def study_sources(gold: Votes, terms: Terms, seed: int, progress: Progress = lambda done: None) -> Study:
    """With a price for each source. `gold` is from `gold_sample`, and nothing is simulated."""
    assert terms.prices
    price = terms.prices.by_name()
    cascades = project_cascades({"": gold}, {"": terms.targets}, terms.prices, terms.max_overlap, seed, progress)
    purchases = [
        Purchase(
            strategy="cascade",
            method="auto",
            policy=cascade,
            projection=projection,
            mean_price=sum(ask.share * price[ask.source] for ask in cascade.asks) / cascade.overlap,
        )
        for cascade, project in cascades.items()
        for projection in balances(project[""], terms)
    ]
    if terms.targets.by_class:
        return Study(purchases, None)
    return Study(purchases, min((purchase.curve for purchase in purchases), key=lambda curve: curve.mean[0]))


def _note(policy: CrowdPolicy, projection: Projection, scenario: Scenario) -> str | None:
    if policy.effect is None:
        return None
    usage, before = projection.usage, scenario.accuracy.mean(axis=0) @ scenario.pool.share
    sentences = [
        policy.effect,
        f"It takes the share of true labels from {before:.1%} to {before + projection.gain:.1%}.",
    ]
    if usage.test_answers_per_task:
        sentences.append(f"Its answers add {usage.test_answers_per_task / usage.overlap:.0%} to the crowd's bill.")
    if usage.test_answers_once:
        sentences.append(f"It takes {usage.test_answers_once:,.0f} paid answers.")
    return " ".join(sentences)


def advise(found: Study, terms: Terms, gold: int) -> Advice | None:
    """None if no strategy that was asked for applies."""
    options = best_options(found.purchases, terms)
    if not options:
        return None
    nearest = best_of(options.values(), terms)
    crowds = [alone(purchase, terms) for purchase in found.purchases]
    crowd = best_of(crowds, terms)
    least = Estimate(*(min(getattr(one, end) for one in crowds) for end in ("error", "low", "high")))
    undecided = next((option for option in (nearest, crowd) if option.verdict == "undecided"), None)
    if undecided is None and gold < _LITTLE_GOLD:
        undecided = nearest if nearest._purchase else crowd
    need = gold_need(undecided, terms) if undecided else None
    floor = crowd_estimate(found.floor, terms) if found.floor else None
    return Advice(
        list(options.values()),
        nearest,
        crowd,
        floor,
        more_gold=need,
        more_gold_for=undecided if need else None,
        least=least,
        lacks_gold=not gold,
        shows_floor=found.shows_floor,
        borderline=borderlines(nearest, crowd, found.purchases, terms),
    )
