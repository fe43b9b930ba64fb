"""How the expected loss on a task would go, were it to get every label that can be had.

A sample of the job's own tasks keeps its real labels. Each missing one is copied from a task that stood where this one
stands and did get that source's label (hot-deck imputation). So split votes stay as stubborn as they really are.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.core.sources import Source
from crowdcost.models.posterior.joint import JointPosterior
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.policy.certify.evidence import Evidence
from crowdcost.policy.certify.ranking import class_at, place_of
from crowdcost.policy.history import JobState

_MOST_DONORS = 1_000
_MOST_STEPS = 16
_TURN_DISCOUNT = 0.3  # A pool's later labels count as dearer, or a deep and cheap pool would crowd out all others.


@dataclass(frozen=True, eq=False)
class Route:
    """The order in which a task's labels are bought. Each step is a source's label number `turn`.

    The first `free` steps cost too little to be worth a decision, so every task takes them.
    """

    source: Offsets
    turn: Offsets
    free: int = 0

    @classmethod
    def of(cls, sources: Mapping[int, Source], free: int = 0) -> "Route":
        """The cheapest first. `sources` are by their codes."""
        steps = sorted(
            (source.price * (1 + _TURN_DISCOUNT * turn), turn, code)
            for code, source in sources.items()
            for turn in range(min(source.max_overlap, _MOST_STEPS))
        )
        turn, source = np.array([step[1:] for step in steps[:_MOST_STEPS]], np.int64).reshape(-1, 2).T
        return cls(source, turn, free)

    def places(self, sources: int) -> Floats:
        """When each source is first asked: 0 if it is free, and infinity if never."""
        places = np.full(sources, np.inf)
        places[self.source[self.turn == 0]] = np.maximum(np.flatnonzero(self.turn == 0) + 1 - self.free, 0)
        return places

    def wanted(self, state: JobState, task: Offsets) -> Flags:
        """[step, task]: can still be bought."""
        asked, delivered = state.asked[:, task][self.source], state.delivered[:, task][self.source]
        wanted: Flags = (asked <= self.turn[:, None]) & (asked == delivered)
        return wanted

    def position(self, wanted: Flags) -> Offsets:
        """Each task's first step that can still be bought, or the number of steps."""
        position: Offsets = (wanted.cumsum(axis=0) == 0).sum(axis=0)
        return position


@dataclass(frozen=True, eq=False)
class Paths:
    """A column per sampled task. Each stands for `weight` of the undecided tasks, from its `position` on."""

    belief: tuple[Floats, ...]  # [question][steps taken, path, class]
    has_labels: Flags  # [steps taken, path]
    is_on_sale: Flags  # [step, path]
    price: Floats  # [step, path]
    position: Offsets
    weight: Floats
    free: int  # As in the route.
    existing: Codes  # [path]: the only label that it can be accepted with, or `UNKNOWN`.


def look_ahead(
    state: JobState,
    evidence: Evidence,
    posterior: JointPosterior,
    route: Route,
    is_undecided: Flags,
    rng: Generator,
    size: int,
) -> Paths:
    """The questions share their random numbers, so that a path is one task, and a fresh one copies a whole answer."""
    paths = [
        _for_question(state, replace(evidence, votes=votes), own, route, is_undecided, deepcopy(rng), size)
        for own, votes in zip(posterior.questions, posterior.joint.split(evidence.votes), strict=True)
    ]
    return replace(paths[0], belief=tuple(own.belief[0] for own in paths))


def _for_question(
    state: JobState,
    evidence: Evidence,
    posterior: Posterior,
    route: Route,
    is_undecided: Flags,
    rng: Generator,
    size: int,
) -> Paths:
    drawn, weight = _sample(evidence, state.own_tasks, is_undecided, size, rng)
    task = _with_stand_ins(state, evidence, route.source[: route.free], drawn, rng)
    is_stand_in = task != drawn
    wanted = route.wanted(state, task)
    position, steps = route.position(wanted), len(route.source)
    real = evidence.votes.take_tasks(task)
    is_donor = evidence.is_current[real.worker] & _is_first(task)[real.task]
    step = _steps_of(real, evidence.source, route, len(state.sources))
    # A label that is not on the route counts only for the undecided task that has it: no step must get the credit.
    is_own = ((weight > 0) & ~is_stand_in)[real.task]
    shown_from = np.where(step < steps, np.minimum(step + 1, position[real.task]), np.where(is_own, 0, steps + 1))

    is_on_sale, believed = wanted.copy(), np.empty((steps + 1, len(task), real.classes))
    is_labelled = np.empty(believed.shape[:2], bool)
    is_past = step < position[real.task]
    is_on_sale[step[is_past], real.task[is_past]] = True
    price = is_on_sale * state.prices[route.source, None]
    shown, donors = real.keep_rows(shown_from == 0), [np.empty((3, 0)) for _ in state.sources]
    for taken in range(steps + 1):
        believed[taken] = belief = posterior.probabilities(shown, task)
        is_labelled[taken] = has_labels = posterior.has_evidence(shown)
        if taken == steps:
            break
        standing = np.where(has_labels, 2 * belief.argmax(axis=1) + 1 - belief.max(axis=1), -2)
        new = np.flatnonzero(is_donor & (step == taken))
        place = place_of(belief[real.task[new]], real.label[new])
        place = np.where(has_labels[real.task[new]], place, real.label[new])
        source = route.source[taken]
        donors[source] = np.hstack((donors[source], [standing[real.task[new]], place, new]))
        rows = np.flatnonzero(shown_from == taken + 1)
        takers = np.flatnonzero(wanted[taken]) if donors[source].size else rows[:0]
        place, given = _nearest(donors[source], standing[takers], rng)
        copied = np.where(has_labels[takers], class_at(belief, takers, place * has_labels[takers]), place)
        label = np.concatenate((real.label[rows], copied.astype(np.int32)))
        both = np.concatenate((rows, given))
        confidence = None if real.confidence is None else real.confidence[both]
        labelled: Offsets = np.concatenate((real.task[rows], takers), dtype=np.int64)
        shown = shown.with_labels(labelled, real.worker[both], label, confidence)
    existing = state.or_existing(np.full_like(state.votes.expert, UNKNOWN))[drawn]
    return Paths((believed,), is_labelled, is_on_sale, price, position * ~is_stand_in, weight, route.free, existing)


def _sample(evidence: Evidence, tasks: int, is_undecided: Flags, size: int, rng: Generator) -> tuple[Offsets, Floats]:
    """Random ones of the job's own `tasks`, several times each in a small job, and the pilot's, as donors of labels."""
    drawn = rng.permutation(tasks)[:size]
    if not is_undecided[drawn].any():
        drawn = np.concatenate((drawn, np.flatnonzero(is_undecided)[:size]))
    drawn = np.tile(drawn, max(1, size // tasks))
    in_pilot = evidence.in_pilot
    in_pilot[drawn] = False
    pilot = rng.permutation(np.flatnonzero(in_pilot))[:_MOST_DONORS]
    weight = np.concatenate((is_undecided[drawn], np.zeros(len(pilot))))
    return np.concatenate((drawn, pilot)), weight * is_undecided.sum() / max(weight.sum(), 1)


def _with_stand_ins(state: JobState, evidence: Evidence, free: Offsets, task: Offsets, rng: Generator) -> Offsets:
    """A pilot task in the place of each that has no labels, if the `free` sources are asked about all.

    It shows how those err together, and with no decision among them, nothing can be overfitted to so few tasks.
    """
    whole = np.flatnonzero(state.asked[free].all(axis=0) & evidence.in_pilot) if len(free) else task[:0]
    whole = whole[(whole < state.own_tasks) | (evidence.votes.gold[whole] != UNKNOWN)]  # The rest may be hard ones.
    is_bare = evidence.votes.overlap[task] == 0
    return np.where(is_bare, np.resize(rng.permutation(whole), len(task)), task) if len(whole) else task


def _is_first(task: Offsets) -> Flags:
    is_first = np.zeros(len(task), bool)
    is_first[np.unique(task, return_index=True)[1]] = True
    return is_first


def _steps_of(votes: Votes, source: Offsets, route: Route, sources: int) -> Offsets:
    """The step of each label, or the number of steps for one that is not on the route."""
    table = np.full((sources, _MOST_STEPS + 1), len(route.source))
    table[route.source, route.turn] = np.arange(len(route.source))
    return table[source[votes.worker], np.minimum(votes.turn_in(source), _MOST_STEPS)]


def _nearest(donors: Floats, standing: Floats, rng: Generator) -> tuple[Offsets, Offsets]:
    """For each standing, a random one of the nearest donors: the place of its label among the classes, and its row.

    A standing is the leading class and the expected loss in one number. It is below zero for a task with no label.
    """
    keys, place, row = donors[:, np.argsort(donors[0], kind="stable")]
    first, last = np.searchsorted(keys, standing), np.searchsorted(keys, standing, "right")
    reach = np.sqrt(len(keys)) / 2
    fresh, is_fresh = np.searchsorted(keys, 0), standing < 0
    floor, ceiling = np.where(is_fresh, 0, fresh), np.where(is_fresh, fresh, len(keys))
    floor, ceiling = np.where(floor < ceiling, floor, 0), np.where(floor < ceiling, ceiling, len(keys))
    low, high = np.maximum(first - reach, floor), np.minimum(last + reach, ceiling)
    pick = np.minimum(low + (high - low) * rng.random(len(standing)), len(keys) - 1).astype(np.int64)
    return place[pick].astype(np.int64), row[pick].astype(np.int64)
