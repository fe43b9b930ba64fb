"""Columns as integer codes, so that every later rule touches each distinct value once."""

from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Codes, Flags

_MANY_TEXTS = 5_000
_PADDED_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Coded:
    """Row `i` holds `values[codes[i]]`. Values may be null, and may repeat."""

    codes: Codes
    values: pl.Series

    @classmethod
    def of(cls, column: pl.Series) -> "Coded":
        coder = Coder()
        coder.add(column)
        return coder.finish()

    def keep(self, rows: Flags | NDArray[np.intp]) -> Self:
        return type(self)(self.codes[rows], self.values)

    def counts(self) -> NDArray[np.int64]:
        return tally(self.codes, len(self.values))


class Coder:
    """Codes a column that arrives in batches.

    Values are told apart by two 64-bit hashes, which is several times quicker than comparing text. Among a billion
    distinct values, the chance that two agree in both is below 1e-20.
    """

    def __init__(self) -> None:
        self._slots = np.empty(0, np.int32)
        self._keys = np.empty((0, 2), np.uint64)
        self._count = 0
        self._codes: list[Codes] = []
        self._values: list[pl.Series] = []

    def add(self, column: pl.Series) -> None:
        if column.dtype == pl.Null:
            column = column.cast(pl.String)
        first, second = (_frozen(column.hash(seed).to_numpy()) for seed in (1, 2))
        self._reserve(self._count + len(column))
        codes, new_rows = np.empty(len(column), np.int32), np.empty(len(column), np.int64)
        before = self._count
        self._count = _assign(first, second, self._slots, self._keys, before, codes, new_rows)
        self._codes.append(codes)
        self._values.append(column.gather(new_rows[: self._count - before]))

    def finish(self) -> Coded:
        codes, self._codes = self._codes, []
        if len(codes) == 1:
            return Coded(codes[0], self._values[0])
        if not codes:
            return Coded(np.empty(0, np.int32), pl.Series(dtype=pl.String))
        return Coded(np.concatenate(codes), pl.concat(self._values, rechunk=True))

    def _reserve(self, room: int) -> None:
        if room <= len(self._keys):
            return
        size = 1 << (room + room // 4).bit_length()
        keys = np.empty((size * 4 // 5, 2), np.uint64)
        keys[: self._count] = self._keys[: self._count]
        self._keys, self._slots = keys, np.zeros(size, np.int32)
        if self._count:
            _refill(self._slots, keys, self._count)


def ranked(values: pl.Series) -> tuple[Codes, pl.Series]:
    """Each value's place among the sorted distinct ones (`UNKNOWN` for a null), and those."""
    if values.dtype == pl.String and len(values) - values.null_count() > _MANY_TEXTS:
        order, is_new = _text_order(values)
    else:
        order = values.arg_sort(nulls_last=True).head(len(values) - values.null_count()).to_numpy()
        is_new = _differs_from_previous(values.gather(order))
    places = np.full(len(values), UNKNOWN, np.int32)
    places[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return places, values.gather(order[is_new])


def _text_order(values: pl.Series) -> tuple[NDArray[np.intp], Flags]:
    """Sort by the first 8 bytes in which texts differ, taken as an integer, and compare as text only those that tie."""
    shared = len(commonprefix([str(values.min()).encode(), str(values.max()).encode()]))  # noqa: RUF071
    heads = [
        (part + "\0" * 8).cast(pl.Binary).bin.slice(shared, 8).bin.reinterpret(dtype=pl.UInt64, endianness="big")
        for part in (values.slice(start, _PADDED_AT_ONCE) for start in range(0, len(values), _PADDED_AT_ONCE))
    ]
    keys = pl.concat(heads).fill_null(0).to_numpy()
    order = np.argsort(keys)
    if values.has_nulls():
        order = order[values.is_not_null().to_numpy()[order]]
    keys = keys[order]
    is_new = np.concatenate(([True], keys[1:] != keys[:-1]))
    if len(tied := np.flatnonzero(~(is_new & np.append(is_new[1:], True)))):
        order[tied] = order[tied[values.gather(order[tied]).arg_sort().to_numpy()]]
        is_new[tied] = _differs_from_previous(values.gather(order[tied]))
    return order, is_new


def _differs_from_previous(values: pl.Series) -> Flags:
    return values.ne_missing(values.shift(1)).to_numpy()


def recode(columns: Sequence[Coded], new_codes: Codes) -> list[Codes]:
    """Each column's rows in `new_codes`, which has an entry for every value of every column, in order."""
    ends = np.cumsum([len(column.values) for column in columns])
    recoded = [np.empty_like(column.codes) for column in columns]
    for table, column, found in zip(np.split(new_codes, ends[:-1]), columns, recoded, strict=True):
        _look_up(table, column.codes, found)
    return recoded


def renumbering(used: Flags) -> Codes:
    """The new code of each old one, once the unused are dropped. `UNKNOWN` indexes a spare last entry, and so stays."""
    return np.append(np.cumsum(used) - 1, UNKNOWN).astype(np.int32)


def tally(codes: Codes, size: int) -> NDArray[np.int64]:
    """`np.bincount`, without its 64-bit copy of the codes. `UNKNOWN` counts towards the last entry."""
    counts = np.zeros(size, np.int64)
    _count(codes, counts)
    return counts


def _frozen(array: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """numba would compile once for arrays that can be written to, and again for those that cannot."""
    array.flags.writeable = False
    return array


@kernel
def _assign(
    first: NDArray[np.uint64],
    second: NDArray[np.uint64],
    slots: Codes,
    keys: NDArray[np.uint64],
    count: int,
    codes: Codes,
    new_rows: NDArray[np.int64],
) -> int:
    """Open addressing; a slot holds a code plus one. Notes the row of each new value, and returns the new count."""
    mask = len(slots) - 1
    before = count
    for row in range(len(first)):
        slot = np.int64(first[row]) & mask
        code = slots[slot] - 1
        while code >= 0 and (keys[code, 0] != first[row] or keys[code, 1] != second[row]):
            slot = (slot + 1) & mask
            code = slots[slot] - 1
        if code < 0:
            code = count
            keys[code, 0], keys[code, 1] = first[row], second[row]
            new_rows[count - before] = row
            count += 1
            slots[slot] = count
        codes[row] = code
    return count


@kernel
def _count(codes: Codes, counts: NDArray[np.int64]) -> None:
    for code in codes:
        counts[code] += 1


@kernel
def _look_up(table: Codes, codes: Codes, found: Codes) -> None:
    for row in range(len(codes)):
        found[row] = table[codes[row]]


@kernel
def _refill(slots: Codes, keys: NDArray[np.uint64], count: int) -> None:
    mask = len(slots) - 1
    for code in range(count):
        slot = np.int64(keys[code, 0]) & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = code + 1
