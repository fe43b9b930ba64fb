"""Tables whose cells hold several labels, as a list or as an object keyed by worker, laid out with a row per label."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import JSON_KEY, candidates, could_be, escaped_name, named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.wide_checks import MOST_COUNTS, agreement, check_counts
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import question_columns
from crowdcost.formats.tables.records import are_objects, parse_loosely, text_column
from crowdcost.formats.tables.table import FrameTable, RawTable

_VOTES = re.compile(r"(label|vote|annotation|response|rating|answer|judge?ment|verdict|prediction)s?$", re.IGNORECASE)
# A `label` in these came with the task.
_INPUTS = {"doc", "input", "inputs", "example", "meta", "metadata", "fields", "vars"}
_UNWANTED = ["discarded", "draft", "rejected", "skipped"]
_INNER_KEY, _PLACE = "inner_key", "place_in_list"
_SAMPLE_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Unnested:
    """`options` name the new table's columns."""

    table: RawTable
    options: Options
    left_out: Counter[str]


def unnested(table: RawTable, options: Options) -> Unnested | None:
    """None if no column holds several workers' labels, or several tasks'."""
    head = table.texts_at(np.arange(_SAMPLE_ROWS), table.columns)
    nested = [cells.name for cells in head if cells.count() and cells.drop_nulls().str.contains(r"^\s*[\[{]").all()]
    flat = [name for name in table.columns if name not in nested]
    if not nested or all(_has(flat, role, options) for role in ("task", "worker")):
        return None
    frame = table.texts()
    values = {name: [cell and parse_loosely(cell) for cell in frame[name]] for name in nested}
    path, cells = _chosen(values, options.label, table.name) or ("", [])
    if broken := [row for row, cell in enumerate(cells) if cell is None and path in values and frame[path][row]]:
        raise InputError(f"{table.place(np.array(broken))}: {shown(path)} is not a JSON list or object.")
    entries = [list(_entries(cell)) for cell in cells]
    inner = question_columns([entry for own in entries for entry in own], table.name)
    if not inner:
        return None
    for name in nested:
        if name != path and _runs_beside(name, values[name], cells, table, options):
            short = name.removeprefix(f"{path}.")
            short = short[:-1] if short.endswith("s") and could_be(short[:-1], "worker") else short
            inner[short] = text_column(item for own in values[name] for item in own or ())
            options = _renaming(options, name, short)
    if options.label is None or named([path], options.label):
        usual = candidates(list(inner), "label") or [name for name in ("value", "values") if name in inner]
        options = replace(options, label=usual[0] if len(usual) == 1 else None)
    # Beside the votes, a label is the final one.
    outer = [name for name in flat if not could_be(name, "label") or name in (options.gold, options.expert)]
    outer += [name for name in nested if name in map(_first_step, (options.task, options.gold)) and name != path]
    owners = np.repeat(np.arange(len(frame)), list(map(len, entries)))
    columns, options = _joined({name: frame[name].gather(owners) for name in outer}, inner, path, options)
    notices = list(table.notices)
    if (settled := _with_roles(columns, path, cells, options, table.name, notices)) is None:
        return None
    status = inner.get("status", pl.repeat("", len(owners), eager=True)).str.to_lowercase()
    is_wanted = ~status.is_in(_UNWANTED).fill_null(False)
    data = pl.DataFrame({name: own for name, own in columns.items() if name != _PLACE or settled.worker == name})
    unit, lines = table.numbers(list(range(len(frame))))
    rows = FrameTable(
        name=table.name,
        kind=table.kind,
        columns=data.columns,
        notices=notices,
        data=data.filter(is_wanted),
        unit=unit,
        lines=np.array(lines)[owners[is_wanted.to_numpy()]].tolist(),
    )
    return Unnested(rows, settled, Counter(dict(status.filter(~is_wanted).value_counts().rows())))


def _joined(
    outer: dict[str, pl.Series], inner: dict[str, pl.Series], path: str, options: Options
) -> tuple[dict[str, pl.Series], Options]:
    """An entry's fields take the place of its record's, except that its `id` only numbers the votes."""
    columns = {name: cells for name, cells in outer.items() if name not in inner or could_be(name, "task")}
    has_task = _has([name for name in columns if name != JSON_KEY], "task", options)
    for name, cells in inner.items():
        is_taken = not name or name in columns or (has_task and could_be(name, "task"))
        own = f"{path}.{name}" if is_taken else escaped_name(name)
        columns[own], options = cells, _renaming(options, f"{path}.{name}", own)
    return columns, options


def _has(columns: Sequence[str], role: str, options: Options) -> bool:
    name = getattr(options, role)
    free = [column for column in columns if column not in (options.task, options.worker)]
    return bool(candidates(free, role) if name is None else named(columns, name.partition(",")[0]))


def _first_step(name: str | None) -> str:
    return (name or "").partition(".")[0]


def _renaming(options: Options, old: str, new: str) -> Options:
    names: dict[str, Any] = {role: getattr(options, role) or "" for role in ("task", "worker", "label", "time")}
    return replace(
        options, **{role: new + name[len(old) :] for role, name in names.items() if f"{name}.".startswith(f"{old}.")}
    )


def _chosen(values: Mapping[str, list[Any]], wanted: str | None, name: str) -> tuple[str, list[Any]] | None:
    """The path to the labels, and what each row has there. An object of questions is looked into."""
    paths = dict(values)
    for column, cells in values.items():
        objects = [cell for cell in cells[:_SAMPLE_ROWS] if isinstance(cell, dict)]
        keys = dict.fromkeys(key for cell in objects for key, value in cell.items() if are_objects(value))
        if column == "label" or len(keys) > MOST_COUNTS:
            continue
        paths |= {
            f"{column}.{key}": [cell.get(key) if isinstance(cell, dict) else None for cell in cells] for key in keys
        }
        if keys:
            del paths[column]
    if wanted is not None:
        found = [path for path in paths if named([path], wanted) or re.match(rf"{re.escape(path)}\.(?!\d)", wanted)]
        found = found or [
            path for path, cells in paths.items() if any(wanted in entry for entry in _first_entries(cells))
        ]
        found = sorted(found, key=len)[-1:]
    else:
        found = [path for path, cells in paths.items() if _VOTES.search(path) or _has_labels(cells)]
        found = [path for path in found if path not in _INPUTS]
    if len(found) > 1:
        raise InputError(f"{name}: the labels could be in any of {listed(found)}. Choose with --label.")
    return (found[0], paths[found[0]]) if found else None


def _first_entries(cells: list[Any]) -> list[dict[str, Any]]:
    first = next(filter(None, cells), None)
    return [item for item in (first if isinstance(first, list) else [first]) if isinstance(item, dict)]


def _has_labels(cells: list[Any]) -> bool:
    return any(_is_entry(entry) and len(entry) > 1 for entry in _first_entries(cells))


def _is_entry(value: object) -> bool:
    return isinstance(value, dict) and any(key == "value" or could_be(str(key), "label") for key in value)


def _entries(cell: object) -> Iterator[dict[str, Any]]:
    if isinstance(cell, dict) and _is_entry(cell) and _are_side_by_side(list(cell.values())):
        cell = [dict(zip(cell, items, strict=True)) for items in zip(*cell.values(), strict=True)]
    if isinstance(cell, list):
        for place, item in enumerate(cell, 1):
            yield {**(item if isinstance(item, dict) else {"label": item}), _PLACE: f"vote {place}"}
    elif isinstance(cell, dict) and _is_entry(cell):
        yield cell
    elif isinstance(cell, dict):
        for key, item in cell.items():
            yield {**(item if _is_entry(item) else {"label": item}), _INNER_KEY: key}


def _are_side_by_side(fields: list[object]) -> bool:
    """Hugging Face's data sets keep a list of objects as an object of lists."""
    sizes = {len(own) if isinstance(own, list) else None for own in fields}
    return len(fields) > 1 and len(sizes) == 1 and None not in sizes


def _runs_beside(name: str, lists: list[Any], cells: list[Any], table: RawTable, options: Options) -> bool:
    """Whether a column's lists have an item for each label. Those of workers must."""
    if not all(isinstance(own, list | None) for own in (*lists, *cells)):
        return False
    uneven = [
        row for row, (own, cell) in enumerate(zip(lists, cells, strict=True)) if len(own or ()) != len(cell or ())
    ]
    if uneven and (name == options.worker or could_be(name.rpartition(".")[2].removesuffix("s"), "worker")):
        raise InputError(f"{table.place(np.array(uneven))}: {shown(name)} does not have one worker for each label.")
    return not uneven


def _with_roles(
    columns: dict[str, pl.Series], path: str, cells: list[Any], options: Options, name: str, notices: list[str]
) -> Options | None:
    """Keys and places in a list stand in for the task or the worker that no field names."""
    keys = [key for key in (JSON_KEY, _INNER_KEY) if key in columns and key not in (options.task, options.worker)]
    fields = [column for column in columns if column not in (JSON_KEY, _INNER_KEY)]
    lacking = [role for role in ("task", "worker") if not getattr(options, role) and not candidates(fields, role)]
    if _INNER_KEY in keys and "worker" in lacking and columns[_INNER_KEY].n_unique() <= MOST_COUNTS:
        check_counts(question_columns([cell for cell in cells if isinstance(cell, dict)], name), name, options)
    if len(lacking) == len(keys) == 2 and _workers_are_outside(columns, options.label or "", name):
        keys.reverse()
    roles: dict[str, Any] = dict(zip(lacking, keys, strict=False))
    if len(roles) == 2:
        outside = "workers" if roles["worker"] == JSON_KEY else "tasks"
        notices.append(f"Took the outer keys of {name} for the {outside}. If not, pass --task {roles['worker']}.")
    elif "worker" in lacking and "worker" not in roles and _PLACE in columns and len(cells) > 1:
        # Votes repeat a class, and tags do not.
        if not any(isinstance(cell, list) and len(set(map(str, cell))) < len(cell) for cell in cells):
            return None
        roles["worker"] = _PLACE
        notices.append(
            f"{shown(path)} does not say who voted, so each place in its lists was taken for a worker. If different "
            "people share a place, ignore the workers' ratings, and plan with --pool-size open."
        )
    return replace(options, **roles)


def _workers_are_outside(columns: dict[str, pl.Series], label: str, name: str) -> bool:
    """Workers are fewer than tasks, and labels agree more within a task than within a worker. Both must say so."""
    votes = pl.DataFrame({key: columns[key] for key in (JSON_KEY, _INNER_KEY)} | {"label": columns.get(label)})

    more = votes[_INNER_KEY].n_unique() - votes[JSON_KEY].n_unique()
    if more * (agreement(votes, _INNER_KEY) - agreement(votes, JSON_KEY)) <= 0:
        raise InputError(
            f"{name}: the outer keys, such as {shown(votes[JSON_KEY][0])}, could be workers or tasks. "
            f"Pass --worker {JSON_KEY} or --task {JSON_KEY}."
        )
    return more > 0
