"""What a plan says of sources that have their own prices."""

import numpy as np

from crowdcost.core.phrases import counted, percent, share
from crowdcost.core.sources import PriceList
from crowdcost.formats.faults import listed
from crowdcost.planning.options import Option, expert_tasks
from crowdcost.planning.pilots import PricedPilot
from crowdcost.planning.terms import Terms
from crowdcost.policy.source_model import records_on
from crowdcost.report.text.assumptions import unused_answers
from crowdcost.report.text.bills import itemised, unit_price
from crowdcost.report.text.plan_figures import expert_part
from crowdcost.report.view import Table

AS_IN_THE_PILOT = (
    "Each source will answer as it did in the pilot: the same model and prompt, or workers like the pilot's. "
    "Errors were measured on gold tasks that had no part in deciding how far to trust each source."
)
ASKED = "asked about"
_LEFT_OUT = "left out"
_NEARLY_ALL = 0.9
_USUAL_GOLD = 100


def table(pilot: PricedPilot, terms: Terms, option: Option) -> Table:
    """Cheapest first, with each source's accuracy over all the questions, and what the `option` buys from it."""
    assert terms.prices
    prices, currency, rows, costs = terms.prices, terms.currency, [], []
    accuracy = np.mean([records_on(gold, prices).accuracy for gold in pilot.votes.values()], axis=0)
    for code in np.argsort(prices.price, kind="stable").tolist():
        name, price = prices.names[code], float(prices.price[code]) * terms.label_price
        shares = [ask.share for ask in option.asks if ask.source == name]
        right = "unknown" if np.isnan(accuracy[code]) else percent(accuracy[code])
        rows.append([name, unit_price(price, currency), right, " + ".join(map(share, shares)) or _LEFT_OUT])
        costs.append(sum(shares) * terms.tasks * price)
    if experts := expert_tasks(option.expert_share, terms.tasks):
        rows.append(["experts", unit_price(terms.expert_price or 0, currency), "", expert_part(option.expert_share)])
        costs.append(experts * (terms.expert_price or 0))
    amounts, total = itemised(costs, currency)
    rows = [[*row, "" if row[-1] == _LEFT_OUT else amount] for row, amount in zip(rows, amounts, strict=True)]
    if np.count_nonzero(costs) > 1:
        rows.append(["in all", "", "", "", total])
    columns = ["source", "price with the fee" if terms.fee else "price", "right on gold", ASKED, "cost"]
    return Table(columns, rows, columns[1:])


def basis(pilot: PricedPilot, question: str, prices: PriceList) -> str:
    gold, confidence = pilot.votes[question], ""
    if gold.confidence is not None and (scored := prices.source[gold.worker[~np.isnan(gold.confidence)]]).size:
        confidence = (
            f" The gold also showed how far to trust the confidence that {counted(len(set(scored)), 'source')} stated."
        )
    elif pilot.labels._by_question[question].confidence is not None:
        confidence = " No gold task has a confidence, so none is used."
    return (
        f"Based on {counted(gold.tasks, 'gold task')} with {counted(len(gold.label), 'label')} from "
        f"{counted(len(prices.names), 'source')}.{confidence}"
    )


def warnings(pilot: PricedPilot, question: str, prices: PriceList) -> list[str]:
    gold, labels = pilot.votes[question], pilot.labels._by_question[question]
    found = unused_answers(labels._votes, labels._origin.test_questions)
    if gold.tasks < _USUAL_GOLD:
        found.append(f"With only {counted(gold.tasks, 'gold task')}, few sources can show their worth; 300 is usual.")
    answered = records_on(gold, prices).answered
    if rare := [name for name, part in zip(prices.names, answered, strict=True) if part < _NEARLY_ALL]:
        found.append(
            f"Under {share(_NEARLY_ALL)} of the gold tasks have a label from {listed(rare)}. The plan takes a source "
            "to decline the tasks that it lacks, so ask every source about the whole pilot."
        )
    return found
