"""Check the answers that a job is told, and turn them into the ledger's codes."""

import polars as pl

from crowdcost.connectors.calls import LONGEST_REASON
from crowdcost.connectors.connector import EDITION, IS_UNANSWERED
from crowdcost.core.checks import DEAREST
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text, check_lengths, tidy
from crowdcost.formats.faults import Faults, listed
from crowdcost.formats.tables.frames import frame_table, is_frame
from crowdcost.formats.tables.table import spelled_out
from crowdcost.jobs.ledger import records
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.specification.questionnaire import Questionnaire

# Which role each answer takes is not known yet. Nor is its cost or its edition, where those are null.
CODED = pl.Schema({name: kind for name, kind in records.ANSWERS.items() if name != "role"})


def answer_frame(answers: object, what: str = "task, source, worker and label") -> pl.DataFrame:
    if not is_frame(answers):
        raise InputError(f"Answers must be a frame of {what}, not a {type(answers).__name__}.")
    return frame_table(answers, "The answers").frame()


def label_texts(frame: pl.DataFrame, asked: Questionnaire) -> pl.Series:
    """Connectors give a whole answer as one text, and users a column for each question."""
    if "label" in frame.columns and (asked.has_columns or frame["label"].dtype == pl.Null):
        return tidy(spelled_out(frame["label"]))
    _check_columns(frame, *asked.fields)
    return asked.texts(frame)


def coded_answers(frame: pl.DataFrame, ledger: LedgerState) -> pl.DataFrame:
    """In the columns of `CODED`, or an `InputError` that lists every fault. A null label is a decline."""
    if frame.is_empty():
        return pl.DataFrame(schema=CODED)
    _check_columns(frame, "task", "source")
    asked, faults = ledger.scope.asked, Faults()

    def column(name: str) -> pl.Series:
        return frame.get_column(name, default=pl.Series(name, dtype=pl.String).clear(len(frame)))

    def refuse(values: pl.Series, message: str) -> None:
        if len(values):
            faults.add(
                message.replace("{}", listed(values.unique(maintain_order=True).head(5), 5, total=values.n_unique()), 1)
            )

    task = find_ids(frame["task"], ledger.scope.tasks["task"])
    refuse(frame["task"].filter(task == UNKNOWN), "These tasks are not in the job: {}.")
    source, worker = (tidy(as_text(column(name))) for name in ("source", "worker"))
    check_lengths(worker, "worker")
    unknown = ~source.is_in(ledger.names).fill_null(False)
    refuse(source.filter(unknown), f"These sources are not in the job: {{}}. It has {listed(ledger.names, 20)}.")

    spelling = label_texts(frame, asked)
    label = asked.codes_of(spelling)
    strays = [text for text in spelling.filter(label.is_null()).drop_nulls().unique() if not asked.is_decline(text)]
    is_strange = spelling.is_in(strays).fill_null(False)
    fault = "do not give a class for every question" if asked.has_columns else "are not among the job's classes"
    refuse(spelling.filter(is_strange), f"These labels {fault}: {{}}. It has {asked.described()}.")
    if asked.has_columns:
        refuse(frame["task"].filter(is_strange), "Mend or blank those for {}.")
    pools = [one.name for one in ledger.settings.sources if one.is_pool]
    nameless = source.filter(source.is_in(pools) & worker.is_null() & label.is_not_null())
    refuse(nameless, "Labels from {} need a worker: without one, a second label looks like the first, told again.")

    confidence, cost = (as_text(tidy(column(name))) for name in ("confidence", "cost"))
    scores, costs = (text.cast(pl.Float64, strict=False) for text in (confidence, cost))
    refuse(
        confidence.filter(~scores.is_finite().fill_null(False)).drop_nulls(), "A confidence must be a number, not {}."
    )
    refuse(
        cost.filter(~costs.is_between(0, DEAREST).fill_null(False)).drop_nulls(), "A cost must be 0 or more, not {}."
    )
    faults.raise_any()

    coded = pl.DataFrame(
        {"task": task, "source": source, "worker": worker, "label": label, "confidence": scores, "cost": costs}
    )
    is_unanswered = frame.get_column(IS_UNANSWERED, default=pl.repeat(False, len(frame), eager=True))
    # A question may have that name too.
    reason = pl.lit(None) if "reason" in asked.fields else spelled_out(column("reason")).str.head(LONGEST_REASON)
    coded = coded.with_columns(outcome=_outcome(pl.lit(is_unanswered)), edition=column(EDITION), reason=reason)
    return coded.cast(CODED)


def as_arriving(held: pl.DataFrame) -> pl.DataFrame:
    """Answers that the job has held, as if they came now."""
    return held.select(CODED.names()).with_columns(cost=None).cast(CODED)


def _outcome(is_unanswered: pl.Expr) -> pl.Expr:
    no_label = pl.when(is_unanswered).then(pl.lit(records.UNANSWERED)).otherwise(pl.lit(records.DECLINED))
    return pl.when(pl.col("label").is_null()).then(no_label).otherwise(pl.lit(records.LABELLED)).cast(CODED["outcome"])


def _check_columns(frame: pl.DataFrame, *names: str) -> None:
    if missing := [name for name in names if name not in frame.columns]:
        raise InputError(f"The answers have no column {listed(missing)}. They have {listed(frame.columns, 20)}.")
