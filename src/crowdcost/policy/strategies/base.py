"""What a plan tells a strategy, and what it needs of a policy beyond its orders."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from crowdcost.core.labels import Floats, Votes
from crowdcost.models.crowd.model import Crowd
from crowdcost.models.crowd.pool import Pool
from crowdcost.policy.orders import Order, State


@dataclass(frozen=True)
class Instruction:
    """Something to do, and the shell command for it, if there is one."""

    action: str
    command: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanningContext:
    """The job for which policies are wanted."""

    pilot: Votes
    crowd: Crowd
    accuracy: Floats  # [version, worker]
    pool: Pool
    tasks: int
    max_overlap: int
    test_questions: int | None
    pass_mark: float | None


@dataclass(frozen=True)
class CrowdPolicy(ABC):
    """A way to buy crowd labels. Its steps hold the user's text only through `variables`."""

    overlap: float  # The mean number of labels per task. A guess will do: the plan prices what it really orders.

    @abstractmethod
    def order(self, state: State) -> Order | None: ...

    @property
    @abstractmethod
    def summary(self) -> str:
        """Reads after "Buy"."""

    @property
    @abstractmethod
    def steps(self) -> tuple[Instruction, ...]:
        """They may name `{experts}` and the variables of `job_step_variables` in report/text/plan_steps.py."""

    @property
    def variables(self) -> dict[str, str]:
        """Further names that its steps use."""
        return {}

    @property
    def most_labels(self) -> int:
        """For any one task."""
        return round(self.overlap)

    @property
    def effect(self) -> str | None:
        """What it does to the pool of workers, if anything."""
        return None

    def continues(self, other: "CrowdPolicy") -> bool:
        """Does it begin with all of `other`'s orders? Then one simulation serves both."""
        return False
