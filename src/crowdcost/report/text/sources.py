"""What a plan says of sources that have their own prices."""

import numpy as np

from crowdcost.core.labels import Votes
from crowdcost.core.phrases import counted, money, percent, share
from crowdcost.core.sources import PriceList
from crowdcost.formats.faults import listed
from crowdcost.planning.options import Option
from crowdcost.planning.terms import Terms
from crowdcost.policy.trust import records_on
from crowdcost.report.plan_facts import SourceEvidence
from crowdcost.report.text.assumptions import forecast_assumptions, unused_answers
from crowdcost.report.view import Table

_NEARLY_ALL = 0.9
_USUAL_GOLD = 100


def table(gold: Votes, terms: Terms, currency: str, option: Option | None = None) -> Table:
    """Cheapest first. With an `option`, also what it buys from each."""
    assert terms.prices
    prices, accuracy, rows = terms.prices, records_on(gold, terms.prices).accuracy, []
    for code in np.argsort(prices.price, kind="stable").tolist():
        name, price = prices.names[code], float(prices.price[code])
        rows.append([name, money(price, currency), "unknown" if np.isnan(accuracy[code]) else percent(accuracy[code])])
        if option:
            shares = [ask.share for ask in option.asks if ask.source == name]
            cost = money(round(sum(shares) * terms.tasks * price * terms.label_price, 8), currency)
            rows[-1] += [" + ".join(map(share, shares)), cost] if shares else ["left out", ""]
    columns = ["source", "price", "right on gold", *(["asked about", "cost"] if option else [])]
    return Table(columns, rows, columns[1:])


def basis(evidence: SourceEvidence, prices: PriceList) -> str:
    gold = evidence.gold
    if gold.confidence is not None and (scored := prices.source[gold.worker[~np.isnan(gold.confidence)]]).size:
        confidence = f" The gold also showed what the confidence of {counted(len(set(scored)), 'source')} means."
    else:
        confidence = "" if evidence.labels.confidence is None else " No gold task has a confidence, so none is used."
    return (
        f"Based on {counted(gold.tasks, 'gold task')} with {counted(len(gold.label), 'label')} from "
        f"{counted(len(prices.names), 'source')}.{confidence}"
    )


def assumptions(terms: Terms) -> list[str]:
    return [
        *forecast_assumptions(terms.level),
        "Each source will answer as it did in the pilot: the same model and prompt, or workers like the pilot's. "
        "Errors were measured on gold that the weighing of the sources had not seen.",
    ]


def warnings(evidence: SourceEvidence, prices: PriceList) -> list[str]:
    gold, labels = evidence.gold, evidence.labels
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
