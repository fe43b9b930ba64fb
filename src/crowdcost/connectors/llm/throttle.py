"""How many calls may be on the wire, and when."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Throttle:
    """Lets up to `most` threads through. A busy server halves that, and each round of answers adds one again."""

    def __init__(self, most: int) -> None:
        self._most, self._limit, self._inside = most, float(most), 0
        self._opens_at, self._is_shut = 0.0, False
        self._change = threading.Condition()

    def enter(self, delay: float) -> bool:
        """False if it was shut meanwhile."""
        earliest = time.monotonic() + delay
        with self._change:
            while not self._is_shut:
                if (wait := max(earliest, self._opens_at) - time.monotonic()) <= 0 and self._inside < int(self._limit):
                    self._inside += 1
                    return True
                self._change.wait(wait if wait > 0 else None)
            return False

    def leave(self, pause: float | None) -> None:
        """After a busy server's answer, nobody enters for the `pause`."""
        with self._change:
            self._inside -= 1
            if pause is None:
                self._limit = min(self._limit + 1 / self._limit, self._most)
            else:
                now = time.monotonic()
                if now >= self._opens_at:  # Calls that were turned away together count once.
                    self._limit = max(self._limit / 2, 1)
                self._opens_at = max(self._opens_at, now + pause)
            self._change.notify_all()

    def shut(self) -> None:
        with self._change:
            self._is_shut = True
            self._change.notify_all()


@contextmanager
def deferred_interrupt(react: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C only calls `react`, and is raised at the end. A second one is raised at once."""
    usual, heard = signal.default_int_handler, []
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def hear(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        heard.append(True)
        react()

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if heard:
        raise KeyboardInterrupt
