"""From a project's annotations to a job's answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from crowdcost.connectors.label_studio.queue import DELETED, Annotation, Task
from crowdcost.core.sources import Source


class AnswerRow(NamedTuple):
    """With no label, its worker declined the task; or, with no worker either, nobody is left to answer it."""

    task: str
    worker: str | None
    label: str | None
    edition: int


@dataclass
class NewAnswers:
    """`rows` are the answers that are new or changed, and `left` is how many labels each task still wants."""

    rows: list[AnswerRow] = field(default_factory=list)
    left: dict[str, int] = field(default_factory=dict)


def latest_labels(
    copies: Sequence[Task], label_of: Callable[[Annotation], str | None], counts: Callable[[Annotation], bool]
) -> dict[str, str | None]:
    """By worker, or None for one who only skipped. A later skip takes no label back."""
    labels: dict[str, str | None] = {}
    for one in sorted((one for copy in copies for one in copy.annotations), key=lambda one: one.changed):
        if counts(one):
            labels[one.worker] = label_of(one) or labels.get(one.worker)
    return labels


def new_answers(
    copies: Mapping[str, Sequence[Task]],
    wanted: Mapping[str, int],
    heard: Mapping[str, Mapping[str, str]],
    editions: Mapping[str, int],
    label_of: Callable[[Annotation], str | None],
    source: Source,
    before: datetime | None = None,
) -> NewAnswers:
    """All maps are by the job's task, and `heard` then by worker. A new answer counts if it was given `before`."""
    found = NewAnswers(left=dict(wanted))
    for task, own in copies.items():
        known, edition = heard.get(task, {}), editions.get(task, 0)
        labels = latest_labels(own, label_of, partial(_has_settled, before, known))
        given = {worker: label for worker, label in labels.items() if label}
        found.rows += [AnswerRow(task, who, label, edition) for who, label in given.items() if known.get(who) != label]
        left = wanted.get(task, 0) - len(given.keys() - known)
        if left > 0 and (skippers := [worker for worker in labels if worker not in given]):
            if not source.is_pool:
                found.rows.append(AnswerRow(task, skippers[0], None, edition))
                left = 0
            elif len({*labels, *known}) >= source.max_overlap:  # A pool may have nobody beyond that.
                found.rows.append(AnswerRow(task, None, None, edition))
                left = 0
        found.left[task] = max(left, 0)
    return found


def _has_settled(before: datetime | None, known: Mapping[str, str], annotation: Annotation) -> bool:
    return before is None or annotation.changed < before or annotation.worker in known


def has_deleted_author(task: Task) -> bool:
    """Label Studio keeps such an annotation, and forgets who made it. Under a new name it would be booked again."""
    return any(one.worker == DELETED for one in task.annotations)


def with_authors(
    copies: Sequence[Task], known: Mapping[str, str], label_of: Callable[[Annotation], str | None]
) -> Sequence[Task]:
    """The copies of one task, with only such annotations of deleted accounts as cannot be booked twice.

    `known` has each worker's label, as the job took it from there.
    """
    annotations = [one for copy in copies for one in copy.annotations]
    present = {one.worker for one in annotations} - {DELETED}
    absent = {worker: label for worker, label in known.items() if worker not in present}
    if not absent:
        return copies  # Whatever a deleted account has answered is new.
    orphans = [one for one in annotations if one.worker == DELETED and label_of(one)]

    # An answer that stands as it was taken needs no new row, so it is enough to set it aside.
    changed = []
    for worker, label in absent.items():
        if same := [one for one in orphans if label_of(one) == label]:
            orphans.remove(same[0])
        else:
            changed.append(worker)
    kept = [one for one in annotations if one.worker != DELETED or not label_of(one)]
    # One answer left over for one worker is an edit. Any other may be a second answer by someone who has been paid.
    if len(changed) == len(orphans) == 1:
        kept.append(orphans[0]._replace(worker=changed[0]))
    return [replace(copies[0], annotations=tuple(kept))]
