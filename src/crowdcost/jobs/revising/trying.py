"""Changes of `job.toml` that a user tries after the pilot. Each is checked first, and leads to a new quote."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from crowdcost.connectors.llm.keys import IN_PILOT
from crowdcost.connectors.llm.model_names import NamedModel
from crowdcost.connectors.llm.prompts import columns_in
from crowdcost.core import checks, typed_numbers
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import as_given
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import name_for_files
from crowdcost.jobs.folder.editing import Document, Edit
from crowdcost.jobs.folder.job_file import JOB_FILE, stated_in
from crowdcost.jobs.ledger import events
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.revising import Change
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.settings_changes import settings_events


def add_model(job: LoadedJob, model: str, words: str) -> Change:
    """`model` is one of the job's, by its source's name, or a new one as `PROVIDER:NAME`.

    `words` that name a column in braces are its prompt. Any others are told to it before the guideline.
    """
    ledger = job.store.ledger
    name, table = _table_like(job, model.strip())
    if words := "\n".join(words.strip().splitlines()):
        table["prompt" if columns_in(words) else "system"] = words

    def change(document: Document) -> None:
        document["sources"][name] = table

    edit = Edit.of(_folder(job), change)
    identities = edit.checked().settings.identities
    in_use = [other for other in ledger.names if other not in ledger.settings.retired]
    if same := [other for other in in_use if identities.get(other) == identities[name]]:
        raise InputError(f"That is what {same[0]} is asked already. Change the words, or the model.")
    return _quoted_anew(job, change, f"Added {name}. It gets the pilot's tasks before the next round.")


def _table_like(job: LoadedJob, model: str) -> tuple[str, dict[str, Any]]:
    """A name and a table for the new source."""
    ledger = job.store.ledger
    if model in ledger.settings.identities:
        table = stated_in(_folder(job))["sources"][model]
        own = {key: value for key, value in table.items() if key not in ("retired", "expert", "at_hand")}
        return name_for_files(table["model"].rpartition("/")[2], ledger.names), own
    named = NamedModel.of(model, ledger.settings.options.currency)
    if not named.prices:
        raise InputError(
            f"{named.why_no_prices(ledger.settings.options.currency)} Or add it in {JOB_FILE}, with prices."
        )
    picture = {"image": pictures[0]} if len(pictures := job.display_or_ids().pictures()) == 1 else {}
    return named.source_name(ledger.names), {"kind": "llm", **named.keys, **picture, "reason": IN_PILOT}


def set_retired(job: LoadedJob, source: str, *, is_retired: bool) -> Change:
    def change(document: Document) -> None:
        if source not in document["sources"]:
            raise InputError(f"{JOB_FILE} has no such source.")
        document["sources"][source]["retired"] = is_retired

    return _quoted_anew(job, change, f"Nothing more is ordered from {source}." if is_retired else f"{source} is back.")


def changeable_target(ledger: LedgerState) -> float | None:
    """The share of labels that may be wrong, if that is the target of a lone question, and not yet fixed."""
    targets = ledger.settings.targets.get(ONLY)
    return None if targets is None or targets.costs or ledger.standing.rules else targets.error


def set_terms(job: LoadedJob, target_error: str | None, budget: str) -> Change:
    """Both are as the user typed them. With None the targets stay, and a blank budget is none."""

    def change(document: Document) -> None:
        if target_error is not None:
            document["target_error"] = as_given(checks.rate("The target", target_error))
        if budget.strip():
            document["budget"] = typed_numbers.amount("The budget", budget)
        else:
            document.pop("budget", None)

    return _quoted_anew(job, change, "Saved.")


def _quoted_anew(job: LoadedJob, change: Callable[[Document], None], sentence: str) -> Change:
    """What the user has agreed to was for other settings, so the job asks again before it goes on."""
    ledger, edit = job.store.ledger, Edit.of(_folder(job), change)
    file = edit.checked()
    settings_events(ledger, file.scope, file.settings, file.content, job.store.command("revise"))
    return Change([sentence], [events.Approved(stage="pilot", up_to=ledger.total_spent)], finish=edit.write)


def _folder(job: LoadedJob) -> Path:
    assert job.store.folder is not None
    return job.store.folder
