"""Would the advice have held on my finished job?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdcost.api.backtest_result import Backtest
from crowdcost.api.pilot import MOST_OVERLAP, check_pool, pilot_targets, pilot_votes, with_class_shares
from crowdcost.api.pricing import find_pricing, refuse_with_prices
from crowdcost.api.result import require_labels
from crowdcost.api.several.each import takes_several
from crowdcost.api.targets import Costs, targets_for, targets_in
from crowdcost.api.terms import as_settings, check_currency, check_terms
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels, Votes
from crowdcost.core.progress import Progress
from crowdcost.core.streams import Stream
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation.methods import Method, check_method, combine
from crowdcost.planning.backtest import check_priced_trial, check_trial
from crowdcost.planning.forecasting.measured import majority_errors
from crowdcost.planning.forecasting.scenario import fit_scenario
from crowdcost.planning.trials import cut
from crowdcost.policy.trust import LEAST_GOLD
from crowdcost.specification.targets import Rates, Targets

__all__ = ["Backtest", "backtest"]

_FEWEST_TASKS, _MOST_TASKS, _MOST_TRIALS = 40, 20_000, 1_000
_DEEPEST = 15
_DEEP_ENOUGH = 0.6  # The share of tasks that must have an overlap for it to be replayed.


class Cutting(NamedTuple):
    """The size of each pilot, and how many to cut."""

    tasks: int
    overlap: int
    gold: int
    trials: int

    @classmethod
    def checked(cls, votes: Votes, depth: int, options: Mapping[str, Any], *, by_source: bool) -> "Cutting":
        def count(name: str, usual: int, least: int, most: int) -> int:
            return checks.count(name, usual if options[name] is None else options[name], least=least, most=most)

        size = count("pilot_tasks", min(200, votes.tasks // 2), 10, votes.tasks - 10)
        usual, most = (5, MOST_OVERLAP) if by_source else (min(depth, 5 if depth > 5 else 3), int(votes.overlap.min()))
        overlap = count("pilot_overlap", usual, 1, most)
        gold = count("pilot_gold", size, LEAST_GOLD if by_source else int(overlap == 1), size)
        return cls(size, overlap, gold, checks.count("trials", options["trials"], most=_MOST_TRIALS))

    def settings(self) -> dict[str, int]:
        return dict(zip(("pilot_tasks", "pilot_overlap", "pilot_gold", "trials"), self, strict=True))


@takes_several
def backtest(
    labels: Labels,
    *,
    price: float | None = None,
    prices: Readable | None = None,
    target_error: float | str | Iterable[float | str] | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    tolerance: int | None = None,
    costs: Costs | None = None,
    expert_price: float | None = None,
    fee: float | str = 0.0,
    pilot_tasks: int | None = None,
    pilot_overlap: int | None = None,
    pilot_gold: int | None = None,
    trials: int = 10,
    max_overlap: int | None = None,
    strategies: Iterable[str] | None = None,
    method: Method | None = None,
    labels_per_worker: float | None = None,
    pool_size: int | str | None = None,
    level: float | str = 0.9,
    currency: str = "$",
    seed: int = 0,
    progress: Progress | None = None,
) -> Backtest:
    """Cut pilots from a finished job, plan from each, and replay the plans on the job's other tasks.

    Args:
        labels: The finished job, with its true labels as gold. Tasks without gold are left out.
        price: What one crowd label costs.
        prices: As in `plan`.
        target_error: One target or several. Default: three quarters and half of majority vote's error at overlap 3.
            With a recall or a precision: one, or by default none.
        target_recall: As in `plan`, and so are `target_precision`, `tolerance` and `costs`.
        expert_price: What one expert's label costs. In a replay, experts give the true label.
        fee: The platform's percentage on crowd labels.
        pilot_tasks: The size of each pilot. Default: 200, or half of a small job.
        pilot_overlap: Labels per pilot task. Default: 5, or 3 if the job has no more than 5. With `prices`, it
            counts for each source, and the default is 5.
        pilot_gold: How many pilot tasks keep their gold. Default: all.
        trials: How many pilots to cut.
        max_overlap: The most labels per task that a plan may buy. Default: as many as most tasks have, up to 15.
        strategies: As in `plan`.
        method: As in `plan`.
        labels_per_worker: As in `plan`.
        pool_size: As in `plan`.
        level: As in `plan`.
        currency: The sign or code that amounts are shown with.
        seed: The same input and seed give the same result.
        progress: Called with the share of the work that is done.
    """
    given, seed = require_labels(labels), checks.count("seed", seed, least=0)
    currency = check_currency(currency)
    pool_size, labels_per_worker = check_pool(pool_size, labels_per_worker)
    pricing = find_pricing(given, price, prices, needed=True)
    if by_source := pricing.prices is not None:
        refuse_with_prices(method=method, labels_per_worker=labels_per_worker, pool_size=pool_size)
    # A source may decline a task, so no task is left out for having few labels.
    votes, least = finished(pilot_votes(given, None), 1 if by_source else max_overlap, seed)
    depth = least if not by_source else _DEEPEST if max_overlap is None else max_overlap
    size, overlap, gold, trials = cutting = Cutting.checked(votes, depth, locals(), by_source=by_source)
    method = None if method is None else check_method(method)
    targets, target_errors = _targets(locals(), given, votes, seed)
    terms = check_terms(
        tasks=votes.tasks - size,
        targets=pilot_targets(targets, given, None, method),
        pricing=pricing,
        fee=fee,
        expert_price=expert_price,
        max_overlap=depth,
        strategies=strategies,
        method=method,
        level=level,
    )
    tables = []
    for number in range(trials):
        rng = Stream.BACKTEST_TRIALS.rng(seed, number)
        trial = cut(votes, size, overlap, gold, rng, terms.prices)
        # The classes' shares too are taken from this pilot alone.
        terms = replace(terms, targets=with_class_shares(terms.targets, trial.pilot))
        trial = replace(trial, targets=terms.targets)
        if by_source:
            checked = check_priced_trial(trial, terms, target_errors, seed + number)
        else:
            scenario = fit_scenario(
                trial.pilot.keep_tasks(trial.pilot.overlap > 0),
                pool_size=pool_size,
                labels_per_worker=labels_per_worker,
                seed=seed + number,
            )
            possible = replace(terms, max_overlap=min(depth, scenario.most_overlap or depth))
            checked = check_trial(trial, scenario, possible, target_errors, rng)
        tables.append([table.select(pl.lit(number + 1, pl.Int64).alias("trial"), pl.all()) for table in checked])
        if progress:
            progress((number + 1) / trials)
    forecasts, plans, several = map(pl.concat, zip(*tables, strict=True))
    unused = ("budget", "expert_error", "max_expert_tasks", "test_questions", "pass_mark")
    return Backtest(
        forecasts=forecasts,
        plans=plans,
        targets=several if targets.by_class else None,
        _targets=terms.targets,
        _left_out=given._votes.tasks - votes.tasks,
        _on_prices=pricing.notes,
        settings={name: value for name, value in as_settings(terms).items() if name not in unused}
        | {
            "target_error": tuple(target for target in target_errors if target is not None),
            **cutting.settings(),
            "labels_per_worker": labels_per_worker,
            "pool_size": pool_size,
            "currency": currency,
            "seed": seed,
        },
    )


def finished(votes: Votes, max_overlap: int | None, seed: int) -> tuple[Votes, int]:
    """The tasks that have a true label and enough labels to replay any plan, and that number of labels."""
    known = (votes.gold != UNKNOWN) & (votes.overlap > 0)
    if known.sum() < _FEWEST_TASKS:
        raise InputError(
            f"A backtest needs the true label (--gold) of at least {_FEWEST_TASKS} labelled tasks, not {known.sum():,}."
        )
    if max_overlap is None:
        depth = min(_DEEPEST, int(np.quantile(votes.overlap[known], 1 - _DEEP_ENOUGH, method="lower")))
    else:
        depth = checks.count("max_overlap", max_overlap, most=MOST_OVERLAP)
    usable = np.flatnonzero(known & (votes.overlap >= depth))
    if len(usable) < _FEWEST_TASKS:
        raise InputError(f"Only {len(usable):,} tasks with gold have {depth} labels. Give a lower --max-overlap.")
    sample = Stream.BACKTEST_TASKS.rng(seed).permutation(usable)[:_MOST_TASKS]
    return votes.keep_tasks(np.isin(np.arange(votes.tasks), sample)), depth


def _targets(
    options: Mapping[str, Any], labels: Labels, votes: Votes, seed: int
) -> tuple[Targets, Sequence[float | None]]:
    """The targets with the loosest target error, and all the target errors."""
    stated = options["target_error"]
    given = list(stated) if isinstance(stated, Iterable) and not isinstance(stated, str) else [stated]
    if not given:
        raise InputError("target_error must hold at least one rate.")
    each = {targets.error: targets for targets in (targets_in({**options, "target_error": target}) for target in given)}
    targets = each[max(each, key=lambda target: target or 0)]
    if targets.by_class:
        if len(each) > 1:
            raise InputError("With a recall or a precision, give one target error: they are balanced together.")
        return targets, [targets.error]
    errors = {error for error in each if error is not None}
    if not errors:
        if targets.is_plain:
            _, usual, _ = majority_errors(votes, 3, seed)[-1]
        else:
            overall = targets_for(targets, labels._ids).overall
            first = cut(votes, votes.tasks, 3, 0, Stream.LABEL_SUBSETS.rng(seed)).pilot
            usual = overall.value(overall.rate(votes.gold, combine(first, "majority").label))
        errors = {round(part * usual, 3) for part in (0.75, 0.5)}
    return replace(targets, error=max(errors)), sorted(errors, reverse=True)
