"""Where a table starts, when a title or notes may stand above it."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.formats.columns import could_be, distinct_names, known_names
from crowdcost.formats.faults import MOST_COLUMNS, shown
from crowdcost.formats.options import Options

HEAD_ROWS = 50
_MOST_HEADER_ROWS = 5
# Names, and what a survey tool has below them.
_SECOND_ROWS = {("StartDate", "Start Date"), ("ResponseId", "Response ID"), ("Collector ID", "")}


class Heading(TypedDict):
    """The fields of a table that its first rows decide."""

    columns: list[str]
    has_header: bool
    notices: list[str]


def find_heading(head: Sequence[Sequence[str]], name: str, options: Options) -> tuple[Heading, int]:
    """From the first rows of a file or sheet: its heading, and how many rows come before the data."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    if not any(filled):
        return Heading(columns=[], has_header=True, notices=[]), len(head)
    width = max(map(len, head))
    check_width(width, name)
    start = _first_row_of_table(head, filled, options)
    has_header = options.header is not False
    titles = [" ".join(row).strip() for row, count in zip(head[:start], filled, strict=False) if count]
    notices = []
    if titles:
        notices.append(f"Left out {counted(len(titles), 'row')} above the table in {name}: {shown(titles[0])}.")
    cells = head[start] if has_header else [""] * width
    if has_header and (more := _more_header_rows(head[start : start + _MOST_HEADER_ROWS])):
        notices.append(f"Left out {counted(more, 'more row')} of the header in {name}.")
        start += more
    return Heading(columns=distinct_names(cells), has_header=has_header, notices=notices), start + has_header


def check_width(width: int, name: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")


def _first_row_of_table(head: Sequence[Sequence[str]], filled: list[int], options: Options) -> int:
    """The first row of several cells, unless a later one is plainly the header. `filled` counts each row's cells."""
    start = _first_full_row(head, filled)
    # Two rows may well be headers, as in files that were joined.
    names = [known_names(row, options) for row in _rare_cells(head, most=2)]
    best = names.index(max(names))
    # Classes may be called `task` or `answer`, so a later row must be the fuller one, or have far more names.
    is_fuller = filled[best] > filled[start] and (names[best] > 1 or could_be(head[best][0], "task"))
    if names[best] > names[start] + (0 if is_fuller else 1):
        return best
    return start if names[start] else _below_title(head, filled, start)


def _more_header_rows(rows: Sequence[Sequence[str]]) -> int:
    """Under its names, Qualtrics has the questions' wording and, in a CSV file, a row of import ids.

    SurveyMonkey has a row of options, which is blank under the respondent's columns.
    """
    for place, row in enumerate(rows):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return place
    return int(len(rows) > 1 and not _SECOND_ROWS.isdisjoint(zip(*rows[:2], strict=False)))


def _rare_cells(head: Sequence[Sequence[str]], most: int) -> list[list[str]]:
    """Each row's cells that at most so many different rows have. The others are values, not names."""
    rows = [tuple(cell.strip().casefold() for cell in row if cell.strip()) for row in head]
    uses = Counter(cell for row in set(rows) for cell in set(row))
    return [[cell for cell in row if uses[cell] <= most] for row in rows]


def _below_title(head: Sequence[Sequence[str]], filled: list[int], start: int) -> int:
    """A title of a few cells, such as `Pilot, March`, stands on a full row of names, and that on rows of values."""
    later = [index for index in range(start + 1, len(head)) if filled[index]]
    if len(later) < 3 or not head[start][0].strip() or not filled[start] < filled[later[0]] == max(filled):
        return start
    unique = _rare_cells(head, most=1)
    names = set(unique[later[0]])
    are_names = len(names) == filled[later[0]] and all(name[0].isalpha() for name in names)
    have_values = all(len(unique[index]) < filled[index] for index in later[1:3])
    return later[0] if len(unique[start]) == filled[start] and are_names and have_values else start


def _first_full_row(head: Sequence[Sequence[str]], filled: list[int]) -> int:
    """A title fills one cell, above rows that fill more; a wide table's row with one label fills one of its classes."""
    for index, row in enumerate(head):
        if filled[index] > 1 or (filled[index] and max(filled) == 1):
            return index
        # pandas gives its index no name, so the header of a single column fills one cell too.
        below = head[index + 1] if index + 1 < len(head) else ()
        if filled[index] and not row[0] and len(below) == 2 and below[0] == "0":
            return index
        if filled[index]:
            text = next(cell for cell in row if cell.strip())
            if any(text in later for later, count in zip(head, filled, strict=True) if count > 1):
                return index
    return 0
