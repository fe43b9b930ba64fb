"""What is left for experts who are not paid, in their own units: answers and minutes."""

from crowdcost.core.phrases import counted
from crowdcost.jobs.results.effort import Effort

_MINUTE = 60  # Seconds.
_MOST_MINUTES = 90  # Longer times are told in hours.


def answers_left(effort: Effort) -> str:
    """`about 140 more answers`."""
    assert effort.more is not None
    if effort.low == effort.high:
        return counted(effort.more, "more answer")
    return f"about {counted(_roughly(effort.more, effort), 'more answer')}"


def answers_interval(effort: Effort) -> str:
    """` (90-210)`, or nothing if the number is certain."""
    if effort.low is None or effort.high is None or effort.low == effort.high:
        return ""
    return f" ({_roughly(effort.low, effort):,}-{_roughly(effort.high, effort):,})"


def duration(seconds: float) -> str:
    minutes = round(seconds / _MINUTE)
    if minutes < 1:
        return "under a minute"
    if minutes <= _MOST_MINUTES:
        return counted(minutes, "minute")
    return counted(float(f"{minutes / _MINUTE:.2g}"), "hour")


def _roughly(count: int, effort: Effort) -> int:
    """A forecast has no third digit."""
    return min(round(float(f"{count:.2g}")), effort.unanswered)
