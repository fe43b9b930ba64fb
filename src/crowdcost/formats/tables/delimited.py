"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.faults import LONGEST_CELL, at
from crowdcost.formats.options import Options
from crowdcost.formats.output.spreadsheets import restored
from crowdcost.formats.tables.headers import HEAD_ROWS, find_heading
from crowdcost.formats.tables.table import RawTable

SEPARATOR_LINE = re.compile(r"sep=([,;\t|])(?:\r\n|\r|\n)")  # At the top of a file, it tells Excel the separator.
_SEPARATORS = [",", ";", "\t", "|"]
# Characters. The library's time grows with the square of a cell's length.
_SNIFFED = 4_000
_SLOW_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class _DelimitedText:
    """UTF-8 text, in a file or in memory."""

    source: Path | bytes
    name: str
    separator: str = ","
    spaced: bool = False

    def lines(self) -> Generator[str, None, None]:
        raw = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")
        with io.TextIOWrapper(raw, encoding="utf-8-sig", newline="") as text:
            try:
                yield from text
            except UnicodeError:
                raise InputError(f"{self.name} is not UTF-8 throughout. Name its encoding with --encoding.") from None

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line on which it starts."""
        csv.field_size_limit(max(LONGEST_CELL, csv.field_size_limit()))
        with closing(self.lines()) as lines:
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=True)
            line = 1
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                if "limit" in str(error):
                    cause = f"a cell is longer than the limit of {LONGEST_CELL:,} characters, or its quote never closes"
                elif "end of data" in str(error):
                    cause = "a quote opens and never closes. Was the file cut short?"
                else:
                    cause = 'text follows a closing quote. A quote inside a quoted cell is written twice ("")'
                raise InputError(f"{self.name}, line {line}: {cause}{'' if cause.endswith('?') else '.'}") from None


@dataclass(eq=False, kw_only=True)
class DelimitedTable(RawTable):
    """`skip` counts the records before the data, which take `skip_lines` lines."""

    text: _DelimitedText
    skip: int
    skip_lines: int
    regular: bool

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for batch in self._batches(columns):
            yield pl.DataFrame([restored(column) for column in batch])

    def _batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        done = 0
        if self.regular:
            # polars stops at a long row or a bare quote, and does not say where.
            with suppress(pl.exceptions.PolarsError):
                for batch in self._quick_batches(columns):
                    done += len(batch)
                    yield batch
                return
        yield from self._careful_batches(columns, done)

    def numbers(self, rows: list[int]) -> tuple[str, Sequence[int]]:
        records = islice(self.text.records(), self.skip, self.skip + max(rows) + 1)
        wanted = set(rows)
        return "line", [line for row, (line, _) in enumerate(records) if row in wanted]

    def _quick_batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        rows = pl.scan_csv(
            self.text.source,
            has_header=False,
            separator=self.text.separator,
            skip_lines=self.skip_lines,
            schema={str(position): pl.String for position in range(len(self.columns))},
            missing_columns="insert",
            raise_if_empty=False,
            glob=False,
        )
        positions = self._positions(columns)
        # Every column is parsed: asked for only some, polars overlooks long rows and lets bare quotes swallow lines.
        small = isinstance(self.text.source, bytes) and len(self.text.source) < 50_000_000
        for batch in [rows.collect()] if small else rows.collect_batches(chunk_size=500_000):
            if any(column.str.len_bytes().gt(LONGEST_CELL).any() for column in batch):
                raise pl.exceptions.ComputeError("A cell may be past the limit.")
            yield pl.DataFrame({column: batch.to_series(position) for column, position in positions.items()})

    def _careful_batches(self, columns: Sequence[str], done: int) -> Iterator[pl.DataFrame]:
        width, positions = len(self.columns), self._positions(columns)
        records = islice(self.text.records(), self.skip + done, None)
        long_lines = []
        while batch := list(islice(records, _SLOW_BATCH_CELLS // max(width, 1))):
            long_lines += [line for line, cells in batch if len(cells) > width and "".join(cells[width:]).strip()]
            yield pl.DataFrame(
                pl.Series(column, [cells[at] or None if at < len(cells) else None for _, cells in batch], pl.String)
                for column, at in positions.items()
            )
        if long_lines:
            raise InputError(
                f"{self.name}, {at('line', long_lines)}: more cells than the {width:,} columns. Put quotes around "
                f"text that holds {self.text.separator!r}, or name the right separator with --separator."
            )

    def _positions(self, columns: Sequence[str]) -> dict[str, int]:
        everywhere = {column: position for position, column in enumerate(self.columns)}
        return {column: everywhere[column] for column in columns}


def delimited_table(source: Path | bytes, name: str, options: Options) -> DelimitedTable:
    """`source` holds UTF-8."""
    lines = list(islice(_DelimitedText(source, name).lines(), HEAD_ROWS))
    stated = SEPARATOR_LINE.match(lines[0]) if lines else None
    separator = options.separator or (stated[1] if stated else _separator(lines))
    # As in `a, "b"`, where the space belongs to the separator.
    spaced = sum(0 < line.count(separator) == line.count(f"{separator} ") for line in lines) > len(lines) / 2
    text = _DelimitedText(source, name, separator, spaced)
    head = list(islice(text.records(), HEAD_ROWS))
    if stated:
        head[0] = (1, [])
    heading, skip = find_heading([cells for _, cells in head], name, options)
    has_rows = skip < len(head)
    return DelimitedTable(
        name=name,
        kind="TSV" if separator == "\t" else "CSV",
        **heading,
        text=text,
        skip=skip,
        skip_lines=head[skip][0] - 1 if has_rows else 0,
        regular=has_rows and not spaced and not any(line.endswith("\r") for line in lines),
    )


def _separator(lines: list[str]) -> str:
    sample = "".join(lines)[:_SNIFFED].replace("\0", "")  # The library refuses a null character.
    if set(sample).intersection(_SEPARATORS) <= {","}:
        return ","  # The library takes 0.2 s to import.
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","  # A single column has none.
