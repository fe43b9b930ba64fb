"""Which tasks get another label, or an expert."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.pricing import Pricing, find_pricing
from crowdcost.api.questions import (
    for_each_question,
    merged_settings,
    named_questions,
)
from crowdcost.api.result import Result, check_labels
from crowdcost.api.targets import Costs, RateByQuestion, Tolerance, refuse_zero_error, targets_for
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Labels, Offsets
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.core.sources import PriceList
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_lists import read_tasks, with_tasks
from crowdcost.models.aggregation.methods import Method, check_method, loss_for, method_name
from crowdcost.planning.next_batch import BatchOptions, BatchQuestion, Selection, for_crowd, for_experts, for_sources
from crowdcost.planning.pilots import complete_votes, votes_by_question
from crowdcost.policy.source_model import DEEPEST, gold_sample
from crowdcost.policy.strategies.cascade import Ask
from crowdcost.report.text import next_batch as text
from crowdcost.report.text.targets import loss_notes
from crowdcost.report.view import View
from crowdcost.specification.per_question import (
    is_by_question,
    level_per_question,
    targets_by_question,
    values_by_question,
)
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Rates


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
        questions: With several questions, each one's own `stop`, `error` and `targets`. Their `tasks` are empty, since
            only whole tasks are bought.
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
    questions: Mapping[str, "Batch"]
    _headline: tuple[str, ...]

    def _view(self) -> View:
        return text.view(self.tasks, self._headline, self.notes)


def next_batch(
    labels: Labels,
    *,
    size: int | None = None,
    exclude: Iterable[object] | Readable = (),
    tasks_file: Readable | None = None,
    expert_share: RateByQuestion | None = None,
    target_error: RateByQuestion | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: Tolerance | None = None,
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
        prices: Instead, a price for each source, as in `plan`. The list then says whom to ask: for each task, the
            cheapest useful source that has not answered it. A source that declined a task is listed for it again,
            unless you `exclude` the task.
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
    names = list(check_labels(labels)._by_question)
    targets = targets_by_question(
        names,
        are_tags=labels._are_tags,
        target_error=target_error,
        target_recall=target_recall,
        target_precision=target_precision,
        tolerance=tolerance,
        costs=costs,
    )
    pricing = _pricing(labels, price, prices, expert_share, any(one.has_target for one in targets.values()))
    share = None if share is None else checks.rate("share", share)
    turn = checks.count("turn", turn, most=DEEPEST)
    level = checks.rate("level", level, zero=False, one=False)
    options = BatchOptions(
        size=None if size is None else checks.count("size", size, least=0),
        budget=None if budget is None else checks.amount("budget", budget),
        price=None if pricing.price is None else checks.amount("price", pricing.price, zero=False),
        prices=pricing.prices,
        ask=_check_ask(pricing.prices, source, share, turn),
        fee=checks.rate("fee", fee),
        currency=checks.currency(currency),
        max_overlap=None if max_overlap is None else checks.count("max_overlap", max_overlap),
        method=check_method(method),
        seed=checks.count("seed", seed, least=0),
    )
    _refuse_clashes(options, for_experts=expert_share is not None)
    if tasks_file is not None:
        labels = with_tasks(labels, read_tasks(tasks_file))
    offered, strays = _offered(labels, exclude)
    shares = values_by_question("expert_share", expert_share, names)
    # One list of prices serves all the questions, so their workers then need the same codes.
    recoded = votes_by_question(labels) if options.prices else {}

    def question(name: str) -> BatchQuestion:
        own = labels._by_question[name]
        refuse_zero_error(targets[name])
        own_targets = targets_for(targets[name], own._ids, options.method)
        own_share = None
        if expert_share is not None:
            own_share = 0.0 if shares[name] is None else checks.rate("expert_share", shares[name])
        own_votes = recoded.get(name, own._votes)
        return BatchQuestion(
            votes=own_votes,
            targets=own_targets,
            loss=loss_for(own_targets, own_votes, options.method, own_share or 0),
            level=level_per_question(level, targets),
            expert_share=own_share,
            test_questions=own._origin.test_questions,
        )

    questions = for_each_question(names, question)
    rank_together = ONLY not in questions and not is_by_question(expert_share)
    selection, tasks, words = _select(labels, questions, offered, options, rank_together=rank_together)
    settings = {
        **_settings(options),
        "level": level,
        "excluded": int((~offered).sum()),
        "source": source,
        "share": share,
        "turn": turn,
    }
    return _result(questions, selection, tasks, words, settings, [*text.on_strays(strays), *pricing.notes])


def _select(
    labels: Labels,
    questions: Mapping[str, BatchQuestion],
    offered: Flags,
    options: BatchOptions,
    *,
    rank_together: bool,
) -> tuple[Selection, pl.DataFrame, text.BatchText]:
    """What to buy: as codes, as a table and in words."""
    job, prices = labels._votes, options.prices
    if prices:
        golds = [gold_sample(votes) for votes in complete_votes(labels).values()]
        asks = for_sources(job, questions, golds, offered, prices, options)
        tasks = _listing(labels, asks.tasks).with_columns(source=pl.Series(prices.names).gather(asks.sources))
        return asks, tasks, text.of_sources(asks, prices, options)
    if any(one.expert_share is not None for one in questions.values()):
        sent = for_experts(questions, offered, options, rank_together=rank_together)
        return sent, _listing(labels, sent.tasks), text.of_experts(sent, questions, are_tags=labels._are_tags)
    more = for_crowd(job, questions, offered, options)
    return more, _listing(labels, more.tasks), text.of_crowd(more, questions, options, job.workers)


def _result(
    questions: Mapping[str, BatchQuestion],
    selection: Selection,
    tasks: pl.DataFrame,
    words: text.BatchText,
    settings: Mapping[str, Any],
    on_input: Sequence[str] = (),
) -> Batch:
    def alone(name: str, question: BatchQuestion) -> Batch:
        check = selection.checks.get(name)
        stop = (check.stop if check else None) or selection.stop
        own = Selection(stop=stop, checks={ONLY: check} if check else {})
        own_settings = {**settings, "level": question.level}
        return _result({ONLY: question}, own, tasks.clear(), text.of_one_among_several(question, check), own_settings)

    own_settings = {
        name: {"expert_share": one.expert_share, "target_error": one.targets.error, **one.targets.options()}
        for name, one in questions.items()
    }
    on_loss = merged_notices({name: loss_notes(one.targets, one.loss) for name, one in questions.items()})
    assessments = selection.checks[ONLY].assessments if ONLY in selection.checks else ()
    return Batch(
        settings={**settings, **merged_settings(own_settings)},
        tasks=tasks,
        stop=selection.stop,
        error=assessments[0].value if assessments else None,
        low=assessments[0].low if assessments else None,
        high=assessments[0].high if assessments else None,
        targets=assessments if assessments and not questions[ONLY].targets.is_plain else (),
        spent=selection.spent,
        cost=selection.cost,
        notes=(*on_input, *on_loss, *words.notes),
        questions={name: alone(name, one) for name, one in named_questions(questions).items()},
        _headline=tuple(words.headline),
    )


def _settings(options: BatchOptions) -> dict[str, Any]:
    return {
        "size": options.size,
        "budget": options.budget,
        "price": options.price,
        "prices": options.prices.by_name() if options.prices else None,
        "fee": options.fee,
        "currency": options.currency,
        "max_overlap": options.max_overlap,
        "method": method_name(options.method),
        "seed": options.seed,
    }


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


def _check_ask(prices: PriceList | None, source: object, part: float | None, turn: int) -> Ask | None:
    if source is None:
        if part is not None or turn > 1:
            raise InputError("--share and --turn need --source, the source to ask.")
        return None
    if prices is None:
        raise InputError("--source needs a price for each source (--prices).")
    if str(source) not in prices.names:
        raise InputError(f"No labels are from {shown(str(source))}. Choose among {listed(prices.names, 20)}.")
    if turn > 1 and np.count_nonzero(prices.source == prices.names.index(str(source))) == 1:
        raise InputError(f"--turn is for a pool, and {shown(str(source))} is one worker, who answers a task once.")
    return Ask(str(source), 1.0 if part is None else part, turn)


def _refuse_clashes(options: BatchOptions, *, for_experts: bool) -> None:
    if options.price is None and options.prices is None and (options.budget is not None or options.fee):
        raise InputError("--budget and --fee need --price, the price of one crowd label.")
    if for_experts and (options.price is not None or options.max_overlap is not None):
        raise InputError(
            "--budget, --price and --max-overlap are for crowd labels. Leave them out with --expert-share."
        )


def _offered(labels: Labels, exclude: Readable) -> tuple[Flags, list[object]]:
    """The tasks that may be listed, and the excluded ids that are not in the job."""
    offered = np.ones(labels._votes.tasks, np.bool_)
    if exclude is None or (isinstance(exclude, list | tuple | set) and not exclude):
        return offered, []
    ids = read_tasks(exclude)["task"]
    codes = find_ids(ids, labels._ids.tasks)
    offered[codes[codes != UNKNOWN]] = False
    return offered, ids.filter(codes == UNKNOWN).to_list()


def _listing(labels: Labels, tasks: Offsets) -> pl.DataFrame:
    votes, ids = labels._votes, labels._ids
    seen = pl.DataFrame({"workers": ids.workers.gather(votes.worker), "code": votes.task}).filter(
        pl.col("code").is_in(pl.Series(tasks, dtype=pl.Int32).implode())
    )
    listing = pl.DataFrame(
        {"code": tasks.astype(np.int32), "task": ids.tasks.gather(tasks), "overlap": votes.overlap[tasks]}
    )
    listing = listing.join(seen.group_by("code").agg("workers"), on="code", how="left", maintain_order="left")
    return listing.drop("code").with_columns(pl.col("workers").fill_null([]))
