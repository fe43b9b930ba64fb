"""Ways to take something back. Each works out its events from the ledger, and says what they will do.

- `corrections`: change answers by hand.
- `billing`: withdraw answers, book unordered ones, cancel an order, or settle calls.
- `asking_again`: after a new class, guideline or content, or where no answer came.
- `undoing`: take a slip back, before the job has used it.
- `sharpening`: reword the guideline, and try the models on the pilot again.
- `trying`: add a model or a prompt, retire a source, or change the target.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from crowdcost.core.errors import InputError
from crowdcost.jobs.labels_file import LABELS
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.store import JobStore


@dataclass(frozen=True)
class Change:
    """`prepare` does what must be done to the user's files before the events are written, and `finish` what after.

    After a kill in between, the change can be made again.
    """

    sentences: Sequence[str]
    events: Sequence[Event] = ()
    prepare: Callable[[], None] = lambda: None
    finish: Callable[[], None] = lambda: None


def make_change(
    store: JobStore, plan: Callable[[], Change], confirm: Callable[[Sequence[str]], bool] | None
) -> Sequence[str]:
    """Returns what was done, which is nothing if `confirm` refuses."""
    with store.only_run():
        version, change = store.version, plan()
        if not change.events:
            return change.sentences
        if store.folder and store.ledger.delivered and any(event.changes_labels for event in change.events):
            outdated = f"The next run writes {LABELS} anew. A report or certificate from before will not fit it."
            change = replace(change, sentences=[*change.sentences, outdated])
        if confirm and not confirm(change.sentences):
            return ()
        if store.version == version:
            change.prepare()
        if not store.write_after(version, change.events):
            raise InputError("The job has changed meanwhile, so nothing was revised. Try again.")
        change.finish()
    return change.sentences
