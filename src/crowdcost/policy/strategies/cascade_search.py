"""The cascades that are worth their price, from the cheapest up.

A unit of log loss is given a price. At each such price, sources are added and left
out while that pays on the gold, and each is asked about as many tasks as repay its price. Log loss suits every target
and every price of an expert at once, so neither changes the cascades.

A task may have several questions. Each has its own model and gold, on the same rows, and their log losses add up.
"""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from crowdcost.core.joint import Joint
from crowdcost.core.labels import Flags, Floats, Offsets, Votes
from crowdcost.core.sources import PriceList
from crowdcost.policy.source_choice import Chosen, stepwise
from crowdcost.policy.source_model import SourceModel
from crowdcost.policy.strategies.cascade import Ask, Cascade

_LOSS_PRICES = 24
_LEAST_GAIN = 0.001  # In log loss per task: at the highest price, this much pays for the dearest source.
# A source must gain so much log loss on all the gold together, and this part of what is left.
_LUCK, _LEAST_PART = 1.0, 0.005
_CLEAR_GAIN = 3.0  # A plan can afford less, since it goes on to test each cascade on held-out gold.
_USUAL_OVERLAP = 15
_LEAST_ANSWERED = 0.5  # Of the gold tasks.
_CLEAR = 1.645  # Standard errors.
_STEP = 0.01  # Of a share.


def _is_usable(source_model: SourceModel, gold: Votes, most_turns: int) -> Flags:
    """[seat]: those that answered most of the gold, from sources that beat both a guess and chance."""
    seats, seated = source_model.seats, source_model.seats.taken_by(gold)
    source, sources = seats.source[seated.worker], len(seats.depth)
    chance = np.bincount(gold.gold, minlength=gold.classes)[seated.label] / gold.tasks
    is_right = seated.label == gold.gold[seated.task]
    lead, variance = (np.bincount(source, part, sources) for part in (is_right - chance, chance * (1 - chance)))
    beats_guess = np.bincount(source, is_right - 1 / gold.classes, sources) > 0
    is_clear = (beats_guess & (lead > _CLEAR * np.sqrt(variance)))[seats.source]
    answered = np.bincount(seated.worker, minlength=seated.workers)
    usable: Flags = (answered >= _LEAST_ANSWERED * answered.max()) & (seats.turn < most_turns)
    usable &= is_clear | ~is_clear[usable].any()
    return usable


def loss_prices(prices: PriceList) -> Floats:
    paid = prices.price[prices.price > 0]
    return np.geomspace(paid.min(), paid.max() / _LEAST_GAIN, _LOSS_PRICES) if len(paid) else np.ones(1)


def clear_panel(source_models: Sequence[SourceModel], golds: Sequence[Votes]) -> tuple[Ask, ...]:
    """Cheapest first: the best sources, and those that clearly add to others, or spare them, at some price of loss."""
    *cheaper, best = search(source_models, golds, _USUAL_OVERLAP, _CLEAR_GAIN)
    price, teams = source_models[0].seats.prices.by_name(), [best, *(one for one in cheaper if len(one.asks) > 1)]
    seats = {(price[ask.source], ask.source, ask.turn) for team in teams for ask in team.asks}
    return tuple(Ask(source, 1.0, turn) for _, source, turn in sorted(seats))


def search(
    source_models: Sequence[SourceModel], golds: Sequence[Votes], max_overlap: int, luck: float = _LUCK
) -> list[Cascade]:
    """One for each of the `loss_prices`. Neighbours may be the same."""
    seats, tasks = source_models[0].seats, golds[0].tasks
    source, turn, everyone = seats.source, seats.turn, np.arange(tasks)
    price = seats.prices.price[source]
    questions = list(zip(source_models, golds, strict=True))
    seated = [source_model.seats.taken_by(gold) for source_model, gold in questions]
    is_usable = np.any([_is_usable(source_model, gold, max_overlap) for source_model, gold in questions], axis=0)
    usable: list[int] = [seat for seat in np.argsort(price, kind="stable").tolist() if is_usable[seat]]
    # Tables by class hold all the questions' classes side by side.
    spans = Joint(tuple(gold.classes for gold in golds)).spans
    true_columns = np.array([span.start + gold.gold for span, gold in zip(spans, golds, strict=True)])

    def at_truth(by_class: Floats) -> Floats:
        """[task]: the sum of its true classes' entries."""
        total: Floats = by_class[everyone, true_columns].sum(axis=0)
        return total

    @cache
    def known_from(chosen: Chosen) -> tuple[Floats, Floats]:
        """Each task's log beliefs and doubt, were it to have the labels of these seats."""
        is_chosen = np.bincount(chosen, minlength=len(source)) > 0
        beliefs, expected_loss = [], np.zeros(tasks)
        for source_model, votes in zip(source_models, seated, strict=True):
            shown = votes.keep_rows(is_chosen[votes.worker])
            beliefs.append(source_model.posterior.probabilities(shown, everyone))
            expected_loss += np.where(source_model.posterior.has_evidence(shown), 1 - beliefs[-1].max(axis=1), 1)
        return np.log(np.maximum(np.hstack(beliefs), 1e-12)), expected_loss

    @cache
    def step_to(chosen: Chosen) -> tuple[Offsets, Floats, Floats]:
        """The tasks from the most doubtful, and what the last seat gains on each: as expected, and by its gold."""
        (before, expected_loss), (after, _) = known_from(chosen[:-1]), known_from(chosen)
        change = after - before
        return np.argsort(-expected_loss, kind="stable"), (np.exp(after) * change).sum(axis=1), at_truth(change)

    @cache
    def tried(chosen: Chosen, loss_price: float) -> tuple[float, tuple[float, ...]]:
        """What these seats cost, their loss included, and the share of the tasks that each is asked about."""
        loss, shares = -at_truth(known_from(chosen[:1])[0]).sum(), [1.0]
        is_reached = np.ones(tasks, bool)
        for depth in range(2, len(chosen) + 1):
            order, expected, gained = step_to(chosen[:depth])
            order = order[is_reached[order]]
            asked = int(np.r_[0, (loss_price * expected[order] - price[chosen[depth - 1]]).cumsum()].argmax())
            is_reached[order[asked:]] = False
            loss -= gained[order[:asked]].sum()
            shares.append(asked / tasks)
        loss += len(chosen) * max(luck, _LEAST_PART * loss)
        return loss_price * loss / tasks + price[list(chosen)] @ shares, tuple(shares)

    def cost(loss_price: float, chosen: Chosen) -> float:
        return tried(chosen, loss_price)[0]

    def neighbours(chosen: Chosen) -> list[Chosen]:
        sets = [{*chosen} ^ {seat} for seat in usable] + [{seat} for seat in usable]
        whole = (own for own in sets if all(not turn[seat] or seat - 1 in own for seat in own))
        return [tuple(seat for seat in usable if seat in own) for own in whole if 0 < len(own) <= max_overlap]

    chosen: Chosen = (usable[0],)
    found = []
    for loss_price in loss_prices(seats.prices).tolist():
        chosen = stepwise(chosen, neighbours, partial(cost, loss_price))
        shares = np.round(np.ceil(np.round(np.array(tried(chosen, loss_price)[1]) / _STEP, 6)) * _STEP, 6).tolist()
        names = seats.prices.names
        asks = [Ask(names[source[seat]], part, int(turn[seat]) + 1) for seat, part in zip(chosen, shares, strict=True)]
        found.append(Cascade.of([ask for ask in asks if ask.share]))
    return found
