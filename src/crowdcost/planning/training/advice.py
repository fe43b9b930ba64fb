"""The best split of a training budget: guaranteed by theory, or forecast by trials on the user's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels, Votes
from crowdcost.core.progress import Progress
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.methods import Method
from crowdcost.models.crowd.described import describe_crowd
from crowdcost.models.crowd.fitting import fit_crowd
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.training.guarantees import Guarantor, Premises, best_guarantee
from crowdcost.planning.training.instances import Instances
from crowdcost.planning.training.ladder import FEWEST
from crowdcost.planning.training.learners import suited_learner
from crowdcost.planning.training.search import Leeway, Search
from crowdcost.planning.training.splits import EXPERT, Prices, TrainTest
from crowdcost.planning.training.trials import MOST_TRAINED, Trials

_IDENTICAL_WORKERS = 30  # In a crowd that is described by its accuracy alone.


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """These and the next two hold the options of `plan_training` under their own names."""

    budget: float | None
    target_accuracy: float | None
    price: float
    instance_price: float
    expert_price: float | None
    fee: float
    max_instances: int | None
    accuracy: float | None
    level: float
    currency: str
    seed: int

    @property
    def prices(self) -> Prices:
        return Prices(self.price * (1 + self.fee), self.instance_price, self.expert_price, self.max_instances)


@dataclass(frozen=True, kw_only=True)
class TheoryOptions:
    epsilon: float | None  # None with a budget.
    delta: float
    log_hypotheses: float
    classes: int


@dataclass(frozen=True, kw_only=True)
class TrialOptions:
    """A result keeps these, so the estimator and the method are only named: a user's own may not pickle."""

    estimator: str
    overlaps: tuple[int, ...]
    method: str
    hard: float | None
    trials: int


@dataclass(frozen=True)
class TrainingFacts:
    """What a plan rests on. `pilot` is its `Labels.to_dict()`, and `accuracy` that of one crowd label."""

    basis: str
    classes: int
    accuracy: float
    pilot: Mapping[str, Any] | None = None
    # For a guarantee from a pilot.
    accuracy_span: tuple[float, float] | None = None
    at_low_end: TrainTest | None = None
    err_together: bool = False
    # For a forecast.
    instances: int = 0
    gold: int = 0
    real_overlap: float = 0.0
    largest: int = 0
    notices: tuple[str, ...] = ()
    leeway: Leeway | None = None  # For a target.


@dataclass(frozen=True, eq=False)
class TrainingAdvice:
    splits: Sequence[TrainTest]
    best: TrainTest | None
    facts: TrainingFacts
    options: TrainingOptions
    approach: TheoryOptions | TrialOptions


def advise_by_theory(
    pilot: Labels | None, votes: Votes | None, options: TrainingOptions, theory: TheoryOptions
) -> TrainingAdvice:
    """`votes` are the pilot's, with room for all the classes."""

    def plans(accuracy: float) -> tuple[list[TrainTest], TrainTest | None]:
        guarantor = Guarantor(Premises(accuracy, theory.classes, theory.delta, theory.log_hypotheses), options.prices)
        splits = guarantor.for_error(theory.epsilon) if theory.epsilon else guarantor.for_budget(options.budget or 0)
        return splits, best_guarantee(splits, cheapest=bool(theory.epsilon))

    if pilot is None or votes is None:
        facts = TrainingFacts("guarantee", theory.classes, options.accuracy or 0)
    else:
        crowd = fit_crowd(votes, options.seed)
        accuracies = crowd.accuracy() @ crowd.share
        tail = (1 - options.level) / 2
        low, high = np.quantile(accuracies, [tail, 1 - tail]).tolist()
        together = dependence(votes)
        facts = TrainingFacts(
            "guarantee",
            theory.classes,
            float(accuracies.mean()),
            pilot=pilot.to_dict(),
            accuracy_span=(low, high),
            at_low_end=plans(low)[1],
            err_together=bool(together and together.significant),
        )
    splits, best = plans(facts.accuracy)
    return TrainingAdvice(splits, best, facts, options, theory)


def advise_by_trials(
    instances: Instances,
    votes: Votes | None,
    estimator: Any,
    method: Method,
    options: TrainingOptions,
    trial: TrialOptions,
    progress: Progress,
) -> TrainingAdvice:
    """`votes` are those of the instances' pilot."""
    prices, classes, seed = options.prices, instances.votes.classes, options.seed
    overlaps = list(trial.overlaps) if prices.expert is None else [*trial.overlaps, EXPERT]
    most = _most_instances(options, overlaps)
    if votes is None:
        accuracy = options.accuracy or 0
        crowd = describe_crowd(
            accuracy=accuracy,
            classes=classes,
            workers=max(_IDENTICAL_WORKERS, *overlaps),
            spread=0,
            hard=trial.hard or 0,
            rng=Stream.DESCRIBED_CROWD.rng(seed),
        )
    else:
        crowd = fit_crowd(votes, seed)
        accuracy = float(np.mean(crowd.accuracy() @ crowd.share))
    learner, notices = suited_learner(estimator, instances.values, instances.numbers, instances.classes)
    trials = Trials(
        instances, learner, crowd, method=method, depth=max(overlaps), trials=trial.trials, most=most, seed=seed
    )
    unjudged = []
    if EXPERT in overlaps and trials.key.basis == "crowd":
        # Scored against the crowd's labels, a model taught by experts would lose for being right.
        overlaps.remove(EXPERT)
        unjudged.append(TrainTest("expert", EXPERT, note="needs gold to be judged"))
    search = Search(trials, prices, overlaps, options.level, progress)
    if options.budget is None:
        splits, best, leeway = search.for_target(options.target_accuracy or 0)
    else:
        (splits, best), leeway = search.for_budget(options.budget), None
    facts = TrainingFacts(
        trials.key.basis,
        classes,
        accuracy,
        pilot=instances.pilot.to_dict() if instances.pilot else None,
        instances=instances.votes.tasks,
        gold=int(np.count_nonzero(trials.key.gold != UNKNOWN)),
        real_overlap=float(instances.votes.overlap.mean()),
        largest=trials.largest,
        notices=(*instances.notices, *notices),
        leeway=leeway,
    )
    return TrainingAdvice([*splits, *unjudged], best, facts, options, replace(trial, trials=trials.count))


def _most_instances(options: TrainingOptions, overlaps: Sequence[int]) -> int:
    if options.budget is None:
        return options.max_instances or MOST_TRAINED
    most = max(options.prices.affordable(overlap, options.budget) for overlap in overlaps)
    if most < FEWEST:
        raise InputError(f"A budget of {options.budget:g} does not buy {FEWEST} labelled instances at these prices.")
    # One label each counts even if it is not listed, so that a split's trials do not depend on the list.
    return max(most, options.prices.affordable(1, options.budget))
