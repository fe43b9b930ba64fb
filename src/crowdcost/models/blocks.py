"""Go through a job a part at a time, since a table of every task's probabilities may not fit in memory."""

from collections.abc import Iterator

from crowdcost.core.labels import Votes

_CELLS_PER_BLOCK = 200_000


def tasks_per_block(classes: int) -> int:
    """How many tasks' probabilities to hold at a time."""
    return max(1, _CELLS_PER_BLOCK // max(1, classes))


def blocks(votes: Votes, size: int) -> Iterator[tuple[slice, Votes]]:
    """Runs of `size` tasks, which share the labels' memory."""
    if votes.tasks <= size:
        yield slice(0, votes.tasks), votes
        return
    for first in range(0, votes.tasks, size):
        tasks = slice(first, min(first + size, votes.tasks))
        starts = votes.starts[first : tasks.stop + 1]
        rows = slice(starts[0], starts[-1])
        worker, label = votes.worker[rows], votes.label[rows]
        known = votes.gold[tasks], votes.expert[tasks]
        confidence = None if votes.confidence is None else votes.confidence[rows]
        yield tasks, Votes(starts - starts[0], worker, label, *known, votes.workers, votes.classes, confidence)
