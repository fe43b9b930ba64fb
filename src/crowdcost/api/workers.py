"""Whom to keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdcost.api.pricing import find_pricing, prices_by_question
from crowdcost.api.questions import for_each_question, named_questions, stacked, stacked_if_any
from crowdcost.api.result import Result, check_labels
from crowdcost.api.targets import stated_classes
from crowdcost.core import checks
from crowdcost.core.labels import Labels
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.formats.tables.opening import Readable
from crowdcost.planning.workers import RatedPool, rate_pool
from crowdcost.report.text import workers as text
from crowdcost.report.view import View
from crowdcost.specification.classes import grades_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Workers(Result):
    """How good each worker is, and the pool as a whole.

    Attributes:
        table: worker, labels, accuracy, low, high, advice, by_chance, and with `confusion` their commonest_mistake.
            Those to drop come first, then those to keep, from the least accurate up. `accuracy` is null if none of a
            worker's labels can be checked. `advice` is keep, drop or too few labels to tell. `by_chance` is the
            accuracy of the same labels dealt to tasks at random.
        alpha: Krippendorff's alpha; None if the tasks with two labels or more hold fewer than two classes.
        ordinal_alpha: The same with near grades counting as near agreement; None unless there are three classes or
            more, and they are numbers or have a stated order.
        pool: The `a` and `b` of the Beta distribution of workers' accuracy; None if no label can be checked.
        confusion: On request: worker, truth, label, tasks (an expected count), share (of that worker's `truth` tasks).
        copies: group (from 1, largest first), worker. Each group hardly ever disagrees, and so counts as one worker.
            None if there is no such group.
        sources: With prices and gold, cheapest first: source, price, accuracy, error (with the cheaper sources that
            are worth asking), adds (the error that it removes), price_per_fix, advice (ask or leave out).
        questions: With several questions, each one's own result, which has its alphas and its pool. The tables
            here then have a first column `question`.
    """

    table: pl.DataFrame
    alpha: float | None
    ordinal_alpha: float | None
    pool: tuple[float, float] | None
    confusion: pl.DataFrame | None
    copies: pl.DataFrame | None
    sources: pl.DataFrame | None
    notes: tuple[str, ...]
    questions: Mapping[str, "Workers"]
    _by_question: Mapping[str, RatedPool]

    def _view(self) -> View:
        return text.view(self._by_question, self.notes, self.settings["currency"])


def workers(
    labels: Labels, *, prices: Readable | None = None, confusion: bool = False, level: float = 0.9, currency: str = "$"
) -> Workers:
    """Rate each worker against gold and the other workers, never against their own labels.

    Args:
        labels: From `crowdcost.read`. Gold corrects for a crowd that agrees more often than it is right. The
            correction is the same for all workers, so it misses a clique that errs together.
        prices: A price for each source, as in `plan`. With gold, `sources` then shows what each adds for its price.
        confusion: Also give each worker's confusion matrix.
        level: The coverage of `low` to `high`. It does not change the advice.
        currency: The sign or code that amounts are shown with.
    """
    questions = check_labels(labels)._by_question
    level = checks.rate("level", level, zero=False, one=False)
    pricing = find_pricing(labels, None, prices, needed=False)
    own_prices = prices_by_question(pricing.prices, labels) if pricing.prices else {}
    settings = {
        "confusion": bool(confusion),
        "level": level,
        "currency": checks.currency(currency),
        "prices": pricing.prices.by_name() if pricing.prices else None,
    }

    def rated(name: str) -> RatedPool:
        own = questions[name]
        grades = grades_of(own._ids.classes, stated_classes(own._ids)) if own._votes.classes > 2 else None
        return rate_pool(own, own_prices.get(name), grades, level=level, confusion=bool(confusion))

    return _result(for_each_question(questions, rated), settings, level, pricing.notes)


def _result(
    pools: Mapping[str, RatedPool], settings: Mapping[str, Any], level: float, on_prices: Sequence[str]
) -> Workers:
    lone = pools.get(ONLY)
    return Workers(
        settings=settings,
        table=stacked({name: pool.table for name, pool in pools.items()}),
        alpha=lone.alpha if lone else None,
        ordinal_alpha=lone.ordinal_alpha if lone else None,
        pool=lone.beta if lone else None,
        confusion=stacked_if_any({name: pool.confusion for name, pool in pools.items()}, "truth", "label"),
        copies=stacked_if_any({name: pool.copies for name, pool in pools.items()}),
        sources=stacked_if_any({name: pool.sources for name, pool in pools.items()}),
        notes=(*on_prices, *merged_notices({name: list(text.pool_notes(pool, level)) for name, pool in pools.items()})),
        questions={
            name: _result({ONLY: pool}, settings, level, on_prices) for name, pool in named_questions(pools).items()
        },
        _by_question=pools,
    )
