"""Tie each row of an answer file to its task. Rows that cannot be taken are named, and hold up no others."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from crowdcost.connectors.connector import EDITION, Delivery, RawRows
from crowdcost.connectors.display import Display
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Offsets
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.numbers import is_fragile, is_shortened, originals
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.output.sheets import ROW_KEY
from crowdcost.jobs.intake.alignment import other_content
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.specification.questionnaire import Questionnaire

_ROW_KEY_FORM = r"(?i)^t(?<task>[0-9]{1,9})-v(?<edition>[0-9]{1,4})-j(?<job>[0-9a-f]+)$"
_MOST_FAULTS = 20  # That are spelled out for one file.
_FOREIGN = f"it is from another job's sheet, going by its {ROW_KEY}."
_OTHER_CONTENT = "it shows another text than this job's task of that id. If it does answer that task, remove the text."
_UNKNOWN_TASK = "its task is not in the job."


def identified(delivery: Delivery, ledger: LedgerState, source: str, display: Display) -> Delivery:
    """With the job's own ids and workers, without the faulty rows, and with a sentence on each fault.

    A file is refused whole if it seems not to be about these tasks at all, or has no good row.
    """
    if delivery.answers.is_empty():
        return delivery
    raw_rows, answers = delivery.raw_rows(), delivery.answers
    answers = answers.with_columns(key=as_text(tidy(answers["task"])), worker=as_text(answers["worker"])).drop("task")
    keys = (
        pl.concat([answers["key"], raw_rows.keys if raw_rows else answers["key"]])
        .drop_nulls()
        .unique(maintain_order=True)
    )
    tasks = _tasks_of(keys, ledger, ledger.names.index(source))
    if raw_rows:
        tasks = _with_content_checked(tasks, raw_rows, ledger, source, display)
    answers = answers.join(tasks, on="key", how="left", maintain_order="left")
    if 2 * answers["fault"].count() > len(answers):
        raise InputError(" ".join(_sentences(answers, raw_rows)[:3]))

    answers = _with_known_workers(answers, ledger, source)
    strays = _stray_labels(answers, ledger.scope.asked)
    stray = pl.col("label").replace_strict(strays, default=None, return_dtype=pl.String)
    answers = answers.with_columns(fault=pl.coalesce("fault", stray))
    given = pl.col("label").filter(pl.col("fault").is_null())
    is_torn = given.n_unique().over("task", "edition", "worker") > 1
    torn = pl.when(is_torn).then(pl.lit("one task has more than one label. Keep one, or add a column named worker."))
    answers = answers.with_columns(fault=pl.coalesce("fault", torn))

    good, faults = answers.filter(pl.col("fault").is_null()), _sentences(answers, raw_rows)
    if good.is_empty():
        raise InputError(" ".join(faults))
    good = good.with_columns(task=ledger.scope.tasks["task"].gather(good["task"])).rename({"edition": EDITION})
    return replace(delivery, answers=good.drop("key", "fault"), faults=(*delivery.faults, *faults))


def _tasks_of(keys: pl.Series, ledger: LedgerState, source: int) -> pl.DataFrame:
    """For each distinct sheet key or id: its `task` and perhaps its `edition`, or else a `fault`."""
    parts = _parsed_keys(keys).with_columns(key=keys)
    is_key = pl.col("job").is_not_null()
    is_ours = (pl.col("job") == ledger.started.id) & (pl.col("task") < len(ledger.offered))
    keyed = parts.filter(is_key).select(
        "key",
        task=pl.when(is_ours).then("task"),
        edition="edition",
        fault=pl.when(~is_ours).then(pl.lit(_FOREIGN)),
    )
    return pl.concat([keyed, _by_id(parts.filter(~is_key)["key"], ledger, source)], how="diagonal")


def _by_id(cells: pl.Series, ledger: LedgerState, source: int) -> pl.DataFrame:
    """A spreadsheet turns 0022 into 22, and 2.10 into 2.1. The latter may be another task's id."""
    ids = as_text(ledger.scope.tasks["task"])
    task, faults = find_ids(cells, ids).copy(), dict[int, str]()
    could_be = originals(cells, ids)
    names = sorted({name for own in could_be.values() for name in own})
    code_of = dict(zip(names, find_ids(pl.Series(names, dtype=pl.String), ids).tolist(), strict=True))
    is_intact = bool((is_fragile(cells).to_numpy() & (task != UNKNOWN)).any())
    is_ordered = ledger.is_used[source] if could_be else np.empty(0, bool)
    for row in np.flatnonzero(cells.is_in(list(could_be)).to_numpy()).tolist():
        exact = [int(task[row])] if task[row] != UNKNOWN else []
        if exact and is_intact:
            continue
        candidates = exact + [code_of[name] for name in could_be[cells[row]]]
        likely = [code for code in candidates if is_ordered[code]] or exact or candidates
        task[row] = likely[0] if len(likely) == 1 else UNKNOWN
        if len(likely) > 1:
            faults[row] = (
                f"a spreadsheet saves {listed(ids.gather(likely), 3)} alike, so the task is in doubt. Keep the "
                f"sheet's column {ROW_KEY}, or open its ids as text."
            )
    fault = [faults.get(row, _UNKNOWN_TASK) if code == UNKNOWN else None for row, code in enumerate(task.tolist())]
    return pl.DataFrame(
        {"key": cells, "task": pl.Series(task).replace(UNKNOWN, None), "fault": pl.Series(fault, dtype=pl.String)}
    )


def _with_content_checked(
    tasks: pl.DataFrame, raw_rows: RawRows, ledger: LedgerState, source: str, display: Display
) -> pl.DataFrame:
    """A sheet key vouches for its row's content, which for an earlier asking is not today's. An id vouches for none."""
    rows = raw_rows.keys.to_frame("key").join(tasks, on="key", how="left", maintain_order="left")
    latest = pl.Series(ledger.editions.latest[ledger.names.index(source)]).gather(rows["task"])
    code = rows.select(pl.when((pl.col("edition") == latest).fill_null(True)).then("task")).to_series()
    differs = other_content(raw_rows, ledger.scope.tasks["task"].gather(code), display, ledger.scope.asked.fields)
    strange = rows.filter(differs, pl.col("edition").is_null())["key"]
    is_strange = pl.col("key").is_in(strange.implode())
    return tasks.with_columns(fault=pl.when(is_strange).then(pl.lit(_OTHER_CONTENT)).otherwise("fault"))


def _with_known_workers(answers: pl.DataFrame, ledger: LedgerState, source: str) -> pl.DataFrame:
    """The worker 0007, once saved as 7, is still the same one, whichever spelling the job saw first."""
    names = answers["worker"].drop_nulls().unique()
    known = ledger.log.rows.filter(source=source)["worker"].drop_nulls().unique()
    new, absent = names.filter(~names.is_in(known.implode())), known.filter(~known.is_in(names.implode()))
    could_be = defaultdict(list, originals(new, absent))
    for saved, spellings in originals(absent, new).items():
        for name in spellings:
            could_be[name].append(saved)
    same = {name: own[0] for name, own in could_be.items() if len(own) == 1}
    lost = [name for name in new if name not in same and (is_shortened(name) or name in could_be)]
    fault = "a spreadsheet has shortened the worker's id. Open the file with that column as text."
    is_nameless = pl.col("worker").is_null() & ledger.settings.sources[ledger.names.index(source)].is_pool
    nameless = pl.when(is_nameless).then(pl.lit("a pool's answer needs a worker."))
    return answers.with_columns(
        worker=pl.col("worker").replace(same),
        fault=pl.coalesce("fault", nameless, pl.when(pl.col("worker").is_in(lost)).then(pl.lit(fault))),
    )


def _stray_labels(answers: pl.DataFrame, asked: Questionnaire) -> dict[str, str | None]:
    """Their faults. Only those that can be spelled out get advice: to find the nearest of many classes is slow."""
    texts = answers.filter(pl.col("fault").is_null())["label"].drop_nulls().unique(maintain_order=True)
    strays = [text for text in texts if asked.code(text) is None and not asked.is_decline(text)]
    advised = {text: asked.fault_in(text) for text in strays[:_MOST_FAULTS]}
    return {text: advised.get(text, f"{shown(text)} is no label.") for text in strays}


def _sentences(answers: pl.DataFrame, raw_rows: RawRows | None) -> list[str]:
    """One for each kind of fault, with its lines."""
    kinds = answers.drop_nulls("fault").partition_by("fault", maintain_order=True)
    sentences = [f"{_place(rows, raw_rows)}: {rows['fault'][0]}" for rows in kinds[:_MOST_FAULTS]]
    if rest := sum(map(len, kinds[_MOST_FAULTS:])):
        sentences.append(f"{counted(rest, 'more row has', 'more rows have')} other faults.")
    return sentences


def _place(rows: pl.DataFrame, raw_rows: RawRows | None) -> str:
    keys = rows["key"].unique(maintain_order=True)
    if raw_rows is None or not (is_own := raw_rows.keys.is_in(keys.implode()).fill_null(False).to_numpy()).any():
        return f"For {listed(keys.head(3), total=len(keys))}"
    # A pool has several rows for a task, and only some have the faulty label.
    labels = rows["label"].drop_nulls().implode()
    has_label = np.any([tidy(cells).is_in(labels).fill_null(False) for cells in raw_rows.columns.values()], axis=0)
    place = raw_rows.place(np.flatnonzero(is_own & has_label if (is_own & has_label).any() else is_own))
    return f"{place}, for {shown(keys[0])}" if rows["fault"][0] == _UNKNOWN_TASK and len(keys) == 1 else place


def row_keys(ledger: LedgerState, source: int, task: Offsets) -> pl.Series:
    """The key on each row of an order sheet. It names the job, the task and which asking of it this is.

    A spreadsheet leaves it as it is, unlike an id that looks like a number. It ends in the job's id, so that a key that
    is cut short, or counted up by dragging, is no other row's.
    """
    parts = pl.DataFrame({"task": task, "edition": ledger.editions.latest[source, task]})
    return parts.select(pl.format("t{}-v{}-j{}", "task", "edition", pl.lit(ledger.started.id))).to_series()


def _parsed_keys(keys: pl.Series) -> pl.DataFrame:
    """The `task`, `edition` and `job` of each, or nulls for a text that is no key."""
    parts = keys.str.extract_groups(_ROW_KEY_FORM).struct.unnest()
    return parts.cast({"task": pl.Int32, "edition": pl.Int16}).with_columns(pl.col("job").str.to_lowercase())
