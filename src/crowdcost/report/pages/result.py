"""A page of a result's sentences, then sections with charts and tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crowdcost.planning.options import Verdict
from crowdcost.report.charts.chart import Chart
from crowdcost.report.pages.page import render
from crowdcost.report.view import Bullets, Table, View


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    charts: Sequence[Chart] = ()
    table: Table | None = None
    shell_line: str = ""


def result_page(
    title: str,
    summary: str,
    view: View,
    sections: Sequence[Section],
    *,
    tone: Verdict | None,
    glossary: str,
    figures: Mapping[str, object] | None = None,
) -> str:
    """The view gives the headline and the closing lists; its tables belong in `sections`.

    `figures` are embedded as JSON, for programs.
    """
    lists = [block for block in view.blocks if isinstance(block, Bullets) and block.items]
    return render(
        "result.html",
        heading=title,
        summary=summary,
        headline=view.headline,
        tone=tone or "",
        glossary=glossary,
        sections=sections,
        lists=lists,
        figures=figures,
    )


def tables_of(view: View) -> list[Table]:
    return [block for block in view.blocks if isinstance(block, Table)]
