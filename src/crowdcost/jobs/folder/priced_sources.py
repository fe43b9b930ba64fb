"""The sources of a new job whose pilot has a price for each, with the labels that each brings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from crowdcost.connectors.exports import answer_table
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.sources import PriceList, Source, name_for_files
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.faults import listed


@dataclass(frozen=True, eq=False)
class PricedSource:
    """Its name in the prices was `given_name`. It has labels from the `pilot`, and in a rehearsal `recorded` ones."""

    source: Source
    given_name: str
    pilot: pl.DataFrame
    recorded: pl.DataFrame | None

    @property
    def pilot_file(self) -> str:
        return f"pilot-{self.source.name}.csv"

    @property
    def recorded_file(self) -> str:
        return f"recorded-{self.source.name}.csv"


def labels_by_source(labels: Labels, prices: PriceList) -> dict[str, pl.DataFrame]:
    table = answer_table(labels)
    source = prices.source[find_ids(table["worker"], labels._ids.workers)]
    return {name: table.filter(source == code) for code, name in enumerate(prices.names)}


def priced_sources(
    sources: Sequence[Source],
    pilot: dict[str, pl.DataFrame],
    recorded: dict[str, pl.DataFrame] | None,
    taken: Sequence[str],
) -> list[PricedSource]:
    """The tables are from `labels_by_source`. The job's other sources have the names that are `taken`."""
    if recorded is not None and (absent := [source.name for source in sources if source.name not in recorded]):
        raise InputError(f"The recorded labels have none from {listed(absent)}. A rehearsal needs every source's.")
    found: list[PricedSource] = []
    for source in sources:
        name = name_for_files(source.name, [*taken, *(other.source.name for other in found)])
        at_hand, stock = pilot[source.name], None if recorded is None else recorded[source.name]
        if at_hand["worker"].n_unique() == 1 and (stock is None or stock["worker"].n_unique() == 1):
            # A judge's later answers name no worker, and then go by the source's name. So must these.
            as_source = pl.lit(name).alias("worker")
            at_hand, stock = at_hand.with_columns(as_source), None if stock is None else stock.with_columns(as_source)
        found.append(PricedSource(replace(source, name=name), source.name, at_hand, stock))
    return found
