"""The final labels, as Spark frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from crowdcost.api.result import Result
from crowdcost.core.phrases import counted
from crowdcost.models.aggregation.aggregated import expected_assessments
from crowdcost.models.aggregation.calibration import Calibration
from crowdcost.models.aggregation.methods import is_discounted
from crowdcost.models.aggregation.names import method_words
from crowdcost.report.text.aggregate import expectation, quality
from crowdcost.report.view import Bullets, View
from crowdcost.spark._cluster import Cluster
from crowdcost.spark._labelling import Labeller
from crowdcost.specification.target import Assessment


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Aggregation(Result):
    """The final labels. Made by `crowdcost.spark.aggregate`.

    Attributes:
        tasks: A lazy Spark frame with the columns of `crowdcost.Aggregation.tasks`, in no order.
        workers: A Spark frame of worker, labels, agreement (with the final labels), gold_labels and gold_accuracy.
        counts: The numbers of labels, tasks, workers and classes; and of tasks that are known, tied or unlabelled.
        calibrated: Whether confidence estimates the chance that a label is right. If not, it only ranks the tasks.
        targets: With gold and any target or costs: what to expect of each, as in `crowdcost.Aggregation`.
        notes: What the method did.
        notices: What was left out or merged while reading.
    """

    tasks: DataFrame
    workers: DataFrame
    counts: Mapping[str, int]
    calibrated: bool
    targets: tuple[Assessment, ...]
    notes: tuple[str, ...]
    notices: tuple[str, ...]
    _is_plain: bool
    _calibration: Calibration | None
    _is_discounted: bool
    _summed_confidence: float
    _cluster: Cluster

    def unpersist(self) -> None:
        """Free the labels that the executors have cached. After this, each use of `tasks` reads the source again."""
        self._cluster.release()

    def to_dict(self) -> dict[str, Any]:
        """All but the two frames, which stay on the cluster."""
        return {name: value for name, value in super().to_dict().items() if name not in ("tasks", "workers")}

    def _view(self) -> View:
        counts = self.counts
        labelled = counts["tasks"] - counts["unlabelled"]
        headline = [f"Labelled {counted(labelled, 'task')} with {method_words(self.settings['method'])}."]
        if (decided := labelled - counts["known"]) and not self._is_plain:
            headline += expectation(self._calibration, self.targets)
        elif decided:
            headline.append(quality(self._calibration, self._summed_confidence / decided, self._is_discounted))
        read = (
            f"Read {counted(counts['labels'], 'label')} from {counted(counts['workers'], 'worker')}. "
            f"Tasks with a known class: {counts['known']:,}; with a tie: {counts['tied']:,}; "
            f"with no label: {counts['unlabelled']:,}."
        )
        return View(headline, [Bullets("Notes", [read, *self.notices, *self.notes])])


def aggregation(
    cluster: Cluster, labeller: Labeller, worker_ids: pl.Series, labels: DataFrame, **fields: Any
) -> Aggregation:
    """One last pass counts what the result reports. `labels` gives the types of the ids."""
    total = cluster.block_total(labeller.summary, 5 * 8 * len(worker_ids))
    workers = pl.DataFrame(
        {
            "worker": worker_ids,
            "labels": total.labels,
            "agreement": (pl.Series(total.agreed) / pl.Series(total.compared)).fill_nan(None),
            "gold_labels": total.on_gold,
            "gold_accuracy": (pl.Series(total.right_on_gold) / pl.Series(total.on_gold)).fill_nan(None),
        }
    )
    targets, calibration, expected = labeller.targets, labeller.calibration, tuple[Assessment, ...]()
    if not targets.is_plain and calibration:
        expected = expected_assessments(targets, total.expected, total.gold)
    columns = "confidence double, tied boolean, overlap long"
    columns += "" if targets.is_plain or targets.by_class else ", expected_cost double"
    task_schema = _schema(labels, ["task", "label"], columns)
    worker_schema = _schema(labels, ["worker"], "labels long, agreement double, gold_labels long, gold_accuracy double")
    return Aggregation(
        tasks=cluster.frame(labeller.table, task_schema),
        workers=labels.sparkSession.createDataFrame(workers.to_arrow(), worker_schema),
        counts={
            "labels": int(total.labels.sum()),
            "tasks": total.tasks,
            "workers": len(worker_ids),
            "classes": len(labeller.classes),
            "known": total.known,
            "tied": total.tied,
            "unlabelled": total.unlabelled,
        },
        calibrated=calibration is not None,
        targets=expected,
        _is_plain=targets.is_plain,
        _calibration=calibration,
        _is_discounted=is_discounted(labeller.model, calibration, labeller.loss),
        _summed_confidence=total.confidence,
        _cluster=cluster,
        **fields,
    )


def _schema(labels: DataFrame, own: list[str], others: str) -> StructType:
    schema = StructType()
    for name in own:
        schema.add(name, labels.schema[name].dataType)
    for name, dtype in map(str.split, others.split(",")):
        schema.add(name, dtype)
    return schema
