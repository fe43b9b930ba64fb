"""A project's tasks: read them, add to them, and set how many more people each is offered to."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from crowdcost.connectors.label_studio.client import Missing, StudioClient
from crowdcost.core.errors import InputError
from crowdcost.formats.platforms.label_studio import result_answers

PAGE, _MOST_TASKS, _MOST_BYTES = 500, 500, 900_000  # Proxies often refuse a request of a megabyte.
_FEW_TASKS = 10  # Until its overlap is set, a task has the project's. A crash leaves only so many open too widely.
_FIELDS = "id,meta,overlap,is_labeled,annotations,completed_by,result,was_cancelled,ground_truth,updated_at"
# A read asks only for what has changed since a while before the last one. Now and then it asks for everything.
_OVERLAP_OF_READS, _READS_IN_A_ROW = timedelta(minutes=1), 20
DELETED = "deleted account"  # The worker of an annotation whose author Label Studio no longer knows.


class Annotation(NamedTuple):
    worker: str
    answers: Mapping[str, object]  # By question. A skip has none.
    is_skip: bool
    is_gold: bool
    changed: datetime
    signature: str  # Has the worker's e-mail address among its words.


@dataclass(eq=False)
class Task:
    id: int
    overlap: int
    is_labeled: bool = False
    meta: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    annotations: tuple[Annotation, ...] = ()  # The last one changed comes last.

    @property
    def taken(self) -> int:
        """Of its overlap. Label Studio counts people to see if it is finished, but annotations to hand it out."""
        given = [one for one in self.annotations if not one.is_skip]
        return max(len({one.worker for one in given}), sum(not one.is_gold for one in given))


class Queue:
    def __init__(self, client: StudioClient, project: int, *, with_data: bool = False) -> None:
        self._client, self.project = client, project
        self._fields = _FIELDS + ",data,created_username" * with_data
        self.tasks: dict[int, Task] = {}
        self._since: datetime | None = None
        self._overlap, self._reads = 1, 0  # The first is what a new task gets.

    def read(self, project: Mapping[str, Any]) -> None:
        """`project` has just been fetched. A change to its overlap rewrites that of the tasks, and leaves no trace."""
        since, now, overlap = self._since, self._client.now, project.get("maximum_annotations", 1)
        self._since, self._reads = None, self._reads + 1
        is_update = since is not None and overlap == self._overlap and bool(self._reads % _READS_IN_A_ROW)
        if is_update:
            self.tasks |= self._fetch(since)
        if not is_update or len(self.tasks) != project.get("task_number"):  # Some were deleted.
            self.tasks = self._fetch(None)
        self._since, self._overlap = now and now - _OVERLAP_OF_READS, overlap

    def add(self, records: Iterable[dict[str, Any]]) -> Iterator[Task]:
        """Each has `data`, and perhaps `meta`. After a failure, only a new `read` can tell which of them arrived."""
        for chunk in _chunks(records, _MOST_TASKS if self._overlap == 1 else _FEW_TASKS):
            since, self._since = self._since, None
            reply = self._client.call("POST", f"projects/{self.project}/import", chunk, return_task_ids="true")
            if not isinstance(ids := reply.get("task_ids"), list) or len(ids) != len(chunk):
                raise InputError(f"{self._client.url} did not say what it imported. It must be the Community edition.")
            self._since = since
            tasks = [Task(id, self._overlap, meta=one.get("meta", {})) for id, one in zip(ids, chunk, strict=True)]
            self.tasks |= {task.id: task for task in tasks}
            yield from tasks

    def offer(self, task: Task, people: int) -> bool:
        """To so many who are new to it, besides those whose annotations were read. False if it was so already."""
        overlap, is_labeled = task.taken + people, not people
        if task.is_labeled == is_labeled and (is_labeled or task.overlap == overlap):
            return False
        with suppress(Missing):  # The next read sees that it is gone.
            self._client.call("PATCH", f"tasks/{task.id}/", {"overlap": overlap, "is_labeled": is_labeled})
        task.overlap, task.is_labeled = overlap, is_labeled
        return True

    def _fetch(self, since: datetime | None) -> dict[int, Task]:
        """Pages follow on from the last id. Numbered ones would pass over a task when another is deleted meanwhile."""
        tasks, last = dict[int, Task](), 0
        while True:
            items = [_above("id", "Number", last)]
            if since:
                items.append(_above("updated_at", "Datetime", f"{since:%Y-%m-%dT%H:%M:%S.%fZ}"))
            query = json.dumps({"filters": {"conjunction": "and", "items": items}})
            options = {"fields": "all", "include": self._fields, "resolve_uri": "false", "page_size": PAGE}
            page = self._client.call("GET", "tasks/", project=self.project, query=query, **options)
            try:
                found = {task.id: task for task in map(_task, page["tasks"])}
                if min(found, default=last + 1) <= last:
                    raise ValueError
                tasks |= found
                if len(found) >= page["total"]:
                    return tasks
                last = max(found)
            except (AttributeError, LookupError, TypeError, ValueError):
                raise InputError(
                    f"{self._client.url} lists its tasks in a form that is not known. Label Studio 1.23 is."
                ) from None


def _above(column: str, kind: str, value: object) -> dict[str, object]:
    return {"filter": f"filter:tasks:{column}", "operator": "greater", "type": kind, "value": value}


def _task(found: Mapping[str, Any]) -> Task:
    annotations = sorted(map(_annotation, found["annotations"]), key=lambda one: one.changed)
    meta, data = (part if isinstance(part := found.get(key), dict) else {} for key in ("meta", "data"))
    return Task(int(found["id"]), int(found["overlap"]), bool(found["is_labeled"]), meta, data, tuple(annotations))


def _annotation(found: Mapping[str, Any]) -> Annotation:
    worker, is_skip = found["completed_by"], bool(found["was_cancelled"])
    return Annotation(
        worker=str(worker["id"] if isinstance(worker, dict) else worker or DELETED),
        answers={} if is_skip else result_answers(found["result"]),
        is_skip=is_skip,
        is_gold=bool(found.get("ground_truth")),
        changed=datetime.fromisoformat(found["updated_at"]).astimezone(UTC),
        signature=str(found.get("created_username", "")),
    )


def _chunks(records: Iterable[dict[str, Any]], most: int) -> Iterator[list[dict[str, Any]]]:
    chunk, size = list[dict[str, Any]](), 0
    for record in records:
        length = len(json.dumps(record))
        if chunk and (len(chunk) == most or size + length > _MOST_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(record)
        size += length
    if chunk:
        yield chunk
