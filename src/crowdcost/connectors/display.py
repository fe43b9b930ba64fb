"""What people and models are shown of the tasks.

The row numbers that pandas saves are shown to nobody. If the ids are in another column, one that is called `task`
becomes `task_data`.
"""

import base64
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.columns import candidates, name_key, named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.output.sheets import ROW_KEY, SOURCE_KEY, data_columns, is_answer
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.tables.derived import JOINER
from crowdcost.formats.task_data import shown_column
from crowdcost.formats.task_files.inspection import are_codes, are_pictures, read_as_content
from crowdcost.formats.task_files.vectors import are_vectors
from crowdcost.specification.questionnaire import Questionnaire

_IMAGE_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"RIFF....WEBP"}
_LARGEST_IMAGE = 20_000_000  # Bytes.
# Columns of an order that are not the tasks' data. Platforms hand the first three back, and have none of those names.
ORDER_COLUMNS = (TASK_KEY, SOURCE_KEY, ROW_KEY, "task", "wanted", "not_by")
_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # What pandas calls its row numbers in a file.


@dataclass(frozen=True, eq=False)
class Display:
    """`tasks` is a list from `read_tasks`, and `stored` has each of its columns as text.

    People and models see the columns that are `shown`, among which `task` is the id. Those that are `hidden` were left
    out since they hold answers. The paths of pictures start in the `picture_folder`, as seen from the job's.
    """

    tasks: pl.DataFrame
    stored: dict[str, pl.Series]
    shown: list[str]
    hidden: list[str]
    picture_folder: str = ""

    @classmethod
    def of(cls, tasks: pl.DataFrame, asked: Questionnaire, show: object = None) -> Self:
        found = data_columns(tasks["task"], tasks)
        cells = {column.name: column for column in found if column.name not in (TASK_KEY, SOURCE_KEY, ROW_KEY)}
        if show is not None:
            return cls(tasks, cells, checked_columns(show, cells), [])
        hidden = [name for name, column in cells.items() if _gives_away(column, asked)]
        shown = [name for name in cells if name not in hidden and not _is_index(name, cells)]
        shown = [name for name in shown if not are_vectors(cells[name])]
        if _ids_are_content(as_text(tasks["task"]), cells):
            shown.insert(0, "task")
        return cls(tasks, cells, shown, hidden)

    @classmethod
    def of_ids(cls, ids: pl.Series, asked: Questionnaire) -> Self:
        """For a job that was opened from its ledger, which keeps only the tasks' ids."""
        return cls.of(ids.to_frame("task").with_columns(data=pl.lit("{}")), asked)

    @cached_property
    def cells(self) -> dict[str, pl.Series]:
        """The columns as people see them."""
        return {name: shown_column(column) for name, column in self.stored.items()}

    @property
    def shown_data(self) -> list[str]:
        """Those of the `cells` that are shown. This is for a sheet, which has the id in any case."""
        return [name for name in self.shown if name != "task"]

    @cached_property
    def vector_columns(self) -> list[str]:
        """Those that hold vectors, other than the one that the job learns from. They are shown only if named."""
        return [name for name, column in self.stored.items() if are_vectors(column)]

    def pictures(self) -> list[str]:
        """The shown columns that plainly hold the paths or addresses of pictures."""
        columns = {**self.stored, "task": self.tasks["task"]}
        return [name for name in self.shown if are_pictures(columns[name])]

    def hidden_notice(self, beside: Iterable[str] = ()) -> str:
        """`beside` are columns that one source is shown all the same."""
        if not (hidden := [name for name in self.hidden if name not in beside]):
            return ""
        return f"Nobody is shown {listed(hidden)}, which would give an answer away. To change that, set show."


def checked_columns(show: object, columns: Iterable[str]) -> list[str]:
    """The setting `show`. It may also name `task`, the id."""
    names = [show] if isinstance(show, str) else show
    if not isinstance(names, list | tuple):
        raise InputError('show must be a list of columns, such as ["text"].')
    names, known = list(dict.fromkeys(checks.text("show", name) for name in names)), [*columns, "task"]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"The tasks have no column {listed(unknown)}. They have {listed(dict.fromkeys(known), 20)}.")
    return names


def name_beside(column: str, own: Iterable[str], others: Collection[str]) -> str:
    """What one of the tasks' columns is called in a table that has columns of its `own`, and the tasks' `others`."""
    if name_key(column) not in map(name_key, own):
        return column
    name = f"{column}_data"
    while name in others:
        name += "_"
    return name


def _is_index(name: str, cells: dict[str, pl.Series]) -> bool:
    """Whether it is the row numbers that pandas or R saved. In a file with no header, no column has a name."""
    is_only_nameless = name == "column 1" and "column 2" not in cells
    return (is_only_nameless or bool(_INDEX.fullmatch(name))) and cells[name].str.contains(r"^\d+$").all()


def _ids_are_content(ids: pl.Series, cells: dict[str, pl.Series]) -> bool:
    """As in a column `task` that says what a response was to do, or in a bare list of words or addresses."""
    if not read_as_content(ids):
        return not cells and not are_codes(ids)
    # An id that was joined from several columns adds nothing to them.
    starts = (pl.lit(ids).str.starts_with(pl.lit(column) + JOINER).fill_null(False) for column in cells.values())
    return not any(pl.select(is_start.all()).item() for is_start in starts)


def _gives_away(column: pl.Series, asked: Questionnaire) -> bool:
    """A column named response or category may be an answer, or the very thing that is to be judged."""
    is_in_doubt = name_key(column.name) != "label" and bool(candidates([column.name], "label"))
    has_answers_name = named(list(asked.fields), column.name) or (is_answer(column.name) and not is_in_doubt)
    return bool(has_answers_name) or asked.holds_classes(column)


def is_address(picture: str) -> bool:
    """And not the path of a file."""
    return picture.lower().startswith(("http://", "https://", "data:image/"))


def image_url(name: str, folder: Path) -> str:
    """A task's picture, as an address that a server can use."""
    if is_address(name):
        return name
    media_type, content = read_picture(name, folder)
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def read_picture(name: str, folder: Path) -> tuple[str, bytes]:
    """Its media type and its content. Only a picture is given out, whatever file a task names."""
    try:
        if not (path := folder / name).is_file():
            raise InputError(f"there is no image {shown(name)} in the job's folder")
        with path.open("rb") as file:
            content = file.read(_LARGEST_IMAGE + 1)
    except OSError as error:
        raise InputError(f"the image {shown(name)} cannot be read: {error.strerror}") from None
    kind = next((kind for kind, start in _IMAGE_SIGNATURES.items() if re.match(start, content, re.DOTALL)), None)
    if kind is None or len(content) > _LARGEST_IMAGE:
        raise InputError(f"{shown(name)} is not a PNG, JPEG, GIF or WebP image of up to 20 MB")
    return f"image/{kind}", content
