"""A market that sells the existing labels of sources that are asked by name."""

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Votes
from crowdcost.core.sources import PriceList
from crowdcost.policy.orders import Answers, Order


class NamedMarket:
    """Each source sells its own labels in `stock`, in their order there. Experts, who come last, sell `truth`."""

    def __init__(self, stock: Votes, truth: Codes, prices: PriceList) -> None:
        self._stock, self._truth, self._experts = stock, truth, len(prices.names)
        self._source, self._turn = prices.source[stock.worker], stock.turn_in(prices.source)
        self._cell = self._source * stock.tasks + stock.task
        self._asked = np.zeros((self._experts + 1) * stock.tasks, np.int64)

    def fill(self, order: Order) -> Answers:
        stock, was_sold = self._stock, self._turn < self._asked[self._cell]
        self._asked += np.bincount(order.source * stock.tasks + order.task, minlength=len(self._asked))
        rows, checked = ~was_sold & (self._turn < self._asked[self._cell]), order.task[order.source == self._experts]
        scores = stock.confidence
        return Answers(
            task=np.concatenate((stock.task[rows], checked)),
            source=np.concatenate((self._source[rows], np.full_like(checked, self._experts))),
            worker=np.concatenate((stock.worker[rows], np.full(len(checked), UNKNOWN, np.int32))),
            label=np.concatenate((stock.label[rows], self._truth[checked])),
            confidence=None if scores is None else np.r_[scores[rows], np.full(len(checked), np.nan)],
        )
