"""Forecast cascades by running them on the pilot's gold, a part at a time, with what the other parts teach.

Real judges err together in ways that no simulated crowd matches, so nothing is simulated.
"""

from collections import defaultdict
from collections.abc import Callable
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
from crowdcost.policy.loop import buy
from crowdcost.policy.markets.named import NamedMarket
from crowdcost.policy.priced import PricedState
from crowdcost.policy.strategies.cascade import Cascade
from crowdcost.policy.strategies.cascade_search import search
from crowdcost.policy.trust import Guesses, Trust, folds_of
from crowdcost.specification.loss import Loss
from crowdcost.specification.targets import Targets

# A plan picks the cascade whose forecast looks best, luck included. With so much gold, that adds this part of the error
# as a standard deviation.
_USUAL_GOLD, _CHOICE_ERROR = 300, 0.15


def project_cascades(
    gold: Votes, prices: PriceList, max_overlap: int, seed: int, progress: Progress, targets: Targets
) -> dict[Cascade, Callable[[Loss], Projection]]:
    """A cascade was chosen for doing well on this gold, which flatters it.

    So each part is also run by the cascade that the other parts would choose at the same worth, and the worse counts.
    The loss does not change a cascade, only its final labels and which tasks go to experts.
    """
    chosen, parts = search(Trust.learnt(gold, prices), gold, max_overlap), folds_of(gold, prices)
    in_full = not targets.is_plain
    # [worth, chosen or stand-in, task, as in `_outcomes`]
    outcomes = np.empty((len(chosen), 2, gold.tasks, gold.classes if in_full else 2))
    for done, part in enumerate(parts, 1):
        stand_ins = search(part.trust, part.rest, max_overlap)
        found = {one: _outcomes(one, part.trust, gold, seed, in_full)[part.task] for one in {*chosen, *stand_ins}}
        outcomes[:, :, part.task] = [[found[one] for one in pair] for pair in zip(chosen, stand_ins, strict=True)]
        progress(done / len(parts))
    worths = defaultdict(list)
    for worth, cascade in enumerate(chosen):
        worths[cascade].append(worth)
    luck = _CHOICE_ERROR**2 * _USUAL_GOLD / gold.tasks if len(worths) > 1 else 0.0
    return {
        cascade: cache(partial(_projection, cascade, outcomes[own], gold, luck, targets))
        for cascade, own in worths.items()
    }


def _outcomes(cascade: Cascade, trust: Trust, gold: Votes, seed: int, in_full: bool) -> Floats:
    """[task, class], or else [task, label or doubt]. All of the gold is run, since its shares are of the whole."""
    prices, nothing = trust.seats.prices, without_answers(gold.keep_rows(np.zeros(len(gold.label), bool)))
    start = PricedState.start(nothing, prices, trust, np.ones(gold.tasks, bool), seed)
    votes = buy(cascade, NamedMarket(gold, gold.gold, prices), start).votes
    return trust.belief(votes) if in_full else np.column_stack(trust.guesses(votes))


def _projection(
    cascade: Cascade, outcomes: Floats, gold: Votes, luck: float, targets: Targets, loss: Loss
) -> Projection:
    def judged(outcome: Floats) -> tuple[Floats, Floats, list[Curve]]:
        """Each task's doubt and loss, and a curve for each target."""
        if targets.is_plain:
            doubt, wrong = outcome[:, 1], 1.0 * (outcome[:, 0] != gold.gold)
            return doubt, wrong, [counted_curve(doubt, wrong)]
        guesses = Guesses.of(outcome, loss)
        curves = [target_curve(target, outcome, guesses, gold.gold) for target in targets.measured]
        return guesses.doubt, targets.overall.outcomes(gold.gold, guesses.label)[0], curves

    doubt, wrong, curves = judged(outcomes[0, 0])
    stand_ins = np.mean([[curve.mean for curve in judged(own)[2]] for own in outcomes[:, 1]], axis=0)
    first, *others = (_at_least(curve, mean, luck) for curve, mean in zip(curves, stand_ins, strict=True))
    overlap = round(cascade.overlap, 2)
    return Projection(
        curve=first,
        others=tuple(others),
        usage=Usage(int(overlap) if overlap.is_integer() else overlap),
        gain=0.0,
        by_class=counted_classes(doubt, wrong, gold.gold, gold.classes),
    )


def _at_least(curve: Curve, least: Floats, luck: float) -> Curve:
    mean = np.maximum(curve.mean, least)
    variance = curve.pilot_variance * mean * (1 - mean) / (curve.mean * (1 - curve.mean)) + luck * mean**2
    return replace(curve, mean=mean, pilot_variance=variance)
