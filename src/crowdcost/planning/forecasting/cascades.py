"""Forecast cascades by running them on the pilot's gold, a part at a time, with what the other parts teach.

Real judges err together in ways that no simulated crowd matches, so nothing is simulated. A pool's workers count as
alike. A target or budget that falls between two of the cascades that were tried gets the safer one.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from crowdcost.core.labels import Floats, Votes
from crowdcost.core.progress import Progress
from crowdcost.core.sources import PriceList
from crowdcost.models.aggregation.holding_out import without_answers
from crowdcost.planning.forecasting.counted import counted_classes, counted_curve, target_curve
from crowdcost.planning.forecasting.curve import Curve
from crowdcost.planning.forecasting.projection import Projection, Usage
from crowdcost.policy.markets.named import NamedMarket
from crowdcost.policy.priced import PricedState, buy_together
from crowdcost.policy.source_model import Guesses, SourceModel, folds_of
from crowdcost.policy.strategies.cascade import Cascade
from crowdcost.policy.strategies.cascade_search import search
from crowdcost.specification.loss import Loss
from crowdcost.specification.targets import Targets

# A plan picks the cascade whose forecast looks best, luck included. With so much gold, that adds this part of the error
# as a standard deviation.
_USUAL_GOLD, _CHOICE_ERROR = 300, 0.15


def project_cascades(
    golds: Mapping[str, Votes],
    targets: Mapping[str, Targets],
    prices: PriceList,
    max_overlap: int,
    seed: int,
    progress: Progress,
) -> dict[Cascade, dict[str, Callable[[Loss], Projection]]]:
    """For each cascade and question, its forecast under a loss. The questions' `golds` have the same rows.

    A cascade was chosen for doing well on this gold, which flatters it. So each part is also run by the cascade that
    the other parts would choose at the same price, and the worse counts. The loss does not change a cascade, only its
    final labels and which tasks go to experts.
    """
    each_gold = list(golds.values())
    tasks = each_gold[0].tasks
    chosen = search([SourceModel.learnt(gold, prices) for gold in each_gold], each_gold, max_overlap)
    # By question: [price of loss, chosen or stand-in, task, as in `_outcomes`]
    outcomes = {
        name: np.empty((len(chosen), 2, tasks, 2 if targets[name].is_plain else gold.classes))
        for name, gold in golds.items()
    }
    folds = list(zip(*(folds_of(gold, prices) for gold in each_gold), strict=True))
    for done, by_question in enumerate(folds, 1):
        source_models, held_out = [fold.source_model for fold in by_question], by_question[0].task
        stand_ins = search(source_models, [fold.rest for fold in by_question], max_overlap)
        bought = {cascade: _bought(cascade, source_models, each_gold, seed) for cascade in {*chosen, *stand_ins}}
        for place, (name, source_model) in enumerate(zip(golds, source_models, strict=True)):
            found = {
                one: _outcomes(source_model, votes[place], targets[name])[held_out] for one, votes in bought.items()
            }
            pairs = zip(chosen, stand_ins, strict=True)
            outcomes[name][:, :, held_out] = [[found[cascade], found[stand_in]] for cascade, stand_in in pairs]
        progress(done / len(folds))
    loss_prices = defaultdict(list)
    for loss_price, cascade in enumerate(chosen):
        loss_prices[cascade].append(loss_price)
    luck = _CHOICE_ERROR**2 * _USUAL_GOLD / tasks if len(loss_prices) > 1 else 0.0
    return {
        cascade: {
            name: cache(partial(_projection, cascade, outcomes[name][own], gold, luck, targets[name]))
            for name, gold in golds.items()
        }
        for cascade, own in loss_prices.items()
    }


def _bought(cascade: Cascade, source_models: Sequence[SourceModel], golds: Sequence[Votes], seed: int) -> list[Votes]:
    """Each question's labels that the cascade buys. All of the gold is run, since its shares are of the whole."""
    prices = source_models[0].seats.prices
    markets, states = [], []
    for source_model, gold in zip(source_models, golds, strict=True):
        nothing = without_answers(gold.keep_rows(np.zeros(len(gold.label), bool)))
        markets.append(NamedMarket(gold, gold.gold, prices))
        states.append(PricedState.start(nothing, prices, source_model, np.ones(gold.tasks, bool), seed))
    return [state.votes for state in buy_together(cascade, markets, states)]


def _outcomes(source_model: SourceModel, votes: Votes, targets: Targets) -> Floats:
    """[task, label or doubt], or [task, class] where another loss may choose other labels."""
    return np.column_stack(source_model.guesses(votes)) if targets.is_plain else source_model.belief(votes)


def _projection(
    cascade: Cascade, outcomes: Floats, gold: Votes, luck: float, targets: Targets, loss: Loss
) -> Projection:
    def judged(outcome: Floats) -> tuple[Floats, Floats, list[Curve]]:
        """Each task's doubt and loss, and a curve for each target."""
        if targets.is_plain:
            expected_loss, wrong = outcome[:, 1], 1.0 * (outcome[:, 0] != gold.gold)
            return expected_loss, wrong, [counted_curve(expected_loss, wrong)]
        guesses = Guesses.of(outcome, loss)
        curves = [target_curve(target, outcome, guesses, gold.gold) for target in targets.measured]
        return guesses.expected_loss, targets.overall.outcomes(gold.gold, guesses.label)[0], curves

    expected_loss, wrong, curves = judged(outcomes[0, 0])
    stand_ins = np.mean([[curve.mean for curve in judged(own)[2]] for own in outcomes[:, 1]], axis=0)
    first, *others = (_at_least(curve, mean, luck) for curve, mean in zip(curves, stand_ins, strict=True))
    overlap = round(cascade.overlap, 2)
    return Projection(
        curve=first,
        others=tuple(others),
        usage=Usage(int(overlap) if overlap.is_integer() else overlap),
        gain=0.0,
        by_class=counted_classes(expected_loss, wrong, gold.gold, gold.classes),
    )


def _at_least(curve: Curve, least: Floats, luck: float) -> Curve:
    mean = np.maximum(curve.mean, least)
    variance = curve.pilot_variance * mean * (1 - mean) / (curve.mean * (1 - curve.mean)) + luck * mean**2
    return replace(curve, mean=mean, pilot_variance=variance)
