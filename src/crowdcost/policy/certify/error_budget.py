"""How a job spends the errors that its targets allow: each kind weighs by how scarce its allowance is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.proof.error_kinds import ErrorKinds

_LEAST_WEIGHT = 1e-3
_MOST_GROUPS = 8
_NEARNESS = 0.3  # Of what `aggregate` gives it: a mistake risked for a nearer label has to be paid for in proof.


@dataclass(frozen=True, eq=False)
class ErrorBudget:
    error_kinds: ErrorKinds
    weight: Floats  # [kind]
    allowance: Floats  # [kind]: the errors that may still be accepted, with those that checks will find.
    check_rate: Floats  # [kind]
    barred: Flags  # [class]: no task can be accepted with it.
    decline_rate: float  # The share of tasks that the experts would decline. Any label is wrong on those.

    @classmethod
    def of(cls, error_kinds: ErrorKinds, decline_rate: float) -> Self:
        """Every error counts alike."""
        kinds, classes = error_kinds.exposed.shape
        barred = np.zeros(classes, bool)
        error_budget = cls(error_kinds, np.ones(kinds), np.full(kinds, np.inf), np.zeros(kinds), barred, decline_rate)
        return error_budget.weighed(error_budget.weight)

    def weighed(self, weight: Floats) -> Self:
        """Scaled so that the worst label loses 1, which keeps a task's expected loss below that."""
        weight = np.maximum(weight, _LEAST_WEIGHT * weight.max())
        return replace(self, weight=weight / sum(table.max() for table in self.error_kinds.loss(weight)))

    @cached_property
    def loss(self) -> tuple[Floats, ...]:
        """[question][true, given]. A label's loss is the sum over its questions."""
        return self.error_kinds.loss(self.weight, self.decline_rate)

    @cached_property
    def choice(self) -> tuple[Floats, ...]:
        """What picks a label: `loss`, and a tolerance's nearness at the weight of the errors that it counts."""
        tables = list(self.loss)
        for one in self.error_kinds.targets:
            if (nearness := one.target.nearness) is not None:
                own, part = one.charge > 0, _NEARNESS if one.target.measure == "error" else 1
                weight = (self.weight[own] / one.charge[own]).min()
                tables[one.question] = tables[one.question] + part * weight * nearness
        return tuple(tables)

    @property
    def total(self) -> float:
        """The expected loss that may still be accepted."""
        return float(self.weight @ self.allowance)

    @cached_property
    def _groups(self) -> tuple[Flags, list[Offsets]]:
        """Questions that would make too many groups are planned for as if any label could be any of their errors."""
        exposed, offsets = np.zeros((len(self.weight), 1), bool), []
        for span in self.error_kinds.joint.spans:
            patterns, group = np.unique(self.error_kinds.exposed[:, span], axis=1, return_inverse=True)
            if (groups := exposed.shape[1]) > 1 and groups * patterns.shape[1] > _MOST_GROUPS:
                patterns, group = patterns.max(axis=1, keepdims=True), 0 * group
            offsets.append(groups * group.ravel())
            exposed = (patterns[:, :, None] | exposed[:, None, :]).reshape(len(exposed), -1)
        return exposed, offsets

    def bars(self, label: Codes) -> Flags:
        """Whether each of these labels has a class that is `barred`."""
        joint = self.error_kinds.joint
        by_question = [self.barred[span][part] for span, part in zip(joint.spans, joint.parts(label), strict=True)]
        bars: Flags = np.any(by_question, axis=0) & (label != UNKNOWN)
        return bars

    def group(self, label: Codes) -> Offsets:
        """Labels that can be errors of the same kinds are a group, and are checked alike."""
        pairs = zip(self._groups[1], self.error_kinds.joint.parts(label), strict=True)
        group: Offsets = np.sum([offset[part] for offset, part in pairs], axis=0)
        return group

    @property
    def exposed(self) -> Flags:
        """[kind, group]"""
        return self._groups[0]

    def by_group(self, check_rate: Floats) -> Floats:
        """The chance of a spot check in each group, if the kinds have these rates."""
        rates: Floats = (self.exposed * check_rate[:, None]).max(axis=0)
        return rates
