"""Replay plans for several questions on a finished job."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.backtest import Backtest, Cutting, finished
from crowdcost.api.plan import plan
from crowdcost.api.several.each import has_target, refuse
from crowdcost.api.several.plan import SeveralPlan
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels, Votes
from crowdcost.core.phrases import chosen, counted
from crowdcost.core.streams import Stream
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.faults import listed
from crowdcost.formats.output.writing import PathLike
from crowdcost.planning.joint_trials import replay_together
from crowdcost.planning.together import JointOption
from crowdcost.planning.trials import Trial, cut
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.several import assessed
from crowdcost.report.view import Bullets, Table, View
from crowdcost.specification.target import measure_name
from crowdcost.specification.targets import Targets

_OWN = ("pilot_tasks", "pilot_overlap", "pilot_gold", "trials", "progress")
_PLANS = {"trial": int, "strategy": str, "best": bool, "met": bool} | dict.fromkeys(
    ["overlap", "expert_share", "error", "real_error", "cost", "real_cost"], float
)
_TARGETS = {"trial": int, "strategy": str, "best": bool, "question": str, "measure": str, "label": str, "met": bool} | (
    dict.fromkeys(["wanted", "value", "low", "high", "real"], float)
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralBacktest(Backtest):
    """`targets` also has a `question`, and `forecasts` is the same table. A plan's `error` is the highest."""

    _names: tuple[str, ...]

    def report(self, path: PathLike) -> None:
        """Write the backtest as one web page that works offline. The name of `path` ends in `.html`."""
        from crowdcost.report.pages.page import check_page, write_page
        from crowdcost.report.pages.several import several_backtest_page

        check_page(path)
        write_page(path, several_backtest_page(self._view(), self._names))

    def _view(self) -> View:
        settings, best = self.settings, self.plans.filter("best")
        first = f"The recommended plan met every target in {best['met'].sum()} of {counted(len(best), 'replay')}."
        if (declined := settings["trials"] - len(best)) > 0:
            first = (
                f"{first * bool(len(best))} {counted(declined, 'pilot')} gave no plan that reaches them all.".strip()
            )
        means = self.forecasts.filter("best").group_by("question", "measure", "label", "wanted", maintain_order=True)
        rows = [
            [
                question,
                measure_name(measure, label),
                chosen(measure, wanted),
                targets_text.figures(measure, value, low, high),
                targets_text.figure(measure, real),
                f"{met} of {count}",
            ]
            for question, measure, label, wanted, value, low, high, real, met, count in means.agg(
                pl.col("value", "low", "high", "real").mean(), pl.col("met").sum(), pl.len()
            ).rows()
        ]
        notes = [
            f"Each of {counted(settings['trials'], 'trial')} cut a pilot of {counted(settings['pilot_tasks'], 'task')} "
            f"with {counted(settings['pilot_overlap'], 'label')} each and {settings['pilot_gold']:,} gold, and "
            f"replayed its plans on the other {settings['tasks']:,} tasks. Trials share one job, so they overlap.",
            "Experts gave the true label, and only labels that answer every question were used.",
            "A plan's error is that of its worst question.",
            *[f"Left out: {counted(self._left_out, 'task')} with too few labels or gold."] * bool(self._left_out),
        ]
        table = Table(
            ["question", "measure", "target", "mean forecast", "real", "met"], rows, ["target", "real", "met"]
        )
        return View([first], [self._plans_table(), table, Bullets("Assumptions", notes)])


def together(labels: Labels, options: Mapping[str, Any]) -> Backtest:
    refuse(options, "prices")
    target = options["target_error"]
    if isinstance(target, list | tuple):
        if len(target) > 1 and not all("=" in str(one) for one in target):
            raise InputError("With several questions, give one target error for all, or one for each: q1=5%,q2=10%.")
        options = {**options, "target_error": ",".join(target) if len(target) > 1 else next(iter(target), None)}
    if not has_target(options):
        raise InputError("Give the questions' targets, such as --target-error 5%.")
    seed, whole = checks.count("seed", options["seed"], least=0), _complete(labels)
    jobs = {name: finished(votes, options["max_overlap"], seed) for name, votes in whole.items()}
    votes, depth = next(iter(jobs.values()))
    cutting = Cutting.checked(votes, depth, options, by_source=False)
    planned: dict[str, Any] = {key: value for key, value in options.items() if key not in _OWN}
    plans, targets = [], []
    for number in range(cutting.trials):
        # Equal rows and equal random numbers give every question the same pilot.
        trials = {
            name: cut(own, cutting.tasks, cutting.overlap, cutting.gold, Stream.BACKTEST_TRIALS.rng(seed, number))
            for name, (own, _) in jobs.items()
        }
        planned.update(tasks=votes.tasks - cutting.tasks, max_overlap=depth, seed=seed + number)
        found = plan(_pilot(labels, trials), **planned)
        assert isinstance(found, SeveralPlan)
        for option in found._joint:
            if option.verdict == "reaches":
                keys = {"trial": number + 1, "strategy": option.strategy, "best": option is found.best}
                outcome, rows = _replayed(option, found, trials)
                plans.append(keys | outcome)
                targets += [keys | row for row in rows]
        if options["progress"]:
            options["progress"]((number + 1) / cutting.trials)
    table = pl.DataFrame(targets, _TARGETS)
    return SeveralBacktest(
        plans=pl.DataFrame(plans, _PLANS),
        targets=table,
        forecasts=table,
        settings={**found.settings, **cutting.settings(), "seed": seed},
        _targets=Targets(),
        _left_out=labels._votes.tasks - votes.tasks,
        _on_prices=(),
        _names=tuple(jobs),
    )


def _complete(labels: Labels) -> dict[str, Votes]:
    """Only the labels and the gold that answer every question, with the same codes for workers in all."""
    workers, own = labels._ids.workers, {}
    for name, one in labels.questions.items():
        code = find_ids(one._ids.workers, workers)
        own[name] = replace(one._votes, worker=code[one._votes.worker], workers=len(workers), confidence=None)
    pairs = {name: votes.task.astype(np.int64) * len(workers) + votes.worker for name, votes in own.items()}
    shared = reduce(np.intersect1d, pairs.values())
    bare = [name for name, votes in own.items() if (votes.gold == UNKNOWN).all()]
    if 0 < len(bare) < len(own):
        raise InputError(f"A backtest needs gold for every question. Add it for {listed(bare)}, or leave those out.")
    lacks_gold = np.any([votes.gold == UNKNOWN for votes in own.values()], axis=0)
    return {
        name: replace(votes.keep_rows(np.isin(pairs[name], shared)), gold=np.where(lacks_gold, UNKNOWN, votes.gold))
        for name, votes in own.items()
    }


def _pilot(labels: Labels, trials: Mapping[str, Trial]) -> Labels:
    def pilot(name: str, votes: Votes) -> Labels:
        votes = votes.keep_tasks(votes.overlap > 0)
        tasks = pl.Series("task", np.arange(votes.tasks))
        return Labels(votes, replace(labels.questions[name]._ids, tasks=tasks, workers=labels._ids.workers))

    return replace(labels, _questions={name: pilot(name, trial.pilot) for name, trial in trials.items()})


def _replayed(
    option: JointOption, found: SeveralPlan, trials: Mapping[str, Trial]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    terms = {name: one._terms for name, one in found.questions.items()}
    real, rows = replay_together(option, terms, trials), []
    for name, part in option.questions.items():
        outcome, targets = real[name], terms[name].targets
        values = [outcome.error]
        if targets.by_class:
            values = [one.value(rate) for one, rate in zip(targets.measured, outcome.rates, strict=True)][
                targets.with_limit
            ]
        for one, value in zip(assessed(part, terms[name]), values, strict=True):
            if one.wanted is not None:
                met = value <= one.wanted + 1e-12 if one.label is None else value >= one.wanted - 1e-12
                rows.append({"question": name, **vars(one), "real": value, "met": met})
    figures = {key: getattr(option, key) for key in ("overlap", "expert_share", "error", "cost")}
    worst = max(real.values(), key=lambda one: one.error)
    return figures | {"real_error": worst.error, "real_cost": worst.cost, "met": all(row["met"] for row in rows)}, rows
