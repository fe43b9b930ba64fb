"""What a plan rests on: a crowd fitted to a pilot, the gold of priced sources, or an accuracy that the user expects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from crowdcost.core.labels import UNKNOWN, Labels, Votes
from crowdcost.core.progress import Progress, between
from crowdcost.core.questions import ONLY
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.planning.forecasting.scenario import Scenario, fit_scenario
from crowdcost.planning.terms import Terms
from crowdcost.specification.targets import Targets

_LABELS_AS_GOLD = 10  # In a guess at the classes' shares, all the labels together weigh as so many gold tasks.


@dataclass(frozen=True, eq=False)
class FittedPilot:
    """With one price for all labels: a simulated crowd for each question."""

    labels: Labels
    scenarios: Mapping[str, Scenario]

    @property
    def votes(self) -> dict[str, Votes]:
        return {name: scenario.pilot for name, scenario in self.scenarios.items()}

    @property
    def gold_tasks(self) -> dict[str, int]:
        return {name: scenario.fitted_gold for name, scenario in self.scenarios.items()}


@dataclass(frozen=True, eq=False)
class PricedPilot:
    """With a price for each source: each question's `gold_sample` of the real labels, all with the same rows."""

    labels: Labels
    votes: Mapping[str, Votes]

    @property
    def gold_tasks(self) -> dict[str, int]:
        return {name: gold.tasks for name, gold in self.votes.items()}


@dataclass(frozen=True)
class AssumedCrowd:
    """Before any pilot."""

    accuracy: float
    classes: int


Pilot: TypeAlias = FittedPilot | PricedPilot


def fit_scenarios(
    votes: Mapping[str, Votes], terms: Terms, progress: Progress = lambda done: None
) -> dict[str, Scenario]:
    return {
        name: fit_scenario(
            own,
            pool_size=terms.pool_size,
            labels_per_worker=terms.labels_per_worker,
            seed=terms.seed,
            progress=between(progress, place / len(votes), (place + 1) / len(votes)),
        )
        for place, (name, own) in enumerate(votes.items())
    }


def most_overlap(scenarios: Mapping[str, Scenario]) -> int | None:
    """The most labels that the pool can give a task. None if more workers can be hired."""
    return min((one.most_overlap for one in scenarios.values() if one.most_overlap), default=None)


def votes_by_question(labels: Labels) -> dict[str, Votes]:
    """With the same codes for workers in all. A question's own labels leave out the workers who never answered it."""
    workers, votes = labels._ids.workers, {}
    for name, own in labels._by_question.items():
        codes = find_ids(own._ids.workers, workers)
        votes[name] = replace(own._votes, worker=codes[own._votes.worker], workers=len(workers))
    return votes


def complete_votes(labels: Labels) -> dict[str, Votes]:
    """Only the labels and the gold that answer every question, so that all the questions have the same rows."""
    if not labels.questions:
        return {ONLY: labels._votes}
    votes = votes_by_question(labels)
    pairs = {name: own.task.astype(np.int64) * own.workers + own.worker for name, own in votes.items()}
    shared = reduce(np.intersect1d, pairs.values())
    lacks_gold = np.any([own.gold == UNKNOWN for own in votes.values()], axis=0)
    return {
        name: replace(own.keep_rows(np.isin(pairs[name], shared)), gold=np.where(lacks_gold, UNKNOWN, own.gold))
        for name, own in votes.items()
    }


def complete_like(labels: Labels, pilot: Mapping[str, Votes]) -> dict[str, Votes]:
    """`complete_votes`, with room for as many classes as each question has in `pilot`."""
    return {name: replace(votes, classes=pilot[name].classes) for name, votes in complete_votes(labels).items()}


def with_class_shares(targets: Targets, votes: Votes) -> Targets:
    """As the gold shows them, or where there is little, the labels."""
    used = np.bincount(votes.label, minlength=votes.classes) + 1
    seen = np.bincount(votes.gold[votes.gold != UNKNOWN], minlength=votes.classes) + _LABELS_AS_GOLD * used / used.sum()
    return replace(targets, class_shares=seen / seen.sum())
