"""Which answer files a job has read, and so need not read again."""

from collections import defaultdict
from collections.abc import Iterable

from crowdcost.jobs.events import Answered


class FilesRead:
    def __init__(self) -> None:
        self.latest: dict[tuple[str, str], Answered] = {}  # By source and name.
        self.versions = defaultdict[str, set[str]](set)  # By name: every digest that it has had.
        self.began: dict[str, int] = {}  # By name: how many changes of the reference came before its first version.
        self._due_again: set[tuple[str, str]] = set()

    def is_known(self, source: str, name: str, digest: str) -> bool:
        """Whether it is as it was last read. An earlier version may undo an edit."""
        last = self.latest.get((source, name))
        return last is not None and last.digest == digest and (source, name) not in self._due_again

    def add(self, event: Answered, changes: int) -> None:
        if not (event.source and event.file and event.digest):
            return
        key = event.source, event.file
        self._due_again.discard(key)
        if event.ignored_edits and key in self.latest:
            self._due_again.add(key)
        self.latest[key] = event
        self.versions[event.file].add(event.digest)
        self.began.setdefault(event.file, changes)

    def predate(self, names: Iterable[str], changes: int) -> None:
        """These were there after so many changes of the reference, though nobody had read them."""
        self.began = dict.fromkeys(names, changes) | self.began

    def withdraw(self, name: str | None, sources: set[str]) -> None:
        """Those sources' other files are read again: their answers may have been passed over as repeats."""
        self.latest = {key: event for key, event in self.latest.items() if key[1] != name}
        self.versions.pop(name or "", None)
        self.began.pop(name or "", None)
        self._due_again |= {key for key in self.latest if key[0] in sources}
