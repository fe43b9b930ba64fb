"""One question's forecast at each fixed overlap."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial

from crowdcost.core.progress import Progress
from crowdcost.models.aggregation.methods import Method
from crowdcost.planning.balance import alone
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.options import VERDICTS
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Targets


@dataclass(frozen=True, eq=False, kw_only=True)
class OverlapForecast:
    """`estimates` and `assessments` are by overlap. There are assessments only with a recall or a precision."""

    scenario: Scenario
    targets: Targets
    level: float
    estimates: Mapping[int, Estimate]
    assessments: Mapping[int, Sequence[Assessment]]
    floor: Estimate


def forecast_overlaps(
    scenario: Scenario,
    targets: Targets,
    *,
    overlaps: Sequence[int],
    method: Method,
    tasks: int,
    level: float,
    progress: Progress | None,
) -> OverlapForecast:
    """`overlaps` rise. Each gets the balance that suits the targets best."""
    forecaster = Forecaster(scenario, tasks, overlaps, targets)
    level_for_each = targets.level_for_each(level)
    estimates, assessments = {}, {}
    for done, overlap in enumerate(overlaps, 1):
        projection = alone(partial(forecaster.fixed, overlap, method), targets, tasks, level)
        estimates[overlap] = projection.curve.alone(tasks, level_for_each, targets.unit)
        if targets.by_class:
            assessments[overlap] = [
                Assessment.of(target, astuple(curve.alone(tasks, level_for_each)), VERDICTS)
                for target, curve in zip(targets.limited, projection.curves[targets.with_limit], strict=True)
            ]
        if progress:
            progress(done / len(overlaps))
    floor = estimates[overlaps[-1]]
    if curve := forecaster.floor(method):
        floor = min(curve.alone(tasks, level_for_each, targets.unit), floor, key=lambda estimate: estimate.error)
    return OverlapForecast(
        scenario=scenario, targets=targets, level=level, estimates=estimates, assessments=assessments, floor=floor
    )
