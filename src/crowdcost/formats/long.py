"""Long tables, with a row per label, and tables of known answers, with a row per task."""

from functools import partial

from crowdcost.errors import InputError
from crowdcost.formats.columns import candidates, find, named
from crowdcost.formats.faults import Faults, listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.rows import Answers, Kind, Rows
from crowdcost.formats.table import Table
from crowdcost.formats.task_data import table_data

ANSWER_KINDS: tuple[Kind, Kind] = ("gold", "expert")


def read_long(table: Table, options: Options) -> Rows:
    roles = _roles(table, options)
    task, worker, label = roles["task"], roles["worker"], roles["label"]
    columns = table.coded([column for role, column in roles.items() if role != "time"])
    others = [column for column in table.columns if column not in roles.values()]
    return Rows(
        table.kind,
        columns[task],
        columns[worker],
        columns[label],
        table.place,
        times=partial(table.cells, roles["time"]) if "time" in roles else None,
        answers=[
            Answers(kind, columns[task], columns[roles[kind]], table.place) for kind in ANSWER_KINDS if kind in roles
        ],
        notices=table.notices,
        data=partial(table_data, table, task, others) if others else None,
    )


def answer_columns(table: Table, prefer: str, options: Options) -> tuple[str, str]:
    """The task and the label column of a table with an answer per task. It may share the labels' column names."""
    found: list[str] = []
    for own, roles in ((options.task, ["task"]), (options.label, [prefer, "label", *ANSWER_KINDS])):
        free = [column for column in table.columns if column not in found]
        choices = next(filter(None, (candidates(free, role) for role in roles)), [])
        if own and (column := named(free, own)) and not (found and prefer != "label" and candidates(free, prefer)):
            choices = [column]
        if not choices and found and len(free) == 1:
            choices = free
        if len(choices) != 1:
            raise InputError(
                f"{table.name} needs one column named task and one named label. It has {listed(table.columns, 20)}."
            )
        found += choices
    return found[0], found[1]


def read_answers(table: Table, kind: Kind, options: Options, prefer: str | None = None) -> Answers:
    task, label = answer_columns(table, prefer or kind, options)
    columns = table.coded([task, label])
    return Answers(kind, columns[task], columns[label], table.place)


def _roles(table: Table, options: Options) -> dict[str, str]:
    """The column of each role that has one. Columns that the user named are settled first."""
    given = {role: getattr(options, role) for role in ("task", "worker", "label", "gold", "expert", "time")}
    faults = Faults()
    roles: dict[str, str] = {}
    absent = []
    for role in sorted(given, key=lambda role: given[role] is None):
        free = table.columns if given[role] else [column for column in table.columns if column not in roles.values()]
        with faults.collecting():
            if (column := find(free, role, given[role], table.name)) in roles.values():
                raise InputError(f"{table.name}: column {shown(column)} cannot be the {role} as well.")
            if column is not None:
                roles[role] = column
            elif role in ("task", "worker", "label"):
                absent.append(role)
    if absent:
        wide = " If it has a row per task and a column per worker, pass --wide."
        faults.add(
            f"{table.name} has no {' or '.join(absent)} column. It has {listed(table.columns, 20)}. "
            f"Name the right one with {', '.join(f'--{role}' for role in absent)}."
            f"{wide if 'worker' in absent and len(table.columns) > 1 else ''}"
        )
    faults.raise_any()
    return roles
