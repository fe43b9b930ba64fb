"""An audit's first sample: how many tasks, which, and what it can be expected to show."""

from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.auditing.audited import Audited
from crowdcost.api.auditing.known import Known
from crowdcost.api.auditing.results import AuditSample
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import as_given, counted, joined, percent, span
from crowdcost.formats.faults import shown
from crowdcost.formats.output.sheets import answer_sheet, with_data
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.random_sample import EXPECTED_SHARE, POWER, draw
from crowdcost.proof.audit.strata import draw_at, sampling_rates, strata_of
from crowdcost.proof.audit.top_ups import stratified_level
from crowdcost.report.text import targets as targets_text
from crowdcost.specification.targets import Targets

_FIRST_LOOK = 500
_ALL_KNOWN = "Every task has a known answer, so there is none to ask. To score raw labels, give those as --answers."


def stratified_sample(
    job: Audited, targets: Targets, listed: pl.DataFrame | None, settings: dict[str, Any], *, evenly: bool
) -> AuditSample:
    expected, tasks = settings["expected_error"], int((~job.before.spared).sum())
    if not tasks:
        return _no_sample(job.tasks, _ALL_KNOWN, settings)
    if expected is not None and expected >= settings["target_error"]:
        raise InputError("expected_error must be below the target, or no sample can show it met.")
    for target in targets.of_classes:
        if not (job.label == target.code).any():
            raise InputError(f"No task is labelled {shown(target.label)}, so no sample can show its {target.measure}.")
    expected = None if expected is None else expected / targets.unit
    rates = sampling_rates(
        targets, job.label, job.confidence, expected, stratified_level(settings["level"], 0), job.raw
    )
    if job.raw or evenly:  # The answers will serve as gold, or other questions too, so the sample must be a plain one.
        rates[:] = rates.max()
    size = min(tasks, settings["size"] or int(np.ceil(rates[~job.before.settled].sum())))
    queue, stratum = draw_at(rates, len(rates), settings["seed"]), strata_of(targets, job.label)
    drawn = queue[~job.before.spared[queue]][:size]
    headline = [
        f"Have experts label {_which(size, job.before)}, to check that the job has {targets_text.asked(targets)}."
    ]
    if settings["size"] is None and size < tasks:
        likely = "as expected" if expected is not None and not targets.by_class else "two thirds of what it allows"
        subject = "Each target" if len(targets.limited) > 1 else "The target"
        headline.append(f"{subject} has about an {POWER:.0%} chance to be shown met, if its mistakes are {likely}.")
    notes = _sheet_notes(job.raw, job.before)
    if np.ptp(rates) > 1e-9 and size < tasks:
        parts = [
            f"{(stratum[drawn] == one).sum():,} labelled {shown(job.classes[int(job.label[stratum == one][0])])}"
            for one in np.unique(stratum[stratum > 0])
        ]
        notes.append(
            f"The sample has {joined(parts)}, which is not their share of the job. So score it with the same "
            "targets, and pass its answers to other commands as --expert, never as --gold."
        )
        del notes[1]
    if settings["size"] is None and size > 2 * _FIRST_LOOK:
        notes.append(
            f"Labels that fall far short show it sooner. Have the first {_FIRST_LOOK} rows answered, score those "
            "alone, and stop if a target is missed. If none is, skip the top-up that this offers: have the other rows "
            "answered, and score the whole sheet as one."
        )
    return AuditSample(
        settings=settings,
        tasks=with_data(answer_sheet(job.tasks.gather(drawn)), listed),
        max_errors=None,
        _headline=tuple(headline),
        notes=tuple(notes),
    )


def _which(size: int, known: Known) -> str:
    tasks, rest = int((~known.spared).sum()), " with no known answer" * bool(known.spared.any())
    return (f"{size:,} random tasks of the {tasks:,}" if size < tasks else f"all {counted(size, 'task')}") + rest


def _no_sample(tasks: pl.Series, why: str, settings: dict[str, Any]) -> AuditSample:
    return AuditSample(
        settings=settings, tasks=answer_sheet(tasks.clear()), max_errors=None, _headline=(why,), notes=()
    )


def _sheet_notes(raw: bool, known: Known) -> list[str]:
    left_out = (
        f"The sample leaves out {counted(int(known.settled.sum()), 'task')} that experts have answered. Score it with "
        "the same --gold and --expert, so that those count."
    )
    return [
        "The sheet hides the crowd's labels. Have the experts fill in every row, and pass it as --answers.",
        "For a pilot, the same sheet serves as --gold. These figures are for a large job like it."
        if raw
        else "Audit the labels as they are now. Feed the answers back as --gold only afterwards.",
        *[left_out] * bool(known.settled.any()),
    ]


def plain_sample(
    tasks: pl.Series, known: Known, listed: pl.DataFrame | None, settings: dict[str, Any], *, raw: bool
) -> AuditSample:
    target, size, expected, level = (settings[name] for name in ("target_error", "size", "expected_error", "level"))
    # A pilot stands for a job that is still to come, so its own small size must not shrink the sample.
    design = AuditDesign(len(tasks), level, settings["expert_error"], int(known.settled.sum()), endless=raw)
    queue, max_errors, outlook = draw(len(tasks), len(tasks), settings["seed"]), None, []
    if not len(queue := queue[~known.spared[queue]]):
        return _no_sample(tasks, _ALL_KNOWN, settings)
    outcome = "disagreement" if design.expert_error else "error"
    if target is not None:
        expected = settings["expected_error"] = EXPECTED_SHARE * target if expected is None else expected
        if expected >= target:
            raise InputError(
                f"expected_error must be below the target of {as_given(target)}, or no sample can show it met."
            )
        if target <= design.floor:
            raise InputError(
                f"The experts' own labels put the error at {percent(design.floor)} or more, so no sample can show a "
                f"target of {as_given(target)} met."
            )
        if (is_sure := target >= design.ceiling) and size is None:
            why = (
                f"No sample is needed: at most {percent(design.ceiling)} is wrong, which is within {as_given(target)}."
            )
            return _no_sample(tasks, why, settings)
        size = min(size or design.size(target, expected, len(queue)), len(queue))
        if is_sure:
            max_errors = size
        elif (passing := design.pass_mark(size, target)) < 0:
            outlook = [f"That is too few to show an error within {as_given(target)}, even if none is wrong."]
        else:
            max_errors, chance = passing, design.power(size, target, expected)
            outlook = [
                f"With at most {counted(passing, outcome)} they show that the target of {as_given(target)} is met. "
                f"If the true error is {percent(expected)}, the chance of that is {chance:.0%}."
            ]
    else:
        size = min(size, len(queue))
        wrong = round(size * (design.expert_error + 0.1))
        if size < len(queue) or raw:
            found = span(*design.interval(wrong, size))
            outlook = [f"Finding {counted(wrong, outcome)}, say, would put the error at {found}."]
    return AuditSample(
        settings=settings,
        tasks=with_data(answer_sheet(tasks.gather(queue[:size])), listed),
        max_errors=max_errors,
        _headline=(f"Have experts label {_which(size, known)}.", *outlook),
        notes=tuple(_sheet_notes(raw, known)),
    )
