"""The kinds of evidence about a task. To add one, write a `Signal` and list it in `SIGNALS`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets, Votes
from crowdcost.models.posterior.logit import ClassFeature, Feature, LabelFeature, Prior, TaskFeature, by_class

_FLOOR = 0.03  # Agreement past this says little more: crowds share their errors.
_LEAST_CHANCE = 1e-4  # Keeps a logarithm finite.
_MOST_CLASSES_FOR_TABLE = 20  # A weight for each pair of classes takes more answers than a job has.


class FittedMethod(Protocol):
    """A fitted method of aggregation."""

    def probabilities(self, votes: Votes) -> Floats: ...

    def voices(self, votes: Votes) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Observations:
    """What signals see of some tasks. The confidence in `votes` is a rank, from `Scales`.

    `task` says which of the tasks that the signals learnt from each one stands for, and is None for new tasks. A signal
    that learnt from a task's answer must leave that out when it speaks of the task, or it will be trusted too far.
    """

    votes: Votes
    task: Offsets | None
    source: Offsets  # [worker]
    methods: Sequence[FittedMethod]  # For each fold of those tasks, which are dealt out in turn: a fit without it.

    @cached_property
    def voice(self) -> Floats:
        """[row]: what each label counts for. Workers who copy one another share one voice."""
        voice = self.methods[0].voices(self.votes)
        return voice if len(voice) else np.ones(len(self.votes.label))

    @cached_property
    def counts(self) -> Floats:
        """[task, class]: the voices for each."""
        return by_class(self.votes, self.voice)

    @cached_property
    def voices_per_task(self) -> Floats:
        """At least 1, so that it can divide."""
        total: Floats = np.maximum(self.counts.sum(axis=1), 1)
        return total

    @cached_property
    def strength(self) -> Floats:
        """[row]: a label's voice, less among many, since a task's labels err together."""
        strength: Floats = self.voice / np.sqrt(self.voices_per_task)[self.votes.task]
        return strength


class Signal(ABC):
    """One kind of evidence. Known answers show how far to trust it, given all the others."""

    @classmethod
    def learnt(cls, votes: Votes) -> Self:
        """From the tasks at hand, with the known answers in `votes.expert`. Most signals have nothing to learn."""
        return cls()

    @abstractmethod
    def features(self, seen: Observations) -> dict[str, Feature]:
        """Each by a name that no other signal uses."""

    def speaks_of(self, votes: Votes) -> Flags:
        """[task]: whether it has any evidence. A task of which no signal speaks gets no label."""
        return votes.overlap > 0


class MethodSignal(Signal):
    """What the method of aggregation believes, by the workers' records on other tasks."""

    def features(self, seen: Observations) -> dict[str, Feature]:
        votes, folds = seen.votes, len(seen.methods)
        if seen.task is None:
            belief = seen.methods[0].probabilities(votes)
        else:
            belief = np.empty((votes.tasks, votes.classes))
            for fold, method in enumerate(seen.methods):
                if len(inside := np.flatnonzero(seen.task % folds == fold)):
                    belief[inside] = method.probabilities(votes.take_tasks(inside))
        belief[votes.overlap == 0] = 1 / votes.classes  # Only other signals can speak of those.
        return {
            "log of the method's belief": ClassFeature(Prior(0.6, 0.3), np.log(belief + _FLOOR / votes.classes)),
            "the method's belief": ClassFeature(Prior(0.0, 1.0), belief),
        }


class VoteSignal(Signal):
    """The plain votes: their number, who gave them, and which class a vote for another tends to mean."""

    def features(self, seen: Observations) -> dict[str, Feature]:
        votes = seen.votes
        features: dict[str, Feature] = {
            "log of votes": ClassFeature(Prior(0.2, 0.5), np.log1p(seen.counts)),
            "class": TaskFeature(Prior(0.0, 0.5), np.ones((votes.tasks, 1)), votes.classes),
        }
        if votes.classes <= _MOST_CLASSES_FOR_TABLE:
            shares = seen.counts / seen.voices_per_task[:, None]
            features["class by vote"] = TaskFeature(Prior(0.0, 0.5), shares, votes.classes)
        if seen.source.any():  # With one source, this would repeat the count of votes.
            features["source"] = LabelFeature(Prior(0.0, 0.7), seen.strength, votes, seen.source)
        return features


class ConfidenceSignal(Signal):
    """How sure each worker said they were. Sources share one meaning of that, and each may differ from it."""

    def features(self, seen: Observations) -> dict[str, Feature]:
        if seen.votes.confidence is None:
            return {}
        sureness = seen.strength * seen.votes.confidence
        return {
            "confidence": ClassFeature(Prior(0.0, 1.0), by_class(seen.votes, sureness)),
            "confidence by source": LabelFeature(Prior(0.0, 1.0), sureness, seen.votes, seen.source),
        }


@dataclass(frozen=True, eq=False)
class ContentSignal(Signal):
    """What learners make of the tasks' content. A job adds it to `SIGNALS` once that has proved to tell something.

    Labels repeat much of what the content says, so it has other weights beside them than alone.
    """

    learners: Mapping[str, Callable[[Offsets], Floats]]  # Each gives the chances of some tasks, by [task, class].

    def features(self, seen: Observations) -> dict[str, Feature]:
        assert seen.task is not None
        is_bare, features = (seen.votes.overlap == 0)[:, None], dict[str, Feature]()
        alone = len(self.learners) ** -0.5  # Two learners read the same words, so they are not independent.
        for name, chances in self.learners.items():
            belief = chances(seen.task)
            logs = np.log(belief + _LEAST_CHANCE / seen.votes.classes)
            features[f"{name}' learner, alone"] = ClassFeature(Prior(alone, 0.2), logs * is_bare)
            features[f"{name}' learner's belief, alone"] = ClassFeature(Prior(0.0, 1.0), belief * is_bare)
            features[f"{name}' learner, beside labels"] = ClassFeature(Prior(alone / 2, 0.7), logs * ~is_bare)
        return features

    def speaks_of(self, votes: Votes) -> Flags:
        return np.ones(votes.tasks, bool)


@dataclass(frozen=True, eq=False)
class GroupSignal(Signal):
    """Which group a task is in. A source may be lenient to one and strict with another. It is only for rates."""

    group: Offsets  # [task]: or `UNKNOWN`.

    def features(self, seen: Observations) -> dict[str, Feature]:
        assert seen.task is not None
        if (groups := self.group.max() + 1) < 2:
            return {}
        is_in = self.group[seen.task, None] == np.arange(groups)
        return {"group": TaskFeature(Prior(0.0, 0.5), is_in.astype(float), seen.votes.classes)}

    def speaks_of(self, votes: Votes) -> Flags:
        return np.ones(votes.tasks, bool)


SIGNALS: list[type[Signal]] = [MethodSignal, VoteSignal, ConfidenceSignal]
