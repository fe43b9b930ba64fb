"""Lists of tasks that people can work from: as a table, or as a file for Label Studio to import."""

import json
from collections.abc import Callable, Iterable

import polars as pl

from crowdcost.core.labels import UNKNOWN, Labels
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import candidates, name_key
from crowdcost.formats.output.writing import PathLike, whole_file
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.tables.records import text_column
from crowdcost.formats.task_data import shown_column, stored_text, task_data

SOURCE_KEY = "crowdcost_source"  # The column that says whom to ask.
ROW_KEY = "crowdcost_key"  # The column that ties a row of a job's order to that job and its task.
_VERDICTS = {"confidence", "tied", "probability", "prediction"}
_MAY_BE_JUDGED = {"response", "answer"}


def answer_sheet(tasks: pl.Series, columns: Iterable[str] = ("label",)) -> pl.DataFrame:
    """Empty `columns` beside each task. An expert who saw the crowd's label would tend to agree with it."""
    return tasks.to_frame("task").with_columns(pl.lit(None, pl.String).alias(name) for name in columns)


def with_data(
    sheet: pl.DataFrame, listed: pl.DataFrame | None, holds_classes: Callable[[pl.Series], bool]
) -> pl.DataFrame:
    """Add the other columns of a list from `read_tasks`, apart from any that hold an answer."""
    if listed is None:
        return sheet

    def gives_away(column: pl.Series) -> bool:
        """A column named response may hold labels, or the very texts that are to be judged."""
        return holds_classes(column) if name_key(column.name) in _MAY_BE_JUDGED else is_answer(column.name)

    return sheet.hstack(
        [
            shown_column(column)
            for column in data_columns(sheet["task"], listed)
            if name_key(column.name) not in map(name_key, sheet.columns) and not gives_away(column)
        ]
    )


def data_columns(tasks: pl.Series, listed: pl.DataFrame, *, typed: bool = False) -> list[pl.Series]:
    """What a list from `read_tasks` holds for these tasks, as text. If `typed`, numbers and flags stay so."""
    places = pl.Series(find_ids(tasks, listed["task"])).replace(UNKNOWN, None)
    data = Coded.of(listed["data"].gather(places).fill_null("{}"))
    records, columns = [json.loads(text) for text in data.values], []
    for name in dict.fromkeys(name for record in records for name in record if record[name] is not None):
        values = [record.get(name) for record in records]
        if typed and {type(value) for value in values} - {type(None)} in ({bool}, {int}, {float}, {int, float}):
            columns.append(pl.Series(name, values, strict=False))
        else:
            cells = [None if value is None else stored_text(value) for value in values]
            columns.append(pl.Series(name, cells, pl.String))
    return [column.gather(data.codes) for column in columns]


def without_column(listed: pl.DataFrame, column: str) -> pl.DataFrame:
    """What is not in a list from `read_tasks`, no sheet, prompt or function can show."""
    records = (json.loads(text or "{}") for text in listed["data"])
    data = text_column({name: value for name, value in record.items() if name != column} for record in records)
    return listed.with_columns(data=data)


def is_answer(name: str) -> bool:
    """Whether a column's name is that of a label or a model's verdict."""
    return name_key(name) in _VERDICTS or any(candidates([name], role) for role in ("label", "gold", "expert"))


def write_label_studio(labels: Labels, tasks: pl.Series, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> int:
    """Write these tasks with their original data. Returns how many have none, and so would show workers nothing."""
    data = task_data(labels, tasks)
    records = [{"data": {**fields, TASK_KEY: task}} for task, fields in zip(as_text(tasks), data, strict=True)]
    with whole_file(path, inputs=inputs) as temporary:
        temporary.write_text(json.dumps(records, indent=1) + "\n")
    return sum(not fields.keys() - {TASK_KEY} for fields in data)
