"""Whose an annotation was, once its author's account has been deleted.

Label Studio keeps such an annotation, and forgets who made it. Under a new name it would be booked a second time.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from crowdcost.connectors.label_studio.queue import DELETED, Annotation, Task


def has_deleted_author(task: Task) -> bool:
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
