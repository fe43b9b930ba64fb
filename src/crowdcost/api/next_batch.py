"""Which tasks get another label, or an expert."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.aggregate import loss_notes
from crowdcost.api.batch_rules import BatchOptions, for_crowd, for_experts
from crowdcost.api.batch_sources import bill, check_ask, for_sources
from crowdcost.api.pricing import Pricing, find_pricing
from crowdcost.api.result import Result, require_labels
from crowdcost.api.several.each import takes_several
from crowdcost.api.targets import Costs, targets_for, targets_in
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Labels, Offsets
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_lists import read_tasks, with_tasks
from crowdcost.models.aggregation.methods import Method, check_method, loss_for, method_name
from crowdcost.policy.trust import DEEPEST
from crowdcost.report.view import Block, Bullets, Table, View
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Rates

_ROWS_SHOWN = 10
_WORKERS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Batch(Result):
    """The tasks to send out next.

    Attributes:
        tasks: task, overlap, workers (those who have already labelled it), most useful first. With a price for each
            source, also the `source` to ask.
        stop: None while there is more to buy. Otherwise `tasks` is empty, and this says why: "target" (it is met),
            "cannot" (the crowd is wrong together too often to meet it), "budget", or "done" (no task is eligible).
        error: With `target_error` and gold, the job's error on held-out gold, between `low` and `high`.
            With costs, it is the mean cost per task.
        targets: With a tolerance, costs, a recall or a precision, the same of each `measure`, with its `verdict`.
        spent: With prices, what the labels so far have cost.
        cost: With prices, what this batch will cost.
    """

    tasks: pl.DataFrame
    stop: str | None
    error: float | None
    low: float | None
    high: float | None
    targets: tuple[Assessment, ...]
    spent: float | None
    cost: float | None
    notes: tuple[str, ...]
    _headline: tuple[str, ...]

    def _view(self) -> View:
        first = self.tasks.head(_ROWS_SHOWN).rows()
        rows = [(str(task), *whom, f"{count:,}", _names(seen)) for task, count, seen, *whom in first]
        columns = ("task", *(["ask"] if "source" in self.tasks else []), "labels", "already seen by")
        blocks: list[Block] = [Table(columns, rows, numeric=("labels",))] if rows else []
        if (hidden := len(self.tasks) - _ROWS_SHOWN) > 0:
            blocks.append(f"And {counted(hidden, 'more task')}. The whole list is in .tasks, or in the -o file.")
        return View(self._headline, [*blocks, Bullets("Notes", self.notes)])


@takes_several
def next_batch(
    labels: Labels,
    *,
    size: int | None = None,
    exclude: Iterable[object] | Readable = (),
    tasks_file: Readable | None = None,
    expert_share: float | None = None,
    target_error: float | str | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: int | None = None,
    costs: Costs | None = None,
    budget: float | None = None,
    price: float | None = None,
    prices: Readable | None = None,
    source: str | None = None,
    share: float | None = None,
    turn: int = 1,
    fee: float = 0.0,
    currency: str = "$",
    max_overlap: int | None = None,
    method: Method = "auto",
    level: float = 0.9,
    seed: int = 0,
) -> Batch:
    """List the tasks that should get one more crowd label or, with `expert_share`, an expert. Keeps no state.

    Args:
        labels: All the labels so far, from `crowdcost.read`.
        size: The most tasks to list. By default a quarter of the job, or all with under two labels if those are more.
        exclude: Tasks not to list: ids, or a file or frame with a `task` column.
        tasks_file: All the job's tasks, given like `exclude`. Adds those that have no label yet.
        expert_share: List this share of the tasks outside `exclude` for experts: the least confident, less those
            already answered.
        target_error: Stop once held-out gold shows an error this low. Without gold that cannot be told.
        target_recall: As in `plan`, and so are `target_precision`, `tolerance` and `costs`. The tasks with most at
            risk come first, and the stop needs every target shown.
        budget: Stop at this spend on crowd labels over the whole job, those already bought included.
        price: The price of one crowd label.
        prices: Instead, a price for each source, as in `plan`. The list then says whom to ask.
        source: With `prices`: ask only this source, as a step of a plan does.
        share: The share of the tasks outside `exclude` that `source` is to answer: those in most doubt, less those
            that it has answered. Default: all.
        turn: For a `source` that is a pool: 2 for its second label on a task, and so on.
        fee: The platform's share on top of the price.
        currency: The sign or code to show with amounts.
        max_overlap: List no task that already has this many labels.
        method: The method that will give the final labels. It ranks tasks for experts, and is scored on the gold.
        level: The coverage of the interval for the error.
        seed: Breaks ties.
    """
    if (targets := targets_in(locals())).error == 0:
        raise InputError("target_error must be above 0.")
    pricing = _pricing(require_labels(labels), price, prices, expert_share, targets.has_target)
    price, by_source = pricing.price, pricing.prices
    share, turn = None if share is None else checks.rate("share", share), checks.count("turn", turn, most=DEEPEST)
    ask = check_ask(by_source, source, share, turn)
    request = BatchOptions(
        size=None if size is None else checks.count("size", size, least=0),
        expert_share=None if expert_share is None else checks.rate("expert_share", expert_share),
        budget=None if budget is None else checks.amount("budget", budget),
        price=None if price is None else checks.amount("price", price, zero=False),
        fee=checks.rate("fee", fee),
        currency=str(currency),
        max_overlap=None if max_overlap is None else checks.count("max_overlap", max_overlap),
        method=check_method(method),
        level=checks.rate("level", level, zero=False, one=False),
        seed=checks.count("seed", seed, least=0),
        targets=targets_for(targets, labels._ids, method),
    )
    if price is None and by_source is None and (budget is not None or request.fee):
        raise InputError("--budget and --fee need --price, the price of one crowd label.")
    if expert_share is not None and (price is not None or max_overlap is not None):
        raise InputError(
            "--budget, --price and --max-overlap are for crowd labels. Leave them out with --expert-share."
        )
    if tasks_file is not None:
        labels = with_tasks(labels, read_tasks(tasks_file))
    votes = labels._votes
    allowed, strays = open_tasks(labels, exclude)
    loss = loss_for(request.targets, votes, request.method, request.expert_share or 0)
    if by_source:
        choice = for_sources(votes, allowed, by_source, ask, request, loss)
        spent, cost = (bill(by_source, codes, request) for codes in (by_source.source[votes.worker], choice.sources))
        listing = listing_of(labels, choice.tasks).with_columns(
            source=pl.Series(by_source.names).gather(choice.sources)
        )
    else:
        choice = (
            for_crowd(votes, allowed, request, loss)
            if expert_share is None
            else for_experts(labels, allowed, request, loss)
        )
        listing = listing_of(labels, choice.tasks)
    settings: dict[str, Any] = {**vars(request), "method": method_name(method), "excluded": int((~allowed).sum())}
    settings |= {"prices": by_source.by_name() if by_source else None, "source": source, "share": share, "turn": turn}
    del settings["targets"]
    score, overall = choice.score, choice.assessments[0] if choice.assessments else None
    error, low, high = (
        (score.error, score.low, score.high)
        if score
        else (overall.value, overall.low, overall.high)
        if overall
        else (None,) * 3
    )
    return Batch(
        settings=settings | {"target_error": targets.error} | targets.options(),
        tasks=listing,
        stop=choice.stop,
        error=error,
        low=low,
        high=high,
        targets=choice.assessments,
        spent=spent if by_source else request.bill(len(votes.label)),
        cost=cost if by_source else request.bill(len(choice.tasks)),
        _headline=tuple(choice.headline),
        notes=(*strays, *pricing.notes, *loss_notes(request.targets, loss), *choice.notes),
    )


def _pricing(
    labels: Labels, price: float | None, prices: Readable | None, expert_share: object, has_target: bool
) -> Pricing:
    """The labels' price column never makes an error of a call that would work without it."""
    if prices is not None and expert_share is not None:
        raise InputError("--prices is for the sources' labels. Leave it out with --expert-share.")
    if prices is not None and has_target:
        raise InputError("With --prices, `crowdcost plan` finds the shares that reach a target. Leave it out here.")
    if expert_share is not None:
        return Pricing(price)
    found = find_pricing(labels, price, prices, needed=False)
    if found.prices and has_target:
        return Pricing(notes=("The labels' price column was not used, since a target is given.",))
    return Pricing() if price is None and found.price == 0 else found


def open_tasks(labels: Labels, exclude: Readable) -> tuple[Flags, list[str]]:
    allowed = np.ones(labels._votes.tasks, np.bool_)
    if exclude is None or (isinstance(exclude, list | tuple | set) and not exclude):
        return allowed, []
    ids = read_tasks(exclude)["task"]
    codes = find_ids(ids, labels._ids.tasks)
    allowed[codes[codes != UNKNOWN]] = False
    strays = ids.filter(codes == UNKNOWN)
    return allowed, [f"Excluded but not in the job: {_names(strays.to_list())}."] if len(strays) else []


def listing_of(labels: Labels, tasks: Offsets) -> pl.DataFrame:
    votes, ids = labels._votes, labels._ids
    seen = pl.DataFrame({"workers": ids.workers.gather(votes.worker), "code": votes.task}).filter(
        pl.col("code").is_in(pl.Series(tasks, dtype=pl.Int32).implode())
    )
    listing = pl.DataFrame(
        {"code": tasks.astype(np.int32), "task": ids.tasks.gather(tasks), "overlap": votes.overlap[tasks]}
    )
    listing = listing.join(seen.group_by("code").agg("workers"), on="code", how="left", maintain_order="left")
    return listing.drop("code").with_columns(pl.col("workers").fill_null([]))


def _names(ids: list[Any]) -> str:
    rest = f" and {len(ids) - _WORKERS_SHOWN:,} more" if len(ids) > _WORKERS_SHOWN else ""
    return ", ".join(map(str, ids[:_WORKERS_SHOWN])) + rest
