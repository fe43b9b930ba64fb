"""Whether a finished job met its target."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

from crowdcost.api.aggregate import Aggregation
from crowdcost.api.auditing.audited import as_job, as_sheets, compare, task_ids, unaudited
from crowdcost.api.auditing.drawing import plain_sample, stratified_sample
from crowdcost.api.auditing.known import Known, known_ids
from crowdcost.api.auditing.results import Audit, AuditSample
from crowdcost.api.auditing.scoring import score
from crowdcost.api.targets import Costs, in_order, stated_classes, targets_in
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.formats.options import DEFAULTS, Options, with_questions
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_lists import read_tasks
from crowdcost.models.aggregation.methods import Method, check_method, method_name
from crowdcost.specification.targets import Rates, Targets

__all__ = ["Audit", "AuditSample", "audit", "audit_job"]


@overload
def audit(
    labels: Labels | Aggregation | Readable,
    *,
    answers: None = None,
    target_error: float | str | None = ...,
    target_recall: Rates | None = ...,
    target_precision: Rates | None = ...,
    tolerance: int | None = ...,
    costs: Costs | None = ...,
    classes: Iterable[object] | None = ...,
    questions: str | Sequence[str] | None = ...,
    tags: bool = ...,
    size: int | None = ...,
    expected_error: float | None = ...,
    tasks_file: Readable | None = ...,
    expert: Readable | None = ...,
    expert_error: float | str = ...,
    method: Method = ...,
    level: float = ...,
    seed: int = ...,
) -> AuditSample: ...


@overload
def audit(
    labels: Labels | Aggregation | Readable,
    *,
    answers: Readable,
    target_error: float | str | None = ...,
    target_recall: Rates | None = ...,
    target_precision: Rates | None = ...,
    tolerance: int | None = ...,
    costs: Costs | None = ...,
    classes: Iterable[object] | None = ...,
    questions: str | Sequence[str] | None = ...,
    tags: bool = ...,
    tasks_file: Readable | None = ...,
    expert: Readable | None = ...,
    expert_error: float | str = ...,
    method: Method = ...,
    level: float = ...,
    seed: int = ...,
) -> Audit: ...


def audit(
    labels: Labels | Aggregation | Readable,
    *,
    answers: Readable | None = None,
    target_error: float | str | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: int | None = None,
    costs: Costs | None = None,
    classes: Iterable[object] | None = None,
    questions: str | Sequence[str] | None = None,
    tags: bool = False,
    size: int | None = None,
    expected_error: float | None = None,
    tasks_file: Readable | None = None,
    expert: Readable | None = None,
    expert_error: float | str = 0.0,
    method: Method = "auto",
    level: float = 0.9,
    seed: int = 0,
) -> AuditSample | Audit:
    """Draw a random sample for experts or, given their `answers`, measure the delivered error.

    Args:
        labels: The final labels (an `Aggregation`, or a file or frame of task and label), or raw ones such as a pilot.
        answers: The experts' labels for the sample: a file or frame of task and label. After a top-up, a list of
            the sheets, oldest first.
        target_error: The error that the job should be within. It sets the sample's size and the verdict.
        target_recall: As in `plan`, and so are `target_precision`, `tolerance` and `costs`. The sample takes more of
            a rare class's labels, so give the same targets to draw it and to score it.
        classes: As in `read`, for final labels in a file or frame. A tolerance on text needs their order.
        questions: As in `read`, and so is `tags`, for a file or frame. One sample then serves them all.
        size: Draw this many tasks instead.
        expected_error: The error that you expect, by default two thirds of the target. Nearer to it takes more tasks.
        tasks_file: A table of the tasks, whose other columns go into the sample for the experts to read.
        expert: For final labels in a file or frame, the gold and expert answers that went into them. Those tasks are
            not asked again. Give the same to draw and to score. `Labels` and an `Aggregation` know their own.
        expert_error: The share of random tasks that an expert gets wrong. Too high a figure flatters the job.
        method: How to combine raw labels. The answers play no part in that.
        level: The coverage of the interval.
        seed: Picks the sample. With the same seed, a larger sample begins with the smaller one.
    """
    choices, options = dict(locals()), with_questions(DEFAULTS, questions, tags, classes)
    if answers is not None and not as_sheets(answers):
        raise InputError("answers is an empty list. Give the sample's answers, and then those of each top-up.")
    if isinstance(labels, Labels | Aggregation):
        choices["order"] = stated_classes(labels._ids)
    return audit_job(as_job(labels, options), answers, tasks_file, options, method, seed, choices)


def audit_job(
    job: Labels | Aggregation | Readable,
    answers: Readable | None,
    tasks_file: Readable | None,
    options: Options,
    method: Method,
    seed: int,
    choices: dict[str, Any],
) -> AuditSample | Audit:
    """`audit`, for a job from `as_job`, with options for reading its tables. `choices` has its other arguments."""
    if options.questions or options.tags or (isinstance(job, Labels | Aggregation) and getattr(job, "questions", None)):
        from crowdcost.api.several.audit import together

        return together(job, answers, tasks_file, options, choices | {"method": method, "seed": seed})
    known = choices["known"] if "known" in choices else known_ids(job, as_sheets(choices["expert"]), options)
    job = job.tasks if isinstance(job, Aggregation) else job
    method, seed = check_method(method), checks.count("seed", seed, least=0)
    targets, size, expected = targets_in(choices), choices["size"], choices["expected_error"]
    targets = in_order(targets, options.classes or choices.get("order", ()))
    if targets.error == 0:
        raise InputError("target_error must be above 0.")
    if expected is not None:
        check = checks.amount if targets.costs else checks.rate
        expected = check("expected_error", checks.number(expected))
    settings = {
        "target_error": targets.error,
        "size": None if size is None else checks.count("size", size),
        "expected_error": expected,
        "expert_error": _expert_error(choices["expert_error"], targets),
        "method": method_name(method) if isinstance(job, Labels) else None,
        "level": checks.rate("level", choices["level"], zero=False, one=False),
        "seed": seed,
        **targets.options(),
    }

    listed, evenly = None if tasks_file is None else read_tasks(tasks_file, options), "evenly" in choices
    if answers is not None:
        if not (size is None and expected is None):
            raise InputError("--size and --expected-error draw a first sample. Leave them out with --answers.")
        found = compare(job, as_sheets(answers), known, options, method, seed, targets)
        return score(
            found, targets.for_classes(found.classes, to_buy=False), listed, settings, evenly=evenly or found.raw
        )
    if (not targets.has_target and size is None) or (targets.error is None and expected is not None):
        raise InputError("To draw a sample, give --target-error, or --size alone. To score one, give --answers.")
    if not targets.is_plain:
        found = unaudited(job, known, options, method, seed, targets)
        targets = targets.for_classes(found.classes, to_buy=False)
        if targets.has_target and (targets.costs or targets.by_class):
            return stratified_sample(found, targets, listed, settings, evenly=evenly)
    tasks = task_ids(job, options)
    return plain_sample(tasks, Known.of(known, tasks, job), listed, settings, raw=isinstance(job, Labels))


def _expert_error(value: object, targets: Targets) -> float:
    if (rate := checks.rate("expert_error", value)) >= 0.5:
        raise InputError("expert_error is the share of tasks that an expert gets wrong. It must be below 50%.")
    if rate and not targets.is_plain:
        raise InputError(
            "--expert-error does not say which mistakes the experts make, so it cannot correct a recall, a precision, "
            "a tolerance or costs. Leave it out, to measure those against the experts' answers."
        )
    return rate
