"""What the owner sees of the pilot: where the sources differ from the experts, and what can be changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Self

from crowdcost.api.job_status import JobStatus
from crowdcost.core.phrases import as_given
from crowdcost.core.questions import ONLY
from crowdcost.core.typed_numbers import as_typed
from crowdcost.jobs.results.agreement import AGREES, pilot_answers
from crowdcost.jobs.revising.trying import changeable_target
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.web.layout import Cell, Layout

_MOST_LISTED = 100
_LONGEST_WORDS = 300  # Characters.


@dataclass(frozen=True, kw_only=True)
class Dissent:
    """These `sources` gave another answer, each perhaps with its reason. `label` is how a form posts it."""

    words: str
    label: str
    sources: Sequence[tuple[str, str | None]]


@dataclass(frozen=True, kw_only=True)
class Disagreement:
    task: int
    rows: Sequence[Sequence[Cell]]
    answer: str
    dissents: Sequence[Dissent]


@dataclass(frozen=True)
class Definition:
    question: str
    name: str
    meaning: str


@dataclass(frozen=True, kw_only=True)
class Changeable:
    """What the review's forms start from, as text. A `target` of None cannot be changed there."""

    instructions: str
    definitions: Sequence[Definition]
    has_proof: bool
    models: Sequence[str]
    column: str  # One that a prompt could name.
    others: Sequence[str]  # The sources that can be retired.
    retired: Sequence[str]
    target: str | None
    budget: str
    time_price: str

    @classmethod
    def of(cls, ledger: LedgerState, status: JobStatus, layout: Layout) -> Self:
        settings, target = ledger.settings, changeable_target(ledger)
        return cls(
            instructions=settings.guideline.instructions,
            definitions=_definitions(status, layout),
            has_proof=any(past.frozen for past in ledger.rounds),
            models=[name for name in settings.identities if name != ledger.expert],
            column=next(reversed(layout.file.content.display.shown), "task"),
            others=[name for name in ledger.names if name not in (settings.page, ledger.expert, settings.cleaned)],
            retired=settings.retired,
            target=None if target is None else as_given(target),
            budget=as_typed(settings.options.budget) if settings.options.budget else "",
            time_price=ledger.money(settings.time_price) if settings.time_price else "",
        )


def disagreements(ledger: LedgerState, layout: Layout) -> tuple[list[Disagreement], int]:
    """The first ones, and how many there are. Where most sources differ, a slip is likeliest, so those lead."""
    rows = pilot_answers(ledger).filter(~AGREES, is_earlier=False).sort("task", "source")
    by_task = sorted(rows.partition_by("task"), key=len, reverse=True)
    found = []
    for own in by_task[:_MOST_LISTED]:
        dissents = [
            Dissent(words=layout.in_words(given), label=layout.text_of(given), sources=alike["source", "reason"].rows())
            for (given,), alike in own.group_by("given", maintain_order=True)
        ]
        task, answer = own["task", "answer"].row(0)
        found.append(Disagreement(task=task, rows=layout.rows(task), answer=layout.in_words(answer), dissents=dissents))
    return found, len(by_task)


def variants(ledger: LedgerState) -> list[tuple[str, str, str]]:
    """Each source whose name does not say all: its name, its model, and the start of what only it is told."""
    found = []
    for source, identity in ledger.settings.identities.items():
        words = shorten(f"{identity.get('system', '')} {identity.get('prompt', '')}", _LONGEST_WORDS, placeholder="…")
        if words or source != identity["model"]:
            found.append((source, identity["model"], words))
    return found


def _definitions(status: JobStatus, layout: Layout) -> list[Definition]:
    """Of every class, those that get confused first."""
    asked = layout.asked
    found = [
        Definition(field.title, choice.name, choice.meaning) for field in layout.fields() for choice in field.choices
    ]
    confused = [
        (ONLY, one.question) if asked.are_tags else (one.question or ONLY, name)
        for one in status.confusions
        for name in (one.answer, one.given)
    ]
    place = {key: number for number, key in enumerate(dict.fromkeys(confused))}
    return sorted(found, key=lambda one: place.get((one.question, one.name), len(place)))
