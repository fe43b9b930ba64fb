"""A market that sells labels which already exist."""

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Votes, runs
from crowdcost.core.sources import Source
from crowdcost.policy.orders import Answers, Order, Qualification


class RecordedMarket:
    """The crowd sells each task's labels in `stock`, in their order there, while they last. Experts sell `truth`."""

    def __init__(self, stock: Votes, truth: Codes, sources: tuple[Source, ...], rng: Generator) -> None:
        self._stock, self._truth, self._rng = stock, truth, rng
        self._is_expert = np.array([source.expert for source in sources])
        self._sold, self._tested = np.zeros(stock.tasks, np.int64), False

    def fill(self, order: Order) -> Answers:
        test_answers = 0.0
        if order.test and not self._tested:
            self._tested, test_answers = True, self._examine(order.test)
        if len(order.blocked):
            self._block(order.blocked)
        stock, by_expert = self._stock, self._is_expert[order.source]
        wanted, checked = np.bincount(order.task[~by_expert], minlength=stock.tasks), order.task[by_expert]
        first = stock.starts[:-1] + self._sold
        count = np.minimum(wanted, stock.starts[1:] - first)
        sold = stock.take_rows(*runs(first, count))
        self._sold += count
        return Answers(
            task=np.concatenate((sold.task, checked)),
            source=np.concatenate((np.zeros(len(sold.label), np.int64), order.source[by_expert])),
            worker=np.concatenate((sold.worker, np.full(len(checked), UNKNOWN, np.int32))),
            label=np.concatenate((sold.label, self._truth[checked])),
            confidence=None if sold.confidence is None else np.r_[sold.confidence, np.full(len(checked), np.nan)],
            test_answers=test_answers,
        )

    def _block(self, workers: Codes) -> None:
        self._withdraw(np.bincount(workers, minlength=self._stock.workers)[self._stock.worker] > 0)

    def _withdraw(self, rows: Flags) -> None:
        """Take these rows off the market, unless they are sold."""
        self._stock = self._stock.keep_rows(~rows | (self._stock.turn < self._sold[self._stock.task]))

    def _examine(self, test: Qualification) -> float:
        """Keep out those who fail, and return the number of answers to pay for.

        A worker's test is a sample of their own labels, which are then spent. Those with too few cannot sit it.
        """
        stock = self._stock
        order = np.argsort(stock.worker + self._rng.random(len(stock.worker)))
        volume = np.bincount(stock.worker, minlength=stock.workers)
        turn = np.empty(len(order), np.int64)
        turn[order] = np.arange(len(order)) - (volume.cumsum() - volume)[stock.worker[order]]
        is_question, sat = turn < test.questions, volume > test.questions
        right = np.bincount(stock.worker, is_question & (stock.label == self._truth[stock.task]), stock.workers)
        self._withdraw(is_question | ~(sat & (right >= test.mark))[stock.worker])
        return test.questions * int(sat.sum())
