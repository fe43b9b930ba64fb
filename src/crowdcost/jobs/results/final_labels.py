"""A job's labels as they stand, and their delivery."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from crowdcost.connectors.display import name_beside
from crowdcost.connectors.files import file_digest
from crowdcost.core.labels import UNKNOWN, Codes, Floats
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.columns import named
from crowdcost.formats.output.sheets import data_columns
from crowdcost.formats.output.writing import whole_file, write_table
from crowdcost.jobs import labels_file
from crowdcost.jobs.ledger.events import Delivered
from crowdcost.jobs.ledger.format_1 import is_as_format_1_wrote
from crowdcost.jobs.results.changes import changes_table
from crowdcost.jobs.results.learner import LEARNER
from crowdcost.jobs.state.content import recorded_digests, table_digest
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.store import JobStore
from crowdcost.proof.reference import DECLINED
from crowdcost.specification.questionnaire import Questionnaire


@dataclass(frozen=True, eq=False)
class FinalLabels:
    """By task. A label's `source` is the expert, or else the dearest source that gave it.

    A label that nobody gave is the learner's. Without one, it may join several answers, and is the dearest source's.
    """

    ledger: LedgerState
    version: int  # Of the job, when they were worked out.
    label: Codes
    confidence: Floats
    source: pl.Series

    def table(self, tasks: pl.DataFrame | None, *, typed: bool = True) -> pl.DataFrame:
        """In the order of the user's list. The columns of `tasks`, a list from `read_tasks`, come last."""
        scope = self.ledger.scope
        table = scope.tasks.with_columns(*scope.asked.frame(self.label), confidence=self.confidence, source=self.source)
        table = table.drop_nulls("place").sort("place").drop("place")
        own = [] if tasks is None else data_columns(table["task"], tasks, typed=typed)
        if (group := self.ledger.settings.options.group) and not named([column.name for column in own], group):
            groups = self.ledger.measurement.groups  # The tasks come without it, as the sources see them.
            own.append(groups.names.gather(groups.code[find_ids(table["task"], scope.tasks["task"])]).alias(group))
        names = names_beside_labels([column.name for column in own], scope.asked)
        return table.hstack([column.alias(names[column.name]) for column in own])

    def changes(self) -> pl.DataFrame | None:
        """None unless the job cleans labels."""
        return changes_table(self.ledger, self.label, self.source)


def names_beside_labels(columns: list[str], asked: Questionnaire) -> dict[str, str]:
    """What each of the tasks' columns is called in a table of final labels."""
    taken = ("task", "label", *asked.fields, "confidence", "source")
    return {name: name_beside(name, taken, columns) for name in columns}


def final_labels(store: JobStore) -> FinalLabels:
    # The models take a second to import, which a look at the status should not cost.
    from crowdcost.policy.certify.fitted_model import FittedModel, one_thread
    from crowdcost.policy.certify.unproven import unproven_error_budget

    ledger, version, state = store.snapshot()
    with one_thread():
        fitted, votes = FittedModel.of(state), state.votes
        error_budget, frozen = unproven_error_budget(fitted), state.or_existing(state.standing.label)
        predictions = fitted.posterior.predictions(
            fitted.evidence.votes, frozen, error_budget.loss, choice=error_budget.choice
        )
    answer = state.reference.answer
    by_expert = answer != UNKNOWN
    # A frozen label is what the certificate is about, even if the answers that it came from have been withdrawn.
    label = np.where(by_expert, answer, np.where(frozen == UNKNOWN, predictions.label, frozen))
    label[label == DECLINED] = UNKNOWN
    gave = fitted.evidence.source[votes.worker]
    rows = np.lexsort((state.prices[gave], votes.label == label[votes.task], votes.task))
    source = np.full(votes.tasks, UNKNOWN)
    source[votes.overlap > 0] = gave[rows[votes.starts[1:][votes.overlap > 0] - 1]]
    source[by_expert] = state.expert_codes(np.flatnonzero(by_expert))
    was_given = np.bincount(votes.task, votes.label == label[votes.task], votes.tasks) > 0
    is_learnt = (label != UNKNOWN) & ~by_expert & ~was_given & ((votes.overlap == 0) | bool(fitted.learnt))
    has_learnt = state.features is not None or any(order.learnt for order in state.orders)
    source[is_learnt & has_learnt] = len(state.sources)
    names = pl.Series([*(one.name for one in state.sources), LEARNER]).gather(pl.Series(source).replace(UNKNOWN, None))
    confidence, own = np.where(by_expert, 1.0, predictions.confidence), slice(len(ledger.offered))
    return FinalLabels(ledger, version, label[own], confidence[own], names[own])


def labels_digest(ids: pl.Series, label: pl.Series, asked: Questionnaire) -> str:
    """`label` has codes, or nulls."""
    return table_digest(as_text(ids), asked.texts_of(label))


def deliver(store: JobStore, final: FinalLabels, tasks: pl.DataFrame | None, path: Path | None) -> None:
    """Note in the ledger which labels the job ended with, and write them to `path`.

    If another process has changed the job since they were worked out, nothing is delivered.
    """
    ledger = final.ledger
    ids = ledger.scope.tasks["task"].filter(ledger.offered)
    labels = labels_digest(ids, pl.Series(final.label[ledger.offered]).replace(UNKNOWN, None), ledger.scope.asked)
    content = table_digest(as_text(ids), recorded_digests(ledger).filter(ledger.offered)) if ledger.content else None

    def note(digest: str | None, changes: str | None = None) -> bool:
        event, last = Delivered(labels=labels, content=content, digest=digest, changes=changes), ledger.delivered
        is_noted = last and (last.labels, last.content) == (labels, content) and digest in (None, last.digest)
        return store.write_after(final.version, [] if is_noted else [event])

    if path is None:
        note(None)
        return
    table = final.table(tasks, typed=False)
    if not ledger.written and is_as_format_1_wrote(path, table):
        path.unlink()
    tables = {path.name: table} | ({} if (changes := final.changes()) is None else {labels_file.CHANGES: changes})
    with ExitStack() as files:
        digests = []
        for name, own in tables.items():
            write_table(own, temporary := files.enter_context(whole_file(path.with_name(name))))
            digests.append(file_digest(temporary))
        note(*digests)
        labels_file.clear(path.parent, {*ledger.written, *digests}, tables)
    if (delivered := store.ledger.delivered) is None or delivered.digest != digests[0]:
        labels_file.clear(path.parent, digests, tables)
