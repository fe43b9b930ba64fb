"""For training a model: label again, or label more?"""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdcost import theory
from crowdcost.api.pilot import MOST_CLASSES, MOST_OVERLAP, pilot_votes
from crowdcost.api.result import Result, require_labels
from crowdcost.api.terms import check_currency
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels
from crowdcost.core.progress import Progress
from crowdcost.core.streams import Stream
from crowdcost.formats.features.libsvm import require_train_extra
from crowdcost.formats.features.reading import Features, read_features
from crowdcost.formats.output.writing import PathLike
from crowdcost.models.aggregation.methods import Method, check_method, method_name
from crowdcost.models.crowd.described import describe_crowd
from crowdcost.models.crowd.fitting import fit_crowd
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.training.guarantees import Guarantor, Premises, best_guarantee
from crowdcost.planning.training.instances import join
from crowdcost.planning.training.learners import Learner, check_estimator
from crowdcost.planning.training.search import FEWEST, Search
from crowdcost.planning.training.splits import EXPERT, Prices, Split
from crowdcost.planning.training.trials import MOST_TRAINED, Trials
from crowdcost.report.text import train as train_text
from crowdcost.report.view import View

_OVERLAPS = (1, 2, 3, 5, 7, 9, 11, 15)
_MOST_TRIALS = 1_000
_IDENTICAL_WORKERS = 30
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

    best: Split | None
    table: pl.DataFrame
    basis: str
    crowd_accuracy: float
    notices: tuple[str, ...] = ()
    _facts: train_text.TrainingFacts

    def report(self, path: PathLike) -> None:
        """Write the plan as one web page that works offline. The name of `path` ends in `.html`."""
        from crowdcost.report.pages.page import check_page, write_page
        from crowdcost.report.pages.train import train_page

        check_page(path)
        write_page(path, train_page(self._view(), self._splits(), self.best, self._facts, self.settings))

    def _view(self) -> View:
        return train_text.view(self._splits(), self.best, self._facts, self.settings)

    def _splits(self) -> list[Split]:
        return [Split(**row) for row in self.table.to_dicts()]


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
        truth: The true labels: a column of `features`, a table of task and label, or a value for each row.
        ids: The task of each row: a column of `features`, or a value for each row. Default: a column such as `task`.
        features_header: Whether the first row of a file of features names its columns, if the content does not tell.
        estimator: A scikit-learn classifier or pipeline, or "logistic" (the default), "tree", "pruned-tree", "forest",
            "boosting" or "neighbours".
        overlaps: The labels per instance to try. Default: 1, 2, 3, 5, 7, 9, 11 and 15.
        method: How an instance's labels are combined. Default: "auto" with a pilot, else "majority".
        hard: Without a pilot: the share of instances on which workers err together. Default 0.
        trials: How often each split is bought, trained and tested. Default 30.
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
    settings: dict[str, Any] = {
        "budget": None if budget is None else checks.amount("budget", budget, zero=False),
        "target_accuracy": None if target_accuracy is None else _open_rate("target_accuracy", target_accuracy),
        "price": checks.price("price", price, zero=False),
        "instance_price": checks.price("instance_price", instance_price, zero=True),
        "expert_price": None if expert_price is None else checks.price("expert_price", expert_price, zero=False),
        "fee": checks.rate("fee", fee),
        "max_instances": None if max_instances is None else checks.count("max_instances", max_instances, least=FEWEST),
        "accuracy": None if accuracy is None else checks.rate("accuracy", accuracy),
        "level": _open_rate("level", level),
        "currency": check_currency(currency),
        "seed": checks.count("seed", seed, least=0),
    }
    if features is None:
        target = settings["target_accuracy"]
        settings |= {
            "epsilon": _open_rate("epsilon", epsilon) if epsilon is not None else target and round(1 - target, 15),
            "delta": _open_rate("delta", 0.05 if delta is None else delta),
            "log_hypotheses": _log_size(hypotheses, log_hypotheses),
        }
        plan = _from_theory(pilot, classes, settings)
    else:
        require_train_extra("A training plan from features")
        if pilot is not None:
            _refuse({"hard": hard}, "describes a crowd, and the pilot already does")
        estimator = "logistic" if estimator is None else estimator
        method = check_method(("auto" if pilot else "majority") if method is None else method)
        settings |= {
            "estimator": check_estimator(estimator),
            "overlaps": _check_overlaps(_OVERLAPS if overlaps is None else overlaps),
            "method": method_name(method),
            "hard": None if pilot else checks.rate("hard", 0 if hard is None else hard),
            "trials": checks.count("trials", 30 if trials is None else trials, least=10, most=_MOST_TRIALS),
        }
        rows = read_features(
            features,
            truth=truth,
            ids=ids,
            numeric=isinstance(estimator, str),
            has_pilot=bool(pilot),
            header=features_header,
        )
        plan = _from_data(rows, pilot, estimator, method, settings, progress or (lambda _: None))
    if progress:
        progress(1.0)
    return plan


def _from_theory(pilot: Labels | None, classes: int | None, settings: dict[str, Any]) -> TrainingPlan:
    prices, epsilon = _prices(settings), settings["epsilon"]

    def plans(accuracy: float, classes: int) -> tuple[list[Split], Split | None]:
        guarantor = Guarantor(Premises(accuracy, classes, settings["delta"], settings["log_hypotheses"]), prices)
        splits = guarantor.for_error(epsilon) if epsilon else guarantor.for_budget(settings["budget"])
        return splits, best_guarantee(splits, cheapest=bool(epsilon))

    if pilot is None:
        classes = checks.count("classes", 2 if classes is None else classes, least=2, most=MOST_CLASSES)
        facts = train_text.TrainingFacts("guarantee", classes, settings["accuracy"])
    else:
        votes = pilot_votes(pilot, classes)
        crowd = fit_crowd(votes, settings["seed"])
        accuracies, tail = crowd.accuracy() @ crowd.share, (1 - settings["level"]) / 2
        low, high = np.quantile(accuracies, [tail, 1 - tail]).tolist()
        together = dependence(votes)
        facts = train_text.TrainingFacts(
            "guarantee",
            votes.classes,
            float(accuracies.mean()),
            pilot=pilot.to_dict(),
            accuracy_span=(low, high),
            at_low_end=plans(low, votes.classes)[1],
            err_together=bool(together and together.significant),
        )
    return _plan(*plans(facts.accuracy, facts.classes), facts, settings | {"classes": facts.classes})


def _from_data(
    features: Features,
    pilot: Labels | None,
    estimator: Any,
    method: Method,
    settings: dict[str, Any],
    progress: Progress,
) -> TrainingPlan:
    instances, prices, budget, seed = join(features, pilot), _prices(settings), settings["budget"], settings["seed"]
    classes, overlaps = instances.votes.classes, [*settings["overlaps"], *([] if prices.expert is None else [EXPERT])]
    if classes > MOST_CLASSES:
        raise InputError(f"A training plan takes at most {MOST_CLASSES:,} classes, and there are {classes:,}.")
    most = prices.supply or MOST_TRAINED
    if budget is not None and (most := max(prices.affordable(overlap, budget) for overlap in overlaps)) < FEWEST:
        raise InputError(f"A budget of {budget:g} does not buy {FEWEST} labelled instances at these prices.")
    if instances.pilot is None:
        crowd = describe_crowd(
            accuracy=settings["accuracy"],
            classes=classes,
            workers=max(_IDENTICAL_WORKERS, *overlaps),
            spread=0,
            hard=settings["hard"],
            rng=Stream.DESCRIBED_CROWD.rng(seed),
        )
    else:
        crowd = fit_crowd(pilot_votes(instances.pilot, None), seed)
    learner = Learner(estimator, instances.values, instances.classes)
    trials = Trials(
        instances, learner, crowd, method=method, depth=max(overlaps), trials=settings["trials"], most=most, seed=seed
    )
    # Scored against the crowd's labels, a model taught by experts would lose for being right.
    declined = [Split("expert", EXPERT, note="needs gold to be judged")] * (
        EXPERT in overlaps and trials.key.basis == "crowd"
    )
    search = Search(trials, prices, settings["overlaps"] if declined else overlaps, settings["level"], progress)
    splits, best = search.for_target(settings["target_accuracy"]) if budget is None else search.for_budget(budget)
    facts = train_text.TrainingFacts(
        trials.key.basis,
        classes,
        settings["accuracy"] if pilot is None else float(np.mean(crowd.accuracy() @ crowd.share)),
        pilot=instances.pilot.to_dict() if instances.pilot else None,
        instances=instances.votes.tasks,
        gold=int(np.count_nonzero(trials.key.gold != UNKNOWN)),
        real_overlap=float(instances.votes.overlap.mean()),
        largest=trials.largest,
        notices=instances.notices,
    )
    return _plan(splits + declined, best, facts, settings | {"trials": trials.count})


def _plan(
    splits: list[Split], best: Split | None, facts: train_text.TrainingFacts, settings: dict[str, Any]
) -> TrainingPlan:
    return TrainingPlan(
        settings=settings,
        best=best,
        table=pl.DataFrame([asdict(split) for split in splits], _SCHEMA),
        basis=facts.basis,
        crowd_accuracy=facts.accuracy,
        notices=facts.notices,
        _facts=facts,
    )


def _prices(settings: dict[str, Any]) -> Prices:
    label = settings["price"] * (1 + settings["fee"])
    return Prices(label, settings["instance_price"], settings["expert_price"], settings["max_instances"])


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
