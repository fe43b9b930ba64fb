"""From the arguments of `Job.revise` to one change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.formats.output.writing import PathLike
from crowdcost.formats.tables.opening import Readable
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.revising import Change, asking_again, billing, corrections, make_change
from crowdcost.jobs.state.ledger_state import EMBEDDER

# These describe one change of the reference, and so can be given together.
_REFERENCE_OPTIONS = {"changed_tasks", "reworded", "add_class", "guideline", "ask_again", "ask_class"}
_LONGEST_NOTE = 1_000  # Characters. It stands on the certificate's page.


@dataclass(frozen=True, eq=False, kw_only=True)
class RevisionOptions:
    """What to revise. `Job.revise` explains each."""

    correct: Readable | None
    withdraw: Readable | None
    book: PathLike | None
    cancel: str | None
    settle: float | None
    unanswered: bool
    changed_tasks: Readable | bool
    reworded: bool
    add_class: object
    guideline: str | None
    ask_again: Readable | None
    ask_class: object

    @property
    def given(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None and value is not False]


def revise(
    job: LoadedJob,
    options: RevisionOptions,
    source: str | Sequence[str] | None,
    confirm: Callable[[Sequence[str]], bool] | None,
) -> tuple[str, ...]:
    job.ensure_ledger()
    sources = [source] if isinstance(source, str) else list(source or ())
    named = [name for name in sources if name != EMBEDDER or options.settle is None]
    job.check_sources(named if options.cancel is None else [*named, options.cancel])
    if confirm is not None and not callable(confirm):
        raise InputError("confirm must be a function that takes the sentences, and returns whether to go on.")
    if not options.given:
        raise InputError(f"Say what to revise: one of {', '.join(vars(options))}.")
    if len(options.given) > 1 and not _REFERENCE_OPTIONS.issuperset(options.given):
        raise InputError(f"Revise one thing at a time, and not {listed(options.given, show=str)} together.")
    return tuple(make_change(job.store, lambda: _change(job, options, sources), confirm))


def _change(job: LoadedJob, options: RevisionOptions, sources: list[str]) -> Change:
    ledger = job.store.ledger
    if options.correct is not None:
        return corrections.correct(job, options.correct, sources)
    if options.withdraw is not None:
        return billing.withdraw(job, options.withdraw)
    if options.book is not None:
        return billing.book(job, options.book)
    if options.cancel is not None:
        return billing.cancel(options.cancel, ledger)
    if options.settle is not None:
        return billing.settle(checks.price("settle", options.settle), sources, ledger)
    if "unanswered" in options.given:
        return asking_again.ask_unanswered(sources, ledger)
    return asking_again.ask_again(_new_reference(job, options, sources), job)


def _new_reference(job: LoadedJob, options: RevisionOptions, sources: list[str]) -> asking_again.NewReference:
    ledger, file, given = job.store.ledger, job.current_file(), options.given
    if "reworded" in given and "changed_tasks" not in given:
        raise InputError("--reworded says how the tasks have changed, and goes with --changed-tasks.")
    note = None if options.guideline is None else checks.text("guideline", options.guideline)
    if note and len(note) > _LONGEST_NOTE:
        raise InputError(f"The note on the guideline can have {_LONGEST_NOTE:,} characters, not {len(note):,}.")
    return asking_again.NewReference(
        asked=asking_again.with_classes(options.add_class, file, ledger) if "add_class" in given else None,
        content=asking_again.new_content(options.changed_tasks, file, ledger) if "changed_tasks" in given else None,
        is_reworded="reworded" in given,
        guideline=note,
        tasks=None if options.ask_again is None else asking_again.task_codes(options.ask_again, ledger),
        classes=[str(name) for name in asking_again.as_list(options.ask_class)] if "ask_class" in given else [],
        sources=sources,
    )
