"""A market in which one version of a fitted crowd answers."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Offsets
from crowdcost.core.sources import UNPRICED
from crowdcost.models.crowd.drawing import draw_labels
from crowdcost.models.crowd.pool import Pool, distinct_seats, pass_chances
from crowdcost.models.crowd.stock import Stock, draw_stock
from crowdcost.policy.markets.recorded import RecordedMarket
from crowdcost.policy.orders import Answers, Order, Qualification, State


class SimulatedMarket(RecordedMarket):
    """Sells a drawn stock. Where a worker is kept out, an open `pool` hires anew, and a closed one shares the work.

    `accuracy` is that of each fitted worker, and `used` the part of the stock that is expected to be sold.
    """

    def __init__(self, stock: Stock, pool: Pool, accuracy: Floats, used: float, rng: Generator) -> None:
        super().__init__(stock.votes(), stock.tasks.truth, UNPRICED, rng)
        self._tasks, self._pool, self._used, self._depth = stock.tasks, pool, used, stock.label.shape[1]
        self._model = stock.models()
        self._admitted = np.arange(len(self._model), dtype=np.int32)
        self._first_models = stock.model
        self._accuracy, self._test_answers_per_label = accuracy, 0.0

    def start(self, seed: int) -> State:
        """The gold is known and nothing is bought. A closed pool's workers stand for those of the pilot."""
        stock = self._stock
        nothing = stock.take_rows(np.empty(0, np.int64), np.zeros_like(stock.starts))
        state = State.of(nothing, UNPRICED, np.ones(stock.tasks, bool), seed)
        codes = self._tasks.crowd.code[self._model] if self._pool.size else np.full_like(self._model, UNKNOWN)
        return replace(state, pilot_code=codes)

    def fill(self, order: Order) -> Answers:
        answers = super().fill(order)
        hiring = self._test_answers_per_label * int(np.count_nonzero(answers.worker != UNKNOWN))
        return replace(answers, test_answers=answers.test_answers + hiring)

    def gain(self, workers: Codes) -> float:
        """How much more accurate these workers are than those whom the pool would send."""
        usual = self._accuracy[self._first_models].mean()
        return float(self._accuracy[self._model[workers]].mean() - usual) if len(workers) else 0.0

    def _block(self, workers: Codes) -> None:
        before = self._stock.overlap
        super()._block(workers)
        self._admitted = self._admitted[~np.isin(self._admitted, workers)]
        if (vacant := before - self._stock.overlap).any():
            (self._share_out if self._pool.size else self._hire)(vacant)

    def _examine(self, test: Qualification) -> float:
        passes = pass_chances(self._accuracy, test.questions, test.mark)
        if self._pool.size:
            failed = self._rng.random(len(self._model)) >= passes[self._model]
            self._block(np.flatnonzero(failed).astype(np.int32))
            return test.questions * self._pool.size
        # Candidates sit until enough have passed, so the workers are a draw from those who pass.
        self._pool, passing = self._pool.admitting(passes)
        self._block(np.arange(len(self._model), dtype=np.int32))
        self._test_answers_per_label = test.questions / (passing * self._pool.labels_per_worker)
        return 0.0

    def _hire(self, vacant: Offsets) -> None:
        used = self._used * vacant.mean() / self._depth
        stock = draw_stock(self._tasks, self._pool, self._depth, self._rng, used=used)
        hired = stock.votes(vacant)
        self._stock = self._stock.with_labels(hired.task, hired.worker + len(self._model), hired.label)
        self._model = np.concatenate((self._model, stock.models()))

    def _share_out(self, vacant: Offsets) -> None:
        """Twice the depth in distinct workers holds enough who are new to the task."""
        tasks, crew = len(vacant), len(self._admitted)
        if crew:
            worker = self._admitted[distinct_seats(crew, tasks, min(crew, 2 * self._depth), self._rng)]
            task, drawn = np.indices(worker.shape)[0], self._stock
            is_new = ~np.isin(task * drawn.workers + worker, drawn.task * np.int64(drawn.workers) + drawn.worker)
            is_new &= is_new.cumsum(axis=1) <= vacant[:, None]
            rows = task[is_new], worker[is_new], draw_labels(self._tasks, self._model[worker], self._rng)[is_new]
            self._stock = drawn.with_labels(*rows)
