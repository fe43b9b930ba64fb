"""A plan's targets and forecasts in words and tables, whether it has one question or several."""

from collections.abc import Mapping, Sequence

import polars as pl

from crowdcost.core.phrases import counted, estimate, joined, percent
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.formats.faults import shown
from crowdcost.planning.options import Option, assessments, assessments_by_question, by_question, worst_first
from crowdcost.planning.terms import Terms
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Table
from crowdcost.specification.target import Assessment

_MOST_IN_A_SENTENCE = 3
_CLASSES_SHOWN = 10
_OUTCOMES = {"undecided": "may miss", "cannot": "misses"}


def on_question(text: str, question: str) -> str:
    """`error on 'tone'`. A lone question is not named."""
    return text if question == ONLY else f"{text} on {shown(question)}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest alone, which may hold a user's names."""
    return text[:1].upper() + text[1:]


def asked(terms: Terms) -> str:
    """`at most 5% wrong on 'tone' and at most 10% wrong on 'stars'`."""
    clauses = {name: targets_text.asked(own) for name, own in terms.questions.items() if own.has_target}
    if len(clauses) > 1 and len(clauses) == len(terms.questions) and len(set(clauses.values())) == 1:
        return f"{next(iter(clauses.values()))} on each of {counted(len(clauses), 'question')}"
    if len(clauses) > _MOST_IN_A_SENTENCE:
        return f"the targets of {counted(len(clauses), 'question')}"
    return joined([on_question(clause, name) for name, clause in clauses.items()])


def meaning(terms: Terms) -> tuple[str, ...]:
    """What each question's error or mean cost counts, if not every wrong label alike."""
    return merged_notices({name: targets_text.meaning(targets) for name, targets in terms.questions.items()})


def estimate_of(option: Option, terms: Terms) -> str:
    """Several measures come with their names. Of too many for a sentence, only the worst question's are given."""
    if terms.measure != "several":
        return targets_text.figures(terms.measure, option.error, option.low, option.high)
    each = assessments_by_question(option, terms)
    judged = {name: each[name] for name in terms.judged_questions}
    if len(judged) == 1 or sum(map(len, judged.values())) <= _MOST_IN_A_SENTENCE:
        return _named(judged)
    worst = worst_first(option, terms)[0]
    return f"{_named({worst: each[worst]})}, the worst of {counted(len(judged), 'question')}"


def measure_columns(terms: Terms) -> list[str]:
    """For a table with a row per option. Named questions have a table of their own instead."""
    if terms.has_named_questions:
        return []
    return [target.name for target in terms.targets.limited or [terms.targets.overall]]


def measure_cells(option: Option, terms: Terms) -> list[str]:
    return [] if terms.has_named_questions else [_figures(one) for one in assessments(option, terms)]


def bound_cells(terms: Terms) -> list[str]:
    """What a job would prove, under the `measure_columns`."""
    return [] if terms.has_named_questions else [targets_text.bound(one, one.wanted) for one in terms.targets.limited]


def questions_table(option: Option, terms: Terms, most: int | None = None) -> Table:
    """Each question's forecast under one option. Of more than `most` questions, the worst are shown."""
    names = list(terms.questions)
    if most is not None and len(names) > most:
        names = worst_first(option, terms)[: most - 1]
    parts, rows = by_question(option, terms), []
    for name in names:
        sent = parts[name].expert_share
        for place, one in enumerate(assessments(parts[name], terms.about(name))):
            rows.append(
                [
                    name if place == 0 else "",
                    one.name,
                    "" if one.wanted is None else targets_text.bound(one, one.wanted),
                    _figures(one),
                    expert_part(sent) if sent and place == 0 else "",
                    _OUTCOMES.get(one.verdict or "", ""),
                ]
            )
    if left_out := len(terms.questions) - len(names):
        rows.append([f"and {left_out:,} more", *[""] * 5])
    forecast = "forecast with experts alone" if option.method is None else "forecast if you buy once"
    columns = ["question", "measure", "target", forecast, "to experts", ""]
    # A budget leaves the targets blank, and a purchase without experts their shares.
    used = [place for place in range(len(columns)) if any(row[place] for row in rows)]
    return Table([columns[place] for place in used], [[row[place] for place in used] for row in rows], ["to experts"])


def class_table(by_class: pl.DataFrame) -> Table:
    """The worst rows of `Plan.by_class`."""
    worst = by_class.sort("error", descending=True, maintain_order=True).head(_CLASSES_SHOWN)
    rows = [
        [*question, str(label), percent(share), f"{gold:,}", estimate(error, low, high)]
        for *question, label, share, gold, error, low, high in worst.rows()
    ]
    columns = ["true class", "of tasks", "gold", "error in the class"]
    if "question" in by_class:
        columns.insert(0, "question")
    if left_out := len(by_class) - len(worst):
        rows.append([f"and {left_out:,} more", *[""] * (len(columns) - 1)])
    return Table(columns, rows, ["of tasks", "gold"])


def expert_part(rate: float) -> str:
    """Only all of the tasks are 100%."""
    return percent(rate if rate == 1 else min(rate, 0.999))


def _named(by_name: Mapping[str, Sequence[Assessment]]) -> str:
    return joined([f"{on_question(one.name, name)} {_figures(one)}" for name, own in by_name.items() for one in own])


def _figures(one: Assessment) -> str:
    return targets_text.figures(one.measure, one.value, one.low, one.high)
