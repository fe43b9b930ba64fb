"""The result of `backtest`."""

from dataclasses import dataclass, field

import polars as pl

from crowdcost.api.result import Result
from crowdcost.core.phrases import chosen, counted, money, percent, share
from crowdcost.formats.output.writing import PathLike
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Bullets, Table, View
from crowdcost.specification.target import Target, measure_name
from crowdcost.specification.targets import Targets

_INSIDE = pl.col("real_error").is_between("low", "high")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Backtest(Result):
    """What was predicted, beside what the real labels gave.

    Attributes:
        table: A row per `strategy`, with "best" for the recommended plan and "textbook" for the formula's: the
            `plans` that claimed the target, how many could be `replayed` and how many `met` it, and the means of
            `error`, `real_error`, `cost` and `real_cost` over those replayed.
        plans: A row per trial, target and strategy.
        targets: With a recall or a precision, a row per trial, strategy and target: its forecast `value`, `low` and
            `high`, the `real` one, and whether that `met` it. A plan then has to meet them all.
        forecasts: A row per trial, method and overlap: `error`, `low`, `high`, `real_error` and `textbook_error`.
            With prices, `overlap` is the length of a cascade, and `textbook_error` is null.
    """

    table: pl.DataFrame = field(init=False)
    plans: pl.DataFrame
    targets: pl.DataFrame | None
    forecasts: pl.DataFrame
    _targets: Targets
    _left_out: int
    _on_prices: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        plans = pl.concat([self.plans.filter("best").with_columns(strategy=pl.lit("best")), self.plans])
        table = plans.group_by("strategy").agg(
            pl.len().alias("plans"),
            pl.col("met").count().alias("replayed"),
            pl.col("met").sum(),
            pl.col("error", "real_error", "cost", "real_cost").filter(pl.col("met").is_not_null()).mean(),
        )
        vars(self)["table"] = table.sort(pl.col("strategy").cast(pl.Enum(["best", *STRATEGIES, "textbook"])))

    def report(self, path: PathLike) -> None:
        """Write the backtest as one web page that works offline. The name of `path` ends in `.html`."""
        from crowdcost.report.pages.backtest import backtest_page
        from crowdcost.report.pages.page import check_page, write_page

        check_page(path)
        write_page(
            path, backtest_page(self._view(), self.plans, self.forecasts, self.settings, self.targets, self._targets)
        )

    def _view(self) -> View:
        settings = self.settings
        labels, too_few = f"{counted(settings['pilot_overlap'], 'label')} each", ""
        if settings["prices"]:
            labels = f"every source's labels (up to {settings['pilot_overlap']} from a pool)"
            replays = (
                "A source with no label for a task declined it, for free. Each forecast is of the dearest cascade "
                "that gives a task at most that overlap, without experts."
            )
        else:
            too_few = f", with fewer than {counted(settings['max_overlap'], 'label')},"
            replays = (
                "A plan that needs more labels than the job has could not be replayed, and a screened plan was judged "
                "on the tasks that had enough labels left."
            )
        assumptions = [
            f"Each of {counted(settings['trials'], 'trial')} cut a pilot of {counted(settings['pilot_tasks'], 'task')} "
            f"with {labels} and {settings['pilot_gold']:,} gold, and "
            f"replayed its plans on the other {settings['tasks']:,} tasks. Trials share one job, so they overlap.",
            f"Experts gave the true label. {replays}",
            *self._on_prices,
            *(targets_text.meaning(self._targets)),
        ]
        if self._left_out:
            assumptions.append(
                f"Left out: {counted(self._left_out, 'task')} without gold{too_few} or beyond a sample of 20,000."
            )
        detail = self._forecasts_table() if self.targets is None else _targets_table(self.targets)
        return View(self._headline(), [self._plans_table(), detail, Bullets("Assumptions", assumptions)])

    @property
    def _measure(self) -> Target:
        return self._targets.overall

    def _headline(self) -> list[str]:
        rows = {row["strategy"]: row for row in self.table.iter_rows(named=True) if row["replayed"]}
        measure, plural = self._measure.measure, "s" * (self.targets is not None)
        targets = " and ".join(chosen(measure, target) for target in self.settings["target_error"])
        if self.targets is not None:
            targets = targets_text.asked(self._targets)
        if best := rows.get("best"):
            replays = counted(best["replayed"], "replay")
            first = f"The recommended plan met its target{plural} ({targets}) in {best['met']} of {replays}."
        elif self.plans["best"].any():
            first = f"No pilot gave a plan for {targets} that could be replayed."
        else:
            first = f"Asked for {targets}, every pilot advised not to buy."
        if formula := rows.get("textbook"):
            replays = counted(formula["replayed"], "replay")
            first += f" The textbook formula's plan met the target in {formula['met']} of {replays}."
        if self.targets is not None:
            return [first]
        miss, inside, formula_miss = self.forecasts.select(
            (pl.col("error") - pl.col("real_error")).abs().mean().alias("miss"),
            _INSIDE.mean(),
            (pl.col("textbook_error") - pl.col("real_error")).filter(pl.col("method") == "majority").abs().mean(),
        ).row(0)
        beside = "" if formula_miss is None else f" (the textbook formula by {100 * formula_miss:.1f})"
        by = targets_text.figure(measure, miss) if measure == "cost" else f"{100 * miss:.1f} points"
        return [
            first,
            *self._on_declining(),
            f"Forecasts missed the real {self._measure.name} by {by} on average{beside}, and {inside:.0%} of "
            f"their {share(self.settings['level'])} intervals held it.",
        ]

    def _on_declining(self) -> list[str]:
        """Advice not to buy is judged by the forecasts' replays, which are the crowd's purchases without experts."""
        advised = set(self.plans.filter("best")["trial", "target_error"].rows())
        least = self.forecasts.group_by("trial").agg(pl.col("real_error").min()).rows()
        targets = self.settings["target_error"]
        right = [error > target for trial, error in least for target in targets if (trial, target) not in advised]
        if not right:
            return []
        return [
            f"The advice was not to buy in {len(right)} of {counted(len(least) * len(targets), 'case')}. That was "
            f"right in {sum(right)}, where no purchase that was replayed without experts reached the target."
        ]

    def _plans_table(self) -> Table:
        currency, rows = self.settings["currency"], []
        for strategy, plans, replayed, met, error, real_error, cost, real_cost in self.table.rows():
            figures = ["too few labels to replay", *[""] * 4]
            if replayed:
                costs = [money(round(amount, 2), currency) for amount in (cost, real_cost)]
                errors = [targets_text.figure(self._measure.measure, value) for value in (error, real_error)]
                figures = [f"{met} of {replayed}", *errors, *costs]
            rows.append([strategy, str(plans), *figures])
        columns = [
            "strategy",
            "plans",
            "met the target",
            f"predicted {self._measure.name}",
            f"real {self._measure.name}",
            "predicted cost",
            "real cost",
        ]
        return Table(columns, rows, columns[1:], 0 if rows and rows[0][0] == "best" else None)

    def _forecasts_table(self) -> Table:
        means = self.forecasts.group_by("method", "overlap", maintain_order=True).agg(
            pl.col("error", "low", "high", "real_error", "textbook_error").mean(), _INSIDE.mean().alias("inside")
        )
        shown = means.filter((pl.col("overlap") % 2 == 1) | (pl.col("overlap") == pl.col("overlap").max()))
        shown = means.sort("overlap") if self.settings["prices"] else shown
        measure, real_name = self._measure.measure, f"real {self._measure.name}"
        rows = [
            [
                method,
                str(overlap),
                targets_text.figures(measure, error, low, high),
                targets_text.figure(measure, real),
                f"{inside:.0%}",
            ]
            + ([] if formula is None else [percent(formula)])
            for method, overlap, error, low, high, real, formula, inside in shown.rows()
        ]
        columns = ["method", "overlap", "mean forecast", real_name, "inside"]
        columns += [] if self.settings["prices"] or not self._targets.is_plain else ["textbook"]
        return Table(columns, rows, ["overlap", real_name, "inside", "textbook"])


def _targets_table(targets: pl.DataFrame) -> Table:
    """The recommended plans, target by target."""
    replayed = targets.filter(pl.col("best"), pl.col("real").is_not_null())
    means = replayed.group_by("measure", "label", "wanted", maintain_order=True).agg(
        pl.col("value", "low", "high", "real").mean(),
        pl.col("met").sum(),
        pl.col("real").is_between("low", "high").mean().alias("inside"),
        pl.len(),
    )
    rows = [
        [
            measure_name(measure, label),
            chosen(measure, target),
            targets_text.figures(measure, value, low, high),
            targets_text.figure(measure, real),
            f"{met} of {count}",
            f"{inside:.0%}",
        ]
        for measure, label, target, value, low, high, real, met, inside, count in means.rows()
    ]
    return Table(
        ["measure", "target", "mean forecast", "real", "met", "inside"], rows, ["target", "real", "met", "inside"]
    )
