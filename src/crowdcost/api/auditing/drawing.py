"""An audit's first sample: how many tasks, which, and what it can be expected to show."""

from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.auditing.audited import Audited
from crowdcost.api.auditing.results import AuditSample
from crowdcost.buying.audit import EXPECTED_SHARE, POWER, draw
from crowdcost.errors import InputError
from crowdcost.formats.faults import shown
from crowdcost.formats.output.sheets import answer_sheet, with_data
from crowdcost.phrases import counted, joined, percent, share, span
from crowdcost.quality.gauge import Gauge
from crowdcost.quality.strata import draw_at, sampling_rates, strata_of
from crowdcost.quality.top_ups import stratified_level
from crowdcost.report.text import targets as targets_text
from crowdcost.stakes import Goals

_FIRST_LOOK = 500


def stratified_sample(
    job: Audited, goals: Goals, listed: pl.DataFrame | None, settings: dict[str, Any], *, evenly: bool
) -> AuditSample:
    expected, tasks = settings["expected_error"], len(job.tasks)
    if expected is not None and expected >= settings["target_error"]:
        raise InputError("expected_error must be below the target, or no sample can show it met.")
    for target in goals.targets[1:]:
        if not (job.label == target.code).any():
            raise InputError(f"No task is labelled {shown(target.label)}, so no sample can show its {target.measure}.")
    expected = None if expected is None else expected / goals.overall.unit
    rates = sampling_rates(goals, job.label, job.confidence, expected, stratified_level(settings["level"], 0), job.raw)
    if job.raw or evenly:  # The answers will serve as gold, or other questions too, so the sample must be a plain one.
        rates[:] = rates.max()
    size = min(tasks, settings["size"] or int(np.ceil(rates.sum())))
    drawn, stratum = draw_at(rates, size, settings["seed"]), strata_of(goals, job.label)
    which = f"{size:,} random tasks of the {tasks:,}" if size < tasks else f"all {counted(size, 'task')}"
    headline = [f"Have experts label {which}, to check that the job has {targets_text.asked(goals)}."]
    if settings["size"] is None and size < tasks:
        likely = "as expected" if expected is not None and not goals.aims.by_class else "two thirds of what it allows"
        subject = "Each target" if len(goals.targets[goals.held]) > 1 else "The target"
        headline.append(f"{subject} has about an {POWER:.0%} chance to be shown met, if its mistakes are {likely}.")
    notes = _sheet_notes(job.raw)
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
            "alone, and go on only if no target is missed."
        )
    return AuditSample(
        settings=settings,
        tasks=with_data(answer_sheet(job.tasks.gather(drawn)), listed),
        max_errors=None,
        _headline=tuple(headline),
        notes=tuple(notes),
    )


def _sheet_notes(raw: bool) -> list[str]:
    return [
        "The sheet hides the crowd's labels. Have the experts fill in every row, and pass it as --answers.",
        "For a pilot, the same sheet serves as --gold. These figures are for a large job like it."
        if raw
        else "Audit the labels as they are now. Feed the answers back as --gold only afterwards.",
    ]


def plain_sample(tasks: pl.Series, listed: pl.DataFrame | None, settings: dict[str, Any], *, raw: bool) -> AuditSample:
    target, size, expected, level = (settings[name] for name in ("target_error", "size", "expected_error", "level"))
    # A pilot stands for a job that is still to come, so its own small size must not shrink the sample.
    gauge, max_errors, outlook = Gauge(None if raw else len(tasks), level, settings["expert_error"]), None, []
    outcome = "disagreement" if gauge.expert_error else "error"
    if target is not None:
        expected = settings["expected_error"] = EXPECTED_SHARE * target if expected is None else expected
        if expected >= target:
            raise InputError(
                f"expected_error must be below the target of {share(target)}, or no sample can show it met."
            )
        size = min(size or gauge.size(target, expected, len(tasks)), len(tasks))
        if (passing := gauge.pass_mark(size, target)) < 0:
            outlook = [f"That is too few to show an error within {share(target)}, even if none is wrong."]
        else:
            max_errors, chance = passing, gauge.power(size, target, expected)
            outlook = [
                f"With at most {counted(passing, outcome)} they show that the target of {share(target)} is met. "
                f"If the true error is {percent(expected)}, the chance of that is {chance:.0%}."
            ]
    else:
        size = min(size, len(tasks))
        wrong = round(size / 10)
        if size < len(tasks) or raw:
            found = span(*gauge.interval(wrong, size))
            outlook = [f"Finding {counted(wrong, outcome)}, say, would put the error at {found}."]
    which = f"{size:,} random tasks of the {len(tasks):,}" if size < len(tasks) else f"all {counted(size, 'task')}"
    return AuditSample(
        settings=settings,
        tasks=with_data(answer_sheet(tasks.gather(draw(len(tasks), size, settings["seed"]))), listed),
        max_errors=max_errors,
        _headline=(f"Have experts label {which}.", *outlook),
        notes=tuple(_sheet_notes(raw)),
    )
