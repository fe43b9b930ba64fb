"""One label from an answer, however a tool wrapped it."""

from collections.abc import Iterable, Mapping

import polars as pl

from crowdcost.formats.coding import Coded
from crowdcost.formats.replies.unwrapping import object_in, unwrapped
from crowdcost.formats.tables.records import parse_loosely, text_column

# Marks that stand in for a label. They start with a character that no text file holds.
# Until `resolve_choices`, those for several choices go on with each choice, after that character.
SEVERAL = "\0several"
SEVERAL_TICKED = "\0several ticked"
NOT_A_CHOICE = "\0not a choice"
LOST = "\0lost"
MARKS = [SEVERAL, SEVERAL_TICKED, NOT_A_CHOICE]

_ONE_ANSWER = {"choices", "label", "labels", "rating", "selected", "number", "taxonomy"}

ONLY_SINGLE = "Only single-choice labels are supported, and lists of tags with --tags; not spans or boxes."


def choice(answer: object) -> object:
    """The one choice in a JSON value, `None` if there is none, or a mark."""
    if isinstance(answer, list):
        if len(answer) == 1 and isinstance(answer[0], dict):  # A rating, as Label Studio's flat exports have it.
            return choice(answer[0]) if answer[0].keys() <= _ONE_ANSWER else NOT_A_CHOICE
        if any(isinstance(item, list | dict) for item in answer):
            return NOT_A_CHOICE
        return _marked(SEVERAL, answer) if len(answer) > 1 else next(iter(answer), None)
    if not isinstance(answer, dict):
        return answer
    if all(isinstance(flag, bool) for flag in answer.values()):
        if len(answer) == 1:  # A lone tick box asks yes or no.
            return next(iter(answer.values()))
        chosen = [option for option in answer if answer[option]]
        return _marked(SEVERAL_TICKED, chosen) if len(chosen) > 1 else choice(chosen)
    if answer.keys() == {"taxonomy"} and isinstance(paths := answer["taxonomy"], list):
        return choice([" > ".join(map(str, path)) if isinstance(path, list) else path for path in paths])
    if len(answer) == 1 and answer.keys() <= _ONE_ANSWER:
        return choice(*answer.values())
    return NOT_A_CHOICE


def choices(cells: pl.Series) -> pl.Series:
    """A column of text, with each cell that holds a JSON list or object replaced by its `choice`."""
    if not cells.str.contains(r"^\s*[\[{]").any():
        return cells
    column = Coded.of(cells)
    return text_column(map(_in_cell, column.values), cells.name).gather(column.codes)


def is_model_answer(cell: str) -> bool:
    """Whether a list or an object is a model's way to give one answer, or to give none."""
    if unwrapped(cell).is_sure:
        return True
    fields = object_in(cell) if cell.lstrip().startswith("{") else None
    return fields is not None and (None in fields.values() or bool(fields.keys() & {"error", "refusal"}))


def ticked(options: Mapping[str, pl.Series]) -> pl.Series:
    """Each row's option, from a column of flags per option."""
    chosen = [pl.when(flags).then(pl.lit(option)) for option, flags in options.items()]
    text = pl.select(pl.concat_str(chosen, separator="\0", ignore_nulls=True).replace("", None)).to_series()
    return mark_joined_choices(text, "\0", SEVERAL_TICKED)


def mark_joined_choices(cells: pl.Series, separator: str, mark: str = SEVERAL) -> pl.Series:
    """Mark the cells in which a tool has joined several choices with this character."""
    is_joined = cells.str.contains(separator, literal=True) & ~cells.str.starts_with("\0")
    marked = f"{mark}\0" + cells.str.replace_all(separator, "\0", literal=True)
    return marked.zip_with(is_joined.fill_null(False), cells).alias(cells.name)


def resolve_choices(labels: pl.Series, *, as_tags: bool = False) -> pl.Series:
    """Several choices become a bare mark, or else a list of tags with a line for each."""
    if labels.dtype != pl.String or not (is_several := labels.str.starts_with(SEVERAL).fill_null(False)).any():
        return labels
    if not as_tags:
        return labels.str.replace(r"(?s)^(\x00several[^\x00]*)\x00.*", "${1}")
    lines = labels.str.replace(r"^\x00several[^\x00]*\x00", "").str.replace_all("\0", "\n", literal=True)
    return lines.zip_with(is_several & ~labels.is_in(MARKS).fill_null(False), labels)


def options_of(answer: object) -> list[str]:
    """What one result of `choice` stands for."""
    if answer is None:
        return []
    return str(answer).split("\0")[2:] or [str(answer)] if str(answer).startswith(SEVERAL) else [str(answer)]


def _marked(mark: str, options: Iterable[object]) -> str:
    return "\0".join([mark, *map(str, options)])


def _in_cell(cell: str | None) -> object:
    value = parse_loosely(cell) if cell and cell.lstrip().startswith(("[", "{")) else None
    if value is None or (isinstance(value, dict) and value and object_in(cell or "") is None):  # It gives a key twice.
        return cell
    return choice(value)
