"""Calls a second of the `llm` connector, ledger included, against the tests' simulated server in a process of its own.

python benchmarks/calls.py [CALLS]
"""

import multiprocessing
import os
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import httpx2  # noqa: F401  Imported before the clock starts.

import crowdcost as cc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from jobs.provider import KEY, Provider

LATENCY, CONCURRENCY = 0.2, 32


def serve(folder: Path, calls: int, pipe: Connection) -> None:
    with Provider({f"t{number:06}": "good" for number in range(calls)}, LATENCY) as server:
        server.folder(folder, expert=True, concurrency=CONCURRENCY)
        pipe.send("ready")
        pipe.recv()
        pipe.send((len(server.requests), server.busiest))


def main() -> None:
    calls = int(sys.argv[1]) if len(sys.argv) > 1 else 4_800
    os.environ |= {"LLM_KEY": KEY, "no_proxy": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as temporary:
        folder, (ours, theirs) = Path(temporary, "job"), multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(target=serve, args=(folder, calls, theirs), daemon=True).start()
        ours.recv()
        job, clocks = cc.Job.open(folder), []

        def clock(*_: object) -> None:
            clocks.append((time.perf_counter(), time.process_time()))

        # From the notice of the order to the last answer in the ledger. The final labels are no part of the calls.
        final_labels = job._job.final_labels
        job._job.final_labels = lambda: clock() or final_labels()
        status = job.run(notify=lambda notice: notice.startswith("Round 1") and clock())
        ours.send("done")
        served, busiest = ours.recv()
    if (status.state, served, busiest) != ("done", calls, CONCURRENCY):
        sys.exit(f"The job is {status.state}, after {served:,} calls, up to {busiest} at a time.")
    seconds, cpu = (end - start for start, end in zip(clocks[0], clocks[1], strict=True))
    print(
        f"{calls:,} calls: {calls / seconds:.1f} a second, {calls / seconds * LATENCY / CONCURRENCY:.1%} of the ideal; "
        f"{1000 * cpu / calls:.1f} ms of CPU each; load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    )


if __name__ == "__main__":
    main()
