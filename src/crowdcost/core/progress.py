"""Report how much of a long piece of work is done, as a share from 0 to 1."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float], None]


def between(progress: Progress, start: float, end: float) -> Progress:
    """For a part of the work that runs from the share `start` to the share `end`."""
    return lambda done: progress(start + done * (end - start))
