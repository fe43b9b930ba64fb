"""Texts and categories as sparse vectors, in any language."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array, hstack

from crowdcost.core.labels import Codes, Floats, Offsets

# These scripts have no spaces between words, so each character counts as one, and a pair of them as a pair of words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[\w--[{_UNSPACED}]]{{1,30}}|\S"  # A longer run of letters is cut up. Each other sign is a word.
_PIECE_LENGTHS = range(2, 6)  # The usual ones for character n-grams.


@dataclass(frozen=True, eq=False)
class Text:
    """A column of texts: their words and pairs of words, and the pieces of their words, each by tf-idf.

    Pieces follow from words, so they are multiplied out only for the rows in hand. All at once, they would take ten
    times the memory.
    """

    words: csr_array  # [task, word]: 1 where it occurs.
    pairs: csr_array  # [task, pair], by rarity.
    word_rarity: Floats
    pieces: csr_array  # [word, piece], by rarity.

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        tasks = len(cells)
        lists = cells.fill_null("").str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD)
        task = np.repeat(np.arange(tasks, dtype=np.int32), lists.list.len().to_numpy())
        word, vocabulary = coded(lists.explode().drop_nulls())
        del lists
        words = presence(task, word, (tasks, len(vocabulary)))
        follows = task[1:] == task[:-1]
        distinct, pair = np.unique((word[:-1] * np.int64(len(vocabulary)) + word[1:])[follows], return_inverse=True)
        pairs = presence(task[1:][follows], pair, (tasks, len(distinct)))
        pieces, word_count = _pieces_of(vocabulary), words.sum(axis=0)
        return cls(
            words=words,
            pairs=_by_rarity(pairs, pairs.sum(axis=0), tasks),
            word_rarity=_rarity(word_count, tasks),
            pieces=_by_rarity(pieces, word_count @ pieces, tasks),
        )

    def rows(self, task: Offsets) -> csr_array:
        """Each has a length of 1, to which whole words and pieces add alike."""
        words = self.words[task]
        whole = hstack([words @ diags_array(self.word_rarity), self.pairs[task]], format="csr")
        return hstack([scaled(whole, 0.5**0.5), scaled(words @ self.pieces, 0.5**0.5)], format="csr")


def coded(values: pl.Series) -> tuple[Codes, pl.Series]:
    """Each value's place among the distinct ones, and those, sorted. There may be no nulls."""
    distinct = values.unique().sort()
    return values.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32), distinct


def presence(row: Codes | Offsets, column: Codes | Offsets, shape: tuple[int, int]) -> csr_array:
    """1 in each of these cells, however often it is named."""
    cells = row.astype(np.int32, copy=False), column.astype(np.int32, copy=False)
    table = csr_array((np.ones(len(row), np.float32), cells), shape=shape)
    table.data[:] = 1
    return table


def scaled(rows: csr_array, length: float = 1.0) -> csr_array:
    """The same rows, changed to have this length. One of zeros stays so."""
    squares = csr_array((rows.data**2, rows.indices, rows.indptr), shape=rows.shape).sum(axis=1)
    rows.data *= np.repeat(length / np.sqrt(np.where(squares > 0, squares, 1)), np.diff(rows.indptr))
    return rows


def _pieces_of(vocabulary: pl.Series) -> csr_array:
    """[word, piece]. A space marks each end of the word."""
    padded = (" " + vocabulary + " ").to_frame("padded").with_row_index("word")
    parts = [
        padded.with_columns(start=pl.int_ranges(pl.col("padded").str.len_chars().cast(pl.Int32) - length + 1))
        .explode("start")
        .drop_nulls()
        .select("word", piece=pl.col("padded").str.slice(pl.col("start"), length))
        for length in _PIECE_LENGTHS
    ]
    found = pl.concat(parts)
    piece, distinct = coded(found["piece"])
    return presence(found["word"].to_numpy(), piece, (len(vocabulary), len(distinct)))


def _rarity(count: Floats, tasks: int) -> Floats:
    """The inverse document frequency. What only one task has can say nothing of another, and gets none."""
    rarity: Floats = np.where(count > 1, 1 + np.log(tasks / np.clip(count, 1, tasks)), 0).astype(np.float32)
    return rarity


def _by_rarity(table: csr_array, count: Floats, tasks: int) -> csr_array:
    rarity = _rarity(count, tasks)
    useful = np.flatnonzero(rarity)
    return csr_array(table[:, useful] @ diags_array(rarity[useful]))
