"""Which vector in the cache is each task's. The ledger has only what names it: a text, or a digest of its numbers."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.core.errors import InputError
from crowdcost.formats.task_files.vectors import VECTOR
from crowdcost.jobs.learn_key import EMBEDDINGS, Learn, LocalVectors, OwnVectors, naming_column, vector_source
from crowdcost.jobs.ledger.vector_cache import OWN, VectorCache
from crowdcost.jobs.state.ledger_state import LedgerState

VECTOR_KEY = "crowdcost_vector"  # Among a task's kept cells: the key of the user's own vector for it.
_KEY_DIGITS = 32  # Hexadecimal ones.


@dataclass(frozen=True, eq=False)
class WantedVectors:
    """By task: its key under the `model` in the cache, and any text to embed. Both are null for one with nothing."""

    model: str
    keys: pl.Series
    texts: pl.Series | None = None

    @classmethod
    def of(cls, ledger: LedgerState, content: pl.DataFrame) -> "WantedVectors | None":
        """`content` is all that the ledger keeps."""
        if (source := vector_source(ledger.settings.options.learn)) is None:
            return None
        nulls = pl.Series(dtype=pl.String).clear(ledger.known_tasks)
        if isinstance(source, OwnVectors):
            keys = content.get_column(VECTOR_KEY, default=nulls)
            # An earlier job's may be of another length, and so of no use.
            return cls(_own_model(of_own_tasks(keys, ledger).first()), keys)
        texts = _texts(cells) if (cells := content.drop(VECTOR_KEY, strict=False)).width else nulls
        keys = pl.Series([text and _digest(text.encode()) for text in texts], dtype=pl.String)
        return cls(
            f"local {source.model}" if isinstance(source, LocalVectors) else f"at {source.identity}", keys, texts
        )


def with_vectors(content: pl.DataFrame, ledger: LedgerState, cache: VectorCache) -> pl.DataFrame:
    """What the learner sees: the kept `content`, and a column of whichever of the tasks' vectors the cache has."""
    cells = content.drop(VECTOR_KEY, strict=False).get_columns()
    if wanted := WantedVectors.of(ledger, content):
        return pl.DataFrame([*cells, cache.column(wanted.model, wanted.keys).alias(VECTOR_KEY)])
    # Tasks that once had only vectors still need a row each.
    return pl.DataFrame(cells or [content[VECTOR_KEY].clear(len(content))])


def of_own_tasks(keys: pl.Series, ledger: LedgerState) -> pl.Series:
    """Without nulls, and without those of tasks that only inform."""
    return keys.gather(np.flatnonzero(ledger.offered)).drop_nulls()


def own_keys(display: Display) -> pl.Series | None:
    """For each task of the `display`, if the user has brought vectors."""
    if VECTOR not in display.tasks.columns:
        return None
    vectors = display.tasks[VECTOR]
    rows = zip(vectors.to_numpy(), vectors.is_not_null(), strict=True)
    return pl.Series([f"{len(row)}-{_digest(row.tobytes())}" if has else None for row, has in rows], dtype=pl.String)


def cache_own(display: Display, cache: VectorCache) -> None:
    """Put in any vectors that the user has brought, unless they are there."""
    if (keys := own_keys(display)) is None:
        return
    held = cache.keys(model := _own_model(keys.drop_nulls().first()))
    rows = zip(keys, display.tasks[VECTOR].to_numpy(), strict=True)
    cache.add(model, {key: row for key, row in rows if key is not None and key not in held})


def check_meaning(learn: Learn, display: Display) -> None:
    if learn == EMBEDDINGS and EMBEDDINGS in display.vector_columns:
        raise InputError(
            f'The tasks have vectors in a column {EMBEDDINGS!r}, so learn = "{EMBEDDINGS}" could mean two things. For '
            f'that column, say "{naming_column(EMBEDDINGS)}". For a model, name it: "{EMBEDDINGS}:NAME".'
        )


def check_alignment(ledger: LedgerState, now: pl.DataFrame, earlier: pl.DataFrame) -> None:
    """Refuse tasks that were reordered without their vectors. Both have `task` and `key`, `now` in the user's order."""

    def earlier_keys(task: pl.Series) -> pl.Series:
        return task.replace_strict(earlier["task"], earlier["key"], default=None)

    first_order = ledger.scope.tasks.with_row_index().drop_nulls("place").sort("place")["index"]
    if now["key"].equals(earlier_keys(first_order)) and not now["key"].equals(earlier_keys(now["task"])):
        raise InputError(
            "The tasks are in another order than when the job began, but the rows of their vectors are not. Put the "
            "tasks back, or give the vectors the same order."
        )


def _own_model(key: object) -> str:
    return OWN + str(key).partition("-")[0]


def _texts(content: pl.DataFrame) -> pl.Series:
    """A task's cells make one text. The longest comes last, since a model reads only so far."""
    if content.width == 1:
        return content.to_series()
    cells = (sorted(filter(None, row), key=lambda cell: (len(cell), cell)) for row in content.iter_rows())
    return pl.Series(["\n".join(own) or None for own in cells], dtype=pl.String)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_KEY_DIGITS]
