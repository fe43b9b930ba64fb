import os
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

import crowdcost as cc

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="package")
def spark(tmp_path_factory):
    """One real Spark for all tests. A task may fail once, and Arrow batches are so small that tasks span them."""
    sql = pytest.importorskip("pyspark.sql", reason="the spark extra is not installed")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or later")
    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "97",
        # These jobs are too short to repay the JVM's second compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", LOOPBACK)
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(cc.__file__).parents[1]), prepend=os.pathsep)
        session = sql.SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate()
        java = session.sparkContext._gateway.proc
        yield session
        session.stop()
        java.stdin.close()  # The JVM ends when its input does.
        java.wait()


@pytest.fixture(scope="package")
def on_spark(spark):
    """`crowdcost.spark`, with local frames among the arguments moved to Spark."""
    import crowdcost.spark

    def lift(value):
        return spark.createDataFrame(value.to_arrow()) if isinstance(value, pl.DataFrame) else value

    class Lifted:
        def __getattr__(self, name):
            function = getattr(crowdcost.spark, name)
            return lambda frame, **options: function(lift(frame), **{key: lift(v) for key, v in options.items()})

    yield Lifted()
    spark.catalog.clearCache()


@pytest.fixture(scope="package")
def job():
    """Shuffled labels with one to five per task, gold for 60 tasks, and expert answers for 20."""
    crowd = cc.simulate(tasks=600, overlap=5, classes=4, accuracy=0.65, seed=3)
    labels = crowd.labels.sample(fraction=0.7, shuffle=True, seed=1)
    truth = crowd.truth.join(labels, on="task", how="semi", maintain_order="left")
    return labels, truth[:60], truth[100:120]
