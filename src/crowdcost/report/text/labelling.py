"""What the labelling page says of a job, to the people who answer. None of it tells which tasks are spot checks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from crowdcost.core.phrases import counted, money
from crowdcost.jobs.results.effort import Effort
from crowdcost.jobs.results.progress import Progress
from crowdcost.report.text import job as words
from crowdcost.report.text.effort import answers_left, duration

_Status = TypeVar("_Status", bound=Progress)


def addressed(job: _Status, who: str) -> _Status:
    """Its sentences then call the experts so, such as `you`."""
    certificate, basis = job.certificate, job.basis
    return replace(
        job,
        certificate=certificate and replace(certificate, reference=who),
        basis=basis and replace(basis, reference=who),
    )


def left(effort: Effort | None, still_open: int, seconds_each: float, *, is_first_round: bool) -> str:
    """Above a task. There is no `effort` for people who are not the experts."""
    this_round = f"{counted(still_open, 'more answer')}, {duration(still_open * seconds_each)}"
    if effort is None:
        return f"In this round: {this_round}"
    if effort.more is None:
        return f"To start with: {this_round}" if is_first_round else f"{this_round}, and then a forecast of the rest"
    return f"{answers_left(effort).capitalize()}, {duration(effort.more * seconds_each)}"


def question(job: Progress, settings: Mapping[str, Any], seconds_each: float | None, *, is_asked: bool) -> list[str]:
    """Before the job goes on. `seconds_each` is the pace of those who answer, if they are the experts."""
    sentences = words.offer(job, settings)
    has_money = job.approved is not None and job.quote is not None and job.quote.cost <= job.approved
    if is_asked and has_money and not job.vectors_price:
        sentences.insert(
            0, "The labels have more errors than was expected, so the job needs more answers than it said."
        )
    if seconds_each and job.quote and job.effort and job.effort.more and not job.vectors_price:
        pace = counted(seconds_each, "second")
        sentences.append(f"At {pace} an answer, expect {duration(job.effort.more * seconds_each)} of work.")
    return sentences


def before_change(job: Progress, settings: Mapping[str, Any]) -> str:
    assert job.quote is not None
    return f"Before your change, it was to {words.takes(job, job.quote, settings)}."


def ending(job: Progress, settings: Mapping[str, Any]) -> list[str]:
    if job.state != "done":
        return words.headline(job, settings)
    spent = [f"It cost {money(job.spent, settings['currency'])}."] if job.spent else []
    first, *rest = words.outcome(job, settings)
    return [first, *words.comparison(job, settings, "would have cost"), *spent, *rest, *words.cleaned(job)]
