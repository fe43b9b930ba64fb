"""Ask priced sources in turn, each about the tasks that are still in most doubt."""

import math
import shlex
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags
from crowdcost.core.phrases import joined, share
from crowdcost.policy.orders import Order, State
from crowdcost.policy.priced import PricedState
from crowdcost.policy.strategies.base import CrowdPolicy, Instruction

_ORDINALS = ("", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_FREE = 1e-30  # A price that still ranks a free source's tasks by their doubt.


@dataclass(frozen=True)
class Ask:
    """The least certain `share` of the job's tasks get a label from `source`: what `next --source` lists.

    From a pool, it is their label number `turn`.
    """

    source: str
    share: float
    turn: int = 1

    def order(self, state: State, depth: float = math.inf) -> Order | None:
        """Tasks that have the label already count towards the share. No task gets more than `depth` labels."""
        assert isinstance(state, PricedState)
        code = state.prices.names.index(self.source)
        asked = state.asked[code]
        room = round(self.share * int(state.offered.sum())) - int((asked[state.offered] >= self.turn).sum())
        task = np.flatnonzero(_can_take_more(state, depth) & (asked == self.turn - 1))
        if room <= 0 or not len(task):
            return None
        if room < len(task):
            task = task[np.argsort(-state.expected_loss()[task], kind="stable")[:room]]
        return Order(task, np.full_like(task, code))


@dataclass(frozen=True)
class Cascade(CrowdPolicy):
    """The first of `asks` is about every task."""

    asks: tuple[Ask, ...]

    @classmethod
    def of(cls, asks: list[Ask]) -> "Cascade":
        return cls(round(sum(ask.share for ask in asks), 6), tuple(asks))

    def order(self, state: State) -> Order | None:
        return next(filter(None, (ask.order(state) for ask in self.asks)), None)

    @property
    def clauses(self) -> list[str]:
        """They read after "Ask", and hold the sources' names."""
        first = list(takewhile(lambda ask: ask.share == 1, self.asks))
        depth = {ask.source: ask.turn for ask in first}
        names = joined([name if times == 1 else f"{name} {times} times" for name, times in depth.items()])
        clauses, reason = [f"{names} about everything"], f"where {names} is unsure" if len(first) == 1 else None
        for ask in self.asks[len(first) :]:
            again = " again" if ask.turn > 1 else ""
            clauses.append(f"{ask.source}{again} about the {share(ask.share)} {reason or 'still in doubt'}")
            reason = None
        return clauses

    @property
    def summary(self) -> str:
        return joined(self.clauses, serial=True)

    @property
    def steps(self) -> tuple[Instruction, ...]:
        steps = []
        for number, ask in enumerate(self.asks, 1):
            turn = f" from a {_ORDINALS[ask.turn - 1]} worker" if ask.turn > 1 else ""
            tasks = "every task" if ask.share == 1 else f"the least certain {share(ask.share)} of tasks"
            saving = "add them to {export}" if number > 1 else "save them as {export}, with the pilot's columns"
            flags = f"{{source_flag_{number}}} --share {share(ask.share)}"
            flags += f" --turn {ask.turn}" if ask.turn > 1 else ""
            files = "{job}" if number > 1 else "{start}"
            steps.append(
                Instruction(
                    f"Get the answers of {{source_{number}}}{turn} on {tasks}, and {saving}.",
                    f"crowdcost next {files}{{price_flags}} {flags} -o round.csv",
                )
            )
        return (
            Instruction("List the job's tasks in tasks.csv: a task column, and whatever the sources are shown."),
            *steps,
        )

    @property
    def variables(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        for number, ask in enumerate(self.asks, 1):
            flag = f"--source{'=' if ask.source.startswith('-') else ' '}{shlex.quote(ask.source)}"
            variables |= {f"source_{number}": ask.source, f"source_flag_{number}": flag}
        return variables

    @property
    def most_labels(self) -> int:
        return len(self.asks)


@dataclass(frozen=True)
class AskNext:
    """One more label for `size` tasks, each from the first of `asks` that it lacks: what `next --prices` lists.

    The most doubt for the price comes first. No task gets more than `depth` labels.
    """

    asks: tuple[Ask, ...]
    size: int
    depth: float

    def order(self, state: PricedState) -> Order | None:
        source = np.full(state.votes.tasks, UNKNOWN)
        for ask in reversed(self.asks):
            code = state.prices.names.index(ask.source)
            source[state.asked[code] < ask.turn] = code
        if not len(task := np.flatnonzero(_can_take_more(state, self.depth) & (source != UNKNOWN))):
            return None
        price_per_loss = (state.prices.price[source[task]] + _FREE) / state.expected_loss()[task]
        task = task[np.argsort(price_per_loss, kind="stable")[: self.size]]
        return Order(task, source[task])


def _can_take_more(state: State, depth: float) -> Flags:
    can_take: Flags = state.offered & (state.votes.pinned == UNKNOWN) & (state.votes.overlap < depth)
    return can_take
