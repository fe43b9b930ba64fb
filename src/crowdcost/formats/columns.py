"""Which column is which."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options


def _with_ids(words: str) -> set[str]:
    return {word + ending for word in words.split() for ending in ("", "id", "name")}


# For each role, groups of names from the surest down. Two columns in the best group that matches are ambiguous.
_NAMES: dict[str, list[set[str]]] = {
    "task": [
        {"task", "taskid"},
        {
            f"{word}id"
            for word in ("item", "question", "example", "instance", "unit", "sample", "doc", "document", "hit")
        }
        | {"item"},
        _with_ids("question example instance unit sample document image subject task item"),
        {"id"},
        {"jsonkey"},
    ],
    "worker": [
        {"worker", "workerid"},
        _with_ids("annotator rater judge labeler labeller coder performer contributor worker"),
        _with_ids("model user reviewer grader evaluator judgemodel gradermodel evaluatormodel annotatormodel"),
        {f"{word}name" for word in ("worker", "annotator", "rater", "judge", "labeler", "coder", "model", "reviewer")}
        | {"labeledby", "labelledby", "annotatedby"},
    ],
    "label": [
        {"label"},
        {"answer", "response", "class", "annotation", "rating", "judgment", "judgement", "vote", "choice", "verdict"},
        {"category", "labels"},
        {"prediction", "pred", "predicted", "predictedlabel"},
    ],
    "gold": [
        {"gold", "truth", "goldlabel", "groundtruth", "truelabel", "goldanswer", "goldstandard"},
        {word + noun for word in ("gold", "true", "correct", "groundtruth") for noun in ("label", "answer", "class")},
    ],
    "expert": [{"expert", "expertlabel", "expertanswer"}],
    "confidence": [{"confidence"}],
    "source": [{"source"}],
    "price": [{"price"}, {"priceperlabel", "unitprice", "costperlabel"}],
    "time": [
        {"updatedat"},
        {"timestamp", "submittedat", "submittime", "submitted", "labeledat", "labelledat", "datetime"},
        {"createdat", "date"},
        {"time"},
    ],
}
# The column made of the keys of a JSON file that is one object.
JSON_KEY = "json_key"
_TOLOKA_NAMES = {"assignmentworkerid", "assignmenttaskid", "assignmentstatus"}
_PLATFORM_NAMES = _TOLOKA_NAMES | {"subjectids", "annotations", "unitstate"}
_KNOWN = _PLATFORM_NAMES.union(
    *(group for role in ("task", "worker", "label", "gold", "expert") for group in _NAMES[role])
)


def name_key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def named(columns: Sequence[str], name: str) -> str | None:
    """The column called `name`: exactly so, or else the only one that differs from it in case or punctuation."""
    if name in columns:
        return name
    if name.startswith(":"):
        return None
    alike = [column for column in columns if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def is_pattern(name: str) -> bool:
    return any(mark in name for mark in "*?,")


def matching(columns: Sequence[str], pattern: str) -> list[str]:
    """The column of that name, or else those that fit a pattern such as `adj_*` or `first,second`."""
    if pattern in columns or not is_pattern(pattern):
        return [column] if (column := named(columns, pattern)) is not None else []
    parts = [part.strip().casefold() for part in pattern.split(",")]
    found = [[column for column in columns if fnmatchcase(column.casefold(), part)] for part in parts]
    return list(dict.fromkeys(column for own in found for column in own)) if all(found) else []


def candidates(columns: Sequence[str], role: str) -> list[str]:
    """The columns with the surest of the usual names for a role."""
    names = [name_key(column.partition(REPEAT_MARK)[0]) for column in columns]
    for group in _NAMES[role]:
        if found := [column for column, name in zip(columns, names, strict=True) if name in group]:
            return found
    return []


def could_be(column: str, role: str) -> bool:
    """Whether a column has any of the usual names for a role."""
    return bool(candidates([column], role))


def find(columns: Sequence[str], role: str, name: str | None, source: str) -> str | None:
    """The column for a role: the one that the user named, or the one with a usual name, or `None`."""
    if name is not None:
        if (column := named(columns, name)) is None:
            raise InputError(f"{source} has no column {shown(name)} (--{role}). It has {listed(columns, 20)}.")
        return column
    found = candidates(columns, role)
    if len(found) > 1:
        raise InputError(f"{source}: the {role} could be in any of {listed(found)}. Choose with --{role}.")
    return found[0] if found else None


def known_names(cells: Iterable[str], options: Options) -> int:
    """How many cells of a row are names that a header would have."""
    names = {name_key(cell) for cell in cells if len(cell) < 200}
    given = [name for name in (options.task, options.worker, options.label, options.gold) if name]
    own = {name_key(part) for name in given for part in (name, *name.split(","), name.partition(".")[0])}
    return len(names & (_KNOWN | own))


REPEAT_MARK = " #"


def escaped_name(name: str) -> str:
    """polars takes a column called `*` or `^a$` for a pattern, and a trailing space stops that."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def distinct_names(cells: Sequence[str]) -> list[str]:
    """Header cells as column names: a blank one is `column 3`, and a second `label` is `label #2`."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = escaped_name(cell.strip()) or f"column {position}"
        while name in names:
            name = f"{name}{REPEAT_MARK}{position}"
        names[name] = None
    return list(names)
