"""For training a model: label again, or label more?"""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from crowdcost import theory
from crowdcost.api.pilot import MOST_CLASSES, pilot_votes
from crowdcost.api.result import Result, require_labels
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.progress import Progress
from crowdcost.formats.features.matrices import require_train_extra
from crowdcost.formats.features.reading import read_features
from crowdcost.formats.output.writing import PathLike
from crowdcost.models.aggregation.methods import Method, check_method, method_name
from crowdcost.planning.terms import MOST_OVERLAP
from crowdcost.planning.training.advice import (
    TheoryOptions,
    TrainingAdvice,
    TrainingOptions,
    TrialOptions,
    advise_by_theory,
    advise_by_trials,
)
from crowdcost.planning.training.instances import join
from crowdcost.planning.training.ladder import FEWEST
from crowdcost.planning.training.learners import check_estimator
from crowdcost.planning.training.splits import TrainTest
from crowdcost.report.text import train as train_text
from crowdcost.report.view import View

_OVERLAPS = (1, 2, 3, 5, 7, 9, 11, 15)
_TRIALS, _FEWEST_TRIALS, _MOST_TRIALS = 30, 10, 1_000
_TRIALS_FOR_TARGET, _FEW_INSTANCES = 100, 1_000
_DELTA = 0.05
_SCHEMA = {
    "strategy": pl.String,
    "overlap": pl.Int64,
    "instances": pl.Int64,
    **dict.fromkeys(("cost", "accuracy", "low", "high"), pl.Float64),
    "extrapolated": pl.Boolean,
    "tied": pl.Boolean,
    "note": pl.String,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainingPlan(Result):
    """How to split a budget between more instances and more labels for each.

    Attributes:
        best: The recommended row of `table`, with its columns as attributes; None if no split qualifies.
        table: A row per split: `strategy`, `overlap` (0 for experts), `instances`, `cost`, the model's `accuracy` with
            its `low` and `high`, whether it is `extrapolated`, whether it is `tied` with the best, and a `note` if it
            has no figure or does not qualify.
        basis: "guarantee" without features. Otherwise what held-out predictions were scored against: "truth", "gold"
            (a sample of it, with the crowd's labels elsewhere) or "crowd" (`accuracy` is then only agreement).
        crowd_accuracy: The share of single crowd labels that are true, as given or as fitted.
        notices: What was left out or assumed while reading the features.
    """

    best: TrainTest | None
    table: pl.DataFrame
    basis: str
    crowd_accuracy: float
    notices: tuple[str, ...] = ()
    _advice: TrainingAdvice

    def report(self, path: PathLike) -> None:
        """Write the plan as one web page that works offline. The name of `path` ends in `.html`."""
        from crowdcost.report.pages.page import check_page, write_page
        from crowdcost.report.pages.train import train_page

        check_page(path)
        write_page(path, train_page(self._view(), self._advice))

    def _view(self) -> View:
        return train_text.view(self._advice)


def plan_training(
    labels: Labels | None = None,
    *,
    price: float,
    budget: float | None = None,
    target_accuracy: float | str | None = None,
    instance_price: float = 0.0,
    expert_price: float | None = None,
    fee: float | str = 0.0,
    max_instances: int | None = None,
    accuracy: float | str | None = None,
    features: Any = None,
    truth: Any = None,
    ids: Any = None,
    features_header: bool | None = None,
    estimator: Any = None,
    overlaps: Iterable[int] | None = None,
    method: Method | None = None,
    hard: float | str | None = None,
    trials: int | None = None,
    epsilon: float | str | None = None,
    delta: float | str | None = None,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
    classes: int | None = None,
    level: float | str = 0.9,
    currency: str = "$",
    seed: int = 0,
    progress: Progress | None = None,
) -> TrainingPlan:
    """Find the best model that `budget` buys, or the least budget that reaches `target_accuracy`.

    With `features`, train the estimator on each split of the budget and forecast its accuracy. Without them, give the
    sizes that PAC bounds guarantee for a class of `hypotheses`.

    Args:
        labels: A pilot, with as much gold as there is. Without one, give `accuracy`.
        price: What one crowd label costs.
        budget: What you can spend on the whole training set.
        target_accuracy: The accuracy that the model must have, instead of a budget.
        instance_price: What it costs to obtain one more unlabelled instance.
        expert_price: What one expert's label costs. With it, experts alone are compared too.
        fee: The platform's percentage on crowd labels.
        max_instances: How many instances exist. Default: as many as can be paid for.
        accuracy: Without a pilot: the share of crowd labels that you expect to be true.
        features: A row per instance: a file (a table, `.npy` or LIBSVM), a frame, an array or a sparse matrix.
            The named estimators fill gaps with the mean. A repeated id must have equal features. A trial trains on
            at most 100,000 instances, and tests on at most 10,000.
        truth: The true labels: a column of `features`, a table of task and label, or a value for each row.
            Default: a column `gold` or `truth`, or without a pilot also `label`, `class` or `target`. No such
            column is ever a feature.
        ids: The task of each row: a column of `features`, or a value for each row. Default: the column that `read` was
            given as `task`, or one with such a name.
        features_header: Whether the first row of a file of features names its columns, if the content does not tell.
        estimator: A scikit-learn classifier or pipeline, or "logistic" (the default), "tree", "pruned-tree", "forest",
            "boosting" or "neighbours". Yours gets a frame as it is. If it cannot take the text or the gaps, and has no
            `ColumnTransformer`, text is read as categories and gaps are filled with the mean.
        overlaps: The labels per instance to try. Default: 1, 2, 3, 5, 7, 9, 11 and 15.
        method: How an instance's labels are combined. Default: "auto" with a pilot, else "majority".
        hard: Without a pilot: the share of instances on which workers err together. Default 0.
        trials: How often each split is bought, trained and tested. Default 30, or 100 for a target on up to 1,000
            instances.
        epsilon: Without features: the error that the model may have, which is 1 - `target_accuracy`.
        delta: Without features: the chance that the guarantee fails. Default 0.05.
        hypotheses: Without features: the size of a class of models that holds a perfect one.
        log_hypotheses: Its natural logarithm, instead.
        classes: Without features: the number of classes. Default: the pilot's, or else 2.
        level: The chance that a model's accuracy lies between `low` and `high`.
        currency: The sign or code that amounts are shown with.
        seed: The same input and seed give the same result.
        progress: Called with the share of the work that is done.
    """
    if (labels is None) == (accuracy is None):
        raise InputError("Describe the crowd once: with a pilot, or with the accuracy of its labels (--accuracy).")
    pilot = None if labels is None else require_labels(labels)
    if features is None:
        unused = {"truth": truth, "ids": ids, "estimator": estimator, "overlaps": overlaps, "method": method}
        _refuse(
            {**unused, "hard": hard, "trials": trials, "features_header": features_header},
            "needs features (--features)",
        )
    else:
        unused = {"epsilon": epsilon, "delta": delta, "hypotheses": hypotheses, "log_hypotheses": log_hypotheses}
        _refuse({**unused, "classes": classes}, "belongs to a plan from theory, which takes no features")
    if sum(goal is not None for goal in (budget, target_accuracy, epsilon)) != 1:
        last = ", or an error (--epsilon)" if features is None else ""
        raise InputError(f"Give one goal: a budget (--budget), or a target accuracy (--target-accuracy){last}.")
    options = TrainingOptions(
        budget=None if budget is None else checks.amount("budget", budget, zero=False),
        target_accuracy=None if target_accuracy is None else _open_rate("target_accuracy", target_accuracy),
        price=checks.price("price", price, zero=False),
        instance_price=checks.price("instance_price", instance_price, zero=True),
        expert_price=None if expert_price is None else checks.price("expert_price", expert_price, zero=False),
        fee=checks.rate("fee", fee),
        max_instances=None if max_instances is None else checks.count("max_instances", max_instances, least=FEWEST),
        accuracy=None if accuracy is None else checks.rate("accuracy", accuracy),
        level=_open_rate("level", level),
        currency=checks.currency(currency),
        seed=checks.count("seed", seed, least=0),
    )
    if features is None:
        votes = None if pilot is None else pilot_votes(pilot, classes)
        by_theory = TheoryOptions(
            epsilon=_epsilon(epsilon, options.target_accuracy),
            delta=_open_rate("delta", _DELTA if delta is None else delta),
            log_hypotheses=_log_size(hypotheses, log_hypotheses),
            classes=votes.classes if votes else _check_classes(classes),
        )
        advice = advise_by_theory(pilot, votes, options, by_theory)
    else:
        require_train_extra("A training plan from features")
        if pilot is not None:
            _refuse({"hard": hard}, "describes a crowd, and the pilot already does")
        estimator = "logistic" if estimator is None else estimator
        method = check_method(("auto" if pilot else "majority") if method is None else method)
        estimator_name = check_estimator(estimator)
        checked_overlaps = _check_overlaps(_OVERLAPS if overlaps is None else overlaps)
        hard_share = None if pilot else checks.rate("hard", 0 if hard is None else hard)
        if trials is not None:
            trials = checks.count("trials", trials, least=_FEWEST_TRIALS, most=_MOST_TRIALS)
        rows = read_features(
            features,
            truth=truth,
            ids=ids,
            numeric=isinstance(estimator, str),
            has_pilot=bool(pilot),
            header=features_header,
            task_column=pilot._origin.task_column if pilot else None,
        )
        instances = join(rows, pilot)
        if (found := instances.votes.classes) > MOST_CLASSES:
            raise InputError(f"A training plan takes at most {MOST_CLASSES:,} classes, and there are {found:,}.")
        votes = None if instances.pilot is None else pilot_votes(instances.pilot, None)
        by_trials = TrialOptions(
            method=method_name(method),
            estimator=estimator_name,
            overlaps=checked_overlaps,
            hard=hard_share,
            trials=trials or _usual_trials(instances.votes.tasks, has_target=budget is None),
        )
        advice = advise_by_trials(instances, votes, estimator, method, options, by_trials, progress or (lambda _: None))
    if progress:
        progress(1.0)
    return TrainingPlan(
        settings=asdict(advice.options) | asdict(advice.approach),
        best=advice.best,
        table=pl.DataFrame([asdict(split) for split in advice.splits], _SCHEMA),
        basis=advice.facts.basis,
        crowd_accuracy=advice.facts.accuracy,
        notices=advice.facts.notices,
        _advice=advice,
    )


def _usual_trials(instances: int, *, has_target: bool) -> int:
    """A point of luck can double the cost of a target. Few instances leave the most luck, and are quick to train on."""
    return _TRIALS_FOR_TARGET if has_target and instances <= _FEW_INSTANCES else _TRIALS


def _epsilon(epsilon: object, target_accuracy: float | None) -> float | None:
    if epsilon is not None:
        return _open_rate("epsilon", epsilon)
    # Rounded, since 1 - 0.9 falls short of 0.1.
    return None if target_accuracy is None else round(1 - target_accuracy, 15)


def _check_classes(classes: object) -> int:
    return checks.count("classes", 2 if classes is None else classes, least=2, most=MOST_CLASSES)


def _refuse(arguments: dict[str, object], reason: str) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise InputError(f"{given[0]} {reason}.")


def _open_rate(name: str, value: object) -> float:
    return checks.rate(name, value, zero=False, one=False)


def _check_overlaps(overlaps: object) -> tuple[int, ...]:
    given = list(overlaps) if isinstance(overlaps, Iterable) and not isinstance(overlaps, str) else [overlaps]
    if not given:
        raise InputError("overlaps must hold at least one number.")
    return tuple(sorted({checks.count("An overlap", overlap, most=MOST_OVERLAP) for overlap in given}))


def _log_size(hypotheses: float | None, log_hypotheses: float | None) -> float:
    if hypotheses is None and log_hypotheses is None:
        raise InputError(
            "Give features (--features) to try a model on, or the size of its hypothesis class "
            "(--hypotheses or --log-hypotheses) for a plan from theory."
        )
    theory.clean_sample_size(epsilon=0.5, hypotheses=hypotheses, log_hypotheses=log_hypotheses)  # It checks both.
    return float(log_hypotheses or 0) if hypotheses is None else math.log(hypotheses)
