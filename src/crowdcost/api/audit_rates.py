"""An audit's rates: the judges' labels are the guesses, and the audit's answers are the sample."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from crowdcost.api.audit_inputs import AuditInputs, QuestionInput
from crowdcost.core.errors import InputError
from crowdcost.core.joint import Joint
from crowdcost.core.labels import UNKNOWN, Labels, Offsets, Votes
from crowdcost.core.phrases import counted
from crowdcost.core.sources import MOST_JOB_SOURCES
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.faults import listed
from crowdcost.models.posterior.scales import confidence_ranks
from crowdcost.proof.audit.audited import AuditedLabels
from crowdcost.proof.audit.scoring import AuditScore
from crowdcost.proof.audit.strata import strata_of
from crowdcost.proof.rates.drawing import taken_sample
from crowdcost.proof.rates.findings import Measured, measured
from crowdcost.proof.rates.groups import Groups
from crowdcost.proof.rates.tables import Measurement, ratings
from crowdcost.proof.reference import Reference
from crowdcost.specification.questionnaire import MOST_CLASSES, Questionnaire


def audit_rates(scores: Mapping[str, AuditScore], inputs: AuditInputs, level: float) -> Measured:
    """Each question has a sample of its own, as its answers may be blank where another's are not."""
    found = [_measurement(name, score, inputs, 1 - level) for name, score in scores.items()]
    return measured([replace(one, questions=len(found)) for one in found], "the experts")


def _measurement(name: str, score: AuditScore, inputs: AuditInputs, risk: float) -> Measurement:
    # The models take a second to import, which an audit with no rates should not cost.
    from crowdcost.policy.measure.guessing import Guesser

    job, targets = score.job, score.options.targets
    if not 2 <= len(job.classes) <= MOST_CLASSES:
        raise InputError(f"Rates take from 2 to {MOST_CLASSES:,} classes, not {len(job.classes):,}. State them all.")
    asked, groups = Questionnaire({name: job.classes}, inputs.are_tags), groups_of(inputs.groups, job.frame.tasks)
    votes, source = _votes(inputs.questions[name], job)
    guesser = Guesser.without_content(Joint((len(job.classes),)), votes.tasks, score.options.seed)
    guess = guesser.guess(votes, source, groups.code, np.ones(votes.tasks, bool))
    stratum = np.where(job.frame.settled, 0, strata_of(targets, job.label) + 1)
    order = inputs.questions[name].order
    return Measurement(
        design=taken_sample(job.asked | job.frame.settled, stratum, groups, guess),
        reference=Reference.unrevised(job.truth, job.blank),
        groups=groups,
        asked=asked,
        grades=ratings(asked, {name: replace(targets, order=tuple(order) if targets.tolerance else ())}),
        risk=risk,
    )


def groups_of(table: pl.DataFrame | None, tasks: pl.Series) -> Groups:
    everyone = np.ones(len(tasks), bool)
    if table is None:
        return Groups.of(everyone)
    place = find_ids(tasks, table["task"])
    if len(lacking := tasks.filter(place == UNKNOWN)):
        raise InputError(
            f"The table of tasks lacks {counted(len(lacking), 'labelled task')}, so they have no group: "
            f"{listed(lacking, 3)}."
        )
    return Groups.of(everyone, *table.drop("task")[place])


def _votes(question: QuestionInput, job: AuditedLabels) -> tuple[Votes, Offsets]:
    """In the audit's own codes, and each worker's source. Few workers are judges, who each get their own weight."""
    if isinstance(raw := question.labels, Labels):
        votes = raw._votes.take_tasks(find_ids(job.frame.tasks, raw._ids.tasks).astype(np.int64))
        votes = replace(votes, label=find_ids(raw._ids.classes, job.classes).astype(np.int32)[votes.label])
    else:
        has_one = job.label != UNKNOWN
        starts, confidence = np.pad(has_one.cumsum(), (1, 0)), job.confidence
        votes = Votes(starts, np.zeros(has_one.sum(), np.int32), job.label[has_one], job.answer, job.answer, 1, 0)
        votes = replace(votes, confidence=None if confidence is None else confidence[has_one])
    source = np.arange(votes.workers) * (votes.workers <= MOST_JOB_SOURCES)
    ranks = None if votes.confidence is None else confidence_ranks(votes.confidence, source[votes.worker])
    return replace(votes, expert=job.answer, classes=len(job.classes), confidence=ranks), source
