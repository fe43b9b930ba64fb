"""Do while the user answers the pilot what would otherwise make them wait for the first round after it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

import numpy as np
import polars as pl

from crowdcost.api.job import Job
from crowdcost.core.errors import InputError
from crowdcost.core.sources import Source
from crowdcost.web.runner import Runner

_TASKS, _CLASSES = 600, 3


@contextmanager
def warming_up(runner: Runner) -> Iterator[None]:
    """Another process fills numba's cache first. To compile here would hold up every answer."""
    quiet = subprocess.DEVNULL
    compiler = subprocess.Popen([sys.executable, "-Pm", __name__], stdin=quiet, stdout=quiet, stderr=quiet)

    def load() -> None:
        if compiler.wait() == 0:
            with suppress(InputError), runner.taking_turn():  # A job that is busy is warm.
                _play_small_job()
                if features := runner.job.store.snapshot()[2].features:
                    features.rows(np.arange(1))

    Thread(target=load, daemon=True).start()
    try:
        yield
    finally:
        compiler.kill()
        compiler.wait()


def _play_small_job() -> None:
    """It has texts and a judge, and so runs the kernels that a real one does."""
    rng = np.random.default_rng(0)
    truth, stray, said = rng.integers(_CLASSES, size=(3, _TASKS))
    said = np.where(rng.random(_TASKS) < 0.2, said, truth)
    texts = [
        f"about{true} or about{other} in {task}" for task, (true, other) in enumerate(zip(truth, stray, strict=True))
    ]
    sources = [Source("judge", price=0.001), Source("experts", price=1, expert=True)]
    tasks = pl.DataFrame({"task": range(_TASKS), "text": texts})
    job = Job(tasks, classes=range(_CLASSES), sources=sources, target_error=0.1, seed=0)
    while (order := job.ask()) is not None:
        task = order["task"].to_numpy()
        job.tell(order.with_columns(label=np.where(order["source"] == "experts", truth[task], said[task])))


if __name__ == "__main__":
    _play_small_job()
