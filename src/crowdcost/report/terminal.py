"""A view as plain text."""

import io
import shutil
import sys
import textwrap

import rich.table
from rich.console import Console
from rich.text import Text

from crowdcost.core.phrases import printable
from crowdcost.report.view import Block, Bullets, Commands, Table, View

_WIDEST = 110


def to_text(view: View) -> str:
    width = max(40, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST))
    headline = [_wrap(sentence, width) for sentence in view.headline]
    parts = [headline, *(_lines(block, width) for block in view.blocks)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _lines(block: Block, width: int) -> list[str]:
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Bullets):
        items = [_wrap(item, width, "- ") for item in block.items]
        return [printable(block.title), *items] if items else []
    if isinstance(block, Commands):
        lines = []
        for number, (action, command) in enumerate(block.steps, 1):
            lines.append(_wrap(action, width, f"{number}. "))
            if command:
                lines.append(f"     {printable(command)}")
        return [printable(block.title), *lines] if lines else []
    return [_wrap(block, width)]


def _wrap(text: str, width: int, marker: str = "") -> str:
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=marker,
        subsequent_indent=" " * len(marker),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(table: Table) -> list[str]:
    grid = rich.table.Table.grid(padding=(0, 3))
    for name in table.columns:
        grid.add_column(justify="right" if name in table.numeric else "left", no_wrap=True)
    for row in (table.columns, *table.rows):
        grid.add_row(*(Text(printable(cell)) for cell in row))
    # Wide enough that no cell is ever cut short.
    console = Console(file=io.StringIO(), width=sys.maxsize, force_jupyter=False)
    lines = ["".join(segment.text for segment in line) for line in console.render_lines(grid, pad=False)]
    return [f"{'>' if index == table.marked else ' '} {line}".rstrip() for index, line in enumerate(lines, -1)]
