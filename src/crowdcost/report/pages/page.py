"""One self-contained HTML file from a template."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crowdcost.core import phrases
from crowdcost.core.errors import InputError
from crowdcost.formats.output.writing import PathLike, check_output, whole_file
from crowdcost.report.markup import least_width, table_html, words_html
from crowdcost.report.pages.hints import without_hints

_SUFFIXES = (".html", ".htm")


def check_page(path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path before any long work. The suffix also protects inputs that the caller does not know of."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A report needs the name of a file, such as 'plan.html', not {path!r}.")
    if check_output(path, inputs=inputs).suffix.lower() not in _SUFFIXES:
        link = " So must the name of the file that a link leads to." if Path(path).is_symlink() else ""
        raise InputError(f"Cannot write {path}: a report is a web page, and its name must end in .html.{link}")


def write_page(path: PathLike, html: str) -> None:
    with whole_file(path) as temporary:
        temporary.write_text(html, encoding="utf-8", newline="\n")


def render(template: str, **context: Any) -> str:
    today = datetime.now(UTC).date().isoformat()  # The clock of a job's ledger, whose dates stand on the same page.
    return _environment().get_template(template).render(today=today, **context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crowdcost.report.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Escaping leaves control characters, which could reorder or hide the text around a user's label.
        finalize=lambda value: phrases.printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        {name: getattr(phrases, name) for name in ("counted", "estimate", "money", "percent", "share")}
    )
    environment.globals.update(
        words=lambda text: Markup(words_html(without_hints(text))),
        command=lambda text: Markup(words_html(text)),
        table=lambda rows: Markup(table_html(rows)),
        least_width=least_width,
    )
    return environment
