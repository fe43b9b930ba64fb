"""`next_batch` where each source has a price: whom to ask about which task."""

import math
from dataclasses import replace

import numpy as np

from crowdcost.api.batch_rules import BatchOptions, Selection
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags, Offsets, Votes
from crowdcost.core.phrases import counted, joined, share
from crowdcost.core.sources import PriceList
from crowdcost.formats.faults import listed, shown
from crowdcost.policy.history import SLACK, running_total
from crowdcost.policy.orders import Order
from crowdcost.policy.priced import PricedState
from crowdcost.policy.strategies.adaptive import ROUND
from crowdcost.policy.strategies.cascade import Ask, AskNext
from crowdcost.policy.strategies.cascade_search import clear_panel
from crowdcost.policy.trust import DEEPEST, LEAST_GOLD, Trust, gold_sample
from crowdcost.specification.loss import Loss


def check_ask(prices: PriceList | None, source: object, part: float | None, turn: int) -> Ask | None:
    if source is None:
        if part is not None or turn > 1:
            raise InputError("--share and --turn need --source, the source to ask.")
        return None
    if prices is None:
        raise InputError("--source needs a price for each source (--prices).")
    if str(source) not in prices.names:
        raise InputError(f"No labels are from {shown(str(source))}. Choose among {listed(prices.names, 20)}.")
    if turn > 1 and np.count_nonzero(prices.source == prices.names.index(str(source))) == 1:
        raise InputError(f"--turn is for a pool, and {shown(str(source))} is one worker, who answers a task once.")
    return Ask(str(source), 1.0 if part is None else part, turn)


def bill(prices: PriceList, source: Offsets, request: BatchOptions) -> float:
    return round(float(np.bincount(source, minlength=len(prices.names)) @ prices.price) * (1 + request.fee), 10)


def for_sources(
    votes: Votes, allowed: Flags, prices: PriceList, ask: Ask | None, request: BatchOptions, loss: Loss
) -> Selection:
    gold, choice = gold_sample(votes), Selection()
    trust = Trust.learnt(gold, prices) if gold.tasks >= LEAST_GOLD else None
    if trust is None:
        choice.notes.append(
            f"With under {LEAST_GOLD} gold tasks, nothing shows which sources are worth their price, and confidence "
            "cannot be trusted yet. Doubt comes from disagreement alone."
        )
    depth, spent = request.max_overlap or math.inf, bill(prices, prices.source[votes.worker], request)
    state = replace(PricedState.start(votes, prices, trust, allowed, request.seed), loss=loss)
    if ask:
        order = ask.order(state)
        order = order and _rows(order, votes.overlap[order.task] < depth)
    else:
        asks = clear_panel([trust], [gold]) if trust else _everyone(prices)
        size = max(math.ceil(ROUND * votes.tasks), int(np.count_nonzero(allowed & (votes.overlap == 0))))
        order = AskNext(asks, size if request.size is None else request.size, depth).order(state)
        if idle := [name for name in prices.names if all(one.source != name for one in asks)]:
            choice.notes.append(f"Left out, for adding too little on the gold: {listed(idle, 20)}.")
    if order is None:
        choice.stop = "done"
        reason = "no task is left to ask about" if ask is None else f"{ask.source} has answered its {share(ask.share)}"
        choice.headline.append(f"Stop: {reason}.")
        return choice
    order = _rows(order, slice(request.size))
    if request.budget is not None and len(order.task):
        cost = running_total(prices.price, order.source) * (1 + request.fee)
        order = _rows(order, spent + cost <= request.budget * (1 + SLACK))
        if not len(order.task):
            choice.stop = "budget"
            choice.headline.append(request.budget_spent(spent))
            return choice
    choice.tasks, choice.sources = order.task, order.source
    counts = np.bincount(order.source, minlength=len(prices.names))
    cheapest_first = [code for code in np.argsort(prices.price, kind="stable") if counts[code]]
    whom = joined([f"{prices.names[code]} about {counted(counts[code], 'task')}" for code in cheapest_first])
    price = request.cost_of(bill(prices, order.source, request), spent)
    choice.headline.append(f"Ask {whom}. {price}" if whom else "No task is listed.")
    return choice


def _everyone(prices: PriceList) -> tuple[Ask, ...]:
    workers = np.minimum(np.bincount(prices.source), DEEPEST)
    cheapest_first = np.argsort(prices.price, kind="stable")
    return tuple(Ask(prices.names[code], 1.0, turn + 1) for code in cheapest_first for turn in range(workers[code]))


def _rows(order: Order, rows: Flags | slice) -> Order:
    return Order(order.task[rows], order.source[rows])
