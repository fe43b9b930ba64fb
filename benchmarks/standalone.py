"""Time and driver memory of `crowdcost.spark` on a standalone master with two workers, all on loopback (Linux).

python benchmarks/standalone.py FOLDER 1000000 10000000

Each size gets a new driver and new executors. Its final labels are compared with those of `crowdcost aggregate`.
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path

import polars as pl
import pyspark
from pyspark.sql import SparkSession
from reading import write_labels

import crowdcost.spark

LOOPBACK, WORKERS = "127.0.0.1", 2
SPARK_HOME = Path(pyspark.__file__).parent


@contextmanager
def standalone(scratch: Path) -> Iterator[str]:
    """Run a master and its workers, and give the master's address."""
    without_ui = scratch / "classes"
    patcher = Path(__file__).with_name("NoWebUi.java")
    subprocess.run(["java", "-cp", SPARK_HOME / "jars" / "*", patcher, without_ui], check=True)
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    address = f"spark://{LOOPBACK}:{port}"
    settings = {"SPARK_DAEMON_CLASSPATH": str(without_ui), "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}

    with ExitStack() as running:

        def start(name: str, role: str, ready: str, *options: object) -> None:
            log = scratch / f"{name}.log"
            command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{role}", "--host", LOOPBACK]
            process = subprocess.Popen(
                [*command, *map(str, options)],
                env=os.environ | settings,
                stdout=running.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
            )
            running.callback(process.wait)
            running.callback(process.terminate)
            deadline = time.monotonic() + 180
            while ready not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"The {name} did not start:\n{log.read_text()}")
                time.sleep(0.2)

        start("master", "master.Master", "ALIVE", "--port", port)
        for name in (f"worker-{number}" for number in range(WORKERS)):
            options = "--cores", 1, "--memory", "2g", "--work-dir", scratch / name, address
            start(name, "worker.Worker", "Successfully registered", *options)
        yield address


def drive(address: str, source: Path, output: Path) -> str:
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.executor.memory": "2g",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": str(WORKERS),
    }
    spark = SparkSession.builder.master(address).config(map=settings).getOrCreate()
    java = spark.sparkContext._gateway.proc
    try:
        times, cpu = [time.perf_counter()], cpu_seconds(os.getppid())
        frame = spark.read.parquet(str(source))
        result = crowdcost.spark.aggregate(frame, progress=lambda _: times.append(time.perf_counter()))
        result.tasks.write.parquet(str(output))
        start, _, read, *passes, _ = times
        seconds, cpu = time.perf_counter() - start, cpu_seconds(os.getppid()) - cpu
        stores = spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
        return (
            f"{seconds:.1f} s, of which {read - start:.1f} s reading and {passes[-1] - read:.1f} s in {len(passes)} "
            f"passes; {cpu:.0f} s of CPU with {len(stores) - 1} executors; "
            f"driver's peak: Python {peak(os.getpid())}, JVM {peak(java.pid)}"
        )
    finally:
        spark.stop()
        java.stdin.close()
        java.wait()


def cpu_seconds(root: int) -> float:
    """Of a process and all below it, ended or running."""
    parents, ticks = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # It has just ended.
            fields, pid = path.read_text().rpartition(")")[2].split(), int(path.parent.name)
            parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [root]
    for member in family:
        family.extend(pid for pid, parent in parents.items() if parent == member)
    return sum(ticks[pid] for pid in family) / os.sysconf("SC_CLK_TCK")


def peak(pid: int) -> str:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return f"{int(kilobytes) / 2**20:.2f} GiB"


def compare(source: Path, output: Path) -> str:
    local = crowdcost.aggregate(crowdcost.read(source)).tasks
    both = local.join(pl.read_parquet(output / "*.parquet"), on="task", how="full", validate="1:1")
    differing = both["label"].ne_missing(both["label_right"]).sum()
    gap = (both["confidence"] - both["confidence_right"]).abs().max()
    return f"{differing:,} of {len(both):,} labels differ from the local ones, and confidence by at most {gap:.0e}"


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        os.environ.update(SPARK_LOCAL_IP=LOOPBACK, SPARK_LOCAL_DIRS=scratch, PYSPARK_PYTHON=sys.executable)
        os.environ["SPARK_HOME"] = str(SPARK_HOME)
        with standalone(Path(scratch)) as address:
            for size in map(int, sys.argv[2:]):
                source, output = Path(sys.argv[1]).absolute() / f"{size}.parquet", Path(scratch).absolute() / str(size)
                if not source.exists():
                    write_labels(source, size)
                with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
                    print(f"{size:,} labels: {fresh.submit(drive, address, source, output).result()}", flush=True)
                print(f"  {compare(source, output)}", flush=True)


if __name__ == "__main__":
    main()
