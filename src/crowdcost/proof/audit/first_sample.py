"""An audit's first sample: how many tasks, which, and what it can be expected to show."""

from dataclasses import dataclass, field, replace

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.core.phrases import as_given, percent
from crowdcost.formats.faults import shown
from crowdcost.proof.audit.audited import AuditedLabels, AuditOptions, SamplingFrame
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.random_sample import EXPECTED_SHARE, draw
from crowdcost.proof.audit.strata import draw_at, sampling_rates, strata_of
from crowdcost.proof.audit.top_ups import stratified_level

_EXAMPLE_ERROR = 0.1  # With no target, the sample's precision is shown at this error.
_SAME_RATE = 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class FirstSample:
    """The codes of the `tasks` to ask about, in random order. There are none if no sample is needed."""

    frame: SamplingFrame
    options: AuditOptions  # With the expected error filled in, where a target sets it.
    size: int | None  # As the caller fixed it.
    tasks: Offsets = field(default_factory=lambda: np.empty(0, np.int64))
    is_stratified: bool = False
    ceiling: float | None = None  # The most that can be wrong, if the target allows that much.
    max_errors: int | None = None  # The most errors that show the target met,
    power: float | None = None  # and the chance of no more.
    example: tuple[int, float, float] | None = None  # With no target: some errors, and the interval that they give.
    favoured: dict[object, int] = field(default_factory=dict)  # The tasks of each class that has a rate of its own.


def simple_sample(frame: SamplingFrame, options: AuditOptions, size: int | None) -> FirstSample:
    """It needs a target error or a `size`."""
    tasks, target = len(frame.tasks), options.targets.error
    # A pilot stands for a job that is still to come, so its own small size must not shrink the sample.
    design = AuditDesign(tasks, options.level, options.expert_error, int(frame.settled.sum()), endless=frame.is_raw)
    queue = draw(tasks, tasks, options.seed)
    queue = queue[~frame.known[queue]]
    sample = FirstSample(frame=frame, options=options, size=size)
    if not len(queue):
        return sample
    if target is None:
        drawn = queue[:size]
        if len(drawn) == len(queue) and not frame.is_raw:
            return replace(sample, tasks=drawn)
        wrong = round(len(drawn) * (design.expert_error + _EXAMPLE_ERROR))
        return replace(sample, tasks=drawn, example=(wrong, *design.interval(wrong, len(drawn))))

    expected = EXPECTED_SHARE * target if options.expected_error is None else options.expected_error
    sample = replace(sample, options=replace(options, expected_error=expected))
    _refuse_hopeless(design, target, expected)
    if target >= design.ceiling:
        if size is None:
            return replace(sample, ceiling=design.ceiling)
        return replace(sample, tasks=queue[:size], ceiling=design.ceiling, max_errors=min(size, len(queue)))
    drawn = queue[: size or design.size(target, expected, len(queue))]
    max_errors = design.pass_mark(len(drawn), target)
    if max_errors < 0:
        return replace(sample, tasks=drawn)
    return replace(sample, tasks=drawn, max_errors=max_errors, power=design.power(len(drawn), target, expected))


def stratified_sample(job: AuditedLabels, options: AuditOptions, size: int | None) -> FirstSample:
    """For costs, a recall or a precision. The options' targets know the job's classes."""
    frame, targets, expected = job.frame, options.targets, options.expected_error
    sample = FirstSample(frame=frame, options=options, size=size, is_stratified=True)
    if frame.known.all():
        return sample
    if expected is not None and targets.error is not None and expected >= targets.error:
        raise InputError("expected_error must be below the target, or no sample can show it met.")
    for target in targets.of_classes:
        if not (job.label == target.code).any():
            raise InputError(f"No task is labelled {shown(target.label)}, so no sample can show its {target.measure}.")

    expected_rate = None if expected is None else expected / targets.unit
    level = stratified_level(options.level, 0)
    rates = sampling_rates(targets, job.label, job.confidence, expected_rate, level, frame.is_raw)
    if frame.is_raw or options.is_shared:  # The answers will serve as gold, or other questions too.
        rates[:] = rates.max()
    queue = draw_at(rates, len(rates), options.seed)
    queue = queue[~frame.known[queue]]
    drawn = queue[: size or int(np.ceil(rates[~frame.settled].sum()))]

    favoured = {}
    if np.ptp(rates) > _SAME_RATE and len(drawn) < len(queue):
        for code in np.unique(job.label[strata_of(targets, job.label) > 0]).tolist():
            favoured[job.classes[code]] = int((job.label[drawn] == code).sum())
    return replace(sample, tasks=drawn, favoured=favoured)


def _refuse_hopeless(design: AuditDesign, target: float, expected: float) -> None:
    if expected >= target:
        raise InputError(
            f"expected_error must be below the target of {as_given(target)}, or no sample can show it met."
        )
    if target <= design.floor:
        raise InputError(
            f"The experts' own labels put the error at {percent(design.floor)} or more, so no sample can show a "
            f"target of {as_given(target)} met."
        )
