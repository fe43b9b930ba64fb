"""Run a job again and again, while it waits for people, files or batches."""

from collections.abc import Callable
from time import sleep

from crowdcost.connectors.connector import RUN_AGAIN
from crowdcost.jobs.ledger.database import Busy
from crowdcost.jobs.results.notices import next_steps
from crowdcost.jobs.running.run import PausedSources, UnreadableFile
from crowdcost.jobs.store import JobStore

_LONGEST_BACKOFF, _LONGEST_POLL = 3_600, 86_400  # Seconds.


class Backoff:
    """Calls that get no reply may be billed, so a server that hangs is asked less and less often."""

    def __init__(self, store: JobStore, poll: float) -> None:
        self._store, self._poll, self._delay, self._in_doubt = store, poll, poll, store.ledger.unconfirmed

    def after_look(self, paused: PausedSources) -> float:
        """The seconds until the next one."""
        before, self._in_doubt = self._in_doubt, self._store.ledger.unconfirmed
        self._delay = min(2 * self._delay, _LONGEST_BACKOFF) if self._in_doubt > before else self._poll
        return max(self._poll, self._delay, min(paused.seconds, _LONGEST_BACKOFF))


class Poller:
    """Its `notify` leaves out what the last poll has said already."""

    def __init__(self, store: JobStore, poll: float, notify: Callable[[str], None]) -> None:
        self._store, self._poll, self._notify = store, min(poll, _LONGEST_POLL), notify
        self._said, self._saying = set[str](), set[str]()
        self._orders: object = None

    def notify(self, notice: str) -> None:
        if notice not in self._said and notice not in self._saying:
            self._notify(notice.removesuffix(RUN_AGAIN))
        self._saying.add(notice)

    def keep(self, look: Callable[[], PausedSources | None]) -> None:
        """`look` returns None when there is nothing to wait for. It holds no lock in between."""
        backoff, is_first = Backoff(self._store, self._poll), True
        while True:
            paused = PausedSources()
            try:
                if (found := look()) is None:
                    return
                paused = found
            except (Busy, UnreadableFile) as fault:  # These pass: a file may still be on its way in.
                if is_first:
                    raise
                self.notify(f"{fault}\nNothing more is ordered meanwhile.")
            self._tell_steps()
            sleep(backoff.after_look(paused))
            self._said, self._saying, is_first = self._saying, set(), False

    def _tell_steps(self) -> None:
        ledger = self._store.ledger
        orders = len(ledger.rounds), len(ledger.ordered.dispatches), [*map(ledger.receipt, ledger.names)]
        if orders != self._orders:
            self._orders = orders
            for step in next_steps(ledger):
                self.notify(step)
            self._notify(f"Waiting, with a look every {self._poll:g} s. Ctrl-C loses nothing.")
