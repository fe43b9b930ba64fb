"""Copy what a job inherits into its ledger, once. Nothing of it costs money, or was bought for this job's proof.

An earlier job that is not finished gives its answers so far. No answer of format 1 is reused, since that ledger does
not say what was shown.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed
from crowdcost.jobs.following.earlier import EarlierJob
from crowdcost.jobs.following.same_tasks import content_identifies, look_alikes
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.state.answer_log import IS_ANSWER, IS_CURRENT, as_corrected, deciding
from crowdcost.jobs.state.content import Content, recorded_columns, recorded_digests
from crowdcost.jobs.state.inheritance import evidence_of
from crowdcost.jobs.state.kept_content import VECTOR_CELL, events_keeping, kept_events, latest_kept
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.task_vectors import cache_own
from crowdcost.jobs.store import JobStore
from crowdcost.specification.questionnaire import Questionnaire

MOST_EARLIER_TASKS = 50_000  # Every round fits them all, and a learner gains little from more.
_MOST_CALLS = 100  # The earlier calls weigh as so many in a model's price, so that this job's own soon take over.
_ANSWER = ["task", "source", "worker", "label", "confidence", "by_expert", "is_blind", "is_set_aside"]


@dataclass(frozen=True, kw_only=True)
class Following:
    """`earlier` is the job or its folder, and `name` what the user has called that.

    A job with no `job.toml` keeps the `tables` of its connectors in its ledger, with its setting `show`.
    """

    earlier: EarlierJob | Path
    name: str | None
    tables: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    show: list[str] | None = None

    @cached_property
    def opened(self) -> EarlierJob:
        return self.earlier if isinstance(self.earlier, EarlierJob) else EarlierJob.in_folder(self.earlier)

    def check(self, store: JobStore) -> None:
        """Before the job takes any settings in. Once it has inherited, the earlier folder may be gone."""
        if not store.has_job():
            return
        if store.ledger.inheritance is None:
            _check_can_follow(store.ledger, self.opened.store.ledger)
        elif isinstance(self.earlier, EarlierJob) or self.name != store.ledger.inheritance.event.after:
            first, other = store.ledger.inheritance.event.job, self.opened.store.ledger.started.id
            if other != first:
                raise InputError(
                    f"This job follows the job {first}, and has copied its answers, so it cannot follow {other} now. "
                    "Put after back, or start a new job."
                )

    def apply(self, store: JobStore, display: Display) -> None:
        if store.ledger.inheritance is None:  # First, so that the ledger names no vector that is not there.
            store.vectors.take_over(self.opened.store.vectors)
            if not self.opened.store.ledger.kept and self.opened.display:  # It did not learn, and so cached none.
                cache_own(self.opened.display, store.vectors)
        store.write(lambda ledger: [] if ledger.inheritance else self._events(ledger, display))

    def _events(self, ledger: LedgerState, display: Display) -> list[Event]:
        was = self.opened.store.ledger
        _check_can_follow(ledger, was)
        reasons = _reasons_to_set_aside(was, ledger)
        answers = _in_our_classes(_answers_of(was), was.scope.asked, ledger.scope.asked)
        answers = answers.with_columns(pl.col("is_set_aside") | pl.col("source").is_in(list(reasons)))
        tasks = _tasks_of(self.opened.store)
        alike = look_alikes(tasks, ledger)
        same = alike if len(alike) and content_identifies(display, ledger) else alike.clear()
        _check_not_awaited(same, was, [name for name in was.names if name not in reasons])
        others = _worth_keeping(tasks.join(same, on="task", how="anti", maintain_order="left"), answers)
        others = others.with_columns(own=len(ledger.offered) + pl.int_range(pl.len(), dtype=pl.Int32))
        rows = answers.join(pl.concat([same, others]), on="task", maintain_order="left").with_columns(
            task="own", is_reused=(pl.col("own") < len(ledger.offered)) & ~pl.col("is_set_aside")
        )
        # Each job is given its own labels to clean.
        rows = rows.filter(~(pl.col("is_reused") & pl.col("source").eq_missing(ledger.settings.cleaned)))
        content = _content_of(self.opened, others, ledger)
        inherited = events.Inherited(
            job=was.started.id,
            after=self.name,
            was_over=was.has_ended,
            tasks=len(others),
            with_content=len(content),
            same_tasks=rows.filter("is_reused")["task"].n_unique(),
            unmatched=len(alike.join(answers, on="task", how="semi")) if same.is_empty() else 0,
            set_aside={
                name: reason
                for name, reason in reasons.items()
                if name in rows["source"] and name != was.settings.cleaned
            },
            blocked=tuple((name, worker) for name in was.names if name not in reasons for worker in was.blocked(name)),
            calls={name: _lessons_of(calls) for name, calls in was.calls.items() if name not in reasons},
            tables=dict(self.tables),
            show=self.show if self.tables else None,
            rows=records.as_parquet(rows.select(records.INHERITED.names()).cast(records.INHERITED)),
        )
        return [inherited, *events_keeping(content), *_as_answers(rows.filter("is_reused"))]


def _check_can_follow(ledger: LedgerState, was: LedgerState) -> None:
    if was.started.id == ledger.started.id:
        raise InputError("A job cannot follow itself. Give the new one a folder of its own.")
    if ledger.rounds or len(ledger.log.rows):
        remedy = "start a new job" if ledger.rounds else f"delete {LEDGER}, since nothing has been ordered"
        raise InputError(f"This job has begun, and so cannot follow another now. Leave after out, or {remedy}.")


def _reasons_to_set_aside(was: LedgerState, now: LedgerState) -> dict[str, str]:
    """By source. Its answers are then only evidence, and never stand for those of a source of this job."""
    reasons = {name: reason for name in was.names if (reason := now.settings.difference(was.settings, name))}
    if was.expert and was.expert not in reasons and was.scope.asked.choices() != now.scope.asked.choices():
        reasons[was.expert] = "classes"
    return reasons


def _answers_of(ledger: LedgerState) -> pl.DataFrame:
    """Those that hold, as last corrected, and the evidence that the job has beside them. No final label is one."""
    log, expert = ledger.log, ledger.expert
    by_others = as_corrected(log.rows.filter(IS_CURRENT, IS_ANSWER, pl.col("source").ne_missing(expert)))
    by_experts = deciding(log.current(expert))
    is_blind = ledger.reference.is_blind[by_experts["task"].to_numpy()]
    parts = [
        by_others.with_columns(by_expert=False, is_blind=True, is_set_aside=False),
        by_experts.with_columns(by_expert=True, is_blind=is_blind, is_set_aside=False),
        log.superseded(expert).with_columns(by_expert=True, is_blind=True, is_set_aside=True),
        evidence_of(ledger),
    ]
    return pl.concat(part.select(_ANSWER).cast({"source": pl.String}) for part in parts)


def _in_our_classes(answers: pl.DataFrame, was: Questionnaire, now: Questionnaire) -> pl.DataFrame:
    """A label that the job has no class for is left out. One with none is a decline."""
    is_alike = (was.are_tags, was.is_one) == (now.are_tags, now.is_one)
    label = now.recoded(answers["label"], was)
    if answers["label"].count() and not (is_alike and label.count()):
        raise InputError(
            f"None of the earlier job's labels fit this one. It had {was.described()}, and this has {now.described()}. "
            "Leave after out."
        )
    return answers.with_columns(label=label).filter(label.is_not_null() | answers["label"].is_null())


def _tasks_of(store: JobStore) -> pl.DataFrame:
    """A row for each task that the job knows: what it is, how old, and why the experts got it."""
    # The models take a second to import, which a look at the status should not cost.
    from crowdcost.policy.certify.content import learners_picks, turns
    from crowdcost.policy.certify.evidence import Evidence

    ledger, _, state = store.snapshot()
    tasks = pl.DataFrame({"id": as_text(ledger.scope.tasks["task"]), "digest": recorded_digests(ledger)})
    tasks = tasks.with_columns(age=pl.lit(0, pl.Int32))
    if ledger.inheritance:
        older = ledger.inheritance.rows.filter(pl.col("task") >= len(tasks)).unique("task").sort("task")
        tasks = pl.concat([tasks, older.select(tasks.columns)])
    return tasks.with_columns(
        task=pl.int_range(pl.len(), dtype=pl.Int32),
        age=pl.col("age") + 1,
        turn=turns(state),
        is_picked=learners_picks(state),
        is_gold=Evidence.of(state).votes.gold != UNKNOWN,
    )


def _check_not_awaited(same: pl.DataFrame, was: LedgerState, sources: list[str]) -> None:
    is_open = was.open[np.isin(was.names, sources)].any(axis=0)
    if len(ids := same.filter(pl.col("task").is_in(np.flatnonzero(is_open).tolist()))["id"]):
        raise InputError(
            f"The earlier job is still waiting for answers to {counted(len(ids), 'task')} that this one has too: "
            f"{listed(ids.head(3), total=len(ids))}. They would be bought twice. Bring them in there, or give them up."
        )


def _worth_keeping(tasks: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """Tasks with answers: first those that experts answered, then the latest. Ids that sort first get no favour."""
    by_task = answers.group_by("task").agg(pl.col("by_expert").any())
    tasks = tasks.join(by_task, on="task", maintain_order="left")
    shuffled = tasks[np.random.default_rng(0).permutation(len(tasks))]
    best = shuffled.sort(~pl.col("by_expert"), "age", maintain_order=True).head(MOST_EARLIER_TASKS)
    return best.sort("task").drop("by_expert")


def _content_of(earlier: EarlierJob, tasks: pl.DataFrame, ledger: LedgerState) -> pl.DataFrame:
    """What these tasks said in the columns that this job learns from, under their `own` codes."""
    if not ledger.kept or (kept := _kept_by(earlier)) is None:
        return tasks.select("task").clear()
    columns = [name for name in latest_kept(ledger).drop("task", "digest").columns if name in kept.columns]
    if columns and VECTOR_CELL in kept.columns and VECTOR_CELL not in columns:  # `learn` may come to name vectors.
        columns.append(VECTOR_CELL)
    found = tasks.select("task", "own", answered="digest").join(kept, on="task", maintain_order="left")
    # Format 1 has no digests, so its tasks are taken as they are. They only inform.
    is_as_answered = pl.col("answered").is_null() | (pl.col("answered") == pl.col("digest"))
    return found.filter(is_as_answered & bool(columns)).select("digest", *columns, task="own")


def _kept_by(earlier: EarlierJob) -> pl.DataFrame | None:
    """A job that did not learn has kept nothing, but its tasks may be at hand."""
    ledger = earlier.store.ledger
    if ledger.kept:
        return latest_kept(ledger)
    if (display := earlier.display) is None:
        return None
    task = find_ids(display.tasks["task"], ledger.scope.tasks["task"])
    rows = pl.DataFrame({"task": task, "digest": Content.of(display, recorded_columns(ledger)).digests})
    parts = [pl.read_parquet(event.rows) for event in kept_events(display, rows, None)]
    return pl.concat(parts) if parts else None


def _lessons_of(calls: events.Calls) -> events.Calls:
    """What a model takes, and how its bills compare with its estimates. No money, and no batch."""
    weight = min(_MOST_CALLS / max(calls.labels, 1), 1)
    learnt = {"lessons": calls.lessons, "estimated": weight * calls.estimated, "billed": weight * calls.billed}
    return events.NO_CALLS.model_copy(update=learnt)


def _as_answers(rows: pl.DataFrame) -> list[Event]:
    """Answers to the job's own tasks go where its others will, so that they can be corrected or asked again."""
    answers = rows.with_columns(
        cost=0.0,
        outcome=pl.when(pl.col("label").is_null()).then(pl.lit(records.DECLINED)).otherwise(pl.lit(records.LABELLED)),
        role=pl.when("is_blind").then(pl.lit(records.BOUGHT)).otherwise(pl.lit(records.CORRECTED)),
        edition=0,
        reason=None,
    )
    return [events.Answered(file=records.EARLIER_JOB, rows=records.packed(answers, records.ANSWERS))] * bool(len(rows))
