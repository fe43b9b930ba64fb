"""Buy from a source that the job calls itself, and record each answer as it arrives."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import cache

import numpy as np
import polars as pl

from crowdcost.connectors.calls import LONGEST_REASON, CallHistory, Reply, SpendingLimits, Step
from crowdcost.connectors.connector import QUIET
from crowdcost.jobs.intake.coding import CODED
from crowdcost.jobs.intake.roles import AnswerOrigin
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.events import NO_CALLS, Calls
from crowdcost.jobs.state.answer_log import IS_ANSWER, IS_BOUGHT, IS_CURRENT
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.store import JobStore

_ROUNDING = 1e-10  # Of a total: what it may add to a long sum of prices that fits it exactly.


def spending_limits(ledger: LedgerState, name: str) -> SpendingLimits:
    """Labels that are out at other sources will have to be paid for too."""
    own, (source, task) = ledger.names.index(name), ledger.wanted()
    others = float(ledger.expected_costs(source, task)[source != own].sum())
    approved = ledger.approved.up_to if ledger.approved else 0.0
    return SpendingLimits(
        budget=(ledger.budget or np.inf) * (1 + _ROUNDING) - ledger.total_spent - ledger.cost_of(ledger.ordered.out),
        approved=approved * (1 + _ROUNDING) - ledger.total_spent - others,
        price=float(ledger.prices[own]),
    )


def call_history(ledger: LedgerState, name: str) -> CallHistory:
    def answers() -> pl.DataFrame:
        # As the source gave them: the user's correction of one task says nothing of another.
        rows = ledger.log.rows.slice(ledger.answers_before_change)
        rows = rows.filter(IS_CURRENT, IS_ANSWER, IS_BOUGHT, pl.col("file").is_null(), source=name)
        rows = rows.filter(ledger.offered[rows["task"].to_numpy()])
        task, label = ledger.scope.tasks["task"].gather(rows["task"]), ledger.scope.asked.texts_of(rows["label"])
        return rows.select("confidence", "reason", task=task, label=label)

    own = ledger.log.rows.filter(IS_CURRENT, source=name)
    return CallHistory(
        has_labelled=ledger.has_called(name),
        has_given_confidence=own["confidence"].count() > 0,
        profile=ledger.calls.get(name, NO_CALLS).lessons,
        answers=answers,
        failures=dict(own.filter(outcome=records.FAILED)["task"].value_counts().rows()),
        id_of=ledger.scope.tasks["task"].item,
    )


def record(store: JobStore, name: str, steps: Generator[Step, None, None], notify: Callable[[str], None]) -> None:
    ledger, answers = store.ledger, 0
    code_of, edition = cache(ledger.scope.asked.code), ledger.editions.latest[ledger.names.index(name)]
    write, last = store.recorder(are_open=not ledger.receipt(name)), ledger.calls.get(name)
    before = (last or NO_CALLS).unconfirmed
    wanted, reported = int(ledger.open[ledger.names.index(name)].sum()), time.monotonic()

    def row(reply: Reply) -> tuple[object, ...]:
        label = None if reply.label is None else code_of(reply.label)
        reason = reply.reason and reply.reason[:LONGEST_REASON]
        answer = reply.worker, label, reply.confidence, reply.cost, reply.outcome
        return reply.task, name, *answer, int(edition[reply.task]), reason

    with closing(steps):
        for step in steps:
            calls = _after(last or NO_CALLS, step, before)
            if step.replies or calls != last:
                write(
                    pl.DataFrame(list(map(row, step.replies)), CODED, orient="row"),
                    AnswerOrigin(source=name, calls=calls),
                )
            last = calls
            answers += sum(reply.outcome != "failed" for reply in step.replies)
            for notice in step.notices:
                notify(notice)
            if 0 < answers < wanted and time.monotonic() - reported >= QUIET:
                notify(f"{name} has answered {answers:,} of {wanted:,}.")
                reported = time.monotonic()


def _after(last: Calls, step: Step, unconfirmed_before: float) -> Calls:
    estimated = last.estimated + step.estimated
    # Only calls that have an estimate can correct it.
    billed = math.fsum(reply.cost for reply in step.replies) if estimated else 0.0
    return Calls(
        unconfirmed=max(round(unconfirmed_before + step.unconfirmed, 12), 0),
        out_of_money=step.is_out_of_money,
        estimated=estimated,
        billed=last.billed + billed,
        labels=last.labels + sum(reply.label is not None for reply in step.replies),
        receipt=None if step.receipt is None else dict(step.receipt),
        lessons=last.lessons if step.profile is None else dict(step.profile),
    )


def drop_receipt(store: JobStore, name: str) -> None:
    """What it stood for may still be billed, so that stays unconfirmed."""
    calls = store.ledger.calls[name].model_copy(update={"receipt": None})
    store.keep(pl.DataFrame(schema=CODED), AnswerOrigin(source=name, calls=calls))
