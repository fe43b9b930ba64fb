"""Outside a job: have tasks labelled once more, in the project where they were labelled before."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdcost.connectors import access
from crowdcost.connectors.connector import Paused
from crowdcost.connectors.label_studio.client import StudioClient
from crowdcost.connectors.label_studio.form import Form
from crowdcost.connectors.label_studio.projects import check_is_community, check_settings, page_of, project_numbered
from crowdcost.connectors.label_studio.queue import DELETED, Annotation, Queue, Task
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.phrases import counted
from crowdcost.formats.cells import cell_text
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed
from crowdcost.formats.layouts.task_data import task_data
from crowdcost.formats.platforms.label_studio import NAME, TASK_KEY

_FLAG, _EXAMPLE = "--label-studio", "http://localhost:8080/projects/7"


@dataclass(frozen=True)
class Reopening:
    client: StudioClient
    project: int

    @classmethod
    def at(cls, page: str) -> "Reopening":
        """`page` is the project's, as the browser shows it."""
        url = access.address(page.partition("?")[0], _EXAMPLE, _FLAG)
        if not (parts := re.fullmatch(r"(.*)/projects/([0-9]{1,15})(/.*)?", url)):
            raise InputError(f'{_FLAG} must be the address of a project, such as "{_EXAMPLE}".')
        return cls(StudioClient(parts[1], _FLAG), int(parts[2]))

    def order(self, labels: Labels, batch: pl.DataFrame) -> list[str]:
        """`batch` has each `task` and its `workers`. A repeat orders nothing more. Returns what to tell the user."""
        try:
            return self._order(labels, batch)
        except Paused as pause:
            raise OSError(str(pause)) from None

    def _order(self, labels: Labels, batch: pl.DataFrame) -> list[str]:
        project, queue = project_numbered(self.client, self.project), Queue(self.client, self.project, with_data=True)
        check_is_community(self.client, f"Use -o tasks.json in place of {_FLAG}, and import that file.")
        check_settings(self.client, project)
        page, fields = page_of(self.client, project), Form.of(project["label_config"]).fields
        queue.read(project)
        ids, data = as_text(batch["task"]).to_list(), task_data(labels, batch["task"])
        seen = [set(map(str, workers)) for workers in batch["workers"].to_list()]
        rows = list(zip(ids, data, seen, _places(ids, data, list(queue.tasks.values()), fields), strict=True))
        absent = [(task, record, workers) for task, record, workers, place in rows if place is None]
        if labels._origin.format == NAME and (lost := [task for task, _, workers in absent if workers]):
            raise InputError(f"{page} does not have {listed(lost, 3)}. Name the project that the labels came from.")
        if blank := [task for task, record, _ in absent if not record.keys() >= {*fields} - {TASK_KEY}]:
            raise InputError(f"{page} shows {listed(fields)}, which {listed(blank, 3)} lack. Add --tasks-file.")
        reopened = newer = 0
        exposed = sum(bool(workers) for *_, workers in absent)
        for *_, workers, place in rows:
            if place is None:
                continue
            # No export can name the author of a deleted account's answer, so a new one would not help.
            signed = [one for one in place.annotations if one.worker != DELETED]
            if any(one.answers and not one.is_gold and not _names(one) & workers for one in signed):
                newer += 1
                continue
            queue.offer(place, 1)
            reopened += 1
            unknown = workers.difference(*map(_names, signed))
            exposed += len(unknown) > len(place.annotations) - len(signed)
        for new in queue.add({"data": {**record, TASK_KEY: task}} for task, record, _ in absent):
            queue.offer(new, 1)
        notices = [f"At {page}, reopened {counted(reopened, 'task')} for one more person, and added {len(absent):,}."]
        if newer:
            notices.append(f"Left {counted(newer, 'task')} with an answer that these files lack. Export again.")
        if exposed:
            notices.append(
                f"Label Studio does not know all who have labelled {counted(exposed, 'task')}, and may offer them "
                "to the same people."
            )
        return notices


def _places(
    ids: Sequence[str], data: Sequence[Mapping[str, Any]], tasks: Sequence[Task], fields: Sequence[str]
) -> list[Task | None]:
    """Each one's task in the project: by our id in its data, or else by what people are shown."""

    def content(record: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(cell_text(record.get(name)).strip() for name in fields)

    marked, alike = dict[str, Task](), defaultdict[tuple[str, ...], dict[str, Task]](dict)
    for task in sorted(tasks, key=lambda task: task.taken):
        if TASK_KEY in task.data:
            marked[str(task.data[TASK_KEY])] = task
        else:
            alike[content(task.data)][str(task.id)] = task
    groups = [alike[content(record)] for record in data]
    # Tasks that show the same go by Label Studio's own id first, which is the id in its exports.
    numbered = [group.pop(id, None) for id, group in zip(ids, groups, strict=True)]
    return [
        task or marked.get(id) or (group.popitem()[1] if group else None)
        for id, task, group in zip(ids, numbered, groups, strict=True)
    ]


def _names(annotation: Annotation) -> set[str]:
    """Exports name a person by number or by e-mail address."""
    return {annotation.worker, *re.findall(r"[^\s,]+@[^\s,]+", annotation.signature)}
