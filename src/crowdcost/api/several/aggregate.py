"""The final answer to each question of each task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.aggregate import Aggregation, aggregate
from crowdcost.api.questions import stacked_if_any
from crowdcost.api.several.each import each, like
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Floats, Labels
from crowdcost.core.phrases import counted, percent
from crowdcost.core.questions import merged_notices, tag_list
from crowdcost.formats.faults import listed
from crowdcost.models.aggregation.calibration import discounted
from crowdcost.report.view import Block, Bullets, Table, View
from crowdcost.specification.per_question import naming

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralAggregation(Aggregation):
    """`tasks` has a column for each question, or a `label` that lists the tags, and the `confidence` in all of them."""

    questions: Mapping[str, Aggregation]
    _are_tags: bool

    @cached_property
    def probabilities(self) -> pl.DataFrame:
        found = stacked_if_any({name: one.probabilities for name, one in self.questions.items()}, "label")
        assert found is not None
        return found

    def predict(self, labels: Labels) -> Aggregation:
        if set(labels.questions) != set(self.questions):
            raise InputError(f"The new batch must be read with the same questions or tags: {listed(self.questions)}.")
        found = {}
        for name, one in self.questions.items():
            with naming(name):
                found[name] = one.predict(labels.questions[name])
        return _joined(found, labels)

    def _view(self) -> View:
        what = counted(len(self.questions), "tag" if self._are_tags else "question")
        first = f"Labelled {counted(len(self.tasks), 'task')} on {what} with {self.settings['method']}."
        quality = merged_notices({name: one._view().headline[1:] for name, one in self.questions.items()})
        is_open = np.any([one._votes.pinned == UNKNOWN for one in self.questions.values()], axis=0)
        shown = self.tasks.filter(is_open, pl.col("overlap") > 0).drop("tied")
        shown = shown.sort("confidence", maintain_order=True).head(_ROWS_SHOWN)
        rows = [
            [*("" if cell is None else str(cell) for cell in cells), percent(confidence), f"{overlap:,}"]
            for *cells, confidence, overlap in shown.rows()
        ]
        table = Table(shown.columns, rows, ["confidence", "overlap"])
        blocks: list[Block] = ["The least confident, to check first:", table] if rows else []
        return View([first, *quality], [*blocks, Bullets("Notes", self.notes)])


def together(labels: Labels, options: Mapping[str, Any]) -> Aggregation:
    return _joined(each(labels, options, lambda own, its: aggregate(own, **its)), labels)


def as_planned(labels: Labels, options: Mapping[str, Any]) -> Aggregation:
    """Under the targets among another function's options."""
    same = ("method", "costs", "tolerance", "target_recall", "target_precision", "seed")
    is_balanced = options["target_recall"] or options["target_precision"]
    error = options["target_error"] if is_balanced else None
    return aggregate(labels, target_error=error, **{key: options[key] for key in same})


def _confidence_in_all(found: Sequence[Aggregation]) -> Floats:
    """The task is discounted once. A discount for each of twenty tags would leave no confidence in any task."""
    unchecked = [one for one in found if one._is_discounted]
    own = np.prod([one._run.decisions.confidence for one in unchecked], axis=0)
    is_open = np.any([one._votes.pinned == UNKNOWN for one in unchecked], axis=0)
    chance = float(np.prod([1 / one._votes.classes for one in unchecked]))
    others = np.prod([one.tasks["confidence"] for one in found if not one._is_discounted], axis=0)
    return np.asarray(others * np.where(is_open, discounted(own, chance), own) if unchecked else others)


def _joined(found: Mapping[str, Aggregation], labels: Labels) -> SeveralAggregation:
    answers = {name: one.tasks["label"] for name, one in found.items()}
    tasks = pl.DataFrame(
        {
            "task": labels._ids.tasks,
            **({"label": tag_list(answers)} if labels._are_tags else answers),
            "confidence": _confidence_in_all(list(found.values())),
            "tied": np.any([one.tasks["tied"] for one in found.values()], axis=0),
            "overlap": labels._votes.overlap,
        }
    )
    return like(
        SeveralAggregation,
        found,
        {},
        tasks=tasks,
        calibrated=all(one.calibrated for one in found.values()),
        targets=(),
        warnings=merged_notices({name: one.warnings for name, one in found.items()}),
        notes=merged_notices({name: one.notes for name, one in found.items()}),
        _are_tags=labels._are_tags,
    )
