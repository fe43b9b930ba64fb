"""Classes as a user names them in a target: their text, their place in a list, and their order on a scale."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Floats
from crowdcost.formats.cleaning.rules import as_text, class_key
from crowdcost.formats.costs import class_name
from crowdcost.formats.faults import listed, shown

Classes: TypeAlias = pl.Series | Sequence[object]


def texts_of(classes: Classes) -> list[str]:
    return as_text(classes).to_list() if isinstance(classes, pl.Series) else [class_name(name) for name in classes]


def class_finder(names: Sequence[str], owner: str) -> Callable[[str], int]:
    """Finds a class as it is spelled, or else as the reader would merge it: `Spam` with `spam`, `1.0` with `1`."""
    exact, keys = {name: code for code, name in enumerate(names)}, [class_key(name) for name in names]

    def place(label: str) -> int:
        if label in exact:
            return exact[label]
        if keys.count(key := class_key(label)) != 1:
            raise InputError(f"{owner}: there is no class {shown(label)}. The classes are {listed(names, 20)}.")
        return keys.index(key)

    return place


def grades_of(classes: Classes, order: Sequence[str] = ()) -> Floats | None:
    """Numbers are a grade apart at their smallest gap, so a grade that nobody gave still counts.

    A stated `order` lists every grade. Numbers in it keep their own order.
    """
    names = texts_of(classes)
    values = numbers_in(order or names)
    if order:
        ranks = np.arange(len(order)) if values is None else np.unique(values, return_inverse=True)[1]
        return ranks[list(map(class_finder(order, "The labels"), names))].astype(float)
    if values is None:
        return None
    gaps = np.diff(np.unique(values))
    grades: Floats = np.round((values - values.min(initial=math.inf)) / (gaps.min() if len(gaps) else 1), 9)
    return grades


def numbers_in(names: Iterable[str]) -> Floats | None:
    texts = [class_key(name).replace("\N{MINUS SIGN}", "-").replace(",", ".") for name in names]
    values = pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    return values if np.isfinite(values).all() else None
