"""The table of methods, and the way to run one on integer arrays."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from crowdcost import checks
from crowdcost.aggregation.dawid_skene import DawidSkene
from crowdcost.aggregation.decisions import Decisions, decide
from crowdcost.aggregation.em import Model, fit, total_in_memory
from crowdcost.aggregation.majority import Majority
from crowdcost.aggregation.one_coin import OneCoin, Weighted
from crowdcost.labels import Votes


class Aggregator(Protocol):
    """A user's own method, in the shape of crowd-kit's."""

    def fit_predict(self, data: Any, /) -> Any: ...


Method: TypeAlias = str | Aggregator

# Name: the model before its first pass, from the numbers of workers and classes.
_STARTS: dict[str, Callable[[int, int], Model]] = {
    "auto": OneCoin.start,
    "majority": Majority.start,
    "weighted": Weighted.start,
    "one-coin": OneCoin.start,
    "dawid-skene": DawidSkene.start,
}
METHODS = tuple(_STARTS)


def check_method(method: object) -> Method:
    """A user's `method` argument, or an `InputError`."""
    return checks.choice("method", method, METHODS)


def method_name(method: Method) -> str:
    return method if isinstance(method, str) else type(method).__name__


def fitted(votes: Votes, method: Method) -> Model:
    return fit(_STARTS[method_name(method)](votes.workers, votes.classes), total_in_memory(votes))


def combine(votes: Votes, method: Method, *, seed: int = 0) -> Decisions:
    """The labels and confidence that `crowdcost.aggregate` gives, apart from which class wins a tie."""
    return decide(fitted(votes, method), votes, seed)
