"""What the experts' answers show of a job, and which tasks to ask next if that is not enough."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.auditing.audited import Audited
from crowdcost.api.auditing.classes import VERDICTS, audited_assessments, class_frame, overlooked
from crowdcost.api.auditing.results import Audit
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.core.phrases import as_given, counted, estimate, share, span
from crowdcost.formats.faults import shown
from crowdcost.formats.output.sheets import answer_sheet, with_data
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.random_sample import lean
from crowdcost.proof.audit.strata import oversampled, strata_of
from crowdcost.proof.audit.top_ups import GROWTH, level_at, stratified_level, top_ups
from crowdcost.report.text import targets as targets_text
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Targets

_MOST_LEAN = 4.0  # A random sample leans further about once in 15,000 draws.
_SURE = (0.99, 0.99)


def score(
    job: Audited, targets: Targets, listed: pl.DataFrame | None, settings: dict[str, Any], *, evenly: bool
) -> Audit:
    """With `evenly`, the sample is a plain one whatever the targets."""
    _refuse_own_answers(job)
    if not targets.has_target:
        return _report([job.look(job.asked)], targets, 0, settings)
    pool = (job.asked | ~job.before.spared) & ~job.before.settled
    samples, lacking = top_ups(
        job.sheets, pool, strata_of(Targets() if evenly else targets, job.label), settings["seed"]
    )
    looks = [job.look(sample) for sample in (job.sheets[0], *samples)]
    found = _report(looks, targets, int(pool.sum()), settings)
    # A top-up for another question must not unsettle this one.
    if found.verdict == "undecided" and not found.warnings:
        earlier = (_report(looks[:taken], targets, 0, settings) for taken in range(len(looks) - 1, 0, -1))
        found = next((one for one in earlier if one.verdict != "undecided"), found)
    if found.verdict == "undecided" and not found.warnings:
        found = replace(found, top_up=with_data(answer_sheet(job.tasks.gather(lacking)), listed))
    if (unused := int((job.answered & (pool | job.sheets[0])).sum()) - found.size) <= 0:
        return found
    why = "A top-up counts once it is whole" if found.verdict == "undecided" else "The others had settled it"
    return replace(found, notes=(f"This leaves out {counted(unused, 'later answer')}. {why}.", *found.notes))


def _design(job: Audited, settings: dict[str, Any]) -> AuditDesign:
    return AuditDesign(len(job.tasks), settings["level"], settings["expert_error"], int(job.before.settled.sum()))


def _report(looks: list[Audited], targets: Targets, most: int, settings: dict[str, Any]) -> Audit:
    """Of the last look. Top-ups can take the sample to `most` tasks."""
    job, step, level = looks[-1], len(looks) - 1, settings["level"]
    stratum, answered, design = strata_of(targets, job.label), job.answered, _design(job, settings)
    stratum[job.before.settled] = stratum.max() + 1
    truth, label = job.known[answered], job.label[answered]
    wrong = int(np.count_nonzero(targets.is_mistake(truth, label)))
    warnings, notes = (*_warnings(job, stratum), *_refuted(job, wrong, design)), list(job.notes)
    if targets.costs or targets.by_class:
        level = stratified_level(level, step) if targets.has_target else level
        assessments = audited_assessments(job, targets, stratum, level, not warnings)
        error, low, high = assessments[0].value, assessments[0].low, assessments[0].high
        verdict = max((one.verdict for one in assessments if one.verdict), key=VERDICTS.index, default=None)
        notes += _target_notes(job, targets.level_for_each(level), settings)
    else:
        assessments = tuple[Assessment, ...]()
        error = design.error(wrong / max(1, len(truth)), 1 / max(1, len(job.classes) - 1))
        low, high, verdict, on_error = _exactly(looks, wrong, most, not warnings, settings)
        notes += on_error
    if design.settled:
        taken = f"wrong on {as_given(design.expert_error)}" if design.expert_error else "right"
        notes.insert(
            0, f"The {counted(design.settled, 'label')} that experts made were not sampled, and count as {taken}."
        )
    by_class = class_frame(job, stratum, targets.level_for_each(level))
    if targets.tolerance:
        notes.insert(0, "Recall and precision count exact matches.")
    return Audit(
        settings=settings,
        error=error,
        low=min(low, error),
        high=max(high, error),
        verdict=verdict,
        wrong=wrong,
        size=len(truth),
        tasks=len(job.tasks),
        targets=assessments,
        by_class=by_class,
        top_up=answer_sheet(job.tasks.clear()),
        warnings=warnings,
        notes=(*(targets_text.meaning(targets)), *notes),
        _overlooked=() if warnings or design.expert_error else tuple(overlooked(by_class, targets, high)),
    )


def _exactly(
    looks: list[Audited], wrong: int, most: int, trusted: bool, settings: dict[str, Any]
) -> tuple[float, float, str | None, list[str]]:
    """The interval, verdict and notes for a plain random sample of right and wrong labels."""
    job, step, design = looks[-1], len(looks) - 1, _design(looks[-1], settings)
    target, size, blank = settings["target_error"], int(job.answered.sum()), int(job.blank.sum())

    def levels(step: int) -> tuple[float, float] | None:
        if target is None or not step:
            return None
        low, high = _design(looks[0], settings).spare(int(looks[0].asked.sum()), target)
        return level_at(step, low), level_at(step, high)

    def verdict_of(low: float, high: float) -> str:
        return "undecided" if not trusted or low <= target < high else "met" if high <= target else "missed"

    (low, high), notes = design.interval(wrong, size, blank, levels(step)), _blank_note(blank)
    verdict = None if target is None else verdict_of(low, high)
    if verdict == "undecided" and trusted and size and (then := GROWTH * (size + blank)) < most:
        ahead = design.interval(round(wrong / size * (then - blank)), then - blank, blank, levels(step + 1))
        outlook = "still not settle it" if verdict_of(*ahead) == "undecided" else "settle it"
        notes.append(f"If the top-up's answers are like these, they will {outlook}: {span(*ahead)}.")
    if job.raw:
        beyond = span(*replace(design, endless=True).interval(wrong, size, blank, levels(step)))
        notes.append(
            f"The labels were combined by {settings['method']}. If they are a pilot, a large job like it: {beyond}."
        )
    if design.expert_error:
        plain = replace(design, expert_error=0)
        differing = estimate(plain.error(wrong / max(1, size), 0), *plain.interval(wrong, size, blank, levels(step)))
        notes.append(f"The labels differ from the experts on {differing}. The table of classes takes them as right.")
    return low, high, verdict, [*notes, _premise(design, is_topped_up=levels(step) is not None)]


def _premise(design: AuditDesign, *, is_topped_up: bool) -> str:
    premise = "the sample is random and the experts make no mistakes"
    if design.expert_error:
        premise = (
            f"the sample is random and the experts are wrong on {as_given(design.expert_error)} of tasks, right labels "
            "and wrong ones alike. If they err less, or mostly where the labels do, the error is higher than it shows"
        )
    if is_topped_up:
        risk = share((1 - design.level) / 2)
        promise = f"all looks together pass a bad job, or fail a good one, at most {risk} of the time"
        return f"The interval is widened so that {promise}, if {premise}."
    return f"The {share(design.level)} interval {'holds' if design.expert_error else 'is exact'} if {premise}."


def _target_notes(job: Audited, each: float, settings: dict[str, Any]) -> list[str]:
    notes, level = _blank_note(int(job.blank.sum())), settings["level"]
    if job.raw:
        notes.append(f"The labels were combined by {settings['method']}. The intervals are for these tasks alone.")
    together = f", so that all targets and top-ups hold together at {share(level)}," if each != level else ","
    premise = "if the sample is random and the experts make no mistakes"
    return [*notes, f"Each interval is at {share(each)}{together} {premise}."]


def _blank_note(blank: int) -> list[str]:
    note = (
        f"The interval allows for {counted(blank, 'unanswered row')} being all right or all wrong. Fill them "
        "in before any top-up. If the experts only ran out of time, working from the top, delete those rows."
    )
    return [note] if blank else []


def _refuted(job: Audited, wrong: int, design: AuditDesign) -> Iterator[str]:
    """Even perfect labels would differ from the experts as often as those err."""
    if not design.expert_error:
        return
    _, high = design.interval(wrong, int(job.answered.sum()), int(job.blank.sum()), _SURE)
    if high == design.error(0, 0):
        yield (
            f"Do not rely on this audit: experts who are wrong on {as_given(design.expert_error)} of tasks would "
            "differ from any labels more often than these do. Lower --expert-error, or leave it out."
        )


def _refuse_own_answers(job: Audited) -> None:
    certain = job.before.settled | (job.confidence is not None and job.confidence == 1)
    for answered in (sheet & job.answered for sheet in job.sheets if not job.raw):
        if (certain & (job.label == job.known))[answered].all() and certain.mean() ** answered.sum() < 1e-4:
            raise InputError(
                "Every task of a sheet has confidence 1, so its answers seem to have made the labels that they should "
                "judge. Run `crowdcost aggregate` without them, and audit its output."
            )


def _warnings(job: Audited, stratum: Offsets) -> Iterator[str]:
    """Of answers that are no random sample of each stratum."""
    answered, confidence, leaning = job.answered, job.confidence, 0.0
    if confidence is not None:
        leaning = max(
            (lean(confidence[stratum == one], answered[stratum == one]) for one in np.unique(stratum)), key=abs
        )
    if abs(leaning) > _MOST_LEAN:
        yield (
            f"Do not rely on this audit: its tasks are far {'more' if leaning > 0 else 'less'} confident than a "
            "random sample would be. Draw one with `crowdcost audit`, and keep its answers out of the labels."
            + " If it was drawn with --gold or --expert, give those again."
            * (leaning < 0 and not job.before.settled.any())
        )
    if (code := oversampled(job.label, job.asked, stratum)) is not None:
        yield (
            f"Do not rely on this audit: far more of its tasks are labelled {shown(job.classes[code])} than chance "
            "would give. If it was drawn for a recall or a precision, score it with the same targets."
        )
