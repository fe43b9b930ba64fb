"""The figures that a reader can change on a plan's page, and what the page says when it has no answer."""

import math
from dataclasses import dataclass
from decimal import Decimal

from crowdcost.core.phrases import plain_number, printable
from crowdcost.planning.planner import PlanFacts
from crowdcost.policy.strategies import EXPERT_STRATEGIES
from crowdcost.report.charts.chart import round_values
from crowdcost.report.text.phrasebook import Phrasebook

_LARGEST = 10**15

REFUSALS: Phrasebook = {
    "refusal": [
        ({"lacking": "size"}, "This page holds the forecasts for a job of exactly {tasks}."),
        ({"lacking": "overlap"}, "These figures need more labels per task than this page holds."),
    ],
    "referral": [({"lacking": lacking}, "For the answer, run:") for lacking in ("size", "overlap")],
    "referred_to": [({"lacking": lacking}, "{rerun}") for lacking in ("size", "overlap")],
}


@dataclass(frozen=True)
class Field:
    """A number from `least` to `most`, or nothing if `optional`. `typed` is the plan's `value` as one would type it."""

    name: str
    label: str
    value: float | None
    typed: str
    complaint: str
    least: float = 0
    most: float = _LARGEST
    optional: bool = False


def form_fields(facts: PlanFacts) -> list[Field]:
    """The target or the budget comes first. Several targets have no field: the options were balanced for them.

    A budget for named questions has no form. Any row of the table could win, and each would need words of its own.
    """
    terms = facts.terms
    if terms.has_named_questions and terms.budget is not None:
        return []
    unit = f" ({printable(terms.currency)})" if terms.currency else ""

    def amount(name: str, label: str, subject: str, example: str, *, optional: bool = False) -> Field:
        value = getattr(terms, name)
        digits = "" if value is None else f"{Decimal(plain_number(value)):,f}"
        complaint = f"{subject} must be a number from 0 to {_LARGEST:,}, such as {example}."
        typed = f"{digits}0" if digits[-2:-1] == "." else digits
        return Field(name, label + unit, value, typed, complaint, optional=optional)

    fields = []
    if terms.limit is None:
        fields.append(amount("budget", "Budget", "The budget", "15,000"))
    elif terms.measure == "cost":
        complaint = "The target must be a mean cost per task below that of the dearest mistake."
        typed, most = plain_number(terms.limit), math.nextafter(terms.targets.unit, 0)
        fields.append(Field("target_error", "Target mean cost", terms.limit, typed, complaint, most=most))
    elif terms.measure == "error":
        complaint = "The target error must be a percentage from 0 to below 100, such as 12."
        typed, most = plain_number(terms.limit, shift=2), math.nextafter(1, 0)
        fields.append(Field("target_error", "Target error (%)", terms.limit, typed, complaint, most=most))
    complaint = f"The number of tasks must be a whole number from 1 to {_LARGEST:,}, such as 50,000."
    fields.append(Field("tasks", "Tasks", terms.tasks, f"{terms.tasks:,}", complaint, least=1))
    if not terms.prices:
        fields.append(amount("price", "Per crowd label", "The price of a crowd label", "0.05"))
    has_other_options = any(option.strategy not in EXPERT_STRATEGIES for option in facts.advice.options)
    optional = has_other_options and terms.max_expert_tasks is None
    return [
        *fields,
        amount("expert_price", "Per expert label", "The price of an expert label", "0.60", optional=optional),
    ]


def slider(facts: PlanFacts) -> dict[str, str]:
    """Wide enough to pass from what nothing reaches to what is cheap."""
    terms = facts.terms
    if terms.targets.error is None:
        value, top = terms.budget or 0, 2 * max(terms.budget or 0, facts.advice.nearest.cost) or 100
        step = round_values(0, top, 200)[1]
    elif terms.targets.measure == "cost":
        value = terms.targets.error
        top = min(0.95 * terms.targets.unit, max(2 * value, 1.25 * facts.advice.crowd.high))
        step = round_values(0, top, 200)[1]
    else:
        value = 100 * terms.targets.error
        top = min(95, 5 * math.ceil(max(2 * value, 125 * facts.advice.crowd.high, 5) / 5))
        step = 0.5 if top > 10 else 0.1
    return {name: f"{number:.12g}" for name, number in {"min": step, "max": top, "step": step, "value": value}.items()}
