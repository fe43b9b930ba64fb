"""The rules for ids and classes, applied across every file of one input."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes
from crowdcost.formats.cleaning.rules import as_text, check_lengths, in_type, tidy
from crowdcost.formats.cleaning.spellings import check_variety, merge_labels
from crowdcost.formats.coding import Coded, ranked, recode
from crowdcost.formats.faults import listed
from crowdcost.formats.options import Options


def code_ids(columns: Sequence[Coded], role: str) -> tuple[list[Codes], pl.Series]:
    """Each column's rows as codes into the sorted ids, or `UNKNOWN` where there is no id; and those ids."""
    values = _one_type([column.values for column in columns])
    tidied = tidy(values)
    check_lengths(tidied, role)
    places, ids = ranked(tidied)
    return recode(columns, places), in_type(ids, values.dtype).alias(role)


def find_ids(wanted: pl.Series, ids: pl.Series) -> Codes:
    """The code of each wanted id among distinct `ids`, or `UNKNOWN`. Ids of different types match by their text."""
    wanted = tidy(wanted)
    if wanted.dtype != ids.dtype:
        wanted, ids = as_text(wanted), as_text(ids)
    codes = Coded.of(pl.concat([ids, wanted])).codes[len(ids) :]
    return np.where(codes < len(ids), codes, np.int32(UNKNOWN))


def code_classes(
    labels: Sequence[Coded], answers: Sequence[Coded], options: Options
) -> tuple[list[Codes], pl.Series, Sequence[str]]:
    """The rows of `labels` and then of `answers` as codes into the sorted classes; the classes; and notices.

    The classes take the type of `labels`, and their spelling unless the user stated them.
    """
    columns = [*labels, *answers]
    for column in columns:
        check_variety(as_text(column.values), options)
    own = _one_type([column.values for column in labels])
    spellings = pl.concat([as_text(own), *(as_text(column.values) for column in answers)])

    uses = np.concatenate([column.counts() for column in columns]).tolist()
    counts: Counter[str] = Counter()
    for index, (spelling, count) in enumerate(zip(spellings, uses, strict=True)):
        if spelling is not None and count:
            counts[spelling] += count if index < len(own) else 0
    known = {spelling for spelling, count in zip(spellings.slice(len(own)), uses[len(own) :], strict=True) if count}
    shown_as, notices = merge_labels(counts, options, known)
    names = pl.Series("label", [*map(shown_as.get, spellings), *options.classes], pl.String)
    check_lengths(names, "label")
    places, classes = ranked(_like(names, tidy(own)))
    return recode(columns, places[: len(spellings)]), in_type(classes, own.dtype), notices


def stated_order(classes: pl.Series, options: Options) -> Codes | None:
    """The codes of the classes that the user stated, in their order."""
    if not options.classes:
        return None
    return find_ids(_like(pl.Series(options.classes), tidy(classes)), tidy(classes))


def _like(names: pl.Series, own: pl.Series) -> pl.Series:
    """Class names in the type of the crowd's labels."""
    if own.dtype == pl.String:
        return names
    if own.dtype == pl.Boolean:
        typed = names.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    elif own.dtype.is_numeric():
        typed = names.str.replace(r"\.0+$", "").cast(own.dtype, strict=False)
    else:
        own = own.drop_nulls().unique()
        typed = names.replace_strict(as_text(own), own, default=None)
    if len(unlisted := names.filter(typed.is_null()).drop_nulls().unique().sort()):
        raise InputError(
            f"The labels are {own.dtype} values, such as {listed(own.drop_nulls().unique().sort().head(2))}, "
            f"but --classes or the known answers include {listed(unlisted, 3)}. Spell the classes the same way."
        )
    return typed


def _one_type(parts: Sequence[pl.Series]) -> pl.Series:
    if len({part.dtype for part in parts}) > 1:
        parts = [as_text(part) for part in parts]
    return parts[0] if len(parts) == 1 else pl.concat(parts)
