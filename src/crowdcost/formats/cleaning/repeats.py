"""Rows sorted by task and worker, with each worker counted once on a task."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.formats.coding import tally
from crowdcost.formats.rows import RowNumbers

# Every possible reading of some rows' times.
Times: TypeAlias = Callable[[RowNumbers], list[pl.Series]]

_BLOCK = 1 << 16
# In seconds since 1970. Below it are counters, times of day and spreadsheets' serial days, which are no dates.
_EARLIEST_MOMENT = 1e8

REPEATED = "repeated"
REPLACED = "replaced by a later label"
CONTRADICTED = "contradicted by the same worker"


@dataclass(frozen=True, eq=False)
class SortedLabels:
    starts: Offsets
    worker: Codes
    label: Codes
    left_out: Counter[str]
    # A task and a worker with repeats, to show as an example.
    example: tuple[int, int] | None
    confidence: Floats | None = None


def sort_rows(
    task: Codes,
    worker: Codes,
    label: Codes,
    sizes: tuple[int, int, int],
    times: Times,
    confidence: Floats | None = None,
) -> SortedLabels:
    """`sizes` counts the tasks, workers and classes. `worker` and `label` are written over, to save memory."""
    task_bits, worker_bits, label_bits = (max(size - 1, 0).bit_length() for size in sizes)
    if task_bits + worker_bits + label_bits > 63:
        raise InputError(f"{sizes[0]:,} tasks by {sizes[1]:,} workers by {sizes[2]:,} classes is too large to read.")
    # A row packed into one integer sorts in place, with no index to gather by afterwards.
    packed = _pack(task.astype(np.int64), worker, worker_bits)
    packed = _pack(packed, label, label_bits)
    unsorted = None if confidence is None else packed.copy()
    packed.sort()

    left_out: Counter[str] = Counter()
    example = None
    per_task = tally(task, sizes[0])
    repeats = _repeats(packed, label_bits)
    if len(repeats):
        pairs = packed[repeats] >> label_bits
        differing = pairs[packed[repeats] != packed[repeats - 1]]
        differing = differing[np.diff(differing, prepend=-1) > 0]
        example = divmod(int(differing[0] if len(differing) else pairs[0]), 1 << worker_bits)
        keep = np.ones(len(packed), np.bool_)
        keep[repeats] = False
        left_out[REPEATED] = int(np.count_nonzero(~_among(pairs, differing)))
        if len(differing):
            suspects = np.flatnonzero(np.isin(task, differing >> worker_bits))
            their_pairs = _pack(task[suspects].astype(np.int64), worker[suspects], worker_bits)
            involved = _among(their_pairs, differing)
            rows = suspects[involved]
            winner = _latest(their_pairs[involved], label[rows], times(rows)).fill_null(-1).to_numpy()
            first = np.searchsorted(packed, differing << label_bits)
            sizes_of_pairs = np.searchsorted(packed, (differing + 1) << label_bits) - first
            settled = winner >= 0
            packed[first[settled]] = (differing[settled] << label_bits) | winner[settled]
            keep[first[~settled]] = False
            left_out[REPLACED] = int((sizes_of_pairs[settled] - 1).sum())
            left_out[CONTRADICTED] = int(sizes_of_pairs[~settled].sum())
        np.subtract.at(per_task, packed[~keep] >> (worker_bits + label_bits), 1)
        packed = packed[keep]

    if confidence is not None and unsorted is not None:
        confidence = _kept_confidence(packed, unsorted, confidence, times)
    label = _unpack(packed, label_bits, label)
    packed >>= label_bits
    starts = np.concatenate(([0], np.cumsum(per_task)))
    return SortedLabels(starts, _unpack(packed, worker_bits, worker), label, +left_out, example, confidence)


def _repeats(packed: NDArray[np.int64], label_bits: int) -> RowNumbers:
    """The rows with the same task and worker as the row before. Found in blocks, which stay in the cache."""
    found = [np.empty(0, np.intp)]
    for start in range(0, len(packed), _BLOCK):
        block = packed[start : start + _BLOCK + 1]
        found.append(np.flatnonzero((block[1:] ^ block[:-1]) < (1 << label_bits)) + start + 1)
    return np.concatenate(found)


def _kept_confidence(kept: NDArray[np.int64], packed: NDArray[np.int64], confidence: Floats, times: Times) -> Floats:
    """The confidence of each kept row. Repeats of a label that differ in it are settled as differing labels are."""
    order = np.argsort(packed)
    found = confidence[order[np.searchsorted(packed[order], kept)]]
    rows = np.flatnonzero(_among(packed, kept)) if len(kept) < len(packed) else order[:0]
    owner = np.searchsorted(kept, packed[rows])
    if len(conflicting := np.unique(owner[~np.isclose(confidence[rows], found[owner], 0, 0, equal_nan=True)])):
        rows = rows[_among(owner, conflicting)]
        found[conflicting] = _latest(packed[rows], confidence[rows], times(rows)).to_numpy()
    return found


def _latest(pairs: NDArray[np.int64], values: Codes | Floats, readings: list[pl.Series]) -> pl.Series:
    """Each pair's value, in order of pairs, or null unless all readings of the times pick the same one."""
    repeats = pl.DataFrame({"pair": pairs, "label": values}, nan_to_null=True)
    winners = [_settled(repeats.with_columns(time=time)).sort("pair")["label"] for time in readings]
    return winners[0].set(pl.Series(np.any([winners[0].ne_missing(other) for other in winners], axis=0)), None)


def _settled(repeats: pl.DataFrame) -> pl.DataFrame:
    """From rows of `pair` (a task and a worker), `label` and `time`, each pair's one `label`, or null if none counts.

    The latest label counts if every repeat has a time, the times can be compared, and those at the latest time agree.
    """
    time, label = pl.col("time"), pl.col("label").drop_nulls()
    comparable = time.is_not_null().all() & ((time < _EARLIEST_MOMENT).n_unique() == 1)
    superseded = ((time < time.max().over("pair")) & comparable.over("pair")).fill_null(False)
    return repeats.filter(~superseded).group_by("pair").agg(label=pl.when(label.n_unique() == 1).then(label.first()))


def _among(pairs: NDArray[np.int64], ordered: NDArray[np.int64]) -> Flags:
    return np.asarray(np.append(ordered, -1)[np.searchsorted(ordered, pairs)] == pairs)


def _pack(packed: NDArray[np.int64], codes: Codes, bits: int) -> NDArray[np.int64]:
    packed <<= bits
    packed |= codes
    return packed


def _unpack(packed: NDArray[np.int64], bits: int, room: Codes) -> Codes:
    codes = room[: len(packed)]
    np.bitwise_and(packed, (1 << bits) - 1, out=codes, casting="unsafe")
    return codes
