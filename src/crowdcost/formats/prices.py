"""What each worker's label costs: a mapping, or a table of worker and price with an optional source."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.sources import PriceList
from crowdcost.formats.cleaning.numbers import CURRENCY, amounts_in
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.columns import candidates
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.rows import Place, refuse_rows
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.tables.table import RawTable

MOST_SOURCES = 40


def read_prices(given: Readable, labels: Labels) -> PriceList:
    """A worker is a source of their own, unless the table, or else the labels' `source` column, names a priced one."""
    if isinstance(given, Mapping):
        return _price_list(_from_mapping(given), {}, labels)
    table = open_table(given, DEFAULTS, "The frame of prices")
    rows = _rows(table.texts_of(_columns(table)))
    return _price_list(*_from_rows(rows, table.place, are_labels=bool(candidates(table.columns, "label"))), labels)


def has_price_column(labels: Labels) -> bool:
    return any("price" in load().columns for load in labels._origin.selling)


def column_prices(labels: Labels) -> PriceList | float:
    """Each source's mean in the labels' own `price` column, or the one price of all labels."""
    rows = _rows(pl.concat([load() for load in labels._origin.selling], how="diagonal"))
    rows = rows.filter(pl.col("worker").is_in(as_text(labels._ids.workers).implode()))
    varies = pl.col("amount").drop_nulls().n_unique() > 1
    by_source, by_task = (rows.select(varies.over(group).any()).item() for group in ("source", "task"))
    if by_source and not by_task:
        raise InputError("The price column follows the task and not the worker, so it may not be what a label costs.")
    price, pool = _from_rows(rows, lambda _: "The price column", are_labels=True)
    if len(amounts := set(price.values())) == 1 and (len(price) == 1 or rows["source"].equals(rows["worker"])):
        return amounts.pop()
    return _price_list(price, pool, labels)


def _price_list(price: dict[str, float], pool: dict[str, str], labels: Labels) -> PriceList:
    workers = as_text(labels._ids.workers).to_list()
    if unlisted := {worker for worker in workers if worker not in pool and worker not in price}:
        pool = pool | _pools_in(labels, unlisted, set(price))
    sources = [pool.get(worker, worker) for worker in workers]
    names, absent = sorted(set(sources)), sorted(price.keys() - set(sources))
    if unpriced := [name for name in names if name not in price]:
        others = f" They name {listed(absent)}, which the labels do not." if absent else ""
        raise InputError(f"The prices leave out {listed(unpriced)}. Price every worker, or their source.{others}")
    if len(names) > MOST_SOURCES:
        raise InputError(
            f"The prices are of {len(names):,} sources, and the limit is {MOST_SOURCES}. "
            "Workers who cannot be asked by name form a pool: give them one name in a source column."
        )
    code = {name: number for number, name in enumerate(names)}
    amounts, source = np.array([price[name] for name in names]), np.array([code[name] for name in sources])
    return PriceList(tuple(names), amounts, source, tuple(absent))


def _from_mapping(given: Mapping[object, object]) -> dict[str, float]:
    price: dict[str, float] = {}
    for key, value in given.items():
        if (name := _names(pl.Series([key]))[0]) is None or name in price:
            raise InputError(f"prices has {key!r} {'twice' if name else 'for a name'}. Name each worker once.")
        price[name] = checks.price(f"The price of {shown(name)}", value)
    return price


def _rows(texts: pl.DataFrame) -> pl.DataFrame:
    """The rows that are not empty, each with its number, a source and an amount."""
    rows = pl.DataFrame([_names(column) for column in texts]).with_row_index("row")
    rows = rows.with_columns(pl.lit(None, pl.String).alias(role) for role in ("worker", "source") if role not in rows)
    rows = rows.filter(pl.any_horizontal(pl.col("worker", "source", "price").is_not_null()))
    # A later export may lack the column that gave a worker's source.
    known = pl.when(pl.col("worker").is_not_null()).then(pl.col("source").drop_nulls().first().over("worker"))
    return rows.with_columns(source=pl.coalesce("source", known, "worker"), amount=amounts_in(rows["price"]))


def _from_rows(rows: pl.DataFrame, place: Place, *, are_labels: bool) -> tuple[dict[str, float], dict[str, str]]:
    """The price of each source, and the source of each worker. A table of labels gives each source's mean."""
    refuse = partial(refuse_rows, rows, place)
    refuse(pl.col("source").is_null(), "the price {price} has no worker.")
    is_unread = pl.col("price").is_not_null() & pl.col("amount").is_null()
    refuse(is_unread, "{price} is not a price. Write a plain number of 0 or more for one label, such as 0.002.")
    refuse(pl.col("price").is_null().all().over("source"), "{source} has no price.")
    has_two_sources = pl.col("worker").is_not_null() & (pl.col("source").n_unique().over("worker") > 1)
    refuse(has_two_sources, "{worker} is in several sources. A source column must say who sells each worker's labels.")
    if not are_labels:
        has_two_prices = pl.col("amount").drop_nulls().n_unique().over("source") > 1
        refuse(has_two_prices, "{source} has several prices. A source has one: give their mean.")
    sign = pl.col("price").str.extract(f"({CURRENCY})")
    refuse(sign != sign.drop_nulls().first(), "{price} is in another currency than the prices before it.")
    means = rows.group_by("source").agg(pl.col("amount").sort().mean()).sort("source")
    price = {name: checks.price(f"The price of {shown(name)}", float(f"{mean:.12g}")) for name, mean in means.rows()}
    return price, dict(rows.select("worker", "source").drop_nulls().unique().rows())


def _columns(table: RawTable) -> dict[str, str]:
    found = {role: candidates(table.columns, role) for role in ("worker", "source", "price")}
    if len(table.columns) == 2 and len(found["price"]) == 1 and not found["source"]:
        found["worker"] = [name for name in table.columns if name not in found["price"]]
    if not found["price"] or not (found["worker"] or found["source"]) or any(len(own) > 1 for own in found.values()):
        raise InputError(
            f"{table.name} needs a header with one column named worker (or source) and one named price. "
            f"It has {listed(table.columns, 20) or 'none'}."
        )
    return {role: own[0] for role, own in found.items() if own}


def _names(cells: pl.Series) -> pl.Series:
    return tidy(as_text(cells))


def _pools_in(labels: Labels, workers: set[str], priced: set[str]) -> dict[str, str]:
    """The priced source that the labels give for each of these workers, where they give one."""
    pool: dict[str, str] = {}
    tables = [load() for load in labels._origin.selling]
    for rows in (table for table in tables if "source" in table):
        for worker, source in pl.DataFrame([_names(rows["worker"]), _names(rows["source"])]).unique().sort("*").rows():
            if worker in workers and source in priced and pool.setdefault(worker, source) != source:
                both = listed(sorted([pool[worker], source]))
                raise InputError(f"The labels put {shown(worker)} in the sources {both}. Give each worker one.")
    return pool
