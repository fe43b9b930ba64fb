"""An audit in words: the sample to have answered, and what its answers show."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.phrases import as_given, counted, estimate, joined, percent, share, span
from crowdcost.core.questions import HOW_TO_TAG, ONLY, merged_notices
from crowdcost.formats.faults import listed, shown
from crowdcost.models.aggregation.names import method_words
from crowdcost.proof.audit.audited import AuditOptions
from crowdcost.proof.audit.first_sample import FirstSample
from crowdcost.proof.audit.random_sample import POWER
from crowdcost.proof.audit.scoring import MET, MISSED, UNDECIDED, AuditScore, worst_verdict
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.plan_flags import recall_example
from crowdcost.report.view import Block, Bullets, Table, View, rows_left_out, stacked_tables
from crowdcost.specification.target import Assessment

_TASKS_SHOWN = 5
_CLASSES_SHOWN = 10
_FIRST_LOOK = 500  # Rows of a long sheet that are worth scoring early.


def sample_view(sheet: pl.DataFrame, samples: Mapping[str, FirstSample], notes: Sequence[str]) -> View:
    if not len(sheet):
        return View(merged_notices({name: [_why_none(one)] for name, one in samples.items()}))
    if lone := samples.get(ONLY):
        purpose = (
            f", to check that the job has {targets_text.asked(lone.options.targets)}" if lone.is_stratified else ""
        )
        first = f"Have experts label {_which(lone)}{purpose}."
    else:
        first = f"Have experts answer all of {listed(samples)} on {counted(len(sheet), 'random task')}."
    aimed = {name: one for name, one in samples.items() if one.options.targets.has_target} or samples
    blocks = [
        Table(["task"], [[str(task)] for task in sheet["task"].head(_TASKS_SHOWN)]),
        *rows_left_out(len(sheet) - _TASKS_SHOWN, "task", "tasks"),
        Bullets("Notes", notes),
    ]
    return View([first, *merged_notices({name: list(_outlook(one)) for name, one in aimed.items()})], blocks)


def sample_notes(sample: FirstSample, *, are_tags: bool) -> Iterator[str]:
    if not len(sample.tasks):
        return
    yield "The sheet hides the crowd's labels. Have the experts fill in every row, and pass it as --answers."
    if sample.frame.is_raw:
        yield "For a pilot, the same sheet serves as --gold. These figures are for a large job like it."
    elif not sample.favoured:
        yield "Audit the labels as they are now. Feed the answers back as --gold only afterwards."
    if settled := int(sample.frame.settled.sum()):
        yield (
            f"The sample leaves out {counted(settled, 'task')} that experts have answered. Score it with the same "
            "--gold and --expert, so that those count."
        )
    if sample.favoured:
        parts = [f"{tasks:,} labelled {shown(label)}" for label, tasks in sample.favoured.items()]
        yield (
            f"The sample has {joined(parts)}, which is not their share of the job. So score it with the same "
            "targets, and pass its answers to other commands as --expert, never as --gold."
        )
    if sample.is_stratified and sample.size is None and len(sample.tasks) > 2 * _FIRST_LOOK:
        yield (
            f"Labels that fall far short show it sooner. Have the first {_FIRST_LOOK} rows answered, score those "
            "alone, and stop if a target is missed. If none is, skip the top-up that this offers: have the other rows "
            "answered, and score the whole sheet as one."
        )
    if are_tags:
        yield HOW_TO_TAG


def _why_none(sample: FirstSample) -> str:
    if sample.ceiling is None:
        return "Every task has a known answer, so there is none to ask. To score raw labels, give those as --answers."
    target = as_given(sample.options.targets.error or 0)
    return f"No sample is needed: at most {percent(sample.ceiling)} is wrong, which is within {target}."


def _which(sample: FirstSample) -> str:
    size, known = len(sample.tasks), sample.frame.known
    unknown = int((~known).sum())
    tasks = f"{size:,} random tasks of the {unknown:,}" if size < unknown else f"all {counted(size, 'task')}"
    return f"{tasks} with no known answer" if known.any() else tasks


def _outlook(sample: FirstSample) -> Iterator[str]:
    """What the sample can be expected to show."""
    targets, expected = sample.options.targets, sample.options.expected_error
    outcome = "disagreement" if sample.options.expert_error else "error"
    if sample.is_stratified:
        if sample.size is None and len(sample.tasks) < (~sample.frame.known).sum():
            likely = "as expected" if expected is not None and not targets.by_class else "two thirds of what it allows"
            subject = "Each target" if len(targets.limited) > 1 else "The target"
            yield f"{subject} has about an {POWER:.0%} chance to be shown met, if its mistakes are {likely}."
    elif sample.example:
        wrong, low, high = sample.example
        yield f"Finding {counted(wrong, outcome)}, say, would put the error at {span(low, high)}."
    elif targets.error is not None and sample.max_errors is None:
        yield f"That is too few to show an error within {as_given(targets.error)}, even if none is wrong."
    elif targets.error is not None and sample.power is not None:
        yield (
            f"With at most {counted(sample.max_errors or 0, outcome)} they show that the target of "
            f"{as_given(targets.error)} is met. If the true error is {percent(expected or 0)}, the chance of that is "
            f"{sample.power:.0%}."
        )


def score_view(scores: Mapping[str, AuditScore], top_up: int, warnings: Sequence[str], notes: Sequence[str]) -> View:
    verdict, tables = _of_one_question(scores[ONLY]) if ONLY in scores else _across_questions(scores)
    strange = merged_notices({name: list(_strange_answers(one)) for name, one in scores.items()})
    overlooked = merged_notices({name: list(_overlooked(one)) for name, one in scores.items()})
    headline = [*warnings, *strange, *verdict, *overlooked]
    if top_up:
        headline.append(
            f"To narrow that, have experts label a top-up of {counted(top_up, 'more task')} (.top_up in Python). Then "
            "give --answers for each sheet, oldest first. Do not merge the sheets, and do not draw a new first sample."
        )
    return View(headline, [*tables, Bullets("Notes", [note for note in notes if note not in strange])])


def score_warnings(score: AuditScore) -> Iterator[str]:
    bias = score.bias
    if bias.lean:
        warning = (
            f"Do not rely on this audit: its tasks are far {'more' if bias.lean > 0 else 'less'} confident than a "
            "random sample would be. Draw one with `crowdcost audit`, and keep its answers out of the labels."
        )
        if bias.lean < 0 and not score.job.frame.settled.any():
            warning += " If it was drawn with --gold or --expert, give those again."
        yield warning
    if bias.oversampled is not None:
        label = shown(score.job.classes[bias.oversampled])
        yield (
            f"Do not rely on this audit: far more of its tasks are labelled {label} than chance would give. If it was "
            "drawn for a recall or a precision, score it with the same targets."
        )
    if bias.is_uneven:
        yield (
            "Rely only on the rates by group: the sample has far more of some groups than of others, so its error is "
            "not that of all the labels."
        )
    if bias.refutes_expert_error:
        yield (
            f"Do not rely on this audit: experts who are wrong on {as_given(score.options.expert_error)} of tasks "
            "would differ from any labels more often than these do. Lower --expert-error, or leave it out."
        )


def score_notes(score: AuditScore, on_reading: Sequence[str], method: str, *, has_rates: bool) -> Iterator[str]:
    """`method` is the one that combined the labels, if they were raw. Those that rates are taken from are no pilot."""
    options, found = score.options, score.estimate
    yield from _strange_answers(score)
    if score.unused:
        why = "A top-up counts once it is whole" if found.verdict == UNDECIDED else "The others had settled it"
        yield f"This leaves out {counted(score.unused, 'later answer')}. {why}."
    yield from targets_text.meaning(options.targets)
    if options.targets.tolerance:
        yield "Recall and precision count exact matches."
    if settled := int(score.job.frame.settled.sum()):
        taken = f"wrong on {as_given(options.expert_error)}" if options.expert_error else "right"
        yield f"The {counted(settled, 'label')} that experts made were not sampled, and count as {taken}."
    yield from on_reading
    if blank := int(score.job.blank.sum()):
        yield (
            f"The interval allows for {counted(blank, 'unanswered row')} being all right or all wrong. Fill them "
            "in before any top-up. If the experts only ran out of time, working from the top, delete those rows."
        )
    if found.after_top_up:
        outlook = "settle it" if found.top_up_settles else "still not settle it"
        yield f"If the top-up's answers are like these, they will {outlook}: {span(*found.after_top_up)}."
    if found.in_large_job and not has_rates:
        large = span(*found.in_large_job)
        yield f"The labels were combined by {method_words(method)}. For a large job like this pilot: {large}."
    elif score.job.frame.is_raw:
        yield f"The labels were combined by {method_words(method)}. The intervals are for these tasks alone."
    if found.disagreement:
        differing = estimate(*found.disagreement)
        yield f"The labels differ from the experts on {differing}. The table of classes takes them as right."
    yield _promise(score)


def _strange_answers(score: AuditScore) -> Iterator[str]:
    if len(answers := score.strange_answers()):
        words = listed(score.job.classes.gather(np.unique(answers)), 5)
        yield (
            f"The experts answered {words} on {counted(len(answers), 'task')}, and no task has such a label, so those "
            "count as errors. If that is a class, the labels miss all of it. If it is a slip or means that they could "
            "not tell, have them answer again, or blank those cells: the interval then allows for any answer."
        )


def _promise(score: AuditScore) -> str:
    """What the intervals guarantee, and on which premise."""
    options, found = score.options, score.estimate
    premise, level = _premise(options), share(options.level)
    if not options.is_exact:
        together = "" if found.level == options.level else f" so that all targets and top-ups hold together at {level},"
        return f"Each interval is at {share(found.level)},{together} if {premise}."
    if found.is_topped_up:
        risk = share((1 - options.level) / 2)
        promise = f"all looks together pass a bad job, or fail a good one, at most {risk} of the time"
        return f"The interval is widened so that {promise}, if {premise}."
    return f"The {level} interval {'holds' if options.expert_error else 'is exact'} if {premise}."


def _premise(options: AuditOptions) -> str:
    if not options.expert_error:
        return "the sample is random and the experts make no mistakes"
    return (
        f"the sample is random and the experts are wrong on {as_given(options.expert_error)} of tasks, right labels "
        "and wrong ones alike. If they err less, or mostly where the labels do, the error is higher than it shows"
    )


def _of_one_question(score: AuditScore) -> tuple[list[str], list[Block]]:
    found, targets = score.estimate, score.options.targets
    tables: list[Block] = [_class_table(score.by_class)]
    if found.assessments:
        limited = [one for one in found.assessments if one.verdict]
        figures = targets_text.found([one for one in limited if one.verdict == found.verdict] or found.assessments)
        every, any_one = ("its targets", "a target") if len(limited) > 1 else ("its target", "its target")
        without_target = f"The labels have {figures}."
        tables.insert(0, targets_text.table(found.assessments, targets.tolerance))
    else:
        error = estimate(*score.interval)
        figures = f"its error is {error}"
        every = any_one = f"its target of {as_given(targets.error or 0)}"
        without_target = f"The labels' error is {error}."
    verdict = {
        None: without_target,
        MET: f"The job met {every}: {figures}.",
        MISSED: f"The job missed {any_one}: {figures}.",
        UNDECIDED: f"This sample cannot tell whether the job met {every}: {figures}.",
    }[found.verdict]
    outcome = "unlike the experts' answer" if score.options.expert_error else targets_text.wrong(targets.tolerance)
    audited = f"{score.wrong:,} of {counted(score.size, 'audited task')}"
    return [verdict, f"{audited} came out {outcome}, of {len(score.job.label):,} tasks in all."], tables


def _across_questions(scores: Mapping[str, AuditScore]) -> tuple[list[str], list[Block]]:
    worst = worst_verdict(one.estimate.verdict for one in scores.values())
    names = joined([shown(name) for name, one in scores.items() if one.estimate.verdict == worst])
    verdict = {
        None: "The labels' error differs by question.",
        MET: "The job met every target.",
        MISSED: f"The job missed its target on {names}.",
        UNDECIDED: f"This sample cannot tell whether the job met its target on {names}.",
    }[worst]
    return [verdict], [stacked_tables({name: _target_table(one) for name, one in scores.items()})]


def _target_table(score: AuditScore) -> Table:
    targets, (error, low, high) = score.options.targets, score.interval
    overall = Assessment(
        measure="error",
        label=None,
        wanted=targets.error,
        value=error,
        low=low,
        high=high,
        verdict=score.estimate.verdict,
    )
    table = targets_text.table(score.estimate.assessments or [overall], targets.tolerance)
    rows = [[f"{score.size:,}" if place == 0 else "", *row] for place, row in enumerate(table.rows)]
    return Table(["audited", *table.columns], rows, ["audited"])


def _class_table(by_class: pl.DataFrame) -> Table:
    """The least found first."""
    worst = by_class.sort("recall", nulls_last=True, maintain_order=True).head(_CLASSES_SHOWN)
    rows = [
        [str(row["label"]), f"{row['tasks']:,}", f"{row['audited']:,}", _rate(row, "recall"), _rate(row, "precision")]
        for row in worst.iter_rows(named=True)
    ]
    if len(by_class) > len(worst):
        rows.append([f"and {len(by_class) - len(worst):,} more", "", "", "", ""])
    return Table(["class", "labelled", "audited", "recall", "precision"], rows, ["labelled", "audited"])


def _rate(row: Mapping[str, Any], name: str) -> str:
    return "unknown" if row[name] is None else estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])


def _overlooked(score: AuditScore) -> Iterator[str]:
    for row in score.overlooked().iter_rows(named=True):
        yield (
            f"The overall error hides the class {shown(row['label'])}: only {_rate(row, 'recall')} of it was found. "
            f"If it matters, set a target such as {recall_example(str(row['label']))}."
        )
