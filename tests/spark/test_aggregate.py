import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from spark.twins import assert_same, local

import crowdcost as cc
from crowdcost.models.aggregation import methods


@pytest.mark.parametrize(
    ("method", "partitions"), [("auto", 1), ("auto", 5), ("weighted", 1), ("one-coin", 1), ("dawid-skene", 2)]
)
def test_each_method_gives_the_local_result(on_spark, job, method, partitions):
    labels, gold, expert = job
    assert assert_same(on_spark, labels, gold=gold, expert=expert, method=method, partitions=partitions).calibrated


@pytest.mark.core
def test_costs_and_targets_give_the_local_result(on_spark, job):
    labels, gold, expert = job
    classes = gold["label"].unique().sort(descending=True).to_list()
    aims = {"tolerance": 1, "costs": {(classes[0], classes[-1]): 6}}
    assert assert_same(on_spark, labels, gold=gold, expert=expert, classes=classes, aims=aims).targets
    aims = {"target_recall": {classes[0]: 0.95}, "target_error": 0.3}
    assert len(assert_same(on_spark, labels, gold=gold, aims=aims).targets) == 2


def test_ties_fall_as_they_do_locally(on_spark, job):
    result = assert_same(on_spark, job[0], method="majority", seed=7, partitions=4)
    assert result.tasks.filter("tied").count() > 50


def test_a_job_too_large_to_refit_is_calibrated_as_locally(on_spark, job, monkeypatch):
    monkeypatch.setattr(methods, "MOST_LABELS_TO_REFIT", 0)
    assert assert_same(on_spark, job[0], gold=job[1], partitions=2).calibrated


def test_a_task_may_span_arrow_batches_and_partitions_may_be_empty(spark, on_spark):
    crowd = 3 * int(spark.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch"))
    labels = cc.simulate(tasks=3, overlap=crowd, classes=3, seed=1).labels
    result = assert_same(on_spark, labels, method="majority", partitions=8)
    assert local(result.tasks)["overlap"].to_list() == [crowd] * 3


def test_tasks_that_fail_after_giving_their_output_count_once(spark, on_spark, job, monkeypatch, tmp_path):
    frame_type = type(spark.range(1))
    map_in_arrow = frame_type.mapInArrow

    def failing_once(frame, function, schema):
        def run(batches):
            from pyspark import TaskContext

            yield from function(batches)
            task = TaskContext.get()
            if task.partitionId() == 0 and task.attemptNumber() == 0 and len(list(tmp_path.iterdir())) < 4:
                (tmp_path / str(task.stageId())).touch()
                raise OSError("The disk is full.")

        return map_in_arrow(frame, run, schema)

    monkeypatch.setattr(frame_type, "mapInArrow", failing_once)
    assert_same(on_spark, job[0], gold=job[1], method="one-coin", partitions=2)
    # Reading, both halves of the first guess from gold, and the first pass.
    assert len(list(tmp_path.iterdir())) == 4


def test_large_statistics_are_added_on_executors(on_spark, job, monkeypatch):
    monkeypatch.setattr("crowdcost.spark._cluster._MOST_BYTES_TO_DRIVER", 1)
    assert_same(on_spark, job[0], method="majority", partitions=3)


def test_what_reaches_the_driver_does_not_grow_with_the_tasks(spark, on_spark, monkeypatch):
    frame_type = type(spark.range(1))
    to_arrow, sizes = frame_type.toArrow, []

    def watched(frame):
        table = to_arrow(frame)
        sizes[-1] += table.nbytes
        return table

    monkeypatch.setattr(frame_type, "toArrow", watched)
    for tasks in (200, 4_000):
        crowd = cc.simulate(tasks=tasks, overlap=3, workers=10)
        sizes.append(0)
        on_spark.aggregate(crowd.labels, gold=crowd.truth[::4], method="majority", partitions=1)
    assert 0 < sizes[1] < 1.05 * sizes[0]


def test_a_great_deal_of_gold_is_sampled_for_calibration_and_still_pins(on_spark, job, monkeypatch):
    monkeypatch.setattr("crowdcost.spark._aggregate.MOST_GOLD_LABELS", 120)
    monkeypatch.setattr(methods, "MOST_LABELS_TO_REFIT", 0)
    result = on_spark.aggregate(job[0], gold=job[1], method="majority", partitions=2)
    assert 20 < result._calibration.gold < 50
    assert "sample of about 120" in result.notes[-1]
    assert_frame_equal(local(result.tasks).select("task", "label").head(60), job[1])


def test_the_workers_table_and_the_result_itself(spark, on_spark, job):
    labels, gold, _ = job
    spark.catalog.clearCache()
    shares = []
    result = on_spark.aggregate(labels, gold=gold, method="majority", partitions=2, progress=shares.append)
    tasks = local(result.tasks)
    rows = labels.join(tasks, on="task", suffix="_final").with_columns(
        agrees=pl.col("label") == pl.col("label_final"), is_gold=pl.col("task").is_in(gold["task"].implode())
    )
    expected = rows.group_by("worker").agg(
        labels=pl.len(),
        agreement=pl.col("agrees").filter((pl.col("overlap") > 1) | pl.col("is_gold")).mean(),
        gold_labels=pl.col("is_gold").sum(),
        gold_accuracy=pl.col("agrees").filter("is_gold").mean(),
    )
    assert_frame_equal(local(result.workers), expected.sort("worker"), check_dtypes=False)
    assert shares == sorted(shares) and shares[-1] == 1
    assert repr(result).startswith(f"Labelled {len(tasks)} tasks with majority vote.")
    assert json.loads(json.dumps(result.to_dict()))["counts"]["labels"] == len(labels)

    cache = spark._jsparkSession.sharedState().cacheManager()
    assert not cache.isEmpty()
    result.unpersist()
    assert cache.isEmpty()
    assert_frame_equal(local(result.tasks), tasks)


def test_a_rewritten_file_is_not_answered_from_the_cache(spark, on_spark, tmp_path):
    path = tmp_path / "labels.parquet"
    for answers in (["a", "b"], ["b", "a"]):
        pl.DataFrame({"task": [1, 2], "worker": "w", "label": answers}).write_parquet(path)
        result = on_spark.aggregate(spark.read.parquet(str(path)), method="majority")
        assert local(result.tasks)["label"].to_list() == answers


def test_executors_with_another_version_are_refused(on_spark, job, monkeypatch):
    monkeypatch.setattr(cc, "__version__", "0.0.0")
    with pytest.raises(cc.InputError, match="lack this version of crowdcost"):
        on_spark.aggregate(job[0])
