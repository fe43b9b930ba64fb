"""A view as an HTML fragment, for notebooks and pages."""

import html

from crowdcost.core.phrases import printable
from crowdcost.report.view import Block, Bullets, Commands, Table, View


def to_html(view: View) -> str:
    headline = "".join(f"<p><strong>{_escape(sentence)}</strong></p>" for sentence in view.headline)
    # The classes stop a notebook from typesetting the text between two prices as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{headline}{"".join(map(_block, view.blocks))}</div>'


def _block(block: Block) -> str:
    if isinstance(block, Table):
        return table_html(block)
    if isinstance(block, Bullets):
        items = "".join(f"<li>{_escape(item)}</li>" for item in block.items)
        return f"<h3>{_escape(block.title)}</h3><ul>{items}</ul>" if items else ""
    if isinstance(block, Commands):
        items = "".join(
            f"<li>{_escape(action)}{f'<pre><code>{_escape(command)}</code></pre>' if command else ''}</li>"
            for action, command in block.steps
        )
        return f"<h3>{_escape(block.title)}</h3><ol>{items}</ol>" if items else ""
    return f"<p>{_escape(block)}</p>"


def table_html(table: Table) -> str:
    # A notebook has no style sheet of ours.
    aligned = [f' style="text-align:{"right" if name in table.numeric else "left"}"' for name in table.columns]
    head = "".join(
        f'<th scope="col"{style}>{_escape(name)}</th>' for name, style in zip(table.columns, aligned, strict=True)
    )
    body = ""
    for index, row in enumerate(table.rows):
        cells = "".join(
            f'<td data-column="{_escape(name)}"{style}>{words_html(cell)}</td>'
            for name, cell, style in zip(table.columns, row, aligned, strict=True)
        )
        body += (
            f'<tr class="marked" style="font-weight:600">{cells}</tr>' if index == table.marked else f"<tr>{cells}</tr>"
        )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def least_width(table: Table) -> int:
    """In characters, with the space between columns, if lines break between words but not in a cell of figures."""
    width = 0
    for name, *cells in zip(table.columns, *table.rows, strict=True):
        unbroken = cells if name in table.numeric else " ".join(cells).split()
        width += 2 + max(map(len, [*name.split(), *unbroken]), default=0)
    return width


def words_html(text: str) -> str:
    """On a page, lines break between words, and not at the hyphen of a flag or a range."""
    return " ".join(f'<span class="word">{word}</span>' if "-" in word else word for word in _escape(text).split(" "))


def _escape(text: str) -> str:
    return html.escape(printable(text))
