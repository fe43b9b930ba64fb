"""How a job spends the rounds that it aims for."""

from dataclasses import dataclass

from crowdcost.policy.history import JobState

_LEAST_FOR_STAGES = 6  # The pilot, two rounds of labels, checks, further checks and the rest.
_LEAST_FOR_STEPS = 10  # With fewer, a round does more good for labels.


@dataclass(frozen=True)
class Rounds:
    aim: int
    used: int = 0  # Beyond those that the job's state shows.

    @property
    def in_stages(self) -> bool:
        """Whether the spot checks may have a second stage, which takes a round of its own."""
        return self.aim >= _LEAST_FOR_STAGES

    @property
    def in_steps(self) -> bool:
        """Whether the pilot may take two."""
        return self.aim >= _LEAST_FOR_STEPS

    def for_labels(self, state: JobState) -> int:
        """How many are left, this one included. The experts need one for each stage's checks, and one for the rest."""
        stages = 2 if self.in_stages else 1
        for_experts = 0 if state.expert is None else stages + 1
        return self.aim - self.used - state.rounds_used - for_experts


NO_ROUNDS = Rounds(0)  # For a fit after which no label is bought.
