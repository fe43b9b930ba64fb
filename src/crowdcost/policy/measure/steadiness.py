"""Notice a source that labelled the frame in another way than the pilot: it has changed, or has left tasks out.

The pilot's tasks are all drawn. If their guesses were of another kind than the rest, their errors would correct the
wrong bias.
"""

import numpy as np
from scipy.special import chdtrc

from crowdcost.core.labels import UNKNOWN
from crowdcost.policy.certify.evidence import Evidence
from crowdcost.policy.history import JobState
from crowdcost.proof.rates.groups import Groups

_NO_ACCIDENT = 0.0005  # A chance, for each class and each of two tests.


def is_steady(state: JobState, evidence: Evidence, groups: Groups, source: int) -> bool:
    """Whether each class, and no label, is as common among its first labels for the pilot as for the frame's others."""
    pilot, later = (
        np.unique(np.concatenate([[], *(one.task[one.source == source] for one in state.orders if one.stage == stage)]))
        for stage in ("pilot", "labels")
    )
    if not len(pilot) or not len(later):
        return True
    votes, task = evidence.votes, np.union1d(pilot, later).astype(np.int64)
    is_first = (evidence.source[votes.worker] == source) & (votes.turn_in(evidence.source) == 0)
    label = np.full(votes.tasks, UNKNOWN, np.int32)
    label[votes.task[is_first]] = votes.label[is_first]
    joint = state.error_kinds.joint
    for part, classes in zip(joint.parts(label[task]), joint.sizes, strict=True):
        every, in_pilot = np.zeros((2, len(groups.names), classes + 1))  # The last place is that of `UNKNOWN`.
        np.add.at(every, (groups.code[task], part), 1)
        np.add.at(in_pilot, (groups.code[task], part), np.isin(task, pilot))
        tasks, drawn = np.maximum(every.sum(axis=1, keepdims=True), 1), in_pilot.sum(axis=1, keepdims=True)
        share = every / tasks
        surplus = in_pilot - drawn * share
        variance = drawn * share * (1 - share) * (1 - drawn / tasks)
        # A change may be alike in all groups, or favour some over others. Each 1 is for rare classes.
        together = surplus.sum(axis=0) ** 2 / (variance.sum(axis=0) + 1)
        apart = (surplus**2 / (variance + 1)).sum(axis=0)
        if min(chdtrc(1, together).min(), chdtrc(len(groups.names), apart).min()) < _NO_ACCIDENT:
            return False
    return True
