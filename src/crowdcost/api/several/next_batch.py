"""Which tasks to send out next, where a label answers all of a task's questions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdcost.api.batch_rules import EXPERT_NOTE
from crowdcost.api.next_batch import Batch, listing_of, next_batch, open_tasks
from crowdcost.api.result import Result
from crowdcost.api.several.aggregate import as_planned
from crowdcost.api.several.each import each, has_target, like, options_by_question, refuse
from crowdcost.core.labels import UNKNOWN, Flags, Labels, Offsets, Origin
from crowdcost.core.phrases import counted
from crowdcost.core.questions import HOW_TO_TAG, merged_notices
from crowdcost.core.sources import UNPRICED
from crowdcost.core.streams import Stream
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.task_lists import read_tasks, with_tasks
from crowdcost.planning.stopping import without_gold
from crowdcost.policy.orders import State
from crowdcost.policy.strategies.adaptive import Round
from crowdcost.policy.urgency import urgency
from crowdcost.specification.loss import ZERO_ONE
from crowdcost.specification.per_question import is_by_question

_AIMS = ("target_error", "target_recall", "target_precision", "tolerance", "costs")
_NO_MONEY = {"budget": None, "price": None, "fee": 0.0}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralBatch(Batch):
    """Each of `questions` has its own `stop`, `error` and `targets`. Only `tasks` is to be bought."""

    questions: Mapping[str, Batch]


def together(labels: Labels, options: Mapping[str, Any]) -> Batch:
    refuse(options, "prices", instead="A job (crowdcost init) chooses among priced sources for several questions.")
    if options["tasks_file"] is not None:
        labels = with_tasks(labels, read_tasks(options["tasks_file"]))
    allowed, strays = open_tasks(labels, options["exclude"])
    options = {**options, "tasks_file": None, "exclude": labels._ids.tasks.filter(~allowed)}
    batch = (_for_crowd if options["expert_share"] is None else _for_experts)(labels, allowed, options)
    return replace(batch, notes=(*strays, *batch.notes))


def _for_crowd(labels: Labels, allowed: Flags, options: Mapping[str, Any]) -> Batch:
    """A task is as urgent as all its questions that have not stopped."""
    found = each(labels, {**options, **_NO_MONEY, "size": 0}, lambda own, its: next_batch(_unpriced(own), **its))
    split = dict(options_by_question(list(found), options, are_tags=labels._are_tags))
    aimed = [name for name in found if has_target(split[name])] or list(found)
    going = [name for name in aimed if found[name].stop not in ("target", "cannot")]
    said = merged_notices({name: one._headline[one.stop not in ("target", "cannot") :] for name, one in found.items()})
    notes = merged_notices({name: one.notes for name, one in found.items()})
    if not going:
        stop = "cannot" if any(one.stop == "cannot" for one in found.values()) else "target"
        first = "every target is met" if stop == "target" else "more labels would help none of the questions"
        whole = replace(_counted(labels, allowed, {**options, "size": 0}), stop=stop)
        return _batch(whole, found, options, labels, np.empty(0, np.int64), [f"Stop: {first}.", *said], notes)

    score, is_open = np.zeros(len(allowed)), np.zeros(len(allowed), bool)
    for name in going:
        own, its = labels.questions[name], split[name]
        votes = without_gold(own._votes) if has_target(its) else own._votes
        loss = as_planned(own, its)._run.loss if any(its[key] for key in _AIMS[1:]) else ZERO_ONE
        state = replace(State.of(votes, UNPRICED, allowed, its["seed"]), loss=loss)
        score += urgency(state)
        is_open[Round(0, np.inf).eligible(state)] = True
    whole = _counted(labels, is_open, options)
    is_open &= labels._votes.overlap < (options["max_overlap"] or np.inf)
    shuffled = Stream.TIES.rng(options["seed"]).permutation(np.flatnonzero(is_open))
    tasks = shuffled[np.argsort(-score[shuffled], kind="stable")[: len(whole.tasks)]]
    return _batch(whole, found, options, labels, tasks, [whole._headline[0], *said], notes)


def _for_experts(labels: Labels, allowed: Flags, options: Mapping[str, Any]) -> Batch:
    """Experts' answers play no part in the ranking, so that the list stays the same while they work through it."""
    blind = replace(labels, _questions={name: _without_experts(own) for name, own in labels.questions.items()})
    is_due = np.any([own._votes.pinned == UNKNOWN for own in labels.questions.values()], axis=0)
    by_question = is_by_question(options["expert_share"])
    found = each(
        blind,
        {**options, "size": None},
        lambda own, its: next_batch(own, **{**its, "expert_share": its["expert_share"] or 0}),
    )
    if by_question:
        lists = [find_ids(one.tasks["task"], labels._ids.tasks) for one in found.values()]
        turn = np.concatenate([np.arange(len(own)) / max(len(own), 1) for own in lists])
        ranked: Offsets = np.concatenate(lists, dtype=np.int64)[np.argsort(turn, kind="stable")]
        ranked = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
        why = "among the least certain of some question"
    else:
        doubt = np.sum([1 - one._run.decisions.safety for one in each(blind, options, as_planned).values()], axis=0)
        quota = round(next(iter(found.values())).settings["expert_share"] * int(allowed.sum()))
        ranked, why = np.lexsort((-doubt, ~allowed))[:quota], "among those with most doubt over all the questions"
    due = ranked[is_due[ranked]]
    tasks = due[: len(_counted(labels, allowed, {**options, "expert_share": 1}).tasks)]
    first = f"Send {counted(len(tasks), 'task')} to experts: each is {why}."
    # With one share for all, a question's own list is not the one that is sent, so its forecast would not hold.
    said = merged_notices({name: one._headline[1:] for name, one in found.items()}) if by_question else ()
    headline = [first if len(due) else "Stop: nothing is left to send to experts.", *said]
    whole = replace(next(iter(found.values())), stop=None if len(due) else "done")
    return _batch(
        whole,
        found,
        options,
        labels,
        tasks,
        headline,
        (EXPERT_NOTE, *[HOW_TO_TAG] * labels._are_tags) * bool(len(tasks)),
    )


def _counted(labels: Labels, is_open: Flags, options: Mapping[str, Any]) -> Batch:
    """How many tasks to list, and for what money, does not depend on the answers."""
    votes, unknown = labels._votes, np.full(len(is_open), UNKNOWN, np.int32)
    bare = Labels(replace(votes, label=0 * votes.label, gold=unknown, expert=unknown, classes=2), labels._ids)
    return next_batch(bare, **{**options, **dict.fromkeys(_AIMS), "exclude": labels._ids.tasks.filter(~is_open)})


def _batch(
    whole: Batch,
    found: Mapping[str, Result],
    options: Mapping[str, Any],
    labels: Labels,
    tasks: Offsets,
    headline: list[str],
    notes: tuple[str, ...],
) -> Batch:
    money = {"stop": whole.stop, "spent": whole.spent, "cost": whole.cost, **dict.fromkeys(("error", "low", "high"))}
    listing = listing_of(labels, tasks)
    batch = like(SeveralBatch, found, options, tasks=listing, targets=(), notes=notes, _headline=headline, **money)
    return replace(batch, settings={**batch.settings, **{key: options[key] for key in _NO_MONEY}})


def _unpriced(labels: Labels) -> Labels:
    return replace(labels, _origin=replace(labels._origin, selling=()))


def _without_experts(labels: Labels) -> Labels:
    votes = replace(labels._votes, expert=np.full_like(labels._votes.expert, UNKNOWN))
    return replace(labels, _votes=votes, _origin=Origin())
