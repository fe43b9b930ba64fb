"""From the ledger's state to the one that the policy sees."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN
from crowdcost.core.sources import Source, bill
from crowdcost.core.streams import Stream
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.vector_cache import VectorCache
from crowdcost.jobs.state.answer_log import IS_CURRENT, IS_INHERITED, IS_LABEL, deciding
from crowdcost.jobs.state.inheritance import evidence_of, for_policy
from crowdcost.jobs.state.kept_content import kept_content
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.task_vectors import with_vectors
from crowdcost.policy.history import JobState
from crowdcost.policy.orders import Answers, Order

if TYPE_CHECKING:
    from crowdcost.models.learner.features import Features

_PAIR = ["source", "worker"]
_COLUMNS = ["round", "task", *_PAIR, "label", "confidence"]
_SEEDS_PER_PROOF = 2**64  # Keeps the coins of a later proof apart from those of any seed that a user would type.


class Replay:
    """Keeps the rounds that are over, so that each is gone through once.

    What the experts answered under an earlier guideline is still evidence. The policy sees it as the labels of one
    more source, which sells nothing, and learns how far to trust them. So it is with inherited answers that were
    set aside.
    """

    def __init__(self, ledger: LedgerState, vectors: VectorCache) -> None:
        self._ledger, self._vectors = ledger, vectors
        self._features: tuple[int, Features] | None = None  # After so many entries of content.
        self._start()

    def _start(self) -> None:
        ledger, settings = self._ledger, self._ledger.settings
        self._past_changes, self._earlier = ledger.past_changes, self._earlier_answers()
        earlier_selves = sorted(set(self._earlier["source"].unique()) - set(ledger.names))
        sources = [*settings.sources, *(Source(name, price=0) for name in earlier_selves)]
        sources.sort(key=lambda source: source.expert)
        self._earlier_selves = earlier_selves
        offered = np.pad(ledger.offered, (0, ledger.known_tasks - len(ledger.offered)))
        self._names = [source.name for source in sources]
        seed = ledger.started.seed if settings.options.seed is None else settings.options.seed
        self._state = replace(
            JobState.empty(offered, ledger.error_kinds, tuple(sources), seed),
            coin_seed=None if settings.options.seed is None else seed + (ledger.proof - 1) * _SEEDS_PER_PROOF,
            earlier_orders=ledger.earlier_rounds,
            inherited=for_policy(ledger),
        )
        self._workers = pl.DataFrame(schema=dict.fromkeys(_PAIR, pl.String))

    def state(self) -> tuple[JobState, pl.DataFrame]:
        """The state, and the `source` and `worker` of each worker's code."""
        ledger = self._ledger
        if ledger.past_changes != self._past_changes:
            self._start()
        labels = self._labels(first_round=len(self._state.rounds))
        for number in range(len(self._state.rounds), len(ledger.rounds)):
            self._state, self._workers = self._after(number, labels)
        state, workers = self._after(len(ledger.rounds), labels)
        prices = dict(zip(ledger.names, ledger.prices.tolist(), strict=True))
        if_earlier = ledger.expert_price if ledger.expert else max(prices.values())
        sources = tuple(replace(one, price=prices.get(one.name, if_earlier)) for one in state.sources)
        reference = ledger.reference.widened(ledger.known_tasks)
        surcharge = ledger.total_spent - bill(sources, state.paid)
        state = replace(
            state,
            sources=tuple(map(_with_time_as_price, sources)),
            retired=frozenset(map(self._names.index, [*ledger.closed_sources, *self._earlier_selves])),
            surcharge=surcharge,
            revised=reference,
            features=self._current_features(),
        )
        if (existing := ledger.existing_labels) is not None:
            more = (0, ledger.known_tasks - len(existing))
            state = replace(state, existing=np.pad(existing, more, constant_values=UNKNOWN))
        return state, workers

    def forget_features(self) -> None:
        self._features = None

    def _current_features(self) -> "Features | None":
        ledger = self._ledger
        if not ledger.settings.learns or not ledger.kept:
            return None
        # Sparse matrices are slow to import, which a look at the status should not cost.
        from crowdcost.models.learner.features import Features

        if self._features is None or self._features[0] != len(ledger.kept):
            self._features = (
                len(ledger.kept),
                Features(lambda: with_vectors(kept_content(ledger), ledger, self._vectors)),
            )
        return self._features[1]

    def _labels(self, first_round: int) -> pl.DataFrame:
        """Those that count. Of the experts' answers to a task, that is one."""
        ledger = self._ledger
        answers = deciding(ledger.log.current(ledger.expert)).filter(IS_LABEL)
        parts = [ledger.log.labels(but=ledger.expert), self._earlier, answers]
        recent = (part.filter(pl.col("round") >= first_round).select(_COLUMNS) for part in parts)
        return pl.concat(part.cast({"source": pl.String}) for part in recent)

    def _earlier_answers(self) -> pl.DataFrame:
        """The experts' superseded labels, and the inherited ones. What is set aside is from a source's earlier self."""
        ledger, ending = self._ledger, " (earlier)"
        while any(name.endswith(ending) for name in ledger.names):
            ending += "'"
        superseded = ledger.log.superseded(ledger.expert).with_columns(by_expert=True, is_set_aside=True)
        inherited = evidence_of(ledger).drop_nulls("label").with_columns(round=pl.lit(0, pl.Int16))
        parts = (part.select(*_COLUMNS, "by_expert", "is_set_aside") for part in (superseded, inherited))
        rows = pl.concat(part.cast({"source": pl.String}) for part in parts).with_columns(
            source=pl.when("is_set_aside").then(pl.col("source") + ending).otherwise("source"),
            worker=pl.when(~pl.col("by_expert")).then("worker"),
        )
        return rows.unique(["task", *_PAIR], keep="first", maintain_order=True)

    def _after(self, number: int, labels: pl.DataFrame) -> tuple[JobState, pl.DataFrame]:
        """Round 0 has the answers from before the first order.

        Neither the order in which answers came nor their workers' names may sway which label is a task's first.
        """
        ledger, state = self._ledger, self._state
        frame = labels.filter(round=number).with_columns(pl.col("worker").fill_null(pl.col("source")))
        crowd = frame.filter(pl.col("source").ne_missing(ledger.expert))
        new = crowd.select(_PAIR).unique().join(self._workers, on=_PAIR, how="anti").sort(_PAIR)
        workers = pl.concat([self._workers, new])
        frame = frame.join(workers.with_row_index("code"), on=_PAIR, how="left").sort("task", "code")
        frame = frame[Stream.JOB_ARRIVALS.rng(state.seed, number).permutation(len(frame))]
        answers = Answers(
            task=frame["task"].to_numpy().astype(np.int64),
            source=records.source_codes(frame["source"], self._names),
            worker=frame["code"].cast(pl.Int32).fill_null(UNKNOWN).to_numpy(),
            label=frame["label"].to_numpy(),
            confidence=frame["confidence"].to_numpy() if crowd["confidence"].count() else None,
        )
        if number == 0 and ledger.inheritance:
            after = state.after(self._inherited_order(answers, workers), answers)
            return replace(after, paid=state.paid), workers  # The surcharge has the cost of any labels at hand.
        if number == 0:
            return state.after(Order(answers.task, answers.source), answers), workers
        order = ledger.orders[number - 1]
        order = replace(order, source=np.array([self._names.index(name) for name in ledger.names])[order.source])
        if number > ledger.doubted_rounds:
            order = records.with_workers(order, ledger.rounds[number - 1].event, self._names, workers)
        return state.after(order, answers), workers

    def _inherited_order(self, answers: Answers, workers: pl.DataFrame) -> Order:
        """A source that has declined a task is not asked it again, and a worker who was kept out stays so."""
        ledger = self._ledger
        declined = ledger.log.rows.filter(IS_CURRENT, IS_INHERITED, ~IS_LABEL).cast({"source": pl.String})
        source, task = records.cells(declined, self._names)
        blocked = {(name, worker) for name in ledger.names for worker in ledger.inherited_blocks(name)}
        codes = np.array([code for code, pair in enumerate(workers.rows()) if pair in blocked], np.int32)
        return Order(np.concatenate((answers.task, task)), np.concatenate((answers.source, source)), codes)


def _with_time_as_price(source: Source) -> Source:
    """The policy weighs time and money alike. `jobs/quotes.py` takes them apart again."""
    return replace(source, price=source.time_price, time_price=0) if source.time_price else source
