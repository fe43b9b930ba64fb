"""Who sells labels, and at what price."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Self

import numpy as np

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Floats, Offsets, Votes

MOST_JOB_SOURCES = 20  # The experts included.
MOST_JOB_TASKS = 2_000_000
_LONGEST_NAME = 60  # Characters. A source's name goes into file names.


@dataclass(frozen=True)
class Source:
    """One judge, a pool of workers, or the experts.

    Attributes:
        name: What orders and answers call it.
        price: What one label costs, fees included.
        max_overlap: The most labels that it can give one task, each from a worker new to that task.
        expert: Its answers are the reference: they replace all other labels.
        can_block: You can keep single workers out of this pool, so a job may ask you to.
        time_price: For experts whose `price` is 0, such as yourself: what their time for one answer is worth. The job
            spares them as if it had to pay that, but nothing is spent, and the budget does not count it.
    """

    name: str
    _: KW_ONLY
    price: float
    max_overlap: int = 1
    expert: bool = False
    can_block: bool = False
    time_price: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or self.name != self.name.strip():
            raise InputError(f"A source's name must be text with no outer spaces, not {self.name!r}.")
        of = f"of the source {self.name!r}"
        object.__setattr__(self, "price", checks.price(f"The price {of}", self.price))
        object.__setattr__(self, "max_overlap", checks.count(f"The max_overlap {of}", self.max_overlap))
        for flag in ("expert", "can_block"):
            checks.flag(f"{flag} {of}", getattr(self, flag))
        object.__setattr__(self, "time_price", checks.price(f"The time_price {of}", self.time_price))
        if self.time_price and (self.price or not self.expert):
            raise InputError(f"Leave out the time_price {of}. It is only for experts whose price is 0.")

    @classmethod
    def _named(cls, name: str, keys: object) -> Self:
        """With its other fields from the attributes of `keys` that have their names."""
        return cls(name, **{field.name: getattr(keys, field.name) for field in fields(cls) if field.kw_only})

    @property
    def is_pool(self) -> bool:
        """Can one task get several of its labels?"""
        return self.max_overlap > 1 and not self.expert


# For purchases that are counted in labels, and priced later or not at all.
UNPRICED = (Source("crowd", price=0), Source("expert", price=0, expert=True))


@dataclass(frozen=True, eq=False)
class PriceList:
    """The sources of some labels, each of which can be asked by name: one worker, or a pool."""

    names: tuple[str, ...]
    price: Floats  # [source]
    source: Offsets  # [worker]
    absent: tuple[str, ...] = ()  # Priced, but with no labels.

    def by_name(self) -> dict[str, float]:
        return dict(zip(self.names, self.price.tolist(), strict=True))

    def with_experts(self, expert_price: float = 0.0, fee: float = 0.0) -> tuple[Source, ...]:
        own = (Source(name, price=price * (1 + fee)) for name, price in self.by_name().items())
        return *own, Source("expert", price=expert_price, expert=True)

    def for_job(self, pilot: Votes, max_overlap: int, fee: float) -> tuple[Source, ...]:
        """Without the experts. Only the `pilot` shows how many labels a pool can give one task."""
        depth = np.ones(len(self.names), np.int64)
        np.maximum.at(depth, self.source[pilot.worker], pilot.turn_in(self.source) + 1)
        return tuple(
            Source(name, price=with_fee(price, fee), max_overlap=min(most, max_overlap))
            for (name, price), most in zip(self.by_name().items(), depth.tolist(), strict=True)
        )


def with_fee(price: float, fee: float) -> float:
    """Without the stray last digits of a product, since it is written into a job's settings."""
    return float(f"{price * (1 + fee):.12g}")


def name_for_files(text: str, taken: Iterable[str]) -> str:
    """A name for a job's source: like `text`, fit for a file, and in no case of letters one that is `taken`."""
    stem = re.sub(r"[^\w.-]+", "-", text)[:_LONGEST_NAME].strip(".-") or "source"
    name, count, in_use = stem, 1, {other.lower() for other in taken}
    while name.lower() in in_use:
        count += 1
        name = f"{stem}-{count}"
    return name


def bill(sources: Iterable[Source], labels: Iterable[float]) -> float:
    """What these numbers of labels cost, from each source in turn."""
    return round(sum(source.price * count for source, count in zip(sources, labels, strict=True)), 8)
