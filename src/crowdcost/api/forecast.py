"""What error will the finished job have at each overlap?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from crowdcost.api.pilot import check_pool, crowd_settings, pilot_questions
from crowdcost.api.questions import (
    for_each_question,
    merged_settings,
    named_questions,
    progress_by_question,
    stacked,
    stacked_if_any,
)
from crowdcost.api.result import Result, assessments_frame, check_labels
from crowdcost.api.targets import Costs, RateByQuestion, Tolerance, refuse_lone_error
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.progress import Progress
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.models.aggregation.methods import Method, check_method, method_name
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.forecasting.scenario import fit_scenario
from crowdcost.planning.overlaps import OverlapForecast, forecast_overlaps
from crowdcost.planning.pilots import most_overlap
from crowdcost.planning.terms import MOST_OVERLAP
from crowdcost.report.charts.plan import forecast_chart
from crowdcost.report.text import forecast as text
from crowdcost.report.view import View
from crowdcost.specification.per_question import level_per_question, targets_by_question
from crowdcost.specification.targets import Rates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_OVERLAPS = (1, 2, 3, 5, 7, 9, 15)
_LARGE_JOB = 10**9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forecast(Result):
    """`table` has `overlap`, `error`, `low` and `high`. `floor` is the level at which the error flattens out. A pilot
    with one label per task cannot show that, and it is then the last row.

    With costs, the error is the mean cost per task. With a recall or a precision, `targets` has a row per overlap and
    target: `measure`, `label`, `wanted`, `value`, `low`, `high` and `verdict`.

    With several questions, the tables have a first column `question`, `floor` is the highest, and `questions` has each
    one's own result.
    """

    table: pl.DataFrame
    targets: pl.DataFrame | None
    floor: Estimate
    warnings: tuple[str, ...]
    assumptions: tuple[str, ...]
    questions: Mapping[str, "Forecast"]
    _by_question: Mapping[str, OverlapForecast]

    def plot(self) -> "Figure":
        """A matplotlib figure of error against overlap, beside the pilot's measured errors and the textbook's."""
        from crowdcost.report.charts.figure import to_figure

        return to_figure(forecast_chart(self._by_question, self.settings["method"]))

    def _view(self) -> View:
        return text.view(self._by_question, self.warnings, self.assumptions)


def forecast(
    labels: Labels,
    *,
    overlaps: Iterable[int] | None = None,
    method: Method = "auto",
    tasks: int | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: Tolerance | None = None,
    costs: Costs | None = None,
    target_error: RateByQuestion | None = None,
    level: float | str = 0.9,
    labels_per_worker: float | None = None,
    pool_size: int | str | None = None,
    classes: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Forecast:
    """Forecast a job's error at each overlap, from a pilot.

    Args:
        labels: The pilot, with as much gold as there is.
        overlaps: Labels per task, beyond the pilot's own too. Default: 1 to 15, as far as the pool allows.
        method: How the labels will be combined: a name, or an object with `fit_predict(frame)`.
        tasks: The new tasks to label. Default: so many that the job's own luck does not matter.
        target_recall: As in `plan`, and so are `target_precision`, `tolerance` and `costs`. Each overlap gets the
            balance that suits the targets best.
        target_error: With a recall or a precision, the error to balance it against.
        level: The chance that the job's error lies between `low` and `high`.
        labels_per_worker: How many labels each worker of an open pool will give. Default: as in the pilot.
        pool_size: The number of workers who will do the whole job, or "open". Default: the pilot's workers if
            nearly all of them saw a third of its tasks, else open.
        classes: The number of classes, if the pilot lacks some.
        seed: The same input and seed give the same result.
        progress: Called with the share of the work that is done.
    """
    method, level = check_method(method), checks.rate("level", level, zero=False, one=False)
    size = _LARGE_JOB if tasks is None else checks.count("tasks", tasks)
    seed, wanted = checks.count("seed", seed, least=0), _check_overlaps(overlaps)
    pool_size, labels_per_worker = check_pool(pool_size, labels_per_worker)
    names = check_labels(labels)._by_question
    stated = targets_by_question(
        names,
        are_tags=labels._are_tags,
        target_error=target_error,
        target_recall=target_recall,
        target_precision=target_precision,
        tolerance=tolerance,
        costs=costs,
    )
    for_each_question(names, lambda name: refuse_lone_error(stated[name]))
    votes, targets = pilot_questions(labels, stated, classes, method)
    scenarios = {
        name: fit_scenario(own, pool_size=pool_size, labels_per_worker=labels_per_worker, seed=seed)
        for name, own in votes.items()
    }
    most = most_overlap(scenarios) or MOST_OVERLAP
    wanted = wanted or sorted({min(overlap, most) for overlap in _USUAL_OVERLAPS})
    own_level, own_progress = level_per_question(level, targets), progress_by_question(progress, names)
    found = {
        name: forecast_overlaps(
            scenario,
            targets[name],
            overlaps=wanted,
            method=method,
            tasks=size,
            level=own_level,
            progress=own_progress[name],
        )
        for name, scenario in scenarios.items()
    }
    shared = {"overlaps": tuple(wanted), "method": method_name(method), "tasks": tasks and size, "seed": seed}
    settings = {name: shared | crowd_settings(scenarios[name]) | stated[name].to_dict() for name in names}
    return _result(labels, found, settings, level)


def _result(
    labels: Labels, found: Mapping[str, OverlapForecast], settings: Mapping[str, Mapping[str, Any]], level: float
) -> Forecast:
    tables, targets, warnings = {}, {}, {}
    for name, own in found.items():
        tables[name] = pl.DataFrame([{"overlap": overlap, **vars(one)} for overlap, one in own.estimates.items()])
        rows = [({"overlap": overlap}, one) for overlap, each in own.assessments.items() for one in each]
        targets[name] = assessments_frame(rows) if rows else None
        warnings[name] = text.warnings(own, labels._by_question[name]._origin.test_questions)
    return Forecast(
        table=stacked(tables),
        targets=stacked_if_any(targets),
        floor=max((own.floor for own in found.values()), key=lambda floor: floor.error),
        warnings=merged_notices(warnings),
        assumptions=text.assumed(found, level),
        questions={
            name: _result(labels.questions[name], {ONLY: own}, {ONLY: settings[name]}, own.level)
            for name, own in named_questions(found).items()
        },
        settings=merged_settings(settings) | {"level": level},
        _by_question=found,
    )


def _check_overlaps(overlaps: object) -> list[int]:
    if overlaps is None:
        return []
    if isinstance(overlaps, str) or not isinstance(overlaps, Iterable) or not (given := list(overlaps)):
        raise InputError(f"overlaps must be a list of labels per task, such as [1, 3, 5], not {overlaps!r}.")
    return sorted({checks.count("An overlap", overlap, most=MOST_OVERLAP) for overlap in given})
