"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from contextlib import suppress
from io import BytesIO

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import candidates, name_key, named
from crowdcost.formats.faults import MOST_SHEET_CELLS, listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.output.spreadsheets import DROPDOWN_SHEET
from crowdcost.formats.tables.headers import HEAD_ROWS, find_heading
from crowdcost.formats.tables.table import FrameTable

_SHEET_START = 4096  # Bytes, in which a sheet states its size.
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')


def workbook_table(content: bytes, name: str, options: Options) -> FrameTable:
    """The sheet that was asked for, or the only one that can be meant."""
    sheets = _sheets(content, name, options.sheet)
    tables = {sheet: _table(cells, name, options) for sheet, cells in sheets.items()}
    tables = {sheet: table for sheet, table in tables.items() if table.columns}
    if len(tables) <= 1:
        return next(iter(tables.values()), _table(pl.DataFrame(), name, options))
    roles = ["task", "worker"] if options.purpose == "labels" else ["task"]
    fitting = [sheet for sheet in tables if name_key(sheet) == options.purpose] or [
        sheet
        for sheet, table in tables.items()
        if [role for role in ("task", "worker") if candidates(table.columns, role)] == roles
    ]
    if len(fitting) != 1 or (options.purpose == "labels" and _has_twin(tables, fitting[0])):
        advice = "Choose one with --sheet" if options.purpose == "labels" else f"Name the right one {options.purpose}"
        raise InputError(f"{name} has several sheets: {listed(tables, 20)}. {advice}.")
    table = tables.pop(fitting[0])
    table.notices = [f"Read sheet {shown(fitting[0])} of {name}, and not {listed(tables)}.", *table.notices]
    return table


def _has_twin(tables: dict[str, FrameTable], sheet: str) -> bool:
    return sum(table.columns == tables[sheet].columns for table in tables.values()) > 1


def _sheets(content: bytes, name: str, wanted: str | None) -> dict[str, pl.DataFrame]:
    import fastexcel

    _check_size(content, name)
    try:
        book = fastexcel.read_excel(content)
        names = [sheet for sheet in book.sheet_names if sheet != DROPDOWN_SHEET]
        if wanted is not None:
            if (sheet := named(names, wanted)) is None:
                raise InputError(f"{name} has no sheet {shown(wanted)} (--sheet). It has {listed(names, 20)}.")
            names = [sheet]
        return {
            sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars() for sheet in names
        }
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException:  # A panic in the Rust reader is no `Exception`.
        raise InputError(
            f"{name} is not a workbook that can be read. Is it cut short, protected by a password, or a zip archive?"
        ) from None


def _check_size(content: bytes, name: str) -> None:
    """The reader sets memory aside for a sheet's whole rectangle, however few cells are filled."""
    largest = 0
    with suppress(zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError):
        archive = zipfile.ZipFile(BytesIO(content))
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and (
                last := _LAST_CELL.search(archive.open(member).read(_SHEET_START))
            ):
                columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last[1])))
                largest = max(largest, columns * int(last[2]))
    if largest > MOST_SHEET_CELLS:
        raise InputError(
            f"A sheet of {name} spans {largest:,} cells, and the limit is {MOST_SHEET_CELLS:,}. "
            "Delete any stray cell far from the table, or save the sheet as CSV."
        )


def _table(cells: pl.DataFrame, name: str, options: Options) -> FrameTable:
    head = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    heading, skip = find_heading(head, name, options)
    data = pl.DataFrame([column.alias(title) for column, title in zip(cells, heading["columns"], strict=False)])
    return FrameTable(name=name, kind="Excel", data=data.slice(skip), lines=range(skip + 1, len(cells) + 1), **heading)
