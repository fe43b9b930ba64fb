"""The next batch in words: what to buy or why to stop, and what the gold shows so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN
from crowdcost.core.phrases import as_given, counted, estimate, joined, money, percent, share
from crowdcost.core.questions import HOW_TO_TAG, ONLY, merged_notices
from crowdcost.core.sources import PriceList
from crowdcost.formats.faults import listed
from crowdcost.planning.next_batch import (
    BatchOptions,
    BatchQuestion,
    CrowdSelection,
    ExpertSelection,
    Selection,
    SourceSelection,
)
from crowdcost.planning.stopping import MET, MISSED, NOT_YET_SHOWN, GoldCheck
from crowdcost.policy.source_model import LEAST_GOLD
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Block, Bullets, Table, View, rows_left_out

_ROWS_SHOWN = 10
_NAMES_SHOWN = 5
_LUCKY_STOP = "Looking after every round favours a lucky stop. Confirm it with `crowdcost audit`."
_AGAINST_TARGET = {
    MET: "within the target of {}",
    NOT_YET_SHOWN: "so {} is not yet shown",
    MISSED: "above the target of {}",
}


@dataclass(frozen=True)
class BatchText:
    headline: Sequence[str] = ()
    notes: Sequence[str] = ()


def view(tasks: pl.DataFrame, headline: Sequence[str], notes: Sequence[str]) -> View:
    first = tasks.head(_ROWS_SHOWN).rows()
    rows = [(str(task), *source, f"{overlap:,}", _names(seen)) for task, overlap, seen, *source in first]
    columns = ("task", *(["ask"] if "source" in tasks else []), "labels", "already seen by")
    blocks: list[Block] = [Table(columns, rows, numeric=("labels",))] if rows else []
    blocks += rows_left_out(len(tasks) - _ROWS_SHOWN, "task", "tasks")
    return View(headline, [*blocks, Bullets("Notes", notes)])


def on_strays(ids: Sequence[object]) -> list[str]:
    return [f"Excluded but not in the job: {_names(ids)}."] if ids else []


def of_crowd(
    selection: CrowdSelection, questions: Mapping[str, BatchQuestion], options: BatchOptions, workers: int
) -> BatchText:
    on_gold = _of_questions(selection, questions)
    if selection.stop in ("target", "cannot"):
        why = "every target is met" if selection.stop == "target" else "more labels would help none of the questions"
        action = [] if ONLY in questions else [f"Stop: {why}."]  # A lone question has said so itself.
    elif selection.stop == "done":
        action = ["Stop: every task is excluded, at its most labels, or has a known answer."]
    elif selection.stop == "budget":
        action = [_budget_spent(selection, options)]
    else:
        sentences = [f"Get one more label for {counted(len(selection.tasks), 'task')}, each from a worker new to it."]
        if options.price is not None:
            sentences.append(_cost(selection, options))
        if selection.is_last:
            sentences.append("It is the last batch that the budget allows.")
        action = [" ".join(sentences)]

    notes = list(on_gold.notes)
    if selection.unlabelled:
        notes.append(f"Tasks with no label come first. The job has {selection.unlabelled:,}.")
    if selection.seen_by_all:
        notes.append(
            f"Every worker so far has already seen {selection.seen_by_all:,} of these tasks. If there are no other "
            f"workers, pass --max-overlap {workers}."
        )
    if selection.gold:
        gold = counted(selection.gold, "gold task")
        notes.append(f"The list has {gold}: they must keep pace with the job to measure it.")
    return BatchText([*action, *on_gold.headline], notes)


def of_experts(selection: ExpertSelection, questions: Mapping[str, BatchQuestion], *, are_tags: bool) -> BatchText:
    sent, notes = len(selection.tasks), []
    if lone := questions.get(ONLY):
        part = f"the {'least confident' if lone.loss.is_zero_one else 'riskiest'} {share(lone.expert_share or 0)}"
        among = "" if sent == selection.quota else f"they are among the {selection.quota:,} that are "
        why, nothing = f"{among}{part} of the job", f"nothing in {part} of the job"
    elif selection.is_ranked_together:
        why, nothing = "each is among those with most doubt over all the questions", "nothing"
    else:
        why, nothing = "each is among the least certain of some question", "nothing"

    if selection.stop:
        action = f"Stop: {nothing} is left to send to experts."
    elif sent:
        action = f"Send {counted(sent, 'task')} to experts: {why}."
        notes.append("Pass their answers as --expert, not --gold: the hardest tasks are no sample of the job.")
        if are_tags:
            notes.append(HOW_TO_TAG)
    else:
        action = "No task is listed, as the size is 0."
    if selection.answered:
        notes.append(f"Experts have answered {counted(selection.answered, 'task')}, which count towards the share.")
    if selection.is_ranked_together and any(one.targets.has_target for one in questions.values()):
        notes.append("To see the errors that experts would leave, give each question a share, as in q1=5%,q2=20%.")
    on_gold = _of_questions(selection, questions)
    return BatchText([action, *on_gold.headline], [*notes, *on_gold.notes])


def of_sources(selection: SourceSelection, prices: PriceList, options: BatchOptions) -> BatchText:
    notes = []
    if not selection.has_enough_gold:
        notes.append(
            f"With under {LEAST_GOLD} gold tasks, nothing shows which sources are worth their price, and confidence "
            "cannot be trusted yet. Doubt comes from disagreement alone."
        )
    if selection.left_out:
        notes.append(f"Left out, for adding too little on the gold: {listed(selection.left_out, 20)}.")

    if selection.stop == "budget":
        action = _budget_spent(selection, options)
    elif selection.stop and options.ask:
        capped = "" if options.max_overlap is None else ", or as much of it as --max-overlap allows"
        action = f"Stop: {options.ask.source} has answered its {share(options.ask.share)}{capped}."
    elif selection.stop:
        action = "Stop: no task is left to ask about."
    elif not len(selection.tasks):
        action = "No task is listed."
    else:
        counts = np.bincount(selection.sources, minlength=len(prices.names))
        cheapest_first = [code for code in np.argsort(prices.price, kind="stable") if counts[code]]
        whom = joined([f"{prices.names[code]} about {counted(counts[code], 'task')}" for code in cheapest_first])
        action = f"Ask {whom}. {_cost(selection, options)}"
    return BatchText([action], notes)


def of_one_among_several(question: BatchQuestion, check: GoldCheck | None) -> BatchText:
    own = _of_question(question, check)
    return BatchText([*own.headline, "The tasks to send out are listed once, for all the questions."], own.notes)


def _of_question(question: BatchQuestion, check: GoldCheck | None) -> BatchText:
    """Where it stands on its targets, if it was checked."""
    if check is None:
        return BatchText()
    if not check.gold:
        return _without_gold(question)
    return _on_error(question, check) if question.targets.is_plain else _on_targets(question, check)


def _of_questions(selection: Selection, questions: Mapping[str, BatchQuestion]) -> BatchText:
    texts = {name: _of_question(one, selection.checks.get(name)) for name, one in questions.items()}
    return BatchText(
        merged_notices({name: text.headline for name, text in texts.items()}),
        merged_notices({name: text.notes for name, text in texts.items()}),
    )


def _without_gold(question: BatchQuestion) -> BatchText:
    targets = question.targets
    if targets.is_plain and targets.error is not None:
        claim = f"the error is within {as_given(targets.error)}"
    else:
        claim = f"the job has {targets_text.asked(targets)}"
    note = (
        "A crowd that is wrong together looks just as confident as one that is right. `crowdcost audit` draws "
        "tasks for experts; pass their answers as --gold. Until then, set the end with --budget or --max-overlap."
    )
    return BatchText([f"Without gold, nothing can tell whether {claim}."], [note])


def _on_error(question: BatchQuestion, check: GoldCheck) -> BatchText:
    (found,) = check.assessments
    limit = found.wanted or 0
    error, gold = estimate(found.value, found.low, found.high), counted(check.gold, "held-out gold task")
    standing = _AGAINST_TARGET[found.verdict or NOT_YET_SHOWN].format(as_given(limit))
    notes = []
    if check.gold < check.least_gold:
        least = counted(check.least_gold, "gold task")
        notes.append(f"Showing {as_given(limit)} takes at least {least}, even if none is wrong.")
    elif found.value < limit < found.high:
        notes.append("More gold would narrow the interval, and may cost less than more labels.")

    if question.expert_share is not None:
        headline = [f"If the experts make no mistakes, {gold} put the final error at {error}, {standing}."]
    elif check.stop == "target":
        headline = [f"Stop: the error is {error} on {gold}, {standing}."]
        notes.append(_LUCKY_STOP)
    elif check.stop == "cannot":
        headline = [
            f"Stop: more labels from this crowd are unlikely to reach {as_given(limit)}. The error is {error} on "
            f"{gold}.",
            f"On at least {percent(check.lasting_error)} of tasks, workers make the same mistake together.",
        ]
        notes.append("`crowdcost plan` prices experts instead. To buy regardless, leave out --target-error.")
    else:
        headline = [f"The error is {error} on {gold}, {standing}."]
        if (question.votes.expert != UNKNOWN).any():
            notes.append("That is the crowd's own error, before any expert's answer.")
    return BatchText(headline, notes)


def _on_targets(question: BatchQuestion, check: GoldCheck) -> BatchText:
    parts = [f"{targets_text.found([one])}, target {one.verdict}" for one in check.assessments if one.verdict]
    found = f"{counted(check.gold, 'held-out gold task')} show {'; '.join(parts)}."
    if question.expert_share is not None:
        return BatchText([f"If the experts make no mistakes, {found}"])
    if check.stop:
        return BatchText([f"Stop: {found}"], [_LUCKY_STOP])
    return BatchText([found], ["More labels may not be enough. `crowdcost plan` tells, and prices experts."])


def _cost(selection: Selection, options: BatchOptions) -> str:
    cost, spent, currency = selection.cost or 0, selection.spent or 0, options.currency
    limit = "" if options.budget is None else f" of {money(options.budget, currency)}"
    return f"That costs {money(cost, currency)}, and brings the spend to {money(spent + cost, currency)}{limit}."


def _budget_spent(selection: Selection, options: BatchOptions) -> str:
    spent, budget = money(selection.spent or 0, options.currency), money(options.budget or 0, options.currency)
    return f"Stop: {spent} is spent, and the budget is {budget}."


def _names(ids: Sequence[object]) -> str:
    rest = f" and {len(ids) - _NAMES_SHOWN:,} more" if len(ids) > _NAMES_SHOWN else ""
    return ", ".join(map(str, ids[:_NAMES_SHOWN])) + rest
