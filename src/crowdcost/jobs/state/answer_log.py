"""Every answer that a job has heard, and which of them count now."""

from collections import defaultdict

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Flags
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.events import Answered
from crowdcost.jobs.ledger.records import BOUGHT, CORRECTED, DECLINED, EDITED, HELD, LABELLED
from crowdcost.proof import reference
from crowdcost.proof.reference import Reference

# An answer holds; or was given under an earlier guideline or list of classes; or is about content that the task no
# longer has; or was never its source's.
CURRENT, SUPERSEDED, OUTDATED, WITHDRAWN = VALIDITIES = ("current", "superseded", "outdated", "withdrawn")
VALIDITY = pl.Enum(VALIDITIES)

ASKING = ["source", "task", "edition"]  # One asking of a task at a source.
IDENTITY = [*ASKING, "worker"]  # One worker's answer to it. Its corrections are further rows with the same values here.
ANSWER = pl.when(outcome=DECLINED).then(reference.DECLINED).otherwise("label").cast(pl.Int32)
IS_CURRENT = pl.col("validity") == CURRENT
IS_BOUGHT = pl.col("role") == BOUGHT
IS_CHANGE = pl.col("role").is_in([EDITED, CORRECTED])
IS_INHERITED = pl.col("file").cast(pl.String).eq_missing(records.EARLIER_JOB)
IS_LABEL = pl.col("outcome") == LABELLED
IS_ANSWER = pl.col("outcome").is_in([LABELLED, DECLINED])

_MOST_CHUNKS = 64  # Answers that are told one by one would otherwise make every look at the table slow.


class AnswerLog:
    """`rows` are in the ledger's order. Beside its columns, each has its `round`, `file` and `validity`."""

    def __init__(self, names: list[str]) -> None:
        own = {"source": pl.Enum(names), "round": pl.Int16(), "file": pl.Categorical(), "validity": VALIDITY}
        self._schema = pl.Schema({**records.ANSWERS, **own})
        self.rows = pl.DataFrame(schema=self._schema)

    def add(self, rows: pl.DataFrame) -> None:
        self.rows = self.rows.vstack(rows.select(self._schema.names()).cast(self._schema))
        if self.rows.n_chunks() > _MOST_CHUNKS:
            self.rows = self.rows.rechunk()

    def mark(self, chosen: pl.Series, validity: str) -> None:
        marked = pl.when(chosen).then(pl.lit(validity, VALIDITY)).otherwise("validity")
        self.rows = self.rows.with_columns(validity=marked)

    def current(self, source: str | None) -> pl.DataFrame:
        """A source's labels and declines that still hold, with their corrections and the answers that are held."""
        return self.rows.filter(IS_CURRENT, IS_ANSWER, pl.col("source").eq_missing(source))

    def labels(self, *, but: str | None = None) -> pl.DataFrame:
        """The labels that were bought and still hold, each as it was last corrected. `but` leaves a source out."""
        rows = self.rows.filter(IS_CURRENT, IS_ANSWER, pl.col("source").ne_missing(but))
        return as_corrected(rows).filter(IS_LABEL)

    def superseded(self, expert: str | None) -> pl.DataFrame:
        """For each task that was asked again under a new guideline, the last label that the experts had for it."""
        rows = self.rows.filter(IS_ANSWER, pl.col("source").eq_missing(expert), validity=SUPERSEDED)
        return deciding(rows.filter(pl.col("edition") == pl.col("edition").max().over("task"))).filter(IS_LABEL)

    def reference(self, expert: str | None, is_closed: Flags) -> Reference:
        """What the certificate is about. `is_closed` flags the tasks that were ordered, and are not waited for."""
        rows = self.current(expert)
        answer, is_blind = np.full(len(is_closed), UNKNOWN, np.int32), np.zeros(len(is_closed), bool)
        counting = deciding(rows)
        answer[counting["task"].to_numpy()] = counting.select(ANSWER).to_series().to_numpy()
        is_blind[rows.filter(IS_BOUGHT)["task"].to_numpy()] = True
        task, given = rows["task"].to_numpy(), rows.select(ANSWER).to_series().to_numpy()
        differs = (answer[task] != UNKNOWN) & (given != answer[task])
        return Reference(
            answer=answer,
            is_blind=is_blind,
            given_up=is_closed & ~is_blind,
            other_task=task[differs].astype(np.int64),
            other_answer=given[differs],
        )

    def disputes(self, expert: str | None) -> pl.DataFrame:
        """The rows of the experts' labels for tasks on which they differ. The user's correction settles a task."""
        rows = self.current(expert).with_row_index("place")
        rows = rows.filter(pl.col("task").is_duplicated())
        settled_at = pl.col("place").filter(role=CORRECTED).max().over("task").fill_null(0)
        opinions = rows.filter(pl.col("place") >= settled_at).unique(["task", "worker", "file"], keep="last")
        return opinions.filter(IS_LABEL).filter(pl.col("label").n_unique().over("task") > 1).sort("task", "place")

    def unbooked(self) -> pl.DataFrame:
        """Labels that are held only since nobody ordered them, each in its latest form."""
        held = self.rows.filter(IS_CURRENT, IS_LABEL, role=HELD).unique(IDENTITY, keep="last", maintain_order=True)
        if held.is_empty():
            return held
        bought = self.rows.filter(IS_CURRENT, IS_LABEL, IS_BOUGHT)
        repeats = same_workers(held.with_row_index("row"), bought)["row"]
        return held.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(repeats.implode()))


def deciding(rows: pl.DataFrame) -> pl.DataFrame:
    """Of the experts' answers, the one that counts for each task: the last correction, or else the first label that
    was bought, or else a decline."""
    first_bought = rows.filter(IS_BOUGHT).sort(IS_LABEL, descending=True, maintain_order=True)
    return pl.concat([rows.filter(IS_CHANGE).reverse(), first_bought]).unique("task", keep="first", maintain_order=True)


def as_corrected(rows: pl.DataFrame) -> pl.DataFrame:
    """The answers that were bought, with the `label` and `outcome` of their last corrections."""
    bought, changes = rows.filter(IS_BOUGHT), rows.filter(IS_CHANGE).unique(IDENTITY, keep="last")
    if changes.is_empty():
        return bought
    latest = changes.select(*IDENTITY, new_label="label", new_outcome="outcome")
    joined = bought.join(latest, on=IDENTITY, how="left", nulls_equal=True, maintain_order="left")
    # A worker who declined and later gave a label has two rows, and a correction is that of the second.
    is_changed = pl.col("new_outcome").is_not_null() & pl.struct(IDENTITY).is_last_distinct()
    return joined.with_columns(
        label=pl.when(is_changed).then("new_label").otherwise("label"),
        outcome=pl.when(is_changed).then("new_outcome").otherwise("outcome"),
        confidence=pl.when(~is_changed).then("confidence"),
        reason=pl.when(~is_changed).then("reason"),
    ).drop("new_label", "new_outcome")


def same_workers(new: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """The `earlier` answers by the same worker to the same task, each with the `row` of the `new` one.

    One answer may come back twice: in a filled sheet, with no worker, and in an export that names one. So an answer
    that names no worker could be anybody's.
    """
    new = new.select("row", *IDENTITY).cast({"source": earlier.schema["source"]})
    earlier, is_nameless = earlier.with_row_index("place"), pl.col("worker").is_null()
    pairs = [
        earlier.join(new, on=IDENTITY),
        earlier.join(new.filter(is_nameless).drop("worker"), on=ASKING),
        earlier.filter(is_nameless).join(new.filter(~is_nameless).drop("worker"), on=ASKING),
    ]
    return pl.concat(pairs).sort("row", "place").drop("place")


class FilesRead:
    """Which answer files a job has read, and so need not read again."""

    def __init__(self) -> None:
        self.latest: dict[tuple[str, str], Answered] = {}  # By source and name.
        self.versions = defaultdict[str, set[str]](set)  # By name: every digest that it has had.
        self._read_this_round: set[tuple[str, str]] = set()
        self._due_again: set[tuple[str, str]] = set()

    @property
    def faulty(self) -> dict[tuple[str, str], Answered]:
        """Those with rows left out. The faults of an earlier round have been mended or given up."""
        return {key: event for key, event in self.latest.items() if event.faults and key in self._read_this_round}

    def begin_round(self) -> None:
        self._read_this_round.clear()

    def is_known(self, source: str, name: str, digest: str) -> bool:
        """Whether it is as it was last read. An earlier version may undo an edit."""
        last = self.latest.get((source, name))
        return last is not None and last.digest == digest and (source, name) not in self._due_again

    def add(self, event: Answered) -> None:
        if not (event.source and event.file and event.digest):
            return
        key = event.source, event.file
        self._due_again.discard(key)
        if event.ignored_edits and key in self.latest:
            self._due_again.add(key)
        self.latest[key] = event
        self._read_this_round.add(key)
        self.versions[event.file].add(event.digest)

    def withdraw(self, name: str | None, sources: set[str]) -> None:
        """Those sources' other files are read again: their answers may have been passed over as repeats."""
        self.latest = {key: event for key, event in self.latest.items() if key[1] != name}
        self.versions.pop(name or "", None)
        self._due_again |= {key for key in self.latest if key[0] in sources}
