"""What every public result can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.formats.faults import shown
from crowdcost.report.markup import to_html
from crowdcost.report.terminal import to_text
from crowdcost.report.view import View
from crowdcost.specification.target import Assessment

_NULLABLE = {"label": pl.String, "wanted": pl.Float64, "verdict": pl.String}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(ABC):
    """A frozen answer that records its `settings` and can show itself. Subclasses repeat this decorator."""

    settings: Mapping[str, Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", MappingProxyType(dict(self.settings)))

    @abstractmethod
    def _view(self) -> View: ...

    def to_dict(self) -> dict[str, Any]:
        """The public fields as plain values that JSON can hold; a table becomes a list of rows."""
        return _public_fields(self)

    def __repr__(self) -> str:
        return to_text(self._view())

    def _repr_html_(self) -> str:
        return to_html(self._view())

    # A read-only mapping cannot be pickled, so it travels as a dict.
    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "settings": dict(self.settings)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, settings=MappingProxyType(state["settings"]))


def check_labels(labels: object) -> Labels:
    """With any number of questions."""
    if not isinstance(labels, Labels):
        raise InputError(f"Expected labels from crowdcost.read(...), not a {type(labels).__name__}.")
    return labels


def require_labels(labels: object) -> Labels:
    """For a function that takes one question at a time."""
    labels = check_labels(labels)
    if labels.questions:
        first = shown(next(iter(labels.questions)))
        raise InputError(
            f"This takes one question at a time. Pass labels.questions[{first}], or choose a column with --label in "
            "place of --questions or --tags."
        )
    return labels


def assessments_frame(rows: Sequence[tuple[Mapping[str, Any], Assessment]]) -> pl.DataFrame:
    """Each assessment, after the columns that say whose it is."""
    return pl.DataFrame(
        [{**keys, **vars(one)} for keys, one in rows], schema_overrides=_NULLABLE, infer_schema_length=None
    )


def _public_fields(record: Any) -> dict[str, Any]:
    return {f.name: _plain(getattr(record, f.name)) for f in fields(record) if not f.name.startswith("_")}


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, pl.DataFrame):
        return _plain(value.to_dicts())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _public_fields(value) if is_dataclass(value) else str(value)
