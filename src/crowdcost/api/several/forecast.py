"""Each question's error at each overlap."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from crowdcost.api.forecast import Forecast, forecast
from crowdcost.api.questions import stacked_if_any
from crowdcost.api.several.each import each, like
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.questions import merged_notices
from crowdcost.report.view import Bullets, Table, View


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralForecast(Forecast):
    """`table` and `targets` also have a `question`. `floor` is the highest."""

    questions: Mapping[str, Forecast]

    def plot(self) -> NoReturn:
        raise InputError("A chart shows one question. Call plot on one of .questions.")

    def _view(self) -> View:
        views = {name: one._view() for name, one in self.questions.items()}
        tables = {name: block for name, view in views.items() for block in view.blocks if isinstance(block, Table)}
        columns = [f"{name}: {column}" for name, table in tables.items() for column in table.columns[1:]]
        rows = [
            [parts[0][0], *(cell for part in parts for cell in part[1:])]
            for parts in zip(*(table.rows for table in tables.values()), strict=False)
        ]
        return View(
            merged_notices({name: view.headline for name, view in views.items()}),
            [
                Table(["overlap", *columns], rows, ["overlap"]),
                Bullets("Take care", self.warnings),
                Bullets("Assumptions", self.assumptions),
            ],
        )


def together(labels: Labels, options: Mapping[str, Any]) -> Forecast:
    overlaps = options["overlaps"]
    options = {**options, "overlaps": list(overlaps) if hasattr(overlaps, "__next__") else overlaps}
    found = each(labels, options, lambda own, its: forecast(own, **its))
    return like(
        SeveralForecast,
        found,
        options,
        table=stacked_if_any({name: one.table for name, one in found.items()}),
        targets=stacked_if_any({name: one.targets for name, one in found.items()}),
        floor=max((one.floor for one in found.values()), key=lambda floor: floor.error),
        warnings=merged_notices({name: one.warnings for name, one in found.items()}),
        assumptions=merged_notices({name: one.assumptions for name, one in found.items()}),
    )
