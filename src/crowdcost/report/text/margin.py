"""A job's margin in words: what it asks, what it needs, and what it leaves unproven."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowdcost.core.phrases import as_given, counted
from crowdcost.jobs.results.progress import Progress
from crowdcost.policy.defaults import MOST_TOP_UP, USUAL_MARGIN
from crowdcost.policy.measure.sizing import Aim
from crowdcost.proof.rates.tables import quantile
from crowdcost.report.text.rates import is_ready, points

_NEARLY_ALL = 0.9  # Of the tasks.
UNPROVEN = (
    "Single labels are unproven, since the job buys only what the rates need. Do not count the labels for a rate."
)


def goal(job: Progress, settings: Mapping[str, Any]) -> str:
    margin = settings["target_margin"] or USUAL_MARGIN
    return f"Measuring the rates of {counted(job.size, 'task')} to within {points(margin)}"


def reached(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    if job.basis is None or not settings["target_margin"]:
        return []
    if not is_ready(job):
        return ["Some rates are not known at all."]
    if not job.basis.margin:
        return ["Every rate is exact."]
    return [f"Every rate has a margin of at most {points(job.basis.margin)}, which is half of its interval."]


def unproven(job: Progress) -> list[str]:
    """Unless the experts have answered every task."""
    return [UNPROVEN] if not job.targets and job.basis and job.basis.margin else []


def beyond_quote(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    """A certificate's quote does not know what its spot checks will leave to do."""
    if job.certified and settings["group"] and not settings["target_margin"]:
        return ['The labels are proven already. To end with the rates as they are, set target_margin = "25%".']
    if not job.targets or job.certified or job.basis is None:
        return []
    if margin := settings["target_margin"]:
        return [f"Rates to within {points(margin)} may take more answers. Those are quoted once the labels are proven."]
    sentence = f"Narrowing the groups' rates to {points(USUAL_MARGIN)} may add up to {as_given(MOST_TOP_UP)} to that."
    return [sentence] * bool(settings["group"])


def needs_every_task(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    """Beside a quote or a pilot's price."""
    if not settings["target_margin"] or job.effort is None or (job.targets and not job.certified):
        return []
    by_price = job.pilot_price is not None and job.pilot_price >= _NEARLY_ALL * (job.experts_alone or float("inf"))
    by_count = job.effort.answered + (job.effort.more or 0) >= _NEARLY_ALL * job.size
    return [_too_narrow(settings["target_margin"])] if by_price or by_count else []


def most_needed(margin: float, risk: float, sizes: Sequence[int]) -> str:
    """Before any answer, for groups of these `sizes`."""
    aim = Aim(margin, quantile(risk))
    most = sum(map(aim.most_answers, sizes))
    sentence = f"Rates to within {points(margin)} take at most about {counted(most, 'answer')} from the experts."
    return f"{sentence} {_too_narrow(margin)}" if most >= _NEARLY_ALL * sum(sizes) else sentence


def held_up(job: Progress, folder: str) -> str:
    assert job.basis is not None
    return (
        f"{counted(job.basis.unanswered, 'drawn task')} got no answer from {job.basis.reference}. The intervals must "
        "allow for any answer to those, which puts the margin out of reach, so nothing more is bought. Bring their "
        f"answers in, or order them again (crowdcost revise {folder} --unanswered)."
    )


def _too_narrow(margin: float) -> str:
    return (
        f"With so few tasks to each rate, a margin of {points(margin)} needs an answer to nearly every task. To save "
        "answers, widen target_margin or merge groups."
    )
