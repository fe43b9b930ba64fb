"""Whether a finished job met its target."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import polars as pl

from crowdcost.api.aggregate import Aggregation
from crowdcost.api.audit_inputs import AuditInputs, QuestionInput, read_inputs
from crowdcost.api.audit_rates import audit_rates, groups_of
from crowdcost.api.questions import for_each_question, merged_settings, named_questions, stacked
from crowdcost.api.read import read
from crowdcost.api.result import Result
from crowdcost.api.targets import Costs, RateByQuestion, Tolerance, in_order, refuse_zero_error
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.formats.audit_tables import rereadable
from crowdcost.formats.faults import listed
from crowdcost.formats.options import DEFAULTS, Options, with_questions
from crowdcost.formats.output.sheets import answer_sheet, with_data
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_lists import has_workers
from crowdcost.models.aggregation.methods import Method, check_method, method_name
from crowdcost.proof.audit.audited import AuditOptions
from crowdcost.proof.audit.first_sample import FirstSample, simple_sample, stratified_sample
from crowdcost.proof.audit.scoring import UNDECIDED, AuditScore, score, worst_verdict
from crowdcost.proof.rates.findings import Measured
from crowdcost.report.text import audit as text
from crowdcost.report.text.rates import blocks as rate_blocks
from crowdcost.report.view import View
from crowdcost.specification.per_question import level_per_question, targets_by_question, values_by_question
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Rates, Targets

_MOST_EXPERT_ERROR = 0.5  # At this rate, an answer between two classes says nothing.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditSample(Result):
    """Tasks for experts to label.

    Attributes:
        tasks: task and an empty label, in random order, with the other columns of `tasks_file`.
        max_errors: With `target_error`, the most errors that still show it met; None if even none would not,
            and with costs, a recall or a precision.
        questions: With several questions, each one's own result, which has its `max_errors`. `tasks` then has an
            empty column for each.
    """

    tasks: pl.DataFrame
    max_errors: int | None
    notes: tuple[str, ...]
    questions: Mapping[str, "AuditSample"]
    _by_question: Mapping[str, FirstSample]

    def _view(self) -> View:
        return text.sample_view(self.tasks, self._by_question, self.notes)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Measured, Result):
    """The delivered error, measured on a sample.

    Attributes:
        error: `wrong` out of `size`, with the exact interval `low` to `high` for all the job's `tasks`.
            With costs it is the mean cost per task. A sample that favours some classes is weighed accordingly.
            With `expert_error`, the experts' own mistakes are taken out of it, but not out of `wrong`.
        verdict: "met", "missed" or "undecided", of all the targets together; None without any.
        targets: With costs, a recall or a precision: the `value`, `low`, `high` and `verdict` of each `measure`.
        by_class: For each `label`: the `tasks` that have it, how many were `audited`, and its `precision` and `recall`,
            each with `_low` and `_high`, or null if the sample shows none.
        top_up: If the verdict is "undecided", a sheet of further tasks that may settle it. Otherwise it has no rows.
        warnings: Signs that the answers are no random sample, or that `expert_error` is too high. With any, the
            verdict is "undecided" and there is no top-up.
        rates: If they were asked for, these and `grades`, `differences` and `basis` are as in a `JobStatus`.
        questions: With several questions, each one's own result. `verdict` is then the worst of theirs, and the other
            figures are of the one with the highest error.
    """

    error: float
    low: float
    high: float
    verdict: str | None
    wrong: int
    size: int
    tasks: int
    targets: tuple[Assessment, ...]
    by_class: pl.DataFrame
    top_up: pl.DataFrame
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    questions: Mapping[str, "Audit"]
    _by_question: Mapping[str, AuditScore]

    def _view(self) -> View:
        view = text.score_view(self._by_question, len(self.top_up), self.warnings, self.notes)
        return View(view.headline, [*rate_blocks(self), *view.blocks])


@overload
def audit(
    labels: Labels | Aggregation | Readable,
    *,
    answers: None = None,
    target_error: RateByQuestion | None = ...,
    target_recall: Rates | None = ...,
    target_precision: Rates | None = ...,
    tolerance: Tolerance | None = ...,
    costs: Costs | None = ...,
    classes: Iterable[object] | None = ...,
    questions: str | Sequence[str] | None = ...,
    tags: bool = ...,
    size: int | None = ...,
    expected_error: RateByQuestion | None = ...,
    tasks_file: Readable | None = ...,
    rates: bool = ...,
    group: str | None = ...,
    pair: str | None = ...,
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
    target_error: RateByQuestion | None = ...,
    target_recall: Rates | None = ...,
    target_precision: Rates | None = ...,
    tolerance: Tolerance | None = ...,
    costs: Costs | None = ...,
    classes: Iterable[object] | None = ...,
    questions: str | Sequence[str] | None = ...,
    tags: bool = ...,
    tasks_file: Readable | None = ...,
    rates: bool = ...,
    group: str | None = ...,
    pair: str | None = ...,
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
    target_error: RateByQuestion | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: Tolerance | None = None,
    costs: Costs | None = None,
    classes: Iterable[object] | None = None,
    questions: str | Sequence[str] | None = None,
    tags: bool = False,
    size: int | None = None,
    expected_error: RateByQuestion | None = None,
    tasks_file: Readable | None = None,
    rates: bool = False,
    group: str | None = None,
    pair: str | None = None,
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
        rates: Also measure the share of the tasks that the experts would give each class.
        group: A column of `tasks_file` to give rates by, and to compare. The sample leaves it out.
        pair: A column of `tasks_file` that names the item that groups share. They are compared on shared items.
        expert: For final labels in a file or frame, the gold and expert answers that went into them. Those tasks are
            not asked again. Give the same to draw and to score. `Labels` and an `Aggregation` know their own.
        expert_error: The share of random tasks that an expert gets wrong. Too high a figure flatters the job.
        method: How to combine raw labels. The answers play no part in that.
        level: The coverage of the interval.
        seed: Picks the sample. With the same seed, a larger sample begins with the smaller one.
    """
    reading = with_questions(DEFAULTS, questions, tags, classes)
    if answers is not None and not _as_list(answers):
        raise InputError("answers is an empty list. Give the sample's answers, and then those of each top-up.")
    inputs = read_inputs(
        _as_job(labels, reading, group),
        reading,
        answers=_as_list(answers),
        expert=_as_list(expert),
        tasks_file=tasks_file,
    ).with_rates(rates, group, pair)
    targets = targets_by_question(
        inputs.questions,
        are_tags=inputs.are_tags,
        target_error=target_error,
        target_recall=target_recall,
        target_precision=target_precision,
        tolerance=tolerance,
        costs=costs,
    )
    return run_audit(
        inputs,
        targets,
        size=size,
        expected_error=expected_error,
        expert_error=expert_error,
        method=method,
        level=level,
        seed=seed,
    )


def run_audit(
    inputs: AuditInputs,
    targets: Mapping[str, Targets],
    *,
    size: int | None,
    expected_error: RateByQuestion | None,
    expert_error: float | str,
    method: Method,
    level: float,
    seed: int,
) -> AuditSample | Audit:
    """`audit`, once its tables are read. The command has more ways to read them."""
    method = check_method(method)
    seed = checks.count("seed", seed, least=0)
    size = None if size is None else checks.count("size", size)
    level = checks.rate("level", level, zero=False, one=False)
    expected = values_by_question("expected_error", expected_error, targets)

    def options_of(name: str) -> AuditOptions:
        refuse_zero_error(targets[name])
        return AuditOptions(
            targets=in_order(targets[name], inputs.questions[name].order),
            expected_error=_expected_error(expected[name], targets[name]),
            expert_error=_expert_error(expert_error, targets[name]),
            level=level_per_question(level, targets),
            seed=seed,
            is_shared=name != ONLY,
        )

    options = for_each_question(targets, options_of)
    if not inputs.has_answers:
        return _sample_result(_draw(inputs, options, method, size), inputs, method, level, size)
    if size is not None or expected_error is not None:
        raise InputError("--size and --expected-error draw a first sample. Leave them out with --answers.")
    return _score(inputs, options, method, level)


def _draw(
    inputs: AuditInputs, options: Mapping[str, AuditOptions], method: Method, size: int | None
) -> dict[str, FirstSample]:
    """One sample serves all the questions, so it is as large as the most demanding one needs."""
    aimed = [name for name, own in options.items() if own.targets.has_target]
    lacks_target = any(own.targets.error is None and own.expected_error is not None for own in options.values())
    if lacks_target or (not aimed and size is None):
        raise InputError("To draw a sample, give --target-error, or --size alone. To score one, give --answers.")
    samplers = for_each_question(options, lambda name: _sampler(inputs.questions[name], options[name], method))
    needs = for_each_question(aimed or samplers, lambda name: samplers[name](size))
    most = max(len(one.tasks) for one in needs.values())
    if ONLY in needs or not most:
        return needs
    return for_each_question(samplers, lambda name: samplers[name](most))


def _sampler(question: QuestionInput, options: AuditOptions, method: Method) -> Callable[[int | None], FirstSample]:
    """Draws a sample of a given size, or else of the size that the targets need."""
    if options.targets.is_plain:
        return partial(simple_sample, question.frame(), options)
    job = question.unanswered(method, options)
    options = replace(options, targets=options.targets.for_classes(job.classes, to_buy=False))
    if options.is_exact or not options.targets.has_target:
        return partial(simple_sample, job.frame, options)
    return partial(stratified_sample, job, options)


def _sample_result(
    samples: Mapping[str, FirstSample], inputs: AuditInputs, method: Method, level: float, size: int | None
) -> AuditSample:
    first = next(iter(samples.values()))
    settings = {name: _settings(one.options, method, is_raw=one.frame.is_raw) for name, one in samples.items()}
    return AuditSample(
        settings={**merged_settings(settings), "size": size, "level": level},
        tasks=_sheet(first.frame.tasks.gather(first.tasks), inputs),
        max_errors=first.max_errors if ONLY in samples else None,
        notes=(*inputs.notes, *text.sample_notes(first, are_tags=inputs.are_tags)),
        questions={
            name: _sample_result({ONLY: one}, inputs.alone(name), method, one.options.level, one.size)
            for name, one in named_questions(samples).items()
        },
        _by_question=samples,
    )


def _score(inputs: AuditInputs, options: Mapping[str, AuditOptions], method: Method, level: float) -> Audit:
    answered = [name for name, question in inputs.questions.items() if question.sheets]
    if unanswered := [name for name in options if name not in answered]:
        if aimed := [name for name in unanswered if options[name].targets.has_target]:
            raise InputError(f"The answers have nothing for {listed(aimed)}. Give targets only to the others.")
        inputs = replace(inputs, notes=[*inputs.notes, f"The answers have nothing for {listed(unanswered)}."])
    notes: dict[str, list[str]] = {}

    def scored(name: str) -> AuditScore:
        own = options[name]
        job, on_reading = inputs.questions[name].answered(method, own)
        job = replace(job, group=groups_of(inputs.groups, job.frame.tasks).code)
        found = score(job, replace(own, targets=own.targets.for_classes(job.classes, to_buy=False)))
        notes[name] = list(text.score_notes(found, on_reading, method_name(method), has_rates=inputs.has_rates))
        return found

    return _score_result(for_each_question(answered, scored), notes, inputs, method, level)


def _score_result(
    scores: Mapping[str, AuditScore], notes: Mapping[str, list[str]], inputs: AuditInputs, method: Method, level: float
) -> Audit:
    worst = max(scores.values(), key=lambda one: one.estimate.error)
    error, low, high = worst.interval
    verdict = worst_verdict(one.estimate.verdict for one in scores.values())
    # The questions draw in the same order, so the longest top-up serves them all.
    neediest = max(scores.values(), key=lambda one: len(one.top_up))
    top_up = neediest.job.frame.tasks.gather(neediest.top_up)
    settings = {name: _settings(one.options, method, is_raw=one.job.frame.is_raw) for name, one in scores.items()}
    return Audit(
        settings={**merged_settings(settings), "size": None, "level": level},
        error=error,
        low=low,
        high=high,
        verdict=verdict,
        wrong=worst.wrong,
        size=worst.size,
        tasks=len(worst.job.label),
        targets=worst.estimate.assessments if ONLY in scores else (),
        by_class=stacked({name: one.by_class for name, one in scores.items()}, "label"),
        top_up=_sheet(top_up if verdict == UNDECIDED else top_up.clear(), inputs),
        warnings=merged_notices({name: list(text.score_warnings(one)) for name, one in scores.items()}),
        notes=(*inputs.notes, *merged_notices(notes)),
        questions={
            name: _score_result({ONLY: one}, {ONLY: notes[name]}, inputs.alone(name), method, one.options.level)
            for name, one in named_questions(scores).items()
        },
        _by_question=scores,
        **vars(audit_rates(scores, inputs, level) if inputs.has_rates else Measured()),
    )


def _sheet(tasks: pl.Series, inputs: AuditInputs) -> pl.DataFrame:
    columns = ["label"] if inputs.are_tags or ONLY in inputs.questions else list(inputs.questions)
    return with_data(answer_sheet(tasks, columns), inputs.task_data if len(tasks) else None, inputs.holds_classes)


def _settings(options: AuditOptions, method: Method, *, is_raw: bool) -> dict[str, Any]:
    return {
        "target_error": options.targets.error,
        "expected_error": options.expected_error,
        "expert_error": options.expert_error,
        "method": method_name(method) if is_raw else None,
        "seed": options.seed,
        **options.targets.options(),
    }


def _as_job(
    source: Labels | Aggregation | Readable, reading: Options, group: str | None
) -> Labels | Aggregation | Readable:
    """Raw labels as `Labels`, and final ones as a source that can be read more than once."""
    if isinstance(source, Labels | Aggregation):
        return source
    source = rereadable(source, reading)
    if not isinstance(source, list | tuple) and not has_workers(source, reading, group):
        return source
    classes = dict(reading.question_classes) or reading.classes or None
    return read(source, classes=classes, questions=reading.questions, tags=reading.tags)


def _as_list(sheets: Readable | None) -> list[Readable]:
    if sheets is None:
        return []
    return list(sheets) if isinstance(sheets, list | tuple) else [sheets]


def _expected_error(value: object, targets: Targets) -> float | None:
    if value is None:
        return None
    check = checks.amount if targets.costs else checks.rate
    return check("expected_error", checks.number(value))


def _expert_error(value: object, targets: Targets) -> float:
    if (rate := checks.rate("expert_error", value)) >= _MOST_EXPERT_ERROR:
        raise InputError("expert_error is the share of tasks that an expert gets wrong. It must be below 50%.")
    if rate and not targets.is_plain:
        raise InputError(
            "--expert-error does not say which mistakes the experts make, so it cannot correct a recall, a precision, "
            "a tolerance or costs. Leave it out, to measure those against the experts' answers."
        )
    return rate
