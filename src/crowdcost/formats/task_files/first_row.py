"""Whether the first row of a file of tasks names its columns, or is a task."""

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.formats.tables.table import RawTable
from crowdcost.formats.task_files.clues import (
    are_codes,
    are_tokens,
    could_be_name,
    filled,
    is_content_name,
    is_usual_name,
    mostly,
    reads_as_phrase,
)
from crowdcost.formats.task_files.parsing import LINES


def starts_with_name(cells: pl.Series, table: RawTable) -> bool:
    """`cells` are those of a file's only column that are not blank.

    The first is a header if it is a usual name, or a word above codes or paths. Lines of text and lists of ids
    otherwise have none. Any other file could go either way, and is refused.
    """
    first, rest = cells[0], cells[1:]
    if first not in rest and could_be_name(first) and _names_column(first, rest, table.kind == LINES):
        return True
    if table.kind == LINES or are_list_of_ids(cells):
        return False
    raise _doubt(table, [first])


def are_list_of_ids(cells: pl.Series) -> bool:
    """Words that repeat are short texts."""
    are_numbered = are_codes(cells) and mostly(cells.str.contains("[0-9]"))
    return are_numbered or (are_tokens(cells) and not cells.is_duplicated().any())


def _names_column(first: str, rest: pl.Series, is_plain_text: bool) -> bool:
    if is_content_name(first):
        return True
    is_like_an_id = any(map(str.isdigit, first)) or "." in first or are_codes(pl.Series([first]))
    if are_tokens(rest):
        stands_on_codes = rest.str.contains(r"[0-9/.]").all()
        is_usual = is_usual_name(first) and not mostly(rest.str.contains("_"))  # `cat_photo` may head `dog_photo`.
        return not is_like_an_id and (stands_on_codes or is_usual)
    if " " not in first:
        return is_usual_name(first) or "_" in first
    # `Customer feedback` is a header, unless the texts are such phrases too.
    is_like_the_rest = mostly(pl.Series([is_usual_name(cell) for cell in rest], dtype=pl.Boolean))
    return is_usual_name(first) and not (is_plain_text or is_like_an_id or is_like_the_rest)


def check_header(table: RawTable) -> list[str]:
    """Refuse a table of several columns whose first row may well be a task. Returns a notice if some doubt is left."""
    frame = table.texts()
    # A blank cell in the header was given its position for a name.
    columns = [column for place, column in enumerate(frame, 1) if column.name != f"column {place}"]
    names = [column.name for column in columns]
    if any(map(_is_one_more_value, columns)):
        raise _doubt(table, names)
    # A usual word at the end of a phrase proves nothing: `Great Video` may be a review.
    has_sure_name = any(" " not in name and is_usual_name(name) for name in names) or any(map(_names_numbers, columns))
    if has_sure_name and not any(reads_as_phrase(name) and not is_usual_name(name) for name in names):
        return []
    are_single_words = all(could_be_name(name) and " " not in name for name in names)
    if not (has_sure_name or are_single_words or all(map(is_usual_name, names))):
        raise _doubt(table, names)
    return [f"Took {listed(names, 3)} for the columns' names. If that row is a task, start again with --no-header."]


def _is_one_more_value(column: pl.Series) -> bool:
    """Whether its name comes again below, or is a code above codes, as `1` is above `2` and `3`."""
    cells = filled(column)
    is_code = are_codes(pl.Series([column.name])) and any(map(str.isdigit, column.name))
    return column.name in cells or (is_code and are_codes(cells) and not _names_numbers(column))


def _names_numbers(column: pl.Series) -> bool:
    numbers = filled(column).cast(pl.Float64, strict=False)
    return could_be_name(column.name) and not numbers.is_empty() and not numbers.has_nulls()


def _doubt(table: RawTable, row: list[str]) -> InputError:
    return InputError(
        f"{table.name} starts with {listed(row, 3)}. If that row is a task, use --no-header. If it is a header, use "
        "--header."
    )
