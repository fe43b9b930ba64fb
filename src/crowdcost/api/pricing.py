"""Which prices a call goes by: one `price`, a list of `prices`, or the labels' own price column."""

from dataclasses import dataclass, replace

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels, Votes
from crowdcost.core.sources import PriceList
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.faults import listed
from crowdcost.formats.prices import column_prices, has_price_column, read_prices
from crowdcost.formats.tables.opening import Readable
from crowdcost.policy.source_model import LEAST_GOLD


@dataclass(frozen=True)
class Pricing:
    """At most one of `price` and `prices` is set."""

    price: float | None = None
    prices: PriceList | None = None
    notes: tuple[str, ...] = ()


def find_pricing(labels: Labels | None, price: float | None, prices: Readable | None, *, needed: bool) -> Pricing:
    """An argument wins over the column. A column that cannot be used is an error only where a price is `needed`."""
    if price is not None and prices is not None:
        raise InputError("Give one --price for all labels or --prices for each source, not both.")
    if prices is not None:
        if labels is None:
            raise InputError("--prices needs a pilot, to show what each source is worth. Before one, give --price.")
        found = read_prices(prices, labels)
        absent = f"Left out, with a price but no labels: {listed(found.absent)}."
        return Pricing(prices=found, notes=(absent,) if found.absent else ())
    if labels is None or not has_price_column(labels):
        if needed and price is None:
            raise InputError("Give what a label costs: one --price, or --prices with a price for each source.")
        return Pricing(price)
    if price is not None:
        return Pricing(price, notes=("The labels' price column was not used, since one price is given (--price).",))
    try:
        in_column = column_prices(labels)
    except InputError as error:
        if needed:
            raise InputError(f"{error} Or give --price or --prices.") from error
        return Pricing(notes=(f"The labels' price column was not used. {error}",))
    notes = ("Prices are from the labels' price column: the mean for each source.",)
    return Pricing(prices=in_column, notes=notes) if isinstance(in_column, PriceList) else Pricing(in_column)


def prices_by_question(prices: PriceList, labels: Labels) -> dict[str, PriceList]:
    """The same sources, under each question's own codes for the workers who answered it."""
    return {
        name: replace(prices, source=prices.source[find_ids(own._ids.workers, labels._ids.workers)])
        for name, own in labels._by_question.items()
    }


def require_gold(gold: Votes) -> Votes:
    if gold.tasks < LEAST_GOLD:
        raise InputError(
            f"Choosing among priced sources takes gold (--gold) for at least {LEAST_GOLD} labelled tasks, not "
            f"{gold.tasks}: sources that err together look as good as sources that are right. The answers of a model "
            "that you trust will do. To plan without gold, give one mean --price."
        )
    return gold


def refuse_with_prices(**options: object) -> None:
    """These describe a simulated crowd, or another way to combine or buy labels."""
    for name, value in options.items():
        if value is not None and (name, value) != ("method", "auto"):
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"{flag} does not go with a price for each source. Leave it out, or give one --price.")
