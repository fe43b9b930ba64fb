"""From probabilities to final labels, with ties broken by a hash that any partition of the tasks agrees on."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.core.kernels import helper, in_threads, kernel
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.models.aggregation.em import Decider
from crowdcost.models.blocks import blocks, tasks_per_block
from crowdcost.specification.loss import ZERO_ONE, Loss

Keys: TypeAlias = NDArray[np.uint64]
_Lots: TypeAlias = tuple[Keys, Keys, np.uint64]  # Of the tasks, of the classes, and the seed.

# Probabilities this close differ only by the order of a sum.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Decisions:
    """An entry per task. One with no label and no known class has the label `UNKNOWN` and confidence 0.

    Under a `LossMatrix`, `risk` is each label's expected loss: 0 for a known class, and 1 where there is no label.
    """

    label: Codes
    confidence: Floats
    tied: Flags
    risk: Floats | None = None

    @property
    def safety(self) -> Floats:
        """Lowest for the task that most needs an expert."""
        return self.confidence if self.risk is None else 1 - self.risk

    @classmethod
    def empty(cls, tasks: int, loss: Loss) -> "Decisions":
        risk = None if loss.is_zero_one else np.empty(tasks)
        return cls(np.empty(tasks, np.int32), np.empty(tasks), np.empty(tasks, np.bool_), risk)

    def overwrite(self, tasks: Flags, others: "Decisions") -> "Decisions":
        for name, column in vars(self).items():
            if column is not None:
                column[tasks] = vars(others)[name]
        return self


def keys_of(ids: pl.Series) -> Keys:
    """A hash of each id's text that is the same on any machine and in any release."""
    text = as_text(ids)
    ends = np.cumsum(text.str.len_bytes().to_numpy(), dtype=np.int64)
    return _fnv1a(np.frombuffer(text.str.join("").cast(pl.Binary).item(), np.uint8), ends)


def lottery(keys: Keys, share: float | Floats) -> Flags:
    """About `share` of the tasks, the same ones however they are partitioned."""
    # The multiplication carries the last letters of an id into the high bits.
    return np.asarray(keys * np.uint64(0x9E3779B97F4A7C15) / 2.0**64 <= share)


def decide(
    model: Decider, votes: Votes, seed: int, keys: tuple[Keys, Keys] | None = None, loss: Loss = ZERO_ONE
) -> Decisions:
    """Give each task its known class, or else the one of least expected `loss`.

    `keys` stand for the tasks and classes in ties.
    """
    task_keys, class_keys = keys or (np.arange(votes.tasks, dtype=np.uint64), np.arange(votes.classes, dtype=np.uint64))
    found = Decisions.empty(votes.tasks, loss)

    def decide_block(part: tuple[slice, Votes]) -> None:
        tasks, block = part
        lots = task_keys[tasks], class_keys, np.uint64(seed % 2**64)
        label, confidence, _ = outputs = found.label[tasks], found.confidence[tasks], found.tied[tasks]
        belief = model.probabilities(block)
        _pick(loss.merit(belief), block.starts, block.pinned, lots, outputs)
        if found.risk is not None:
            is_open = (block.pinned == UNKNOWN) & (label != UNKNOWN)
            confidence[is_open] = belief[is_open, label[is_open]]
            found.risk[tasks] = np.where(is_open, loss.risk(belief, label), label == UNKNOWN)

    in_threads(decide_block, blocks(votes, tasks_per_block(votes.classes)))
    return found


@kernel
def _fnv1a(text: NDArray[np.uint8], ends: Offsets) -> Keys:
    keys = np.empty(len(ends), np.uint64)
    start = 0
    for index in range(len(ends)):
        key = np.uint64(0xCBF29CE484222325)
        for position in range(start, ends[index]):
            key = (key ^ np.uint64(text[position])) * np.uint64(0x100000001B3)
        keys[index] = key
        start = ends[index]
    return keys


@helper
def mix(key: np.uint64) -> np.uint64:
    """One step of SplitMix64."""
    key += np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def _pick(probabilities: Floats, starts: Offsets, pinned: Codes, lots: _Lots, out: tuple[Codes, Floats, Flags]) -> None:
    (task_keys, class_keys, seed), (label, confidence, tied) = lots, out
    for task in range(len(pinned)):
        tied[task] = False
        if pinned[task] != UNKNOWN or starts[task] == starts[task + 1]:
            label[task] = pinned[task]
            confidence[task] = 0.0 if pinned[task] == UNKNOWN else 1.0
            continue
        top = 0.0
        for k in range(len(class_keys)):
            top = probabilities[task, k] if probabilities[task, k] > top else top
        winner = UNKNOWN
        for k in range(len(class_keys)):
            if probabilities[task, k] < top * (1 - _TIE):
                continue
            if winner != UNKNOWN:
                tied[task] = True
                lot = mix(mix(seed) ^ task_keys[task])
                if mix(lot ^ class_keys[k]) < mix(lot ^ class_keys[winner]):
                    continue
            winner = k
        label[task] = winner
        confidence[task] = top
