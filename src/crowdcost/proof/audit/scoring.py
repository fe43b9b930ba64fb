"""What the experts' answers show of a job, and which tasks to ask next if that is not enough."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.special import chdtrc

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Codes, Offsets
from crowdcost.proof.audit.audited import AuditedLabels, AuditOptions
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.random_sample import lean
from crowdcost.proof.audit.strata import by_class, measured, oversampled, strata_of
from crowdcost.proof.audit.top_ups import GROWTH, level_at, stratified_level, top_ups
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import NO_TARGETS, Targets

VERDICTS = MET, UNDECIDED, MISSED = ("met", "undecided", "missed")

_MOST_LEAN = 4.0  # A random sample leans further about once in 15,000 draws.
_SURE = (0.99, 0.99)  # The level, at each end, at which answers refute the experts' stated error.
_NO_ACCIDENT = 1e-4  # A chance.
_FEWEST_EXPECTED = 5  # The usual floor for a count in a chi-squared test.
_OVERLOOKED = 2.0  # A class is pointed out if it is surely missed so many times as often as tasks are wrong.
_RATES = [f"{rate}{end}" for rate in ("precision", "recall") for end in ("", "_low", "_high")]


@dataclass(frozen=True)
class BiasSigns:
    """Signs that the answers are no random sample of each stratum, or that the experts' error is overstated."""

    lean: float  # How far the sample's confidence is above a random one's, if that is too far. Else 0.
    oversampled: int | None  # A class.
    refutes_expert_error: bool
    is_uneven: bool  # Among the groups.

    def __bool__(self) -> bool:
        return bool(self.lean) or self.oversampled is not None or self.refutes_expert_error or self.is_uneven


@dataclass(frozen=True, kw_only=True)
class ErrorEstimate:
    """The overall error or mean cost, and the `verdict` on all the targets. Each interval is at `level`."""

    error: float
    low: float
    high: float
    verdict: str | None
    level: float
    assessments: tuple[Assessment, ...] = ()  # Of a stratified interval. The rest is of an exact one.
    is_topped_up: bool = False
    after_top_up: tuple[float, float] | None = None  # Were the top-up's answers like these,
    top_up_settles: bool = False  # and whether that would give a verdict.
    in_large_job: tuple[float, float] | None = None  # If these labels are a pilot.
    disagreement: tuple[float, float, float] | None = None  # With experts who make mistakes, and its interval.


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditScore:
    job: AuditedLabels  # At the look that counts.
    options: AuditOptions
    estimate: ErrorEstimate
    wrong: int
    size: int
    by_class: pl.DataFrame
    bias: BiasSigns
    top_up: Offsets = field(default_factory=lambda: np.empty(0, np.int64))
    unused: int = 0  # Answers that came after that look.

    @property
    def interval(self) -> tuple[float, float, float]:
        """The error, its low and its high. Blank rows or the experts' mistakes could leave it outside the ends."""
        found = self.estimate
        return found.error, min(found.low, found.error), max(found.high, found.error)

    @property
    def needs_more(self) -> bool:
        return self.estimate.verdict == UNDECIDED and not self.bias

    def strange_answers(self) -> Codes:
        """Those that count as errors, and that no task has as its label. Such a word may be no class at all."""
        answer, label = self.job.answer[self.job.answered], self.job.label[self.job.answered]
        return answer[self.options.targets.is_mistake(answer, label) & ~np.isin(answer, self.job.label)]

    def overlooked(self) -> pl.DataFrame:
        """The row of `by_class` for a class that the overall error hides, or no row. It is one that labels have."""
        targets = self.options.targets
        if self.bias or self.options.expert_error or targets.costs or targets.tolerance:
            return self.by_class.clear()
        with_target = [one.code for one in targets.of_classes if one.measure == "recall"]
        has_no_target = ~np.isin(np.arange(len(self.by_class)), with_target)
        is_missed = 1 - pl.col("recall_high") > _OVERLOOKED * self.estimate.high
        return self.by_class.filter(has_no_target, is_missed, pl.col("tasks") > 0).sort("recall").head(1)


def score(job: AuditedLabels, options: AuditOptions) -> AuditScore:
    """The options' targets know the job's classes."""
    _refuse_own_answers(job)
    frame = job.frame
    if not options.targets.has_target:
        return _score_last([job.look(job.asked)], options, most=0)
    pool = (job.asked | ~frame.known) & ~frame.settled
    drawn_for = NO_TARGETS if options.is_shared or frame.is_raw else options.targets
    samples, lacking = top_ups(job.sheets, pool, strata_of(drawn_for, job.label), options.seed)
    looks = [job.look(sample) for sample in (job.sheets[0], *samples)]
    found = _score_last(looks, options, most=int(pool.sum()))
    if found.needs_more:
        # A top-up for another question must not unsettle this one.
        earlier = (_score_last(looks[:taken], options, most=0) for taken in range(len(looks) - 1, 0, -1))
        found = next((one for one in earlier if one.estimate.verdict != UNDECIDED), found)
    if found.needs_more:
        found = replace(found, top_up=lacking)
    answers = int((job.answered & (pool | job.sheets[0])).sum())
    return replace(found, unused=max(0, answers - found.size))


def worst_verdict(verdicts: Iterable[str | None]) -> str | None:
    return max(filter(None, verdicts), key=VERDICTS.index, default=None)


def _score_last(looks: Sequence[AuditedLabels], options: AuditOptions, most: int) -> AuditScore:
    """Top-ups can take the sample to `most` tasks."""
    job, targets = looks[-1], options.targets
    stratum = strata_of(targets, job.label)
    stratum[job.frame.settled] = stratum.max() + 1
    answered = job.answered
    wrong = int(np.count_nonzero(targets.is_mistake(job.answer[answered], job.label[answered])))
    bias = _bias_signs(job, stratum, wrong, _design(job, options))
    # A sample that cannot be trusted decides nothing.
    verdicts = (UNDECIDED,) * len(VERDICTS) if bias else VERDICTS
    if options.is_exact:
        estimate = _exact_estimate(looks, options, wrong, verdicts, most=0 if bias else most)
    else:
        level = stratified_level(options.level, len(looks) - 1) if targets.has_target else options.level
        estimate = _stratified_estimate(job, targets, stratum, targets.level_for_each(level), verdicts)
    return AuditScore(
        job=job,
        options=options,
        estimate=estimate,
        wrong=wrong,
        size=int(answered.sum()),
        by_class=_by_class(job, stratum, estimate.level),
        bias=bias,
    )


def _design(job: AuditedLabels, options: AuditOptions) -> AuditDesign:
    return AuditDesign(len(job.label), options.level, options.expert_error, int(job.frame.settled.sum()))


def _stratified_estimate(
    job: AuditedLabels, targets: Targets, stratum: Offsets, level: float, verdicts: Sequence[str]
) -> ErrorEstimate:
    rates = [measured(target, job.label, job.truth, job.blank, stratum, level) for target in targets.measured]
    assessments = targets.assessments(rates, verdicts)
    overall = assessments[0]
    return ErrorEstimate(
        error=overall.value,
        low=overall.low,
        high=overall.high,
        verdict=worst_verdict(one.verdict for one in assessments),
        level=level,
        assessments=assessments,
    )


def _exact_estimate(
    looks: Sequence[AuditedLabels], options: AuditOptions, wrong: int, verdicts: Sequence[str], most: int
) -> ErrorEstimate:
    """For a simple random sample of right and wrong labels."""
    job, step, target = looks[-1], len(looks) - 1, options.targets.error
    design = _design(job, options)
    size, blank = int(job.answered.sum()), int(job.blank.sum())
    differing = wrong / max(1, size)

    def levels_at(step: int) -> tuple[float, float] | None:
        """A top-up's level at each end, from the risk that the first sample left."""
        if target is None or step == 0:
            return None
        low, high = _design(looks[0], options).spare(int(looks[0].asked.sum()), target)
        return level_at(step, low), level_at(step, high)

    def verdict_on(low: float, high: float) -> str | None:
        return None if target is None else verdicts[(high > target) + (low > target)]

    levels = levels_at(step)
    low, high = design.interval(wrong, size, blank, levels)
    same_mistake = 1 / max(1, len(job.classes) - 1)
    found = ErrorEstimate(
        error=design.error(differing, same_mistake),
        low=low,
        high=high,
        verdict=verdict_on(low, high),
        level=options.level,
        is_topped_up=levels is not None,
    )
    next_rows = GROWTH * (size + blank)
    if found.verdict == UNDECIDED and size and next_rows < most:
        next_size = next_rows - blank
        ahead = design.interval(round(differing * next_size), next_size, blank, levels_at(step + 1))
        found = replace(found, after_top_up=ahead, top_up_settles=verdict_on(*ahead) != UNDECIDED)
    if job.frame.is_raw:
        found = replace(found, in_large_job=replace(design, endless=True).interval(wrong, size, blank, levels))
    if design.expert_error:
        faultless = replace(design, expert_error=0)
        ends = faultless.interval(wrong, size, blank, levels)
        found = replace(found, disagreement=(faultless.error(differing, 0), *ends))
    return found


def _by_class(job: AuditedLabels, stratum: Offsets, level: float) -> pl.DataFrame:
    rows = list(by_class(job.label, job.truth, job.blank, job.frame.settled, stratum, len(job.classes), level))
    schema = {"tasks": int, "audited": int} | dict.fromkeys(_RATES, float)
    return pl.DataFrame(rows, schema, orient="row").insert_column(0, job.classes.alias("label"))


def _bias_signs(job: AuditedLabels, stratum: Offsets, wrong: int, design: AuditDesign) -> BiasSigns:
    answered, furthest = job.answered, 0.0
    if job.confidence is not None:
        leans = [lean(job.confidence[stratum == one], answered[stratum == one]) for one in np.unique(stratum)]
        furthest = max(leans, key=abs)
    is_refuted = False
    if design.expert_error:
        # Even perfect labels would differ from the experts as often as those err.
        _, high = design.interval(wrong, int(answered.sum()), int(job.blank.sum()), _SURE)
        is_refuted = high == design.error(0, 0)
    return BiasSigns(
        lean=furthest if abs(furthest) > _MOST_LEAN else 0.0,
        oversampled=oversampled(job.label, job.asked, stratum),
        refutes_expert_error=is_refuted,
        is_uneven=_is_uneven(job, stratum),
    )


def _is_uneven(job: AuditedLabels, stratum: Offsets) -> bool:
    """Whether some groups were asked far more than a random sample of each stratum would ask them."""
    if job.group is None:
        return False
    is_open = ~job.frame.settled
    asked = job.asked[is_open]
    _, open_stratum = np.unique(stratum[is_open], return_inverse=True)
    _, open_group = np.unique(job.group[is_open], return_inverse=True)
    share_asked = np.bincount(open_stratum, weights=asked) / np.bincount(open_stratum)
    observed = np.bincount(open_group, weights=asked)
    expected = np.bincount(open_group, weights=share_asked[open_stratum])
    is_tested = expected >= _FEWEST_EXPECTED
    if (groups_tested := is_tested.sum()) < 2:
        return False
    chi_squared = ((observed - expected)[is_tested] ** 2 / expected[is_tested]).sum()
    return bool(chdtrc(groups_tested, chi_squared) < _NO_ACCIDENT)


def _refuse_own_answers(job: AuditedLabels) -> None:
    """Raw labels need no such check, since they are combined without the answers."""
    if job.frame.is_raw:
        return
    is_certain = job.frame.settled if job.confidence is None else job.frame.settled | (job.confidence == 1)
    for sheet in job.sheets:
        answered = sheet & job.answered
        are_all_certain = (is_certain & (job.label == job.answer))[answered].all()
        if are_all_certain and is_certain.mean() ** answered.sum() < _NO_ACCIDENT:
            raise InputError(
                "Every task of a sheet has confidence 1, so its answers seem to have made the labels that they should "
                "judge. Run `crowdcost aggregate` without them, and audit its output."
            )
