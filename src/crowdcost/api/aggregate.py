"""The final label of each task."""

from dataclasses import dataclass

import polars as pl

from crowdcost import checks
from crowdcost.aggregation.decisions import decide, keys_of
from crowdcost.aggregation.methods import Method, check_method, fitted, method_name
from crowdcost.api.result import Result, require_labels
from crowdcost.labels import UNKNOWN, Labels
from crowdcost.report.phrases import counted
from crowdcost.report.view import View


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Aggregation(Result):
    """`tasks` has a row per task: task, label, confidence, tied, overlap."""

    tasks: pl.DataFrame

    def _view(self) -> View:
        return View([f"Labelled {counted(len(self.tasks), 'task')}."])


def aggregate(labels: Labels, *, method: Method = "auto", seed: int = 0) -> Aggregation:
    """Combine each task's labels into one."""
    votes, ids = require_labels(labels)._votes, labels._ids
    method, seed = check_method(method), checks.count("seed", seed, least=0)
    decisions = decide(fitted(votes, method), votes, seed, (keys_of(ids.tasks), keys_of(ids.classes)))
    codes = pl.Series(decisions.label).replace(UNKNOWN, None)
    tasks = pl.DataFrame(
        {
            "task": ids.tasks,
            "label": ids.classes.gather(codes),
            "confidence": decisions.confidence,
            "tied": decisions.tied,
            "overlap": votes.overlap,
        }
    )
    return Aggregation(settings={"method": method_name(method), "seed": seed}, tasks=tasks)
