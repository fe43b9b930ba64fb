"""Reword the guideline, and ask the models the pilot again, to see whether they now follow the experts better."""

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.questions import ONLY
from crowdcost.formats.faults import listed
from crowdcost.jobs.folder.editing import Document, Edit
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.revising import Change
from crowdcost.jobs.revising.asking_again import NewReference, asking_event, check_no_batch, touched_by
from crowdcost.specification.guideline import Guideline


def sharpen(job: LoadedJob, new: Guideline, *, answers_stand: bool) -> Change:
    """If their `answers_stand`, the experts say that the new words mean what they meant all along.

    The models' labels beyond the pilot are paid for, and stay, as no certificate rests on them. A margin's rates do:
    its pilot stands for the other tasks only if all were labelled alike.
    """
    ledger, folder = job.store.ledger, job.store.folder
    assert folder is not None
    check_no_batch(ledger)
    old = ledger.settings.guideline
    if new == old:
        raise InputError("The guideline is the same as before.")
    edit = Edit.of(folder, lambda document: _write_into(document, new))
    edit.checked()

    has_new_instructions, classes = new.instructions != old.instructions, _redefined(old, new)
    is_model = [name in ledger.settings.identities and name not in ledger.closed_sources for name in ledger.names]
    has_margin = ledger.settings.options.target_margin is not None
    stale = (ledger.is_in_pilot | has_margin) & ledger.is_used & np.array(is_model)[:, None]
    if not answers_stand:  # A class that widens takes tasks from any other, so no answer is safe to keep.
        stale |= touched_by(NewReference(), ledger)[0]
    what = ["the instructions"] * has_new_instructions + [f"what {listed(classes)} means"] * bool(classes)
    note = f"Reworded {' and '.join(what)}." + " The experts' earlier answers stand, by their word." * answers_stand
    return Change([note], [asking_event("guideline", note, stale, ledger.is_in_pilot, ledger)], finish=edit.write)


def _redefined(old: Guideline, new: Guideline) -> list[str]:
    """Each class, after its question's name if it has one."""
    before, after = (
        {(question, name): meaning for question, own in one.definitions.items() for name, meaning in own.items()}
        for one in (old, new)
    )
    changed = sorted(key for key in before | after if before.get(key) != after.get(key))
    return [f"{question}={name}" if question else name for question, name in changed]


def _write_into(document: Document, guideline: Guideline) -> None:
    document["instructions"] = guideline.instructions
    document.pop("definitions", None)
    if guideline.definitions:
        document["definitions"] = guideline.definitions.get(ONLY, guideline.definitions)
