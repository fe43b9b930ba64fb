"""Guess the experts' answers, in the same way for the tasks that they have answered and for the others.

The tasks are dealt into folds, and each fold is guessed by models that have seen none of its answers. A model that
knew them would err less on the sample than elsewhere, and so hide a part of its bias.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdcost.core.joint import Joint
from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets, Votes
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.holding_out import folds, without_answers
from crowdcost.models.aggregation.methods import cross_fitted
from crowdcost.models.blocks import tasks_per_block
from crowdcost.models.learner.guessing import Guesses
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.models.posterior.signals import ContentSignal, GroupSignal
from crowdcost.policy.certify.content import lesson_from_experts
from crowdcost.policy.history import JobState
from crowdcost.proof.rates.design import Guess


@dataclass(frozen=True, eq=False)
class Guesser:
    """`learners` are by question and fold, and are None where the content has told nothing."""

    joint: Joint
    seed: int
    fold: Offsets  # [task]
    learners: list[list[Guesses | None]]

    @classmethod
    def without_content(cls, joint: Joint, tasks: int, seed: int) -> Self:
        # In the order of their ids, the tasks of one group may well take turns with those of another.
        fold = np.argmax(folds(tasks), axis=0)[Stream.RATES.rng(seed).permutation(tasks)]
        return cls(joint, seed, fold, [[None] * (fold.max() + 1) for _ in joint.sizes])

    @classmethod
    def of(cls, state: JobState) -> Self:
        plain, features = cls.without_content(state.error_kinds.joint, state.votes.tasks, state.seed), state.features
        if features is None:
            return plain
        rng, numbers = Stream.RATES.rng(state.seed, 1, len(state.orders)), np.unique(plain.fold)

        def learner(votes: Votes, number: int) -> Guesses | None:
            lesson = lesson_from_experts(state, features, without_answers(votes, plain.fold == number))
            return Guesses.learnt(features, lesson, rng)

        by_question = plain.joint.split(state.votes)
        return replace(plain, learners=[[learner(votes, number) for number in numbers] for votes in by_question])

    @property
    def reads_content(self) -> bool:
        return any(map(any, self.learners))

    def by_content(self, task: Offsets) -> Floats:
        """[task, class]: the learners' chances, less their mean in each fold. They are 0 where there is no learner."""
        joint = self.joint
        table = np.zeros((len(task), joint.width))
        for span, by_fold in zip(joint.spans, self.learners, strict=True):
            for number, learner in enumerate(by_fold):
                if learner and len(place := np.flatnonzero(self.fold[task] == number)):
                    chances = learner.chances(task[place])
                    table[place, span] = chances - chances.mean(axis=0)
        return table

    def guess(self, votes: Votes, source: Offsets, group: Offsets, is_framed: Flags) -> Guess:
        """For the tasks of the frame. `votes` has only labels that a task would have had, drawn or not."""
        joint, own = self.joint, len(is_framed)
        is_wanted = np.pad(is_framed, (0, votes.tasks - own))
        task = np.flatnonzero(is_wanted | (votes.expert != UNKNOWN))
        some = replace(votes, gold=np.full_like(votes.gold, UNKNOWN)).take_tasks(task)
        by_group = GroupSignal(np.pad(group, (0, votes.tasks - own), constant_values=UNKNOWN)[task])
        rng, guess = Stream.RATES.rng(self.seed, 2), Guess.none(own, joint)
        for question, asked in enumerate(joint.split(some)):
            prior = Posterior.prior(asked, cross_fitted(without_answers(asked)), source)
            for number, learner in enumerate(self.learners[question]):
                is_inside = self.fold[task] == number
                content = [ContentSignal({"experts": _among(learner, task)})] if learner else []
                posterior = replace(prior, signals=(*prior.signals, by_group, *content))
                posterior = posterior.fitted_to_experts(without_answers(asked, is_inside), rng)
                inside = np.flatnonzero(is_inside & is_wanted[task])
                for block in np.array_split(inside, len(inside) // tasks_per_block(asked.classes) + 1):
                    guess.set(question, task[block], posterior.probabilities(asked.take_tasks(block), block))
        return guess


def _among(learner: Guesses, task: Offsets) -> Callable[[Offsets], Floats]:
    """Its chances, by the places among these tasks."""
    return lambda place: learner.chances(task[place])
