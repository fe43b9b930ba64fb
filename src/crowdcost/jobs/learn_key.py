"""The setting `learn`, and where it says that the tasks' vectors come from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from crowdcost.connectors.embeddings.keys import EndpointKeys
from crowdcost.connectors.embeddings.local_model import USUAL_MODEL
from crowdcost.connectors.llm.providers import PROVIDERS
from crowdcost.core.errors import InputError
from crowdcost.policy.defaults import USUAL_LEARN

Learn: TypeAlias = str | bool | dict[str, Any]  # As the ledger keeps it.

EMBEDDINGS = "embeddings"
_COLUMN, _LOCAL, _FILE = "column:", f"{EMBEDDINGS}:", ".npy"
_ARRAY = "(array)"  # Stands for one that was passed in Python.


@dataclass(frozen=True)
class OwnVectors:
    """With neither a `column` nor a `file`, they were an array."""

    column: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class LocalVectors:
    """`model` is a name on the hub, or a folder."""

    model: str


def checked_learn(learn: object) -> Learn:
    """Any text that says nothing else names a column, which only the tasks can confirm."""
    if isinstance(learn, bool):
        return USUAL_LEARN if learn else False
    if _is_array(learn):
        return _ARRAY
    if isinstance(learn, os.PathLike) and str(learn).lower().endswith(_FILE):
        return str(learn)
    try:
        if isinstance(learn, Mapping):
            return EndpointKeys.checked(dict(learn)).stated()
        if isinstance(learn, str) and ("://" in learn or (":" in learn and learn.split(":")[0].lower() in PROVIDERS)):
            return EndpointKeys.named(learn).stated()
    except InputError as error:
        raise InputError("\n".join(f"learn: {line}" for line in str(error).split("\n"))) from None
    if not isinstance(learn, str) or learn.strip() in ("", _COLUMN, _LOCAL):
        raise InputError(
            f'learn must be "{USUAL_LEARN}", "{EMBEDDINGS}", a model such as "openai:text-embedding-3-small", a column '
            "of vectors, a .npy file, or false."
        )
    return learn


def vector_source(learn: Learn) -> OwnVectors | LocalVectors | EndpointKeys | None:
    """For one that has been checked."""
    if isinstance(learn, dict):
        return EndpointKeys.model_construct(**learn)
    if isinstance(learn, bool) or learn == USUAL_LEARN:
        return None
    if learn == EMBEDDINGS or learn.startswith(_LOCAL):
        return LocalVectors(USUAL_MODEL if learn == EMBEDDINGS else learn.removeprefix(_LOCAL))
    if learn == _ARRAY:
        return OwnVectors()
    if learn.lower().endswith(_FILE) and not learn.startswith(_COLUMN):
        return OwnVectors(file=learn)
    return OwnVectors(column=learn.removeprefix(_COLUMN))


def own_vectors(learn: object, folder: Path) -> Any:
    """For `read_job_tasks`, from the setting as the user gave it. A file is read from the `folder`."""
    if _is_array(learn):
        return learn
    source = vector_source(checked_learn(learn))
    if not isinstance(source, OwnVectors):
        return None
    return folder / Path(source.file).expanduser() if source.file else source.column or _ARRAY


def anchored(learn: object, folder: Path = Path()) -> object:
    """With the whole path of a model that is read from the `folder`, for a job that may be opened from elsewhere."""
    if isinstance(learn, str) and learn.startswith(_LOCAL) and (name := learn.removeprefix(_LOCAL)):
        return f"{_LOCAL}{(folder / name).absolute()}" if os.path.isdir(folder / name) else learn  # noqa: PTH112
    return learn


def naming_column(column: str) -> str:
    """The setting that learns from it."""
    is_plain = ":" not in column and vector_source(column) == OwnVectors(column)
    return column if is_plain else _COLUMN + column


def _is_array(learn: object) -> bool:
    return isinstance(learn, list) or hasattr(learn, "__array__")
