"""Would the advice have held on my finished job?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from crowdcost.api.pilot import pilot_questions, require_gold_for_all
from crowdcost.api.pricing import find_pricing
from crowdcost.api.result import Result, check_labels
from crowdcost.api.targets import Costs, RateByQuestion, Tolerance
from crowdcost.api.terms import as_settings, check_terms
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels, Votes
from crowdcost.core.progress import Progress
from crowdcost.core.questions import ONLY
from crowdcost.formats.output.writing import PathLike
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation.methods import Method, check_method
from crowdcost.planning.backtest import BacktestFacts, PilotSize, replayable, run_trials, usual_target_errors
from crowdcost.planning.pilots import complete_like
from crowdcost.planning.terms import MOST_OVERLAP, USUAL_OVERLAP
from crowdcost.policy.source_model import LEAST_GOLD
from crowdcost.report.text import backtest as text
from crowdcost.report.view import View
from crowdcost.specification.per_question import targets_by_question
from crowdcost.specification.targets import Rates, Targets

__all__ = ["Backtest", "backtest"]

_MOST_TRIALS = 1_000
_USUAL_PILOT, _FEWEST_TASKS = 200, 10  # The latter both in a pilot and in the job after it.
_USUAL_PILOT_OVERLAP, _SHALLOW_PILOT_OVERLAP = 5, 3
_NOT_OPTIONS = ("budget", "expert_error", "max_expert_tasks", "test_questions", "pass_mark")  # But those of `plan`.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Backtest(Result):
    """What was predicted, beside what the real labels gave.

    Attributes:
        jobs: A row per trial and target error for which the plan quoted a job with proof, which was then run: the
            quote's `cost`, `low`, `high`, `overlap` and `expert_share`, the job's `real_cost`, `real_overlap`,
            `real_expert_share` and `real_error`, and whether it was `certified` and really `met` its targets.
        table: A row per `strategy` of buying once, with "best" for the best plan and "textbook" for the formula's:
            the `plans` that claimed the target, how many could be `replayed` and how many `met` it, and the means of
            `error`, `real_error`, `cost` and `real_cost` over those replayed.
        plans: A row per trial, target and strategy.
        targets: With a recall, a precision or several questions, a row per trial, strategy and target: its forecast
            `value`, `low` and `high`, the `real` one, and whether that `met` it. A plan then has to meet them all.
            A job's rows have the strategy "job", and no forecast.
        forecasts: A row per trial, method and overlap: `error`, `low`, `high`, `real_error` and `textbook_error`.
            With prices, `overlap` is the length of a cascade, and `textbook_error` is null.

    With several questions, `targets` and `forecasts` also have a `question`, and a plan's errors are the highest.
    """

    jobs: pl.DataFrame
    table: pl.DataFrame
    plans: pl.DataFrame
    targets: pl.DataFrame | None
    forecasts: pl.DataFrame
    _facts: BacktestFacts
    _left_out: int

    def report(self, path: PathLike) -> None:
        """Write the backtest as one web page that works offline. The name of `path` ends in `.html`."""
        from crowdcost.report.pages.backtest import backtest_page
        from crowdcost.report.pages.page import check_page, write_page

        check_page(path)
        write_page(path, backtest_page(self._facts, self._view()))

    def _view(self) -> View:
        return text.view(self._facts, self._left_out)


def backtest(
    labels: Labels,
    *,
    price: float | None = None,
    prices: Readable | None = None,
    target_error: RateByQuestion | Iterable[float | str] | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: Tolerance | None = None,
    costs: Costs | None = None,
    expert_price: float | None = None,
    fee: float | str = 0.0,
    pilot_tasks: int | None = None,
    pilot_overlap: int | None = None,
    pilot_gold: int | None = None,
    trials: int = 10,
    job_trials: int | None = None,
    max_overlap: int | None = None,
    strategies: Iterable[str] | None = None,
    method: Method | None = None,
    labels_per_worker: float | None = None,
    pool_size: int | str | None = None,
    level: float | str = 0.9,
    currency: str = "$",
    seed: int = 0,
    progress: Progress | None = None,
) -> Backtest:
    """Cut pilots from a finished job, plan from each, and replay the plans on the job's other tasks.

    It uses up to 20,000 tasks that have gold. With one price, they must have as many labels as 60% of those have. With
    `prices`, a source with no label for a task has declined it for free, and a task that ends with no label counts as
    wrong. A job's cost leaves out its pilot, as the quote does.

    Args:
        labels: The finished job, with its true labels as gold. Tasks without gold are left out.
        price: What one crowd label costs.
        prices: As in `plan`.
        target_error: One target or several. Default: three quarters and half of majority vote's error at overlap 3.
            With a recall or a precision: one, or by default none. With several questions: as in `plan`.
        target_recall: As in `plan`, and so are `target_precision`, `tolerance` and `costs`.
        expert_price: What one expert's label costs. In a replay, experts give the true label.
        fee: The platform's percentage on crowd labels.
        pilot_tasks: The size of each pilot. Default: 200, or half of a small job.
        pilot_overlap: Labels per pilot task. Default: 5, or 3 if the job has no more than 5. With `prices`, it
            counts for each source, and the default is 5.
        pilot_gold: How many pilot tasks keep their gold. Default: all.
        trials: How many pilots to cut.
        job_trials: From how many of them to run the job that the plan quotes, which takes longer. Default: all.
        max_overlap: The most labels per task that a plan may buy. Default: as many as most tasks have, up to 15.
        strategies: As in `plan`.
        method: As in `plan`.
        labels_per_worker: As in `plan`.
        pool_size: As in `plan`.
        level: As in `plan`.
        currency: The sign or code that amounts are shown with.
        seed: The same input and seed give the same result.
        progress: Called with the share of the work that is done.
    """
    pricing = find_pricing(check_labels(labels), price, prices, needed=True)
    by_source, seed = pricing.prices is not None, checks.count("seed", seed, least=0)
    method = None if method is None else check_method(method)
    each_stated = [
        targets_by_question(
            labels._by_question,
            are_tags=labels._are_tags,
            target_error=error,
            target_recall=target_recall,
            target_precision=target_precision,
            tolerance=tolerance,
            costs=costs,
        )
        for error in _listed_errors(target_error, labels)
    ]
    votes, targets = pilot_questions(labels, each_stated[0], None, method)
    require_gold_for_all(votes, "A backtest")
    if max_overlap is not None:
        max_overlap = checks.count("max_overlap", max_overlap, most=MOST_OVERLAP)
    # A source may decline a task, so no task is left out for having few labels.
    job, depth = replayable(complete_like(labels, votes), 1 if by_source else max_overlap, seed)
    rows = next(iter(job.values()))
    size = _check_pilot_size(rows, None if by_source else depth, pilot_tasks, pilot_overlap, pilot_gold)
    trials = checks.count("trials", trials, most=_MOST_TRIALS)
    job_trials = trials if job_trials is None else checks.count("job_trials", job_trials, least=0, most=trials)
    target_errors = _target_errors(each_stated, targets, job, seed)
    if target_errors:
        targets = {ONLY: replace(targets[ONLY], error=target_errors[0])}
    terms = check_terms(
        targets,
        pricing,
        method,
        tasks=rows.tasks - size.tasks,
        fee=fee,
        expert_price=expert_price,
        max_overlap=(max_overlap or USUAL_OVERLAP) if by_source else depth,
        strategies=strategies,
        labels_per_worker=labels_per_worker,
        pool_size=pool_size,
        level=level,
        currency=currency,
        seed=seed,
    )
    facts = run_trials(job, terms, target_errors, size, trials, job_trials, progress or (lambda done: None))
    settings = {name: value for name, value in as_settings(terms).items() if name not in _NOT_OPTIONS}
    settings |= {"pilot_tasks": size.tasks, "pilot_overlap": size.overlap, "pilot_gold": size.gold}
    settings |= {"trials": trials, "job_trials": job_trials}
    if not terms.has_named_questions:
        settings["target_error"] = tuple(
            target_errors or [one.wanted for one in terms.targets.limited if one.label is None]
        )
    return Backtest(
        jobs=facts.jobs,
        table=facts.by_strategy(),
        plans=facts.plans,
        targets=facts.targets,
        forecasts=facts.forecasts,
        settings=settings,
        _facts=facts,
        _left_out=labels._votes.tasks - rows.tasks,
    )


def _listed_errors(target_error: object, labels: Labels) -> list[object]:
    """Each value to be checked as a plan's `target_error`. The command parts `q1=5% q2=10%`, which is one."""
    if isinstance(target_error, str | Mapping) or not isinstance(target_error, Iterable):
        return [target_error]
    given = list(target_error)
    if not given:
        raise InputError("target_error must hold at least one rate.")
    if not labels.questions or len(given) == 1:
        return given
    if not all(isinstance(part, str) and "=" in part for part in given):
        raise InputError("With several questions, give one target error for all, or one for each: q1=5%,q2=10%.")
    return [",".join(given)]


def _target_errors(
    each_stated: Sequence[Mapping[str, Targets]], targets: Mapping[str, Targets], job: Mapping[str, Votes], seed: int
) -> list[float]:
    """Those to try, the loosest first. Several targets are tried only as they stand, so then there are none."""
    if ONLY not in targets:
        if not any(own.has_target for own in targets.values()):
            raise InputError("Give the questions' targets, such as --target-error 5%.")
        return []
    errors = {stated[ONLY].error for stated in each_stated}
    if targets[ONLY].by_class:
        if len(errors) > 1:
            raise InputError("With a recall or a precision, give one target error: they are balanced together.")
        return []
    given = sorted((error for error in errors if error is not None), reverse=True)
    return given or usual_target_errors(job[ONLY], targets[ONLY], seed)


def _check_pilot_size(
    job: Votes, depth: int | None, tasks: int | None, overlap: int | None, gold: int | None
) -> PilotSize:
    """`depth` is the labels that every task of the job has, or None with a price for each source."""
    if tasks is None:
        tasks = min(_USUAL_PILOT, job.tasks // 2)
    tasks = checks.count("pilot_tasks", tasks, least=_FEWEST_TASKS, most=job.tasks - _FEWEST_TASKS)
    if overlap is None:
        # A pilot shallower than the job shows whether a forecast holds beyond what the pilot saw.
        overlap = (
            _USUAL_PILOT_OVERLAP
            if depth is None or depth > _USUAL_PILOT_OVERLAP
            else min(depth, _SHALLOW_PILOT_OVERLAP)
        )
    overlap = checks.count("pilot_overlap", overlap, most=MOST_OVERLAP if depth is None else int(job.overlap.min()))
    least_gold = LEAST_GOLD if depth is None else int(overlap == 1)
    return PilotSize(
        tasks, overlap, checks.count("pilot_gold", tasks if gold is None else gold, least=least_gold, most=tasks)
    )
