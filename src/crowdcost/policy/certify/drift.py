"""Notice when a source's labels become worse than its earlier ones.

Careless labels agree less with a task's earlier labels. Labels that are wrong all alike show only against the experts.
Where the learner sees through bad labels, the experts confirm only what was expected, so it is a yardstick too. Later
labels go to harder tasks, so every test compares labels at the same expected loss.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.models.posterior.joint import JointPosterior
from crowdcost.models.posterior.posterior import Predictions
from crowdcost.policy.certify.evidence import Evidence
from crowdcost.policy.history import Drift, Yardstick

# A drop must be large enough to matter, and too large for chance although every round is tried as its start.
_LEAST_DROP, _LEAST_Z = 0.1, 3.5
_LEAST_WORKER_Z = 2.0
_LABELS_PER_ROUND = 3_000


@dataclass(frozen=True, eq=False)
class _Test:
    """Some rows of the votes, in order. `situation` is [row, measure]: what else an `outcome` depends on."""

    against: Yardstick
    rows: Offsets
    outcome: Floats
    situation: Floats


def new_drifts(
    evidence: Evidence, posterior: JointPosterior, predictions: Predictions, known: tuple[Drift, ...], rng: Generator
) -> tuple[Drift, ...]:
    """In sources with no `known` one. Their workers are not named yet."""
    votes, found = evidence.votes, []
    checked = np.flatnonzero(votes.expert[votes.task] != UNKNOWN)
    is_right = votes.label[checked] == votes.expert[votes.task[checked]]
    tests = [
        _Test("expert", checked, is_right * 1.0, predictions.support[checked, None]),
        _agreement(evidence, posterior, rng),
    ]
    if posterior.reads_content:
        tests.append(_agreement_with_learner(evidence, posterior, rng))
    for source in sorted(set(evidence.source.tolist()) - {drift.source for drift in known}):
        drops = [drop for test in tests for drop in _drops(evidence, source, test)]
        if drops:
            found.append(max(drops, key=lambda drop: drop[0])[1])
    return tuple(found)


def with_workers(drift: Drift, evidence: Evidence, predictions: Predictions) -> Drift:
    """Name those who fall clearly short since, unless they clearly beat the rest. The most errors added come first."""
    votes = evidence.votes
    known = votes.expert[votes.task]
    right = np.where(known == UNKNOWN, predictions.support, known == votes.label)
    is_own, is_late = evidence.source[votes.worker] == drift.source, evidence.round >= drift.round
    worker, late, before = votes.worker[is_own & is_late], right[is_own & is_late], right[is_own & ~is_late].mean()
    labels, excess = np.bincount(worker), np.bincount(worker, before - late)
    noise = _LEAST_WORKER_Z * np.sqrt(labels * late.var() + 1)
    is_short = (excess >= _LEAST_DROP * labels) & (excess > noise)
    named = np.flatnonzero(is_short & (np.bincount(worker, late - late.mean()) < noise / 4))
    return replace(drift, workers=tuple(named[np.argsort(-excess[named], kind="stable")].tolist()))


def _agreement(evidence: Evidence, posterior: JointPosterior, rng: Generator) -> _Test:
    """Whether a pool's labels agree with the class that led before them, for a sample from each round.

    A source's first label is left out: how far it agrees depends on which other sources came before it.
    """
    votes, turn = evidence.votes, evidence.votes.turn
    rows = _sample(evidence, votes.turn_in(evidence.source) > 0, rng)
    task = votes.task[rows].astype(np.int64)
    whole = votes.take_tasks(task)
    earlier = whole.keep_rows(whole.turn < turn[rows][whole.task])
    leader, lead = posterior.likeliest(earlier, task)
    backing = np.bincount(earlier.task, earlier.label == leader[earlier.task], len(rows))
    situation = np.column_stack((lead, backing / turn[rows], 1 / turn[rows]))
    return _Test("labels", rows, (leader == votes.label[rows]) * 1.0, situation)


def _agreement_with_learner(evidence: Evidence, posterior: JointPosterior, rng: Generator) -> _Test:
    """Whether a task's first label agrees with its content. Those from before the job may be for other tasks."""
    votes = evidence.votes
    rows = _sample(evidence, (votes.turn == 0) & (evidence.round > 0), rng)
    task = votes.task[rows].astype(np.int64)
    whole = votes.take_tasks(task)
    leader, lead = posterior.likeliest(whole.keep_rows(np.zeros(len(whole.label), bool)), task)
    return _Test("learner", rows, (leader == votes.label[rows]) * 1.0, lead[:, None])


def _sample(evidence: Evidence, among: Flags, rng: Generator) -> Offsets:
    """Of these rows, some from each round."""
    share = _LABELS_PER_ROUND / np.maximum(np.bincount(evidence.round, among), 1)
    return np.flatnonzero(among & (rng.random(len(among)) < share[evidence.round]))


def _drops(evidence: Evidence, source: int, test: _Test) -> list[tuple[float, Drift]]:
    """Each round from which the outcomes fall clearly below the earlier rounds' regression, with its z-score."""
    is_own = evidence.source[evidence.votes.worker[test.rows]] == source
    rows, outcome, situation = test.rows[is_own], test.outcome[is_own], test.situation[is_own]
    rounds, task, found = evidence.round[rows], evidence.votes.task[rows], []
    design = np.column_stack((np.ones(len(rows)), situation))
    for start in np.unique(rounds)[1:].tolist():
        if start < evidence.pilot_rounds:
            continue
        early, late = rounds < start, rounds >= start
        # The expected outcome of the late labels is a weighted sum of the early ones, by least squares.
        fit = np.linalg.solve(design[early].T @ design[early] + 1e-6 * np.eye(design.shape[1]), design[early].T)
        weight, line = design[late].mean(axis=0) @ fit, fit @ outcome[early]
        before, after = float(np.clip(weight @ outcome[early], 0, 1)), float(outcome[late].mean())
        variance = _variance(task[early], weight, (outcome - design @ line)[early])
        variance += _variance(task[late], np.full(late.sum(), 1 / late.sum()), outcome[late] - after)
        if before - after >= _LEAST_DROP and (z := (before - after) / variance**0.5) > _LEAST_Z:
            found.append((z, Drift(source, start, test.against, before, after, ())))
    return found


def _variance(task: Codes, weight: Floats, residual: Floats) -> float:
    """Of a weighted sum. A task's labels err together, and one imagined surprise guards against a lucky few."""
    opens = np.flatnonzero(np.diff(task, prepend=-1))
    surprise = np.abs(np.add.reduceat(weight, opens)).max()
    return float((np.add.reduceat(weight * residual, opens) ** 2).sum() + surprise**2)
