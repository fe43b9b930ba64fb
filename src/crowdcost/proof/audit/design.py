"""From how often experts differ with a sample's labels to the job's error, when they can be wrong too.

An expert errs on the share `e` of tasks, whether or not the label is wrong. With a true error `p`, they then differ
with `e + p (1 - e - e c)` of the labels, where `c` is the chance that their mistake is the label's own. Each end of an
interval takes the `c` that is worst for it. Experts' mistakes vary even in a census, so the job counts as endless.
"""

from dataclasses import dataclass

from crowdcost.proof.audit.random_sample import error_interval, pass_chance, passing_errors, sample_size, unspent

_DIGITS = 14  # So that a job with just as many errors as its target allows meets it.


@dataclass(frozen=True)
class AuditDesign:
    """The sample is from the `tasks` that experts have not `settled`. An `endless` job goes on as these tasks began."""

    tasks: int
    level: float
    expert_error: float = 0.0
    settled: int = 0
    endless: bool = False

    @property
    def floor(self) -> float:
        """The job's error if only the experts' own labels are wrong."""
        return self.expert_error * self.settled / self.tasks

    @property
    def ceiling(self) -> float:
        """If all the other labels are wrong too. No sample is needed for a target that allows this."""
        return self.error(1, 0)

    def size(self, target: float, expected: float, most: int) -> int:
        """Of a first sample."""
        limit, likely = self._differing(target, 1), self._differing(expected, 0)
        return sample_size(self._population, limit, likely, self.level, most, spare=True)

    def pass_mark(self, size: int, target: float) -> int:
        return passing_errors(size, self._population, self._differing(target, 1), self.level)

    def power(self, size: int, target: float, expected: float) -> float:
        return pass_chance(size, self._population, self._differing(target, 1), self._differing(expected, 0), self.level)

    def spare(self, size: int, target: float) -> tuple[float, float]:
        """The risk that a first sample leaves to top-ups, at the low end and at the high end."""
        if not self.floor <= target < self.ceiling:
            return ((1 - self.level) / 2,) * 2
        low, high = (unspent(size, self._population, self._differing(target, c), self.level)[c] for c in (0, 1))
        return low, high

    def error(self, differing: float, same_mistake: float) -> float:
        e = self.expert_error
        own = min(1.0, max(0.0, (differing - e) / (1 - e - e * same_mistake)))
        return round(self.floor + own * self._open / self.tasks, _DIGITS) if self.settled else own

    def interval(
        self, wrong: int, size: int, blank: int = 0, levels: tuple[float, float] | None = None
    ) -> tuple[float, float]:
        """Experts tend to skip the hard tasks, so a `blank` row may hide either outcome. `levels` are by end."""
        low, high = (
            self.error(error_interval(wrong + end * blank, size + blank, self._population, level)[end], end)
            for end, level in enumerate(levels or (self.level, self.level))
        )
        return low, high

    @property
    def _open(self) -> int:
        return self.tasks - self.settled

    @property
    def _population(self) -> int | None:
        return None if self.endless or self.expert_error else self._open

    def _differing(self, error: float, same_mistake: float) -> float:
        e = self.expert_error
        own = min(1.0, max(0.0, error - self.floor) * (self.tasks / self._open))
        return e + own * (1 - e - e * same_mistake)
