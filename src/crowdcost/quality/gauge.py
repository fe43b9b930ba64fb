"""From how often experts differ with a sample's labels to the job's error, when they can be wrong too.

An expert errs on the share `e` of tasks, whether or not the label is wrong. With a true error `p`, they then differ
with `e + p (1 - e - e c)` of the labels, where `c` is the chance that their mistake is the label's own. Each end of an
interval takes the `c` that is worst for it. Experts' mistakes vary even in a census, so the job counts as endless.
"""

from dataclasses import dataclass

from crowdcost.buying.audit import error_interval, pass_chance, passing_errors, sample_size, unspent


@dataclass(frozen=True)
class Gauge:
    """`tasks` is the size of the job, or None for an endless one."""

    tasks: int | None
    level: float
    expert_error: float = 0.0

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
        low, high = (unspent(size, self._population, self._differing(target, c), self.level)[c] for c in (0, 1))
        return low, high

    def error(self, differing: float, same_mistake: float) -> float:
        e = self.expert_error
        return min(1.0, max(0.0, (differing - e) / (1 - e - e * same_mistake)))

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
    def _population(self) -> int | None:
        return None if self.expert_error else self.tasks

    def _differing(self, error: float, same_mistake: float) -> float:
        e = self.expert_error
        return e + error * (1 - e - e * same_mistake)
