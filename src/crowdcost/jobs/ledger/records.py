"""Events as ledger entries, and the policy's orders as events.

Tasks and classes are stored by their codes, sources and workers by name.
"""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from itertools import groupby
from typing import get_args

import numpy as np
import polars as pl
from pydantic import ValidationError

from crowdcost.connectors.calls import Outcome
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.jobs.ledger import events
from crowdcost.jobs.ledger.database import Entry
from crowdcost.jobs.ledger.draws import drawn_event
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.ledger.format_1 import migrated
from crowdcost.policy.history import Drift, JobOrder, Quote
from crowdcost.proof.certificate import Acceptance, Sample
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.stop_rule import Stage, StopRule

UPGRADE = "The job has targets that need a newer crowdcost. Upgrade to open it."

LABELLED, DECLINED, UNANSWERED, FAILED = OUTCOMES = get_args(Outcome)
# An answer was bought; or is held unused and unpaid, as nobody ordered it; or changes one that was bought, by an edit
# where that was given or by the user's correction.
BOUGHT, HELD, EDITED, CORRECTED = ROLES = ("bought", "held", "edited", "corrected")

ORDER = pl.Schema({"task": pl.Int32(), "source": pl.String()})
FROZEN = pl.Schema({"task": pl.Int32(), "label": pl.Int32(), "checked": pl.Int8()})
ACCEPTED = pl.Schema({**FROZEN, "coin": pl.Int32()})
SENT = pl.Schema({"task": pl.Int32()})
CONTENT = pl.Schema({"task": pl.Int32(), "digest": pl.String()})
WITHDRAWN = pl.Schema({"answer": pl.UInt32()})
ASKED_AGAIN = pl.Schema({**ORDER, "ordered": pl.Int8()})
ANSWERS = pl.Schema(
    {
        **ORDER,
        "worker": pl.String(),
        "label": pl.Int32(),
        "confidence": pl.Float64(),
        "cost": pl.Float64(),
        "outcome": pl.Enum(OUTCOMES),
        "role": pl.Enum(ROLES),
        "edition": pl.Int16(),  # How often the task had been asked again of this source.
        "reason": pl.String(),
    }
)
INHERITED = pl.Schema(
    {
        **{name: ANSWERS[name] for name in ("task", "source", "worker", "label", "confidence")},
        "id": pl.String(),
        "digest": pl.String(),
        "age": pl.Int32(),  # How many jobs ago the task was one's own.
        "by_expert": pl.Boolean(),
        "is_blind": pl.Boolean(),
        "is_gold": pl.Boolean(),  # A random sample sent the task to the experts.
        "is_picked": pl.Boolean(),  # The content had a say in sending it.
        "turn": pl.Int64(),  # As in a learner's `Lesson`.
        "is_set_aside": pl.Boolean(),  # It is only evidence, and no answer of this job's source of that name.
        "is_reused": pl.Boolean(),  # It is among the job's `answers` too, and counts only there.
    }
)
EARLIER_JOB = "(earlier job)"  # Stands for the `file` of answers that are reused.
# Format 1 did not tell a decline from an order that was given up. Neither proved anything, and so it stays.
_IF_ABSENT = {
    "outcome": pl.when(pl.col("label").is_null()).then(pl.lit(UNANSWERED)).otherwise(pl.lit(LABELLED)),
    "role": pl.lit(BOUGHT),
    "edition": pl.lit(0),
    "reason": pl.lit(None),
}


def entry_of(event: Event) -> Entry:
    return Entry(event.kind, event.model_dump(mode="json", exclude_defaults=True), event.rows)


def events_of(entries: Sequence[Entry]) -> list[Event]:
    return [_event(current) for entry in entries for current in migrated(entry)]


def _event(entry: Entry) -> Event:
    if entry.kind not in events.KINDS:
        raise InputError(f"The ledger has an entry of the unknown kind {entry.kind!r}. Upgrade crowdcost.")
    try:
        return events.KINDS[entry.kind].model_validate({**entry.facts, "rows": entry.rows, "at": entry.at})
    except ValidationError:
        raise InputError(f"Entry {entry.number} of the ledger is of a newer form. Upgrade crowdcost.") from None


def packed(frame: pl.DataFrame, schema: pl.Schema) -> bytes:
    return frame.select(schema.names()).cast(schema).write_csv().encode()


def as_parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(file := BytesIO())
    return file.getvalue()


def unpacked(found: Sequence[Event], schema: pl.Schema) -> pl.DataFrame:
    """Many small tables are read as one. Columns that a later release added are passed over."""
    parts = [pl.DataFrame(schema=schema)]
    tables = (event.rows.partition(b"\n") for event in found if event.rows)
    for header, group in groupby(tables, lambda table: table[0]):
        content = b"".join([header, b"\n", *(rows for *_, rows in group)])
        frame = pl.read_csv(content, infer_schema=False, schema_overrides=dict(schema))
        absent = {name: _IF_ABSENT[name].cast(kind) for name, kind in schema.items() if name not in frame.columns}
        parts.append(frame.with_columns(**absent).select(schema.names()))
    return pl.concat(parts, rechunk=True)


def source_codes(column: pl.Series, names: Sequence[str]) -> Offsets:
    return column.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)


def cells(rows: pl.DataFrame, names: Sequence[str]) -> tuple[Offsets, Offsets]:
    """Where each row stands in a table by [source, task]."""
    return source_codes(rows["source"], names), rows["task"].to_numpy().astype(np.int64)


def quote_in(offer: events.Offer, least: float = 0.0) -> Quote | None:
    """No part of it is below `least`."""
    quote = offer.quote
    return Quote(max(quote.cost, least), max(quote.low, least), max(quote.high, least)) if quote else None


def answers_in(offer: events.Offer) -> Quote | None:
    """They fall with the quote."""
    return Quote(**dict(offer.answers)) if offer.quote and offer.answers else None


def stored_quote(quote: Quote | None) -> events.StoredQuote | None:
    return events.StoredQuote(cost=quote.cost, low=quote.low, high=quote.high) if quote else None


def order_events(order: JobOrder, error_kinds: ErrorKinds, names: Sequence[str], workers: pl.DataFrame) -> list[Event]:
    """The frozen labels and their coins, if any, and then the order. They are written together.

    `workers` has the `source` and `worker` of each code.
    """
    drifts = tuple(
        events.StoredDrift(
            source=names[drift.source],
            round=drift.round,
            against=drift.against,
            before=drift.before,
            after=drift.after,
            workers=tuple(workers["worker"].gather(list(drift.workers))),
        )
        for drift in order.drifts
    )
    ordered = events.Ordered(
        stage=order.stage,
        claim=order.claim,
        quote=stored_quote(order.quote),
        answers=stored_quote(order.answers),
        drifts=drifts,
        learnt=events.StoredLearnt(**vars(order.learnt)) if order.learnt else None,
        budget=order.budget,
        is_cut=order.is_cut,
        tasks_differ=order.tasks_differ,
        blocked=tuple(workers[order.blocked].rows()),
        rows=packed(pl.DataFrame({"task": order.task, "source": pl.Series(names).gather(order.source)}), ORDER),
    )
    if order.draw:
        return [drawn_event(order.draw, error_kinds.joint), ordered]
    return [ordered] if order.frozen is None else [_frozen_event(order.frozen, error_kinds), ordered]


def ending_events(last: events.Offer, quote: Quote | None) -> list[Event]:
    """The end, after a new `quote` if there is one."""
    if quote is None:
        return [events.Ended()]
    quoted = events.Quoted(stage=last.stage, quote=stored_quote(quote), drifts=last.drifts, learnt=last.learnt)
    return [quoted, events.Ended()]


def _frozen_event(frozen: Acceptance | Sample, error_kinds: ErrorKinds) -> Event:
    table = pl.DataFrame({"task": frozen.task, "label": frozen.label, "checked": frozen.checked})
    if isinstance(frozen, Sample):
        return events.Sampled(risk=frozen.risk, rows=packed(table, FROZEN))
    rules = tuple(
        events.StoredRule(
            question=kind.question,
            measure=kind.measure,
            label=kind.label,
            cost=kind.cost,
            allowed=rule.allowed,
            earlier_stages=rule.stages[:-1],
            rate=rule.stages[-1].rate,
            stop_at=rule.stop_at,
            risk=rule.risk,
            pooled=rule.is_pooled,
        )
        for kind, rule in zip(error_kinds.kinds, frozen.rules, strict=True)
    )
    return events.Accepted(rules=rules, rows=packed(table.with_columns(coin=frozen.coin), ACCEPTED))


def frozen_of(event: events.Accepted | events.Sampled, error_kinds: ErrorKinds) -> Acceptance | Sample:
    rows = unpacked([event], FROZEN if isinstance(event, events.Sampled) else ACCEPTED)
    task, label = rows["task"].to_numpy().astype(np.int64), rows["label"].to_numpy()
    checked = rows["checked"].to_numpy().astype(bool)
    if isinstance(event, events.Sampled):
        return Sample(task, label, checked, event.risk)
    # To read a rule as that of another kind of error would void the certificate.
    stored = [(rule.question, rule.measure, rule.label, rule.cost) for rule in event.rules]
    if stored != [(kind.question, kind.measure, kind.label, kind.cost) for kind in error_kinds.kinds]:
        raise InputError(UPGRADE)
    return Acceptance(task, label, checked, rows["coin"].to_numpy(), tuple(map(_rule_of, event.rules)))


def _rule_of(stored: events.StoredRule) -> StopRule:
    stages = (*stored.earlier_stages, (stored.rate, stored.stop_at))
    return StopRule(stored.allowed, tuple(Stage(*stage) for stage in stages), stored.risk, stored.pooled)


def with_workers(order: JobOrder, event: events.Ordered, names: Sequence[str], workers: pl.DataFrame) -> JobOrder:
    """With the parts of its event that name workers."""
    if not event.blocked and not event.drifts:
        return order
    code = {pair: number for number, pair in enumerate(workers.rows())}
    drifts = tuple(
        Drift(
            names.index(drift.source),
            drift.round,
            drift.against,
            drift.before,
            drift.after,
            tuple(code[drift.source, worker] for worker in drift.workers),
        )
        for drift in event.drifts
    )
    blocked = [code[pair] for pair in event.blocked if pair in code]  # Inherited labels may be set aside by now.
    return replace(order, drifts=drifts, blocked=np.array(blocked, np.int32))
