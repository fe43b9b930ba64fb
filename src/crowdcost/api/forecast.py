"""What error will the finished job have at each overlap?"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from crowdcost.api.pilot import MOST_OVERLAP, check_pool, pilot_targets, pilot_votes
from crowdcost.api.result import Result, assessments_frame, require_labels
from crowdcost.api.several.each import takes_several
from crowdcost.api.targets import Costs, balancing_targets
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.phrases import counted
from crowdcost.core.progress import Progress
from crowdcost.models.aggregation.methods import Method, check_method, method_name
from crowdcost.planning.balance import alone
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.planning.forecasting.scenario import Scenario, fit_scenario
from crowdcost.planning.options import VERDICTS
from crowdcost.report.charts.plan import overlap_chart
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.assumptions import (
    basis,
    crowd_assumptions,
    pilot_warnings,
    target_assumptions,
    target_warnings,
)
from crowdcost.report.view import Bullets, Table, View
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Rates, Targets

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
    """

    table: pl.DataFrame
    targets: pl.DataFrame | None
    floor: Estimate
    warnings: tuple[str, ...]
    assumptions: tuple[str, ...]
    _scenario: Scenario
    _targets: Targets

    def plot(self) -> "Figure":
        """A matplotlib figure of error against overlap, beside the pilot's measured errors and the textbook's."""
        from crowdcost.report.charts.figure import to_figure

        rows = [(overlap, Estimate(*interval)) for overlap, *interval in self.table.rows()]
        return to_figure(
            overlap_chart({self.settings["method"]: rows}, self.floor, self._scenario, None, self._targets)
        )

    def _view(self) -> View:
        targets = self._targets
        measure, name = (targets.measure, targets.overall.name)
        rows = [[str(overlap), targets_text.figures(measure, *interval)] for overlap, *interval in self.table.rows()]
        last, columns = self.table["overlap"][-1], ["overlap", name]
        floor = targets_text.figures(measure, self.floor.error, self.floor.low, self.floor.high)
        expected = f"{'a' if measure == 'cost' else 'an'} {name} of {rows[-1][1]}"
        expected += f". It levels off near {floor}" * self._scenario.shows_floor
        if self.targets is not None:
            parts = self.targets.partition_by("overlap", include_key=False)
            for row, part in zip(rows, parts, strict=True):
                found = [Assessment(**one) for one in part.to_dicts()]
                row[1:] = [targets_text.figures(one.measure, one.value, one.low, one.high) for one in found]
            expected, columns[1:] = targets_text.found(found), [one.name for one in found]
        return View(
            [f"With {counted(last, 'label')} per task, expect {expected}."],
            [
                Table(columns, rows, ["overlap"]),
                basis(self._scenario),
                Bullets("Take care", self.warnings),
                Bullets("Assumptions", self.assumptions),
            ],
        )


@takes_several
def forecast(
    labels: Labels,
    *,
    overlaps: Iterable[int] | None = None,
    method: Method = "auto",
    tasks: int | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: int | None = None,
    costs: Costs | None = None,
    target_error: float | str | None = None,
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
    votes = pilot_votes(require_labels(labels), classes)
    stated = balancing_targets(locals())
    targets = pilot_targets(stated, labels, classes, method)
    scenario = fit_scenario(votes, pool_size=pool_size, labels_per_worker=labels_per_worker, seed=seed)
    most = scenario.most_overlap or MOST_OVERLAP
    wanted = wanted or sorted({min(overlap, most) for overlap in _USUAL_OVERLAPS})
    forecaster, found, assessments = Forecaster(scenario, size, wanted, targets), [], []
    each, unit = (targets.level_for_each(level), targets.unit)
    for overlap in wanted:
        project = partial(forecaster.fixed, overlap, method)
        projection = alone(project, targets, size, level)
        found.append(projection.curve.alone(size, each, unit))
        if targets.by_class:
            for target, curve in list(zip(targets.measured, projection.curves, strict=True))[targets.with_limit]:
                assessments.append(
                    ({"overlap": overlap}, Assessment.of(target, astuple(curve.alone(size, each)), VERDICTS))
                )
        if progress:
            progress(len(found) / len(wanted))
    floor = forecaster.floor(method)
    warnings = pilot_warnings(scenario, labels._origin.test_questions, wanted[-1])
    if wanted[-1] > most:
        warnings.append(f"Overlaps above {most:,} assume that more workers like the pool's can be hired.")
    return Forecast(
        table=pl.DataFrame([{"overlap": overlap, **vars(row)} for overlap, row in zip(wanted, found, strict=True)]),
        targets=assessments_frame(assessments) if assessments else None,
        floor=min(floor.alone(size, each, unit), found[-1], key=lambda row: row.error) if floor else found[-1],
        warnings=(*warnings, *target_warnings(targets, scenario.fitted)),
        assumptions=(*target_assumptions(targets, level), *crowd_assumptions(scenario, level)),
        _targets=targets,
        _scenario=scenario,
        settings={
            "overlaps": tuple(wanted),
            "method": method_name(method),
            "tasks": None if tasks is None else size,
            "level": level,
            "labels_per_worker": None if scenario.pool.size else scenario.pool.labels_per_worker,
            "pool_size": scenario.pool.size or "open",
            "classes": votes.classes,
            "seed": seed,
            **stated.to_dict(),
        },
    )


def _check_overlaps(overlaps: object) -> list[int]:
    if overlaps is None:
        return []
    if isinstance(overlaps, str) or not isinstance(overlaps, Iterable) or not (given := list(overlaps)):
        raise InputError(f"overlaps must be a list of labels per task, such as [1, 3, 5], not {overlaps!r}.")
    return sorted({checks.count("An overlap", overlap, most=MOST_OVERLAP) for overlap in given})
