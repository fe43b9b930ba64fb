"""What the tasks' content adds to a job's posterior. Two learners read it.

One learns from the experts, and one from the other sources' labels. Those are far more, but share their sources'
mistakes, and in one lesson they would drown the answers that show those mistakes.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.models.blocks import tasks_per_block
from crowdcost.models.learner.features import Features
from crowdcost.models.learner.guessing import BY_CHANCE, Guesses, Lesson, room_for
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.models.posterior.signals import ContentSignal
from crowdcost.policy.history import JobOrder, JobState

_LEAST_WEIGHT = 0.01  # A tied vote teaches nothing, but its task must still be held out like any other.


def with_content(state: JobState, votes: Votes, blind: Posterior, rng: Generator) -> Posterior:
    """`blind` is fitted to the `votes` of one question. It comes back as it is if the content tells nothing."""
    if (features := state.features) is None:
        return blind
    lessons = {"experts": _from_experts(state, features, votes), "labels": _from_labels(features, votes, blind, rng)}
    guesses = {name: own for name, lesson in lessons.items() if (own := Guesses.learnt(features, lesson, rng))}
    if not guesses:
        return blind
    signal = ContentSignal({name: own.chances for name, own in guesses.items()})
    return replace(blind, signals=(*blind.signals, signal)).fitted_to_experts(votes, rng)


def _from_experts(state: JobState, features: Features, votes: Votes) -> Lesson:
    """If there are too many, the latest stay, beside those that chance picked."""
    turn = _turns(state)
    task = np.flatnonzero((votes.expert != UNKNOWN) & features.has_content)
    task = task[np.lexsort((-turn[task], turn[task] != BY_CHANCE))][: room_for(votes.classes)]
    return Lesson(task, votes.expert[task], np.ones(len(task)), turn[task], votes.classes)


def _turns(state: JobState) -> Offsets:
    """[task]: as in `Lesson`. A pilot's learner is too weak for its doubts to count as a choice."""
    turn = np.full(state.votes.tasks, BY_CHANCE)
    for number, (order, answers) in enumerate(state.rounds, 1):
        if isinstance(order, JobOrder) and order.stage != "pilot":
            turn[answers.task[answers.source == state.expert]] = number
            turn[order.spot_checks] = BY_CHANCE
    return turn


def _from_labels(features: Features, votes: Votes, blind: Posterior, rng: Generator) -> Lesson:
    """Each task's likeliest class counts by its lead over the next."""
    has_labels: Flags = (votes.overlap > 0) & features.has_content
    task = np.sort(rng.permutation(np.flatnonzero(has_labels))[: room_for(votes.classes)])
    label: Codes = np.empty(len(task), np.int32)
    lead: Floats = np.empty(len(task))
    size = tasks_per_block(votes.classes)
    for first in range(0, len(task), size):
        block = slice(first, first + size)
        belief = blind.probabilities(votes.take_tasks(task[block]), task[block])
        second, best = np.partition(belief, -2, axis=1)[:, -2:].T
        label[block], lead[block] = belief.argmax(axis=1), best - second
    return Lesson(task, label, np.maximum(lead, _LEAST_WEIGHT), np.full(len(task), BY_CHANCE), votes.classes)
