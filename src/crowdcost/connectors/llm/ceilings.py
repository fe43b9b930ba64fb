"""The most that a call can cost. The budget must cover it before the call starts."""

from crowdcost.connectors.llm.prices import Tariff
from crowdcost.connectors.llm.server import Attempt


class Ceilings:
    """A bill above its ceiling shows that the prices or the limits are wrong, so it raises those of later calls."""

    def __init__(self, tariff: Tariff) -> None:
        self._tariff, self._factor, self._floor = tariff, 1.0, 0.0

    def of(self, attempt: Attempt) -> float:
        return max(self._factor * self._by_tariff(attempt), self._floor)

    def learn(self, attempt: Attempt, cost: float) -> None:
        if ceiling := self._by_tariff(attempt):
            self._factor = max(self._factor, cost / ceiling)
        else:  # It was taken to be free.
            self._floor = max(self._floor, cost)

    def _by_tariff(self, attempt: Attempt) -> float:
        read = attempt.question.most_tokens
        return self._tariff.cost(read, attempt.room, cache_written=read)
