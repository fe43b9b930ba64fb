"""What the tasks' content adds to a job's posterior. Two learners read it.

One learns from the experts, and one from the other sources' labels. Those are far more, but share their sources'
mistakes, and in one lesson they would drown the answers that show those mistakes.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.models.aggregation.holding_out import without_answers
from crowdcost.models.blocks import tasks_per_block
from crowdcost.models.learner.features import Features
from crowdcost.models.learner.guessing import BY_CHANCE, Guesses, Lesson, room_for
from crowdcost.models.posterior.joint import JointPosterior
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.models.posterior.signals import ContentSignal
from crowdcost.policy.history import FEW_ERRORS, JobOrder, JobState, Learnt

_TASKS_FOR_WORTH = 2_000
_LEAST_ERROR = 1e-6  # Keeps its logarithm finite.
_LABEL_WEIGHT = 0.25  # Of an expert's answer. A fit that follows noisy labels as closely learns their noise.
_LEAST_WEIGHT = 0.01  # A tied vote teaches nothing, but its task must still be held out like any other.


def without_learners_picks(state: JobState, votes: Votes) -> Votes:
    """For a model that sees only labels. The learner picks labels that look wrong, an unfair test of a source."""
    return without_answers(votes, learners_picks(state) & (votes.gold == UNKNOWN))


def learners_picks(state: JobState) -> Flags:
    """[task]: it went to the experts while the content had a say, in this job or an earlier one."""
    is_picked = state.inherited.is_picked.copy() if state.inherited else np.zeros(state.votes.tasks, bool)
    for order in state.orders:
        if order.learnt:
            is_picked[order.task[order.source == state.expert]] = True
    return is_picked


def with_content(state: JobState, votes: Votes, blind: Posterior, rng: Generator) -> Posterior:
    """`blind` knows only the labels for one question. It comes back as it is if the content tells nothing."""
    if (features := state.features) is None:
        return blind
    lessons = {
        "experts": lesson_from_experts(state, features, votes),
        "labels": _from_labels(features, votes, blind, rng),
    }
    guesses = {name: own for name, lesson in lessons.items() if (own := Guesses.learnt(features, lesson, rng))}
    if not guesses:
        return blind
    signal = ContentSignal({name: own.chances for name, own in guesses.items()})
    return replace(blind, signals=(*blind.signals, signal)).fitted_to_experts(votes, rng)


def worth_of_content(state: JobState, votes: Votes, blind: JointPosterior, seeing: JointPosterior) -> Learnt | None:
    """Among the tasks that have labels, if any have and the others can get some."""
    if not seeing.reads_content:
        return None
    has_labels = state.offered & (votes.overlap > 0)
    task = np.flatnonzero(has_labels if has_labels.any() and state.cheap_sources else state.offered)
    task = task[:: len(task) // _TASKS_FOR_WORTH + 1]
    some = votes.take_tasks(task)
    chance = seeing.likeliest(some, task)[1]
    # Without the content, all that is left for a task with no label is the commonest one.
    by_question = zip(seeing.questions, seeing.joint.split(some), strict=True)
    commonest = np.prod([one.probabilities(own, task).mean(axis=0).max() for one, own in by_question])
    blind_chance = np.where(some.overlap > 0, blind.likeliest(some, task)[1], commonest).mean()
    return Learnt(*np.clip([1 - chance.mean(), 1 - blind_chance], _LEAST_ERROR, 1 - _LEAST_ERROR).tolist())


def lesson_from_experts(state: JobState, features: Features, votes: Votes) -> Lesson:
    """If there are too many, the latest stay, beside those that chance picked."""
    turn = turns(state)
    task = np.flatnonzero((votes.expert != UNKNOWN) & features.has_content)
    task = task[np.lexsort((-turn[task], turn[task] != BY_CHANCE))][: room_for(votes.classes)]
    return Lesson(task, votes.expert[task], np.ones(len(task)), turn[task], votes.classes)


def turns(state: JobState) -> Offsets:
    """[task]: as in `Lesson`. A pilot's learner is too weak for its doubts to count as a choice."""
    turn = np.full(state.votes.tasks, BY_CHANCE)
    if state.inherited:  # The earlier jobs' turns come first.
        _, first = state.rounds[0]
        task = first.task[first.source == state.expert]
        turn[task] = state.inherited.turn[task]
    for number, (order, answers) in enumerate(state.rounds, turn.max() + 1):
        if isinstance(order, JobOrder) and order.stage != "pilot" and order.claim == FEW_ERRORS:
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
    weight = _LABEL_WEIGHT * np.maximum(lead, _LEAST_WEIGHT)
    return Lesson(task, label, weight, np.full(len(task), BY_CHANCE), votes.classes)
