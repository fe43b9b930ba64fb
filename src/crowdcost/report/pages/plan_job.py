"""What a plan's page shows of the job with proof: its quote, the quotes for other targets, and how to start it."""

from collections.abc import Sequence
from typing import Any

from crowdcost.core.phrases import money
from crowdcost.planning.nearby_quotes import NearbyQuote
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.quoting import JobQuote
from crowdcost.planning.terms import Terms
from crowdcost.report.charts.plan import JOB_NAME, quote_chart
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text.plan_cautions import quote_caution
from crowdcost.report.text.plan_figures import asked, capitalised
from crowdcost.report.text.plan_files import PilotFiles
from crowdcost.report.text.plan_steps import SET_UP, init_command
from crowdcost.report.view import Table


def quoted_job(facts: PlanFacts, files: PilotFiles, nearby: Sequence[NearbyQuote]) -> dict[str, Any] | None:
    """None if the plan has no quote."""
    quote, terms = facts.quote, facts.terms
    if quote is None:
        return None
    own = next(place for place, one in enumerate(nearby) if one.factor == 1)
    return {
        "name": JOB_NAME,
        "quote": quote,
        "sentence": plan_text.quoted(quote, terms),
        "caution": quote_caution(facts),
        "proves": capitalised(asked(terms)),
        "cost": _amount(quote.cost, terms),
        "cost_range": _cost_range(quote, terms),
        "chart": quote_chart(nearby, own) if len(nearby) > 1 else None,
        "table": _nearby_table(nearby, own),
        "set_up": SET_UP,
        "command": init_command(terms, files),
    }


def _nearby_table(nearby: Sequence[NearbyQuote], own: int) -> Table:
    """The chart's figures. The plan's own are in row `own`."""
    rows = [
        [*_target_cells(one), _amount(one.quote.cost, one.terms), _cost_range(one.quote, one.terms)] for one in nearby
    ]
    names = ["mistakes allowed", "targets"] if nearby[own].terms.has_several_targets else ["target"]
    return Table([*names, "cost", "range"], rows, ["cost", "range"], marked=own)


def _target_cells(one: NearbyQuote) -> list[str]:
    if not one.terms.has_several_targets:
        return [asked(one.terms)]
    return ["as in this plan" if one.factor == 1 else f"{one.factor:g} times", asked(one.terms)]


def _cost_range(quote: JobQuote, terms: Terms) -> str:
    """With spaces, so that it can break in a narrow column."""
    return "" if quote.low == quote.high else f"{_amount(quote.low, terms)} to {_amount(quote.high, terms)}"


def _amount(cost: float, terms: Terms) -> str:
    return money(round(cost, 2), terms.currency)
