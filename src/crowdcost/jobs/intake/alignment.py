"""Check that what a file shows beside each answer is that task's, as far as the file shows anything."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from crowdcost.connectors.connector import RawRows
from crowdcost.connectors.display import ORDER_COLUMNS, Display, name_beside
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags
from crowdcost.formats.cells import shown_column
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.resaved import as_number
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.columns import named
from crowdcost.formats.faults import shown
from crowdcost.formats.platforms.label_studio import TASK_KEY

_NUMBER_MARK = "#"
_ROUNDING = 1e-5  # Excel saves a long number with six digits.


def other_content(raw_rows: RawRows, ids: pl.Series, display: Display, fields: Iterable[str]) -> Flags:
    """Which rows show other words than their task has. `ids` has each row's task, or null to pass it over.

    `fields` are the columns that hold the answers. Where a cell is that of another row, only some of the columns were
    sorted or pasted, and no row can be trusted.
    """
    differs = np.zeros(len(ids), bool)
    for name, own, is_id in _expected(raw_rows, ids, display, (*ORDER_COLUMNS, *fields)):
        found = shown_column(raw_rows.columns[name])  # A file may have a chat as its JSON.
        rows = np.flatnonzero((found != own).fill_null(False).to_numpy())
        if not len(rows):
            continue
        pairs = [(row, _gist(found[row]), _gist(own[row])) for row in rows.tolist()]
        pairs = [(row, cell, expected) for row, cell, expected in pairs if cell and cell != expected]
        # In a column of few values, such as a topic, a cell that someone changed is bound to be another row's too.
        tells_rows_apart = is_id or 2 * own.drop_nulls().n_unique() > own.count()
        is_shuffled = sorted(cell for _, cell, _ in pairs) == sorted(expected for *_, expected in pairs)
        others = set(map(_gist, own.drop_nulls().unique())) if pairs and (tells_rows_apart or is_shuffled) else set()
        if moved := [row for row, cell, _ in pairs if cell in others]:
            raise InputError(
                f"{raw_rows.place(np.array(moved))}: the column {shown(name)} is out of line with the others. "
                f"For the task {shown(ids[moved[0]])} it has {shown(found[moved[0]])}, which belongs in another row. "
                "Were only some columns sorted? Undo that, or start again from the sheet in orders."
            )
        changed = [row for row, cell, expected in pairs if _plainly_differs(cell, expected)]
        differs[changed if tells_rows_apart and not is_id else []] = True
    return differs


def _expected(
    raw_rows: RawRows, ids: pl.Series, display: Display, own: Sequence[str]
) -> Iterator[tuple[str, pl.Series, bool]]:
    """Each column that the file repeats, what it should hold, and whether that is the id."""
    columns = list(raw_rows.columns)
    for name in ("task", TASK_KEY):
        if column := named(columns, name):
            yield column, as_text(ids), True
    place = pl.Series(find_ids(ids, display.tasks["task"]))
    place = place.set(place < 0, None)
    for name in display.shown_data:
        if column := named(columns, name_beside(name, own, display.shown)):
            yield column, display.cells[name].gather(place), False


def _gist(cell: str) -> str:
    """What is left of a cell whatever saves it: its number, or its letters and digits."""
    number = as_number(cell.strip())
    return _NUMBER_MARK + number if number else re.sub(r"[\W_]+", "", cell).casefold()


def _plainly_differs(cell: str, expected: str) -> bool:
    """Of two gists. A spreadsheet may round a number or respell a date, and a platform may cut a text short."""
    if cell.startswith(_NUMBER_MARK) and expected.startswith(_NUMBER_MARK):
        return not math.isclose(float(cell[1:]), float(expected[1:]), rel_tol=_ROUNDING)
    has_a_word = not expected.startswith(_NUMBER_MARK) and re.search(r"[^\W\d]{3}", expected)
    return bool(has_a_word) and not expected.startswith(cell)
