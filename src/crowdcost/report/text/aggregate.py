"""Final labels in words: how good they are, and which to check first."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN
from crowdcost.core.phrases import counted, estimate, joined, percent
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.models.aggregation.aggregated import AggregatedQuestion, wilson_interval
from crowdcost.models.aggregation.calibration import LEAST_GOLD, Calibration
from crowdcost.models.aggregation.correction import LEAST_GOLD_TO_CORRECT
from crowdcost.models.aggregation.names import method_words
from crowdcost.models.aggregation.notes import notes_on
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Block, Bullets, Table, View
from crowdcost.specification.target import Assessment

_ROWS_SHOWN = 10


def view(
    tasks: pl.DataFrame,
    questions: Mapping[str, AggregatedQuestion],
    warnings: Sequence[str],
    notes: Sequence[str],
    *,
    are_tags: bool,
) -> View:
    parts = list(questions.values())
    labelled = int(np.any([one.fit.decisions.label != UNKNOWN for one in parts], axis=0).sum())
    known = int(np.all([one.votes.pinned != UNKNOWN for one in parts], axis=0).sum())
    on_questions = "" if ONLY in questions else f" on {counted(len(parts), 'tag' if are_tags else 'question')}"
    headline = [
        f"Labelled {counted(labelled, 'task')}{on_questions} with {method_words(parts[0].method)}.",
        *warnings,
        *merged_notices({name: _how_good(one) for name, one in questions.items()}),
    ]
    counts = {
        "the known class from gold or an expert, with confidence 1": known,
        "a tie, broken by the seed": int(tasks["tied"].sum()),
        "no label": len(tasks) - labelled,
    }
    facts = [f"{counted(count, 'task has', 'tasks have')} {what}." for what, count in counts.items() if count]
    return View(headline, [*_to_check(tasks, parts), Bullets("Notes", [*facts, *notes])])


def method_notes(question: AggregatedQuestion) -> list[str]:
    """What the method did."""
    notes = []
    if question.new_workers is not None:
        workers = counted(question.new_workers, "worker is", "workers are")
        notes.append(f"Labelled with an earlier fit, to which {workers} new.")
    notes += targets_text.loss_notes(question.targets, question.fit.loss)
    notes += notes_on(question.fit.model, question.method, question.ids.workers, question.votes.confidence is not None)
    return notes


def expectation(curve: Calibration | None, assessments: Sequence[Assessment]) -> list[str]:
    """What can be said of labels that were chosen by a loss matrix."""
    if curve is None:
        return [
            "The labels rest on uncalibrated probabilities, which are usually too sure, so unlikely mistakes count "
            f"for too little. To calibrate them, give gold for 200 random tasks ({LEAST_GOLD_TO_CORRECT} at the least)."
        ]
    basis = f"The probabilities are calibrated on {counted(curve.gold, 'gold task')}."
    sentences = [f"Expect {targets_text.found(assessments)}. {basis}"]
    if short := [one.name for one in assessments if one.verdict and not _meets(one)]:
        sentences.append(
            f"That falls short on {joined(short)}. Other labels cannot mend one target without hurting another: "
            "`crowdcost plan` prices more labels and experts."
        )
    return sentences


def quality(curve: Calibration | None, mean_confidence: float, discounted: bool) -> str:
    """What can be said of the labels that the crowd decided."""
    if curve is None:
        level = (
            "It allows for the mistakes that real crowds usually share, and can still be far off either way."
            if discounted
            else "It is usually too high."
        )
        return (
            f"Confidence is uncalibrated: it ranks the tasks, but without gold nothing checks its level. {level} "
            f"To calibrate it, give gold for 50 random tasks ({LEAST_GOLD} at the least)."
        )
    error = 1 - mean_confidence
    low, high = wilson_interval(error, curve.gold)
    return (
        f"About {estimate(error, low, high)} of the crowd's final labels are wrong. Confidence is calibrated on "
        f"{counted(curve.gold, 'held-out gold task')}, of which the method missed {curve.gold - curve.right:,}."
    )


def _meets(one: Assessment) -> bool:
    return one.wanted is None or (one.value <= one.wanted if one.label is None else one.value >= one.wanted)


def _how_good(question: AggregatedQuestion) -> list[str]:
    curve, is_open = question.fit.calibration, question.decided_by_crowd
    if not is_open.any():
        if curve is None:
            return []
        missed = f"{curve.gold - curve.right:,} of {counted(curve.gold, 'gold task')}"
        return [f"Every class was known already. With their answers held out, the method missed {missed}."]
    if not question.targets.is_plain:
        return expectation(curve, question.expected)
    mean_confidence = float(question.fit.decisions.confidence[is_open].mean())
    return [quality(curve, mean_confidence, question.is_discounted)]


def _to_check(tasks: pl.DataFrame, questions: Collection[AggregatedQuestion]) -> list[Block]:
    """The few tasks whose labels are least safe."""
    open_tasks = np.flatnonzero(np.any([one.decided_by_crowd for one in questions], axis=0))
    if not len(open_tasks):
        return []
    if all(one.targets.is_plain for one in questions):
        title, safety = "The least confident, to check first:", tasks["confidence"].to_numpy()
    else:
        title = "Those with most at risk, to check first:"
        safety = np.sum([one.fit.decisions.safety for one in questions], axis=0)
    ranks = pl.DataFrame({"safety": safety[open_tasks], "row": open_tasks})
    rows = ranks.bottom_k(_ROWS_SHOWN, by=ranks.columns).sort(ranks.columns)["row"]
    return [title, _table(tasks[rows])]


def _table(tasks: pl.DataFrame) -> Table:
    answers = tasks.columns[: tasks.columns.index("confidence")]
    has_cost = tasks.columns[-1] == "expected_cost"
    rows = []
    for task in tasks.iter_rows(named=True):
        cells = ["" if task[column] is None else str(task[column]) for column in answers]
        cells.append(percent(task["confidence"]))
        if has_cost:
            cells.append(f"{task['expected_cost']:.2f}")
        rows.append([*cells, f"{task['overlap']:,}", "tied" if task["tied"] else ""])
    numeric = ["confidence", "expected cost", "overlap"] if has_cost else ["confidence", "overlap"]
    return Table([*answers, *numeric, ""], rows, numeric)
