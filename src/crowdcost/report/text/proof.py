"""A job's targets and what it has proven of them, in words."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from crowdcost.core.phrases import as_given, counted, joined, plain_number
from crowdcost.core.questions import YES
from crowdcost.formats.faults import shown
from crowdcost.jobs.results.proof import Bound, Certificate, Count, Proof
from crowdcost.report.text.targets import bound, clause, heading, wrong

_Counted = TypeVar("_Counted", Bound, Count)
_MOST_NAMED = 5  # Questions, in one sentence.


def goal(job: Proof, settings: Mapping[str, Any]) -> str:
    """What follows "with": `at most 3% wrong`."""
    return _clauses(job.targets, lambda target: target.wanted, settings)


def claim(job: Proof, settings: Mapping[str, Any]) -> str:
    if (proof := job.certificate) is None:
        return "No source is the expert, so nothing is proven: the labels rest on a forecast that nobody has checked."
    if proof.declined == proof.tasks:
        return f"No task has a label: {reference(proof)} declined them all."
    if proof.by_expert == proof.tasks:
        return f"Every label came from {reference(proof)}."
    rest = proof.tasks - proof.by_expert
    if not job.certified and all(proof.unproven + count.missed + count.sample_missed >= rest for count in proof.counts):
        return f"Nothing is proven of the {counted(rest, 'task')} that {reference(proof)} did not label."
    if [(target.question, target.measure) for target in job.targets] == [(None, "error")]:
        by = f" by more than {counted(grades, 'grade')}" if (grades := _tolerance(None, settings)) else ""
        return (
            f"With {_confidence(proof)}, {bound(job.targets[0], proven(job.targets[0]))} of the labels "
            f"differ{by} from those that {reference(proof)} would give."
        )
    is_brief = len({target.question for target in job.targets}) > _MOST_NAMED  # The table has each one's bound.
    parts = _clauses(job.targets, lambda target: target.wanted if is_brief and target.met else proven(target), settings)
    return f"With {_confidence(proof)}, judged by the answers that {reference(proof)} would give, the job has {parts}."


def proven_so_far(job: Proof, settings: Mapping[str, Any]) -> str:
    if (proof := job.certificate) is None:
        return "No source is the expert, so nothing can be proven."
    if any(count.sample_size for count in proof.counts):
        return claim(job, settings)
    if not proof.accepted and not proof.by_expert:
        return "Nothing is proven yet."
    if all(count.missed >= proof.accepted for count in proof.counts):
        return f"Nothing is proven yet, beyond the {counted(proof.by_expert, 'answer')} from {reference(proof)}."
    parts = [
        f"{count.missed:,} are {errors(count, settings)} "
        f"({counted(count.spot_checks, 'spot check')} found {count.errors_found:,})"
        for count in proof.counts
    ]
    return (
        f"Proven so far, with {_confidence(proof)}: of {counted(proof.accepted, 'accepted label')}, at most "
        f"{joined(parts)}. {counted(proof.unproven, 'task')} still to settle."
    )


def reference(proof: Certificate) -> str:
    """A source that is a model may well be named experts."""
    return f"the model {proof.model}" if proof.model else proof.reference


def errors(count: Count, settings: Mapping[str, Any]) -> str:
    """What follows "labels that are"."""
    count, on = _placed(count, settings)
    if count.label is not None:
        return f"{'misses of' if count.measure == 'missed' else 'wrongly labelled'} {shown(count.label)}{on}"
    if count.cost is not None:
        return f"mistakes that cost up to {plain_number(count.cost)}{on}"
    return wrong(_tolerance(count.question, settings)) + on


def measure(target: Bound, settings: Mapping[str, Any]) -> str:
    target, on = _placed(target, settings)
    return heading(target, _tolerance(target.question, settings)) + on


def proven(target: Bound) -> float:
    """Rounded to the safe side, so that it stays true, but never past a target that is met."""
    assert target.proven is not None
    sign = 1 if target.label is None else -1
    safe = math.ceil(round(sign * target.proven * 1000, 9)) / 1000
    return abs(min(safe, sign * target.wanted) if target.met else safe)


def _clauses(targets: Sequence[Bound], value: Callable[[Bound], float], settings: Mapping[str, Any]) -> str:
    """Questions of which the same can be said share a clause."""
    questions: dict[str, list[str]] = {}
    for target, on in (_placed(target, settings) for target in targets):
        said = clause(target, value(target), _tolerance(target.question, settings))
        questions.setdefault(said, []).extend([shown(target.question)] * bool(on))
    asked = len(settings.get("questions") or ())

    def where(own: Sequence[str]) -> str:
        if len(own) == asked > _MOST_NAMED:
            return f"each of the {counted(asked, 'tag' if settings['tags'] else 'question')}"
        return "each of " * (len(own) > 1) + joined(own)

    return joined([f"{said} on {where(own)}" if own else said for said, own in questions.items()])


def _placed(one: _Counted, settings: Mapping[str, Any]) -> tuple[_Counted, str]:
    """And the words that say on which question. A tag's yes goes by the tag's own name."""
    if settings["tags"] and one.label == YES:
        return replace(one, label=one.question), ""
    return one, f" on {shown(one.question)}" if one.question else ""


def _tolerance(question: str | None, settings: Mapping[str, Any]) -> int:
    return int((settings["questions"][question] if question else settings).get("tolerance") or 0)


def _confidence(proof: Certificate) -> str:
    """In full: rounding would make 100% of 99.999%."""
    return f"{as_given(1 - proof.risk)} confidence"
