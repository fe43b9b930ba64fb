"""Which answer files a job has read, and so need not read again."""

from collections import defaultdict

from crowdcost.jobs.events import Answered


class FilesRead:
    def __init__(self) -> None:
        self.latest: dict[tuple[str, str], Answered] = {}  # By source and name.
        self.versions = defaultdict[str, set[str]](set)  # By name: every digest that it has had.
        self._due_again: set[tuple[str, str]] = set()

    def is_known(self, source: str, name: str, digest: str) -> bool:
        """Whether it is as it was last read. An earlier version may undo an edit."""
        last = self.latest.get((source, name))
        return last is not None and last.digest == digest and (source, name) not in self._due_again

    def add(self, event: Answered) -> None:
        if not (event.source and event.file and event.digest):
            return
        key = event.source, event.file
        self._due_again.discard(key)
        if event.ignored_edits and key in self.latest:
            self._due_again.add(key)
        self.latest[key] = event
        self.versions[event.file].add(event.digest)

    def withdraw(self, name: str | None, sources: set[str]) -> None:
        """Those sources' other files are read again: their answers may have been passed over as repeats."""
        self.latest = {key: event for key, event in self.latest.items() if key[1] != name}
        self.versions.pop(name or "", None)
        self._due_again |= {key for key in self.latest if key[0] in sources}
