"""Take in a job's settings and tasks as the user has them now, unless that would make its certificate false."""

import shlex

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.settings import Scope, Settings
from crowdcost.jobs.state.answer_log import IS_CURRENT, IS_LABEL
from crowdcost.jobs.state.content import Content
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.proof.certificate import Acceptance


def settings_events(
    ledger: LedgerState, scope: Scope, settings: Settings, content: Content | None, revise: str
) -> list[Event]:
    """There are no events if nothing has changed. `revise` is how the user starts that command."""
    ordered = {name for name, rounds in zip(ledger.names, ledger.ordered.round, strict=True) if rounds.any()}
    used = sorted(ordered | set(ledger.log.rows["source"].unique()))
    if used:
        _check_scope(ledger, scope, bool(ordered), revise)
        if content:
            content.check(ledger, revise)
    ledger.settings.check_change(settings, used, ordered)
    if settings.guideline != ledger.settings.guideline and ledger.is_guideline_in_use:
        raise InputError(
            "The instructions or the definitions have changed, and the experts have been asked under the earlier "
            f"ones. Put those back, or say which answers no longer hold: {revise} --guideline NOTE"
        )
    if frozen := [order.frozen for order in ledger.orders if order.frozen]:
        ledger.settings.check_after_coins(settings, has_rules=any(isinstance(one, Acceptance) for one in frozen))
    labelled = set(ledger.log.rows.filter(IS_CURRENT, IS_LABEL).select(pl.col("source").unique())["source"])
    ledger.settings.check_kinds(settings, sorted(labelled & ordered))
    settings.check_identities({name: one for name, one in ledger.identities.items() if ledger.has_called(name)}, revise)

    is_same_scope = ledger.scope.tasks.equals(scope.tasks) and ledger.scope.asked.choices() == scope.asked.choices()
    if not used and not is_same_scope:
        return [*scope.events(), settings.event(), *(content.events(scope.tasks["task"]) if content else [])]
    shown = content.events(ledger.scope.tasks["task"], ledger) if content else []
    return [settings.event(), *shown] if settings != ledger.settings else [*shown]


def _check_scope(ledger: LedgerState, scope: Scope, has_ordered: bool, revise: str) -> None:
    remedy = "Put them back" if has_ordered else f"Nothing has been ordered, so you can delete {LEDGER}"
    refusal = f"The job's answers and its certificate are about those that it began with. {remedy}, or start a new job."
    if changed := ledger.scope.changed_tasks(scope):
        raise InputError(f"The list of tasks has changed, by {listed(changed, 3)}. {refusal}")
    old, new = ledger.scope.asked, scope.asked
    if old.choices() == new.choices() and old.are_tags == new.are_tags:
        return
    difference = f"The classes have changed, by {listed(sorted(old.choices() ^ new.choices()), 3)}."
    if not new.extends(old):
        raise InputError(f"{difference} {refusal}")
    added = (f'"{name}"' if "," in name else name for name in sorted(new.choices() - old.choices()))
    flags = shlex.join(word for name in added for word in ("--add-class", name))
    raise InputError(f"{difference} Earlier answers may belong in a new class, so add it with: {revise} {flags}")
