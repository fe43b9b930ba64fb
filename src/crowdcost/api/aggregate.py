"""The final label of each task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from crowdcost.api.questions import for_each_question, merged_settings, named_questions, progress_by_question, stacked
from crowdcost.api.result import Result, check_labels
from crowdcost.api.targets import Costs, RateByQuestion, Tolerance, refuse_lone_error, targets_for
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.progress import Progress
from crowdcost.core.questions import ONLY, merged_notices, tag_list
from crowdcost.formats.faults import listed
from crowdcost.models.aggregation.aggregated import AggregatedQuestion, confidence_in_all
from crowdcost.models.aggregation.methods import Method, check_method
from crowdcost.models.aggregation.notes import on_uncounted_copies
from crowdcost.report.text import aggregate as text
from crowdcost.report.view import View
from crowdcost.specification.per_question import targets_by_question
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Rates


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Aggregation(Result):
    """The final labels. Made by `crowdcost.aggregate`.

    `tasks` has a row per task: `task`, `label`, `confidence`, `tied` and `overlap`. A task with no labels and no known
    class has a null label and confidence 0. If `calibrated`, confidence estimates the chance that the label is right,
    from held-out gold; if not, it ranks the tasks, and its level is unchecked. `notes` says what the method did, and
    `warnings` why the labels should not be trusted.

    With a tolerance or costs, `tasks` also has each label's `expected_cost`. With those or with recall and precision,
    and gold, `targets` has the `value`, `low` and `high` that each `measure` is expected to have over all the labels.

    With several questions, `tasks` has a column for each in place of `label`, or a `label` that lists the tags, and the
    `confidence` in all of them. `questions` then has each one's own result, with its `targets`.
    """

    tasks: pl.DataFrame
    calibrated: bool
    targets: tuple[Assessment, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    questions: Mapping[str, "Aggregation"]
    _by_question: Mapping[str, AggregatedQuestion]
    _are_tags: bool

    @cached_property
    def probabilities(self) -> pl.DataFrame:
        """`task`, `label` and `probability`. Rows under 0.000001 are left out, or under 0.001 past 20 classes."""
        return stacked({name: one.probabilities() for name, one in self._by_question.items()}, "label")

    def predict(self, labels: Labels) -> "Aggregation":
        """Label a new batch with this fit and its calibration. Workers that it has not seen get the pool's prior.

        A class that it has not seen is an error. To keep a fit for later, pickle it; the same release can load it.
        """
        batch, fits = check_labels(labels)._by_question, self._by_question
        if batch.keys() != fits.keys():
            asked = listed(self.questions) or "none, as this fit is of one question"
            raise InputError(f"The new batch must be read with the same questions or tags: {asked}.")
        return _result(for_each_question(fits, lambda name: fits[name].predict(batch[name])), labels)

    def _view(self) -> View:
        return text.view(self.tasks, self._by_question, self.warnings, self.notes, are_tags=self._are_tags)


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
            crowd-kit's `fit_predict(frame)`, which gets a pandas frame of task, worker and label, and returns a
            series of labels indexed by task. Such a method sees no known answers, gets its confidence from
            `majority`, flags no ties and cannot `predict`.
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
    questions = check_labels(labels)._by_question
    method = check_method(method)
    seed = checks.count("seed", seed, least=0)
    stated = targets_by_question(
        questions,
        are_tags=labels._are_tags,
        target_error=target_error,
        target_recall=target_recall,
        target_precision=target_precision,
        tolerance=tolerance,
        costs=costs,
    )
    progress_of = progress_by_question(progress, questions)

    def aggregated(name: str) -> AggregatedQuestion:
        refuse_lone_error(stated[name])
        targets = targets_for(stated[name], questions[name]._ids, method)
        return AggregatedQuestion.of(questions[name], method, seed, targets, progress_of[name])

    result = _result(for_each_question(questions, aggregated), labels)
    if progress:
        progress(1.0)
    return result


def _result(found: Mapping[str, AggregatedQuestion], labels: Labels) -> Aggregation:
    settings = {
        name: {"method": one.method, "seed": one.seed, **replace(one.targets, order=()).to_dict()}
        for name, one in found.items()
    }
    # From the labels as they were read, since a fit gives one code to all the workers who are new to it.
    warnings = {
        name: on_uncounted_copies(one.fit.model, one.method, labels._by_question[name]._votes)
        for name, one in found.items()
    }
    return Aggregation(
        settings=merged_settings(settings),
        tasks=_task_table(found, labels),
        calibrated=all(one.fit.calibration is not None for one in found.values()),
        targets=found[ONLY].expected if ONLY in found else (),
        warnings=merged_notices(warnings),
        notes=merged_notices({name: text.method_notes(one) for name, one in found.items()}),
        questions={name: _result({ONLY: one}, labels.questions[name]) for name, one in named_questions(found).items()},
        _by_question=found,
        _are_tags=labels._are_tags,
    )


def _task_table(found: Mapping[str, AggregatedQuestion], labels: Labels) -> pl.DataFrame:
    if ONLY in found:
        return found[ONLY].table
    answers = {name: one.table["label"] for name, one in found.items()}
    return pl.DataFrame(
        {
            "task": labels._ids.tasks,
            **({"label": tag_list(answers)} if labels._are_tags else answers),
            "confidence": confidence_in_all(found.values()),
            "tied": np.any([one.fit.decisions.tied for one in found.values()], axis=0),
            "overlap": labels._votes.overlap,
        }
    )
