"""A first plan compiles its kernels. Say so, and share that work with a second process: numba's threads take turns."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from numba.core.event import Event, Listener, install_listener

from crowdcost.cli.output import notice
from crowdcost.core.kernels import thread_count


class _FirstCompilation(Listener):
    has_begun = False
    second: subprocess.Popen[bytes] | None = None

    def on_start(self, event: Event) -> None:
        if not self.has_begun:
            self.has_begun = True
            is_kept = event.data["dispatcher"].stats.cache_path is not None
            when = "That happens once" if is_kept else "That happens each time, unless NUMBA_CACHE_DIR is writable"
            notice(f"Compiling for this machine. {when}, and takes up to half a minute.")
            if is_kept and thread_count() > 1:
                quiet = subprocess.DEVNULL
                with suppress(OSError):
                    self.second = subprocess.Popen([sys.executable, "-Pm", __name__], stdout=quiet, stderr=quiet)

    def on_end(self, event: Event) -> None:
        pass


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """The second process only fills numba's cache. Whatever it has not done in time, this one compiles itself."""
    listener = _FirstCompilation()
    try:
        with install_listener("numba:compile", listener):
            yield
    finally:
        if listener.second:
            listener.second.kill()
            listener.second.wait()


def _compile_later_kernels() -> None:
    """Those that a plan needs once its crowd is fitted."""
    from crowdcost.api.simulate import simulate
    from crowdcost.models.aggregation.methods import combine
    from crowdcost.models.crowd.stock import grid_votes

    worker = np.tile(np.arange(3, dtype=np.int32), (4, 1))
    votes = grid_votes(worker, worker % 2, classes=2)
    combine(votes, "auto")
    simulate(accuracy=0.7, tasks=10, overlap=3)
    combine(votes, "majority")


if __name__ == "__main__":
    _compile_later_kernels()
