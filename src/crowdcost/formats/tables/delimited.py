"""CSV, TSV and their kin.

polars is the only parser. It takes standard CSV (RFC 4180), so text that was typed by hand is first made standard.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.faults import LONGEST_CELL
from crowdcost.formats.options import Options
from crowdcost.formats.output.spreadsheets import unescape_formulas
from crowdcost.formats.tables.files import TextFile, decode
from crowdcost.formats.tables.headers import HEAD_ROWS, check_width, find_heading
from crowdcost.formats.tables.table import RawTable, filled_rows

SEPARATOR_LINE = re.compile(r"sep=([,;\t|])(?:\r\n|\r|\n)")  # At the top of a file, it tells Excel the separator.
_SEPARATORS = [",", ";", "\t", "|"]
_NO_SEPARATOR = "\x1f"  # A control character, for text that is all one column.
_SNIFFED = 4_000  # Characters. The library's time grows with the square of a cell's length.
_SPARE_COLUMNS = 2  # For a later row that ends in needless separators.
_BATCH_ROWS = 500_000
_SCANNED_BYTES = 1_000_000  # At a time, so that the scan for quotes stays in the cache.
_SMALL_BYTES = 50_000_000  # Below this, batches cost more time than they save memory.

_LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n|\Z)")
_QUOTED = re.compile(r'"[^"]*+"')
# A line that starts with a quoted cell, and any needless separators that end it.
_COMMAS_AFTER_QUOTED = re.compile(rf"(?<![^\r\n])((?:{_QUOTED.pattern})++)(?:,++(?![^\r\n]))?")
_UNCLOSED = re.compile(r'(?<!\w)"(?:[^"]++|"")*+\Z')
_RECORD = re.compile(rf'(?!\Z)(?:[^"\n]++|{_QUOTED.pattern})*+\n?')  # In standard CSV.


@dataclass(frozen=True)
class Dialect:
    """`is_spaced` is for `a, "b"`, where the space belongs to the separator. Old Macs end lines in a lone return."""

    separator: str
    is_spaced: bool = False
    has_lone_returns: bool = False


@dataclass(eq=False, kw_only=True)
class DelimitedTable(RawTable):
    """`source` is standard CSV in UTF-8. `head` has its first records, of which `skip` come before the data."""

    source: Path | bytes
    dialect: Dialect
    head: list[list[str]]
    skip: int

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        position = {column: place for place, column in enumerate(self.columns)}
        done = 0
        for records in self._records(self.skip):
            self._check_sizes(records, done)
            done += len(records)
            yield pl.DataFrame({column: unescape_formulas(records.to_series(position[column])) for column in columns})

    def numbers(self, rows: list[int]) -> tuple[str, Sequence[int]]:
        """A record takes one line, and one more for each line break inside its cells."""
        heights = [np.ones(1, np.int64)]  # Lines count from 1.
        for records in self._records(0):
            breaks = records.select(pl.all().str.count_matches("\n", literal=True)).sum_horizontal()
            heights.append(breaks.to_numpy() + 1)
            if sum(map(len, heights)) > self.skip + max(rows):
                break
        first_lines = np.cumsum(np.concatenate(heights))
        return "line", first_lines[self.skip + np.array(rows)].tolist()

    @property
    def _is_small(self) -> bool:
        return isinstance(self.source, bytes) and len(self.source) < _SMALL_BYTES

    @property
    def _width(self) -> int:
        """The most cells that a record can have. Spare ones cost time, and nobody types in a large file."""
        return max(map(len, self.head), default=1) + (_SPARE_COLUMNS if self._is_small else 0)

    def _records(self, skip: int) -> Iterator[pl.DataFrame]:
        """Every column is parsed: asked for only some, polars overlooks long rows and stray quotes."""
        records = _scan(self.source, self.dialect, self._width).slice(skip)
        try:
            if self._is_small:
                yield records.collect()
            else:
                yield from records.collect_batches(chunk_size=_BATCH_ROWS)
        except pl.exceptions.PolarsError as error:
            raise self._explained(error) from None

    def _check_sizes(self, records: pl.DataFrame, done: int) -> None:
        if len(rows := np.flatnonzero(filled_rows(records[:, len(self.columns) :]))):
            raise self._too_many_cells(self.place(done + rows))
        for column in records:
            if column.str.len_bytes().gt(LONGEST_CELL).any():  # Bytes are far quicker to count than characters.
                rows = column.str.len_chars().gt(LONGEST_CELL).arg_true().to_numpy().astype(np.intp)
                if len(rows):
                    raise InputError(
                        f"{self.place(done + rows)}: a cell is longer than the limit of {LONGEST_CELL:,} characters."
                    )

    def _too_many_cells(self, place: str) -> InputError:
        return InputError(
            f"{place}: more cells than the {len(self.columns):,} columns. Put quotes around text that holds "
            f"{self.dialect.separator!r}, or name the right separator with --separator."
        )

    def _explained(self, error: Exception) -> InputError:
        """polars does not say on which line it stopped."""
        content = self.source if isinstance(self.source, bytes) else self.source.read_bytes()
        text, _ = decode(content, self.name, "utf-8")
        if (stray := _stray_quote(text, 0, self.dialect)) is not None:
            return _quote_fault(text, stray, self.name)
        for record in _RECORD.finditer(text):
            if _cell_count(record[0], self.dialect) > self._width:
                return self._too_many_cells(_place(text, record.start(), self.name))
        return InputError(f"{self.name} cannot be read as CSV: {str(error).splitlines()[0]}")


def delimited_table(file: TextFile, options: Options) -> DelimitedTable:
    dialect = _dialect(file.head, options.separator)
    source: Path | bytes
    if file.large and _is_standard(file.large, dialect):
        text, source = _with_quote_closed(file.head), file.large
    else:
        text = _standard(file.whole(), dialect, file.name)
        source = text.encode()
    head = _split(text, dialect, file.name, most=HEAD_ROWS)
    if SEPARATOR_LINE.match(text):
        head[0] = []
    heading, skip = find_heading(head, file.name, options)
    heading["columns"] = unescape_formulas(pl.Series(heading["columns"], dtype=pl.String)).to_list()
    kind = "TSV" if dialect.separator == "\t" else "CSV"
    return DelimitedTable(name=file.name, kind=kind, **heading, source=source, dialect=dialect, head=head, skip=skip)


def all_rows(file: TextFile) -> list[list[str]]:
    """The cells of a small file, with no search for a title or a header."""
    dialect = _dialect(file.head, None)
    text = _standard(file.whole(), dialect, file.name)
    rows = _split(text, dialect, file.name)
    return rows[1:] if SEPARATOR_LINE.match(text) else rows


def single_column(file: TextFile) -> pl.Series:
    """A CSV file of one column. A text that was typed without quotes keeps its commas."""
    dialect = _dialect(file.head, _NO_SEPARATOR)
    text = _COMMAS_AFTER_QUOTED.sub(r"\1", file.whole().replace(_NO_SEPARATOR, " "))
    text = _standard(text, dialect, file.name)
    cells = _scan(text.encode(), dialect, 1).collect().to_series()
    cells = unescape_formulas(cells).str.replace(r"^,+$", "")  # A spreadsheet's empty row.
    return cells[1:] if SEPARATOR_LINE.match(text) else cells


def _scan(source: Path | bytes, dialect: Dialect, width: int) -> pl.LazyFrame:
    return pl.scan_csv(
        source,
        has_header=False,
        separator=dialect.separator,
        schema={str(position): pl.String for position in range(width)},
        missing_columns="insert",
        raise_if_empty=False,
        glob=False,
    )


def _split(text: str, dialect: Dialect, name: str, most: int | None = None) -> list[list[str]]:
    """The first records of standard CSV, each with as many cells as it has."""
    records = [record[0] for record in islice(_RECORD.finditer(text), most)]
    widths = [_cell_count(record, dialect) for record in records]
    width = max(widths, default=1)
    check_width(width, name)
    # polars loses a last line that is blank and has no end.
    rows = _scan("".join([*records, "\n"]).encode(), dialect, width).collect().rows()
    return [[cell or "" for cell in row[:own_width]] for row, own_width in zip(rows, widths, strict=False)]


def _cell_count(record: str, dialect: Dialect) -> int:
    return _QUOTED.sub("", record).count(dialect.separator) + 1


def _dialect(text: str, stated_separator: str | None) -> Dialect:
    lines = [line[0] for line in islice(_LINE.finditer(text), HEAD_ROWS) if line[0]]
    if stated_separator:
        separator = stated_separator
    elif separator_line := SEPARATOR_LINE.match(text):
        separator = separator_line[1]
    else:
        separator = _sniffed_separator("".join(lines)[:_SNIFFED])
    spaced_lines = sum(0 < line.count(separator) == line.count(f"{separator} ") for line in lines)
    return Dialect(
        separator,
        is_spaced=spaced_lines > len(lines) / 2,
        has_lone_returns=any(line.endswith("\r") for line in lines),
    )


def _sniffed_separator(sample: str) -> str:
    if set(sample).intersection(_SEPARATORS) <= {","}:
        return ","  # The library takes 0.2 s to import.
    from clevercsv import Detector

    dialect = Detector().detect(sample.replace("\0", ""), delimiters=_SEPARATORS)  # It refuses a null character.
    return dialect.delimiter if dialect and dialect.delimiter else ","  # A single column has none.


def _is_standard(path: Path, dialect: Dialect) -> bool:
    """Whether polars can read a large file as it is. It would drop some stray quotes without a word.

    Quotes open and close by turns. Each must have the edge of its cell, or another quote, on its outer side.
    """
    if dialect.is_spaced or dialect.has_lone_returns:
        return False
    content = np.asarray(np.memmap(path, mode="r"))
    if content[: len(BOM_UTF8)].tobytes() == BOM_UTF8:
        content = content[len(BOM_UTF8) :]
    is_edge = np.isin(np.arange(256), list(f'{dialect.separator}\r\n"'.encode()))
    seen = 0
    for start in range(0, len(content), _SCANNED_BYTES):
        quotes = start + np.flatnonzero(content[start : start + _SCANNED_BYTES] == ord('"'))
        opening, closing = quotes[seen % 2 :: 2], quotes[(seen + 1) % 2 :: 2]
        # At either end of the file, the clip makes a quote its own neighbour.
        if not all(is_edge[content.take(outer, mode="clip")].all() for outer in (opening - 1, closing + 1)):
            return False
        seen += len(quotes)
    return seen % 2 == 0


def _with_quote_closed(start: str) -> str:
    """The start of a file may end inside a quoted cell."""
    return f'{start}"' if start.count('"') % 2 else start


def _standard(text: str, dialect: Dialect, name: str) -> str:
    """Standard CSV with the same cells on the same lines."""
    text = _with_standard_quotes(text, dialect, name)
    # Each pattern matches quoted text first, and puts it back as it was.
    if dialect.is_spaced:
        text = re.sub(rf"({_QUOTED.pattern})|(?<![^{re.escape(dialect.separator)}\r\n]) +", r"\1", text)
    if dialect.has_lone_returns:
        text = re.sub(rf"({_QUOTED.pattern})|\r\n?", lambda found: found[1] or "\n", text)
    return text


def _with_standard_quotes(text: str, dialect: Dialect, name: str) -> str:
    """Put quotes around each cell such as `5" disk`, whose quote is part of its text."""
    cell_ends = f"{dialect.separator}\r\n"
    rest_of_cell = re.compile(f"[^{re.escape(cell_ends)}]*")
    pieces, done = [], 0
    while (stray := _stray_quote(text, done, dialect)) is not None:
        start = max(done, *(text.rfind(end, done, stray) + 1 for end in cell_ends))
        cell = next(rest_of_cell.finditer(text, start))[0]
        content = cell.lstrip(" ") if dialect.is_spaced else cell
        if content.startswith('"'):
            raise _quote_fault(text, stray, name)
        pieces += [text[done:start], '"', content.replace('"', '""'), '"']
        done = start + len(cell)
    return "".join([*pieces, text[done:]])


def _stray_quote(text: str, start: int, dialect: Dialect) -> int | None:
    """The place of the next quote that is not part of a properly quoted cell."""
    inside_cell = rf"[^{re.escape(dialect.separator)}\r\n]"
    spaces = " *+" if dialect.is_spaced else ""
    unquoted = r'(?:[^" ]++| ++(?!"))*+' if dialect.is_spaced else '[^"]*+'
    quoted_cell = rf"(?<!{inside_cell}){spaces}(?:{_QUOTED.pattern})++(?!{inside_cell})"
    sound = next(re.compile(f"{unquoted}(?:{quoted_cell}{unquoted})*+").finditer(text, start))
    return text.index('"', sound.end()) if sound.end() < len(text) else None


def _quote_fault(text: str, stray: int, name: str) -> InputError:
    if _UNCLOSED.match(text, stray):
        cause = "a quote opens and never closes. Was the file cut short?"
    else:
        cause = 'a quote is out of place. Put quotes around the whole cell, and write any inside it twice ("").'
    return InputError(f"{_place(text, stray, name)}: {cause}")


def _place(text: str, position: int, name: str) -> str:
    line_ends = text.count("\n", 0, position) or text.count("\r", 0, position)
    return f"{name}, line {line_ends + 1}"
