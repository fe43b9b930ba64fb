"""`crowdcost revise`."""

import sys
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter

from crowdcost.cli.flags import Json, OptionalAmount
from crowdcost.cli.inputs import class_names
from crowdcost.cli.output import agrees, notice, show

_Switch = Annotated[bool, Parameter(show_default=False)]


def run(
    folder: str,
    *,
    correct: str | None = None,
    withdraw: str | None = None,
    book: str | None = None,
    cancel: str | None = None,
    settle: OptionalAmount = None,
    unanswered: _Switch = False,
    changed_tasks: _Switch = False,
    reworded: _Switch = False,
    add_class: list[str] | None = None,
    guideline: str | None = None,
    ask_again: str | None = None,
    ask_class: list[str] | None = None,
    source: list[str] | None = None,
    yes: Annotated[bool, Parameter(alias="-y", show_default=False)] = False,
    json: Json = False,
) -> None:
    """Correct answers, take a file back, or ask again.

    It says what it would do, and asks. It orders nothing: the next run does. The job's page lists each revision.

    For example:

        crowdcost revise reviews --correct mended.csv
        crowdcost revise reviews --withdraw inbox/experts/01-experts.csv
        crowdcost revise reviews --add-class neutral

    Args:
        folder: The job's folder.
        correct: A table of task and the right label, and worker for a pool. It also settles experts who differ.
        withdraw: A file that was never its source's answer. It comes off the bill, and its orders are open again.
        book: A file in the inbox, or a source, whose answers nobody ordered. They are used, and count as paid.
        cancel: A source whose open order is no longer wanted.
        settle: What the unconfirmed calls have really cost, by the provider's bill. The rest is free again.
        unanswered: Order again what the job gave up waiting for.
        changed_tasks: Ask again the tasks whose content has changed.
        reworded: With --changed-tasks: they still mean the same, so their answers stay as evidence.
        add_class: A class to add; with several questions, as in tone=ironic. Repeat it for more.
        guideline: A note on how the guideline has changed. The experts' earlier answers are then only evidence.
        ask_again: A table of the tasks that a new class or guideline touches, if not all.
        ask_class: A class whose tasks it touches, if not all. Repeat it for more.
        source: Whose answers are corrected, if not the experts', or whose calls are settled; or one more to ask again.
        yes: Do not ask.
    """
    from crowdcost.api.job_status import status_of
    from crowdcost.api.revision import RevisionOptions, revise
    from crowdcost.jobs.loaded_job import LoadedJob
    from crowdcost.report.terminal import to_text
    from crowdcost.report.view import View

    was_asked = False

    def confirm(sentences: Sequence[str]) -> bool:
        nonlocal was_asked
        was_asked = True
        notice(to_text(View(sentences)))
        return yes or (sys.stdin.isatty() and agrees())

    job = LoadedJob.open(folder, as_last_run=True)
    if correct or book:
        job.check_content()
    options = RevisionOptions(
        correct=correct,
        withdraw=withdraw,
        book=book,
        cancel=cancel,
        settle=settle,
        unanswered=unanswered,
        changed_tasks=changed_tasks,
        reworded=reworded,
        add_class=class_names(add_class) if add_class else None,
        guideline=guideline,
        ask_again=ask_again,
        ask_class=class_names(ask_class) if ask_class else None,
    )
    done = revise(job, options, source, confirm)
    if not was_asked:
        notice(to_text(View(done)))
    elif done:
        notice(f"Revised. Next: {job.store.command('label' if job.store.ledger.settings.page else 'run')}")
    else:
        notice("Nothing was changed." + ("" if sys.stdin.isatty() else " There is no terminal to ask in: pass --yes."))
    if json:
        show(status_of(job.store), as_json=True)
