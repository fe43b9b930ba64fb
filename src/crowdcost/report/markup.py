"""A view as an HTML fragment, for notebooks and pages."""

from html import escape

from crowdcost.report.view import Block, Bullets, Commands, Table, View


def to_html(view: View) -> str:
    headline = "".join(f"<p><strong>{escape(sentence)}</strong></p>" for sentence in view.headline)
    # The classes stop a notebook from typesetting the text between two prices as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{headline}{"".join(map(block_html, view.blocks))}</div>'


def block_html(block: Block) -> str:
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Bullets):
        items = "".join(f"<li>{escape(item)}</li>" for item in block.items)
        return f"<h3>{escape(block.title)}</h3><ul>{items}</ul>" if items else ""
    if isinstance(block, Commands):
        items = "".join(
            f"<li>{escape(action)}{f'<pre><code>{escape(command)}</code></pre>' if command else ''}</li>"
            for action, command in block.steps
        )
        return f"<h3>{escape(block.title)}</h3><ol>{items}</ol>" if items else ""
    return f"<p>{escape(block)}</p>"


def _table(table: Table) -> str:
    styles = [f'style="text-align:{"right" if name in table.numeric else "left"}"' for name in table.columns]
    head = "".join(
        f'<th scope="col" {style}>{escape(name)}</th>' for name, style in zip(table.columns, styles, strict=True)
    )
    body = ""
    for index, row in enumerate(table.rows):
        cells = "".join(f"<td {style}>{escape(cell)}</td>" for cell, style in zip(row, styles, strict=True))
        body += f'<tr style="font-weight:bold">{cells}</tr>' if index == table.marked else f"<tr>{cells}</tr>"
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
