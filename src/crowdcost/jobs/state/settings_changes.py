"""Take in a job's settings and tasks as the user has them now, unless that would make its certificate false."""

import json
import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import as_given
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed, shown
from crowdcost.jobs.keys import FREE_AFTER_COINS, JobOptions
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.settings import REHEARSAL, STORED_TARGET_KEYS, Scope, Settings
from crowdcost.jobs.state.answer_log import IS_CURRENT, IS_INHERITED, IS_LABEL
from crowdcost.jobs.state.content import Content, recorded_columns
from crowdcost.jobs.state.grouped import check_unpaired
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.proof.certificate import Acceptance
from crowdcost.specification.per_question import naming


def settings_events(
    ledger: LedgerState, scope: Scope, settings: Settings, content: Content | None, revise: str
) -> list[Event]:
    """There are no events if nothing has changed. `revise` is how the user starts that command."""
    ordered = {name for name, rounds in zip(ledger.names, ledger.ordered.round, strict=True) if rounds.any()}
    used = sorted(ordered | set(ledger.log.rows["source"].unique()))
    has_begun = bool(used or ledger.inheritance)
    if has_begun:
        _check_scope(ledger, scope, bool(ordered), revise)
        if content:
            _check_group(ledger, settings, content)
            content.check(ledger, revise)
    _check_used_sources(ledger.settings, settings, used, ordered)
    if settings.guideline != ledger.settings.guideline and ledger.is_guideline_in_use:
        raise InputError(
            "The instructions or the definitions have changed, and the experts have been asked under the earlier "
            f"ones. Put those back, or say which answers no longer hold: {revise} --guideline NOTE"
        )
    if frozen := [order.frozen for order in ledger.orders if order.frozen]:
        _check_after_coins(ledger.settings, settings, has_rules=any(isinstance(one, Acceptance) for one in frozen))
    labelled = set(ledger.log.rows.filter(IS_CURRENT, IS_LABEL).select(pl.col("source").unique())["source"])
    _check_kinds(ledger.settings, settings, sorted(labelled & ordered))
    called = {name: identity for name, identity in ledger.identities.items() if ledger.has_called(name)}
    _check_identities(settings, called, revise)
    _check_reused(ledger, settings)
    if settings.options.group is None:
        check_unpaired(ledger)

    is_same_scope = ledger.scope.tasks.equals(scope.tasks) and ledger.scope.asked.choices() == scope.asked.choices()
    if not has_begun and not is_same_scope:
        return [*scope.events(), settings.event(), *(content.events(scope.tasks["task"], settings) if content else [])]
    shown = content.events(ledger.scope.tasks["task"], settings, ledger) if content else []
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


def _check_group(ledger: LedgerState, settings: Settings, content: Content) -> None:
    """A group is hidden, which would change what the answers so far are about."""
    group, earlier = settings.options.group, recorded_columns(ledger)
    if group and (column := named(earlier, group)) and column not in content.columns and ledger.is_used.any():
        raise InputError(
            f"Those who answered were shown {shown(column)}, so it cannot be hidden now. To get rates by it all the "
            f"same, set show = {json.dumps(earlier, ensure_ascii=False)}. Their answers were not blind to it."
        )


def _check_kinds(old: Settings, new: Settings, bought: Iterable[str]) -> None:
    """A model must not carry on under the name of people whose labels were `bought`, nor they under its name."""
    for name in bought:
        was, will_be = old.connectors.get(name), new.connectors.get(name)
        if was and will_be and (name in old.identities) != (name in new.identities):
            raise InputError(
                f"The source {name!r} cannot change from {was} to {will_be} now: that makes it another source than "
                "the one whose labels the job has. Put it back."
            )


def _check_identities(new: Settings, earlier: Mapping[str, Mapping[str, Any]], revise: str) -> None:
    """What the job has learnt of a source, and what it has proven against one, holds for one model and prompt."""
    for name, was in earlier.items():
        now = new.identities.get(name, was)
        for key in (key for key in {**was, **now} if was.get(key) != now.get(key)):
            is_expert = new.expert and new.expert.name == name
            remedy = (
                f"Put it back, or say that the guideline has changed for all tasks, with {revise} --guideline NOTE"
                if is_expert
                else "Put it back, and add the new one under another name. retired = true ends orders from the old"
            )
            raise InputError(
                f"The {key} of {shown(name)} has changed, which makes it another source than the one whose labels "
                f"the job has. {remedy}. It was {repr(was[key]) if key in was else 'not set'}."
            )


def _check_reused(ledger: LedgerState, new: Settings) -> None:
    """An earlier job's answers stand for those of this one's source only while that is the same source."""
    for name in ledger.log.rows.filter(IS_CURRENT, IS_INHERITED)["source"].unique().sort():
        if new.difference(ledger.settings, name) in ("rehearsal", "model"):
            remedy = "start a new job" if ledger.rounds else f"delete {LEDGER}, since nothing has been ordered"
            raise InputError(
                f"The source {name!r} has changed, which makes it another than the one whose answers the job has "
                f"inherited. Put it back, or {remedy}."
            )


def _check_used_sources(old: Settings, new: Settings, used: Iterable[str], ordered: Collection[str]) -> None:
    """Sources are `used` once they have answers or are `ordered` from."""
    before = {source.name: source for source in old.sources}
    now = {source.name: source for source in new.sources}
    for name in used:
        if name == old.cleaned != new.cleaned:
            raise InputError("The job has taken in the labels that it cleans. Put clean back, or start a new job.")
        if name not in now:
            raise InputError(
                f"The source {name!r} is gone, but the job has ordered from it or holds its answers. Put it back under "
                "that name, with any mended settings. To order no more from it, set retired = true."
            )
        if now[name].expert != before[name].expert:
            raise InputError(
                f"The source {name!r} cannot {'cease to be' if before[name].expert else 'become'} the expert now: "
                "the certificate is about one reference, fixed before its first answer. Put it back."
            )
        was, will_be = old.connectors.get(name), new.connectors.get(name)
        if name in ordered and was != will_be and was and will_be and REHEARSAL in (was, will_be):
            raise InputError(
                f"The source {name!r} cannot change from {was} to {will_be} now: the job would mix rehearsed "
                "answers and money with real ones. Put it back, and start a new job."
            )


def _check_after_coins(old: Settings, new: Settings, *, has_rules: bool) -> None:
    """Until there are stop rules, the rates that the targets ask for can change, but not what they measure."""
    for name, targets in old.targets.items():
        with naming(name):
            _check_unchanged(targets.to_dict(), new.targets[name].to_dict(), STORED_TARGET_KEYS, has_rules)
    # Secret coins can take over at any time. Another seed would let someone try several.
    free = (*FREE_AFTER_COINS, "seed") if new.options.seed is None else FREE_AFTER_COINS
    fixed = [name for name in JobOptions.model_fields if name not in free]
    _check_unchanged(old.options.model_dump(), new.options.model_dump(), fixed, has_rules)


def _check_unchanged(was: dict[str, Any], now: dict[str, Any], keys: Iterable[str], has_rules: bool) -> None:
    for key in keys:
        before, after = was.get(key), now.get(key)
        if key.startswith("target_") and not has_rules:
            before, after = (set(one) if isinstance(one, dict) else one is None for one in (before, after))
        if before != after:
            raise InputError(
                f"{'The order of the classes' if key == 'order' else key} cannot change now: the spot checks have "
                f"begun, and their rule was fixed for it. A change would void the certificate. {_undo(key, was)}"
            )


def _undo(key: str, settings: dict[str, Any]) -> str:
    if (value := settings.get(key)) is None:
        return "Leave it out."
    if key == "costs":
        value = ", ".join("{cost:g} for {true} given as {given}".format(**cost) for cost in value)
    elif isinstance(value, dict):
        value = ", ".join(f"{label} = {as_given(rate)}" for label, rate in value.items())
    elif key == "risk" or (key == "target_error" and "costs" not in settings):
        value = as_given(value)
    return f"Set it back to {value}."
