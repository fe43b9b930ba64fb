"""The final label of each task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from crowdcost.api.result import Result, require_labels
from crowdcost.api.several.each import takes_several
from crowdcost.api.targets import Costs, RateByQuestion, Tolerance, balancing_targets, targets_for
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Floats, Ids, Labels, Votes
from crowdcost.core.phrases import counted, estimate, joined, percent
from crowdcost.core.progress import Progress
from crowdcost.models.aggregation.balancing import expected_sums
from crowdcost.models.aggregation.batches import recoded
from crowdcost.models.aggregation.calibration import LEAST_GOLD, Calibration
from crowdcost.models.aggregation.methods import Method, MethodRun, apply, check_method, is_discounted, method_name, run
from crowdcost.models.aggregation.notes import notes_on, on_unanimity
from crowdcost.models.aggregation.probabilities import probability_rows
from crowdcost.models.aggregation.weighing import LEAST_GOLD_TO_WEIGH
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Block, Bullets, Table, View
from crowdcost.specification.loss import Loss
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Rates, Targets

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Aggregation(Result):
    """The final labels. Made by `crowdcost.aggregate`.

    `tasks` has a row per task: `task`, `label`, `confidence`, `tied` and `overlap`. A task with no labels and no known
    class has a null label and confidence 0. If `calibrated`, confidence is the chance that the label is right, as
    measured on held-out gold; if not, it ranks the tasks, and its level is unchecked. `notes` says what the method did,
    and `warnings` why the labels should not be trusted.

    With a tolerance or costs, `tasks` also has each label's `expected_cost`. With those or with recall and precision,
    and gold, `targets` has the `value`, `low` and `high` that each `measure` is expected to have over all the labels.
    """

    tasks: pl.DataFrame
    calibrated: bool
    targets: tuple[Assessment, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...]
    _targets: Targets
    _gold: Floats
    _run: MethodRun
    _votes: Votes
    _ids: Ids

    @cached_property
    def probabilities(self) -> pl.DataFrame:
        """`task`, `label` and `probability`. Rows under 0.000001 are left out, or under 0.001 past 20 classes."""
        task, label, probability = probability_rows(self._run.model, self._votes, self._run.reported(self._votes))
        columns = {"task": self._ids.tasks.gather(task), "label": self._ids.classes.gather(label)}
        return pl.DataFrame({**columns, "probability": probability})

    def predict(self, labels: Labels) -> "Aggregation":
        """Label a new batch with this fit and its calibration. Workers that it has not seen get the pool's prior."""
        require_labels(labels)
        if (model := self._run.model) is None:
            raise InputError(f"Only built-in methods can label a new batch. Call {self.settings['method']} yourself.")
        votes, strangers = recoded(labels._votes, labels._ids, self._ids)
        ids = replace(self._ids, tasks=labels._ids.tasks)
        method_run = apply(model, self._run.calibration, votes, self.settings["seed"], ids, self._run.loss)
        note = f"Labelled with an earlier fit, to which {counted(strangers, 'worker is', 'workers are')} new."
        return _aggregation(method_run, votes, ids, self.settings, self._targets, self._gold, note)

    @property
    def _is_discounted(self) -> bool:
        return is_discounted(self._run.model, self._run.calibration, self._run.loss)

    def _view(self) -> View:
        votes, decisions = self._votes, self._run.decisions
        is_open = (votes.pinned == UNKNOWN) & (decisions.label != UNKNOWN)
        labelled = int(np.count_nonzero(decisions.label != UNKNOWN))
        headline = [f"Labelled {counted(labelled, 'task')} with {self.settings['method']}.", *self.warnings]
        blocks: list[Block] = []
        if is_open.any() and not self._targets.is_plain:
            headline += expectation(self._run.calibration, self.targets)
            riskiest = _table(self.tasks.filter(is_open), decisions.safety[is_open])
            blocks += ["Those with most at risk, to check first:", riskiest]
        elif is_open.any():
            mean = float(decisions.confidence[is_open].mean())
            headline.append(quality(self._run.calibration, mean, self._is_discounted))
            blocks += [
                "The least confident, to check first:",
                _table(self.tasks.filter(is_open), decisions.safety[is_open]),
            ]
        elif curve := self._run.calibration:
            missed = f"{curve.gold - curve.right:,} of {counted(curve.gold, 'gold task')}"
            headline.append(f"Every class was known already. With their answers held out, the method missed {missed}.")
        facts: list[tuple[Any, str]] = [
            (np.count_nonzero(votes.pinned != UNKNOWN), "the known class from gold or an expert, with confidence 1"),
            (np.count_nonzero(decisions.tied), "a tie, broken by the seed"),
            (votes.tasks - labelled, "no label"),
        ]
        notes = [f"{counted(int(count), 'task has', 'tasks have')} {what}." for count, what in facts if count]
        if notes := [*notes, *self.notes]:
            blocks.append(Bullets("Notes", notes))
        return View(headline, blocks)


@takes_several
def aggregate(
    labels: Labels,
    *,
    method: Method = "auto",
    costs: Costs | None = None,
    tolerance: Tolerance | None = None,
    target_recall: Rates | None = None,
    target_precision: Rates | None = None,
    target_error: RateByQuestion | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Aggregation:
    """Combine each task's labels into one final label, with a confidence.

    Gold and expert answers pin their tasks and show how good workers are. Gold also calibrates the confidence.
    With gold for 20 tasks or more, `auto` learns what the workers' own `confidence` means, and uses it.

    Args:
        labels: From `crowdcost.read`.
        method: `auto`, `majority`, `weighted`, `one-coin`, `dawid-skene`, `mace`, `glad`, or any object with
            crowd-kit's `fit_predict(frame)`.
        costs: What mistakes cost, as `{(true, given): cost}` or a table; any other costs 1. Each task then gets the
            label of least expected cost, which need not be its likeliest.
        tolerance: For ordered classes: a label at most this many grades off is no mistake. Nearer is still better.
        target_recall: The share of each named class to find, as `{label: rate}`. Labels are chosen so that the
            target that does worst does as well as it can.
        target_precision: The share of each named class's labels that must be right, given like `target_recall`.
        target_error: With those two, a limit on the overall error, or on the mean cost, to balance them against.
        seed: Breaks ties.
        progress: Called with the share done, from 0 to 1.
    """
    votes, ids = require_labels(labels)._votes, labels._ids
    method, seed = check_method(method), checks.count("seed", seed, least=0)
    targets = targets_for(balancing_targets(locals()), ids, method)
    method_run = run(votes, method, seed=seed, ids=ids, progress=progress, targets=targets)
    settings = {"method": method_name(method), "seed": seed, **replace(targets, order=()).to_dict()}
    result = _aggregation(method_run, votes, ids, settings, targets, gold_by_class(votes))
    if progress:
        progress(1.0)
    return result


def _aggregation(
    method_run: MethodRun,
    votes: Votes,
    ids: Ids,
    settings: Mapping[str, Any],
    targets: Targets,
    gold: Floats,
    *notes: str,
) -> Aggregation:
    """`gold` counts the fit's gold tasks by class."""
    model, expected = method_run.model, tuple[Assessment, ...]()
    if not targets.is_plain and model and method_run.calibration:
        expected = expected_assessments(targets, expected_sums(targets, model, votes, method_run.decisions.label), gold)
    on_method = notes_on(model, settings["method"], ids.workers, votes.confidence is not None)
    return Aggregation(
        settings=settings,
        tasks=task_table(method_run, votes, ids, targets),
        calibrated=method_run.calibration is not None,
        targets=expected,
        warnings=tuple(on_unanimity(votes)),
        notes=(*notes, *loss_notes(targets, method_run.loss), *on_method),
        _targets=targets,
        _gold=gold,
        _run=method_run,
        _votes=votes,
        _ids=ids,
    )


def task_table(method_run: MethodRun, votes: Votes, ids: Ids, targets: Targets) -> pl.DataFrame:
    decisions, loss = method_run.reported(votes), method_run.loss
    table = pl.DataFrame(
        {
            "task": ids.tasks,
            "label": ids.classes.gather(pl.Series(decisions.label).replace(UNKNOWN, None)),
            "confidence": decisions.confidence,
            "tied": decisions.tied,
            "overlap": votes.overlap,
        }
    )
    if targets.by_class or decisions.risk is None:
        return table
    return table.with_columns(expected_cost=decisions.risk * loss.unit)


def gold_by_class(votes: Votes) -> Floats:
    return np.bincount(votes.gold[(votes.gold != UNKNOWN) & (votes.overlap > 0)], minlength=votes.classes).astype(float)


def expected_assessments(targets: Targets, sums: Floats, gold: Floats) -> tuple[Assessment, ...]:
    """From `expected_sums`. Each rate is taken to be known as well as the gold tasks that it counts could show it."""
    assessments = []
    for index, (target, (lost, among)) in enumerate(zip(targets.measured, sums.T.tolist(), strict=True)):
        rate = lost / among if among else 0.0
        trials = gold[target.code] if target.measure == "recall" else gold.sum() * among / max(sums[1, 0], 1)
        words = ("likely met", "in doubt", "likely missed") if index >= targets.with_limit.start else None
        assessments.append(Assessment.of(target, (rate, *_wilson(rate, max(trials, 1))), words))
    return tuple(assessments)


def expectation(curve: Calibration | None, assessments: Sequence[Assessment]) -> list[str]:
    """What can be said of labels that were chosen by a loss matrix."""
    if curve is None:
        return [
            "The labels rest on uncalibrated probabilities, which are usually too sure, so unlikely mistakes count "
            f"for too little. To calibrate them, give gold for 200 random tasks ({LEAST_GOLD_TO_WEIGH} at the least)."
        ]
    basis = f"The probabilities are calibrated on {counted(curve.gold, 'gold task')}."
    sentences = [f"Expect {targets_text.found(assessments)}. {basis}"]
    if short := [one.name for one in assessments if one.verdict and not _meets(one)]:
        sentences.append(
            f"That falls short on {joined(short)}. Other labels cannot mend one target without hurting another: "
            "`crowdcost plan` prices more labels and experts."
        )
    return sentences


def loss_notes(targets: Targets, loss: Loss) -> list[str]:
    return [*targets_text.meaning(targets), *([targets_text.weighing(loss.costs)] if targets.by_class else [])]


def _meets(one: Assessment) -> bool:
    return one.wanted is None or (one.value <= one.wanted if one.label is None else one.value >= one.wanted)


def quality(curve: Calibration | None, mean_confidence: float, discounted: bool) -> str:
    """What can be said of the labels that the crowd decided."""
    if curve is None:
        level = (
            "It allows for the mistakes that real crowds usually share, and can still be far off either way."
            if discounted
            else "It is usually too high."
        )
        return (
            f"Confidence is uncalibrated: it ranks the tasks, but without gold nothing checks its level. {level} "
            f"To calibrate it, give gold for 50 random tasks ({LEAST_GOLD} at the least)."
        )
    error = 1 - mean_confidence
    low, high = _wilson(error, curve.gold)
    return (
        f"About {estimate(error, low, high)} of the crowd's final labels are wrong. Confidence is calibrated on "
        f"{counted(curve.gold, 'held-out gold task')}, of which the method missed {curve.gold - curve.right:,}."
    )


def _table(tasks: pl.DataFrame, safety: Floats) -> Table:
    order = ["safety", "index"]
    least_sure = tasks.with_row_index().with_columns(safety=safety).bottom_k(_ROWS_SHOWN, by=order).sort(order)
    costs = ["expected cost"] * ("expected_cost" in tasks)
    rows = [
        [str(task), str(label), percent(confidence), *map("{:.2f}".format, cost), f"{overlap:,}", "tied" * tied]
        for _, task, label, confidence, tied, overlap, *cost, _ in least_sure.rows()
    ]
    numeric = ["confidence", *costs, "overlap"]
    return Table(["task", "label", *numeric, ""], rows, numeric)


def _wilson(rate: float, trials: float) -> tuple[float, float]:
    """A 90% interval for a rate that rests on so many trials."""
    spread = 1.645**2 / trials
    centre, reach = rate + spread / 2, (spread * (rate * (1 - rate) + spread / 4)) ** 0.5
    return max(0.0, (centre - reach) / (1 + spread)), min(1.0, (centre + reach) / (1 + spread))
