"""A table that answers several questions, as a table for each."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.columns import candidates, could_be, escaped_name, find, is_pattern, matching, named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.platforms import PLATFORMS
from crowdcost.formats.platforms.export import ExportTable
from crowdcost.formats.question_names import BESIDE, check_names, names_in, question_among, question_key
from crowdcost.formats.reading import platform_of
from crowdcost.formats.rows import KINDS, RowNumbers
from crowdcost.formats.tables.derived import with_derived_columns
from crowdcost.formats.tables.table import RawTable, as_text_or_json

_MOST_SPELLINGS = 1_000  # Of questions. A column with more holds something else.


def by_question(table: RawTable, options: Options, names: Sequence[str] = ()) -> dict[str, RawTable]:
    """In each, the labels' column has the question's name. Once the `names` are known, others' answers are extra."""
    spec = options.questions or ""
    if not table.columns:
        return {}
    if (platform := options.format or platform_of(table)) in PLATFORMS:
        offered = list(PLATFORMS[platform].read(ExportTable(table), replace(options, label=spec)).questions)
        found = dict.fromkeys(_columns_of(offered, names) if names else _chosen(offered, spec), table)
    elif (column := _naming_column(table.columns, spec, names)) is not None:
        offered, found = _by_rows(table, column, options, names)
    else:
        table = with_derived_columns(table, *(names or names_in(spec, table.columns)))
        offered = list(table.columns)
        found = _by_columns(table, _columns_of(offered, names or _chosen(offered, spec), options.purpose), options)
    if not found or (names and not found.keys() & names):
        wanted = f"none of the questions {listed(names)}" if names else f"no questions {shown(spec)} (--questions)"
        raise InputError(f"{table.name} has {wanted}. It has {listed(offered, 20)}.")
    return found


def _naming_column(columns: Sequence[str], spec: str, names: Sequence[str]) -> str | None:
    """The one that says which question each row answers, if that is the layout."""
    column = named(columns, spec) if spec in columns or not is_pattern(spec) else None
    if column is not None and not question_among(names, column):
        return column
    has_answers = any(candidates(columns, role) for role in ("label", *KINDS))
    return named(columns, "question") if names and has_answers and not _columns_of(columns, names) else None


def _chosen(columns: Sequence[str], spec: str) -> list[str]:
    """A name is taken for a pattern only if no column has it: questions end in a question mark."""
    parts = names_in(spec, columns)
    each = [[own] if "*" not in part and (own := question_among(columns, part)) else [] for part in parts]
    each = [own or matching(columns, part) * is_pattern(part) for own, part in zip(each, parts, strict=True)]
    found = list(dict.fromkeys(column for own in each for column in own)) if all(each) else []
    keyed = _keyed(columns)
    beside = {column for name in found for column in _beside(keyed, name).values()}
    check_names(found := [name for name in found if name not in beside])
    return found


def _columns_of(columns: Sequence[str], names: Sequence[str], purpose: str = "labels") -> dict[str, str]:
    """Each question's column, if it has one. Known answers may be in `q1_gold` alone."""
    keyed = _keyed(columns)
    free = [column for column in columns if column not in names]
    found = {
        name: name if name in columns else question_among(free, name) or _beside(keyed, name).get(purpose)
        for name in names
    }
    return {name: column for name, column in found.items() if column}


def _keyed(columns: Collection[str]) -> dict[str, str]:
    return {question_key(column): column for column in columns}


def _beside(keyed: Mapping[str, str], name: str) -> dict[str, str]:
    key = question_key(name)
    return {role: column for role in BESIDE if (column := keyed.get(key + role) or keyed.get(role + key))}


def _by_columns(table: RawTable, columns: Mapping[str, str], options: Options) -> dict[str, RawTable]:
    advice = f"give each question a column such as {shown(next(iter(columns), '') + '_gold')}."
    if columns and (column := options.gold or options.expert):
        raise InputError(
            f"{shown(column)} is no file, and one column cannot answer several questions. Name a file with the same "
            f"columns, or {advice}"
        )
    keyed = _keyed(table.columns)
    beside = {name: _beside(keyed, name) for name in columns}
    taken = {*columns.values(), *(column for own in beside.values() for column in own.values())}
    unread = [one for one in table.columns if one not in taken and any(could_be(one, kind) for kind in KINDS)]
    if unread:
        table.notices = [*table.notices, f"Column {shown(unread[0])} was not read. If it holds answers, {advice}"]
    shared = [one for one in table.columns if one not in taken and one not in unread]
    tables: dict[str, RawTable] = {}
    for name, own in beside.items():
        kept = [one for one in shared if "confidence" not in own or not could_be(one, "confidence")]
        tables[name] = _Part.of(table, {**{one: one for one in kept}, name: columns[name], **own})
    return tables


def _by_rows(
    table: RawTable, column: str, options: Options, names: Sequence[str]
) -> tuple[list[str], dict[str, RawTable]]:
    """One column names each row's question."""
    free = [one for one in table.columns if one != column]
    label = None if options.format == "wide" else _label_column(table, free, options)
    cells = tidy(as_text_or_json(table.column(column)))
    is_stray = cells.is_null() & (tidy(as_text_or_json(table.column(label))).is_not_null() if label else False)
    if len(rows := np.flatnonzero(is_stray)):
        raise InputError(f"{table.place(rows)}: no question in column {shown(column)}.")
    uses = cells.drop_nulls().alias("name").value_counts().sort("count", "name", descending=[True, False])
    if uses.is_empty() and not names:
        raise InputError(f"{table.name} has no rows.")
    if len(uses) > _MOST_SPELLINGS:
        check_names(uses["name"].to_list())
    commonest: dict[str, str] = {}
    spelling = {
        text: question_among(names, text) or commonest.setdefault(question_key(text), escaped_name(text))
        for text in uses["name"]
        if text != column
    }
    check_names(sorted(set(spelling.values())))
    cells = cells.replace_strict(spelling, default=None, return_dtype=pl.String)
    found = pl.DataFrame({"name": cells}).with_row_index().drop_nulls().group_by("name").agg("index").sort("name")
    if not names:
        notice = f"Took the values in column {shown(column)} for the questions: {listed(found['name'])}."
        table.notices = [*table.notices, notice]
    loaded: dict[str, pl.Series] = {}
    return found["name"].to_list(), {
        name: _Part.of(
            table,
            {name if one == label else one: one for one in free if one != name or one == label},
            rows=own.to_numpy().astype(np.intp),
            loaded=loaded,
        )
        for name, own in zip(*found, strict=True)
    }


def _label_column(table: RawTable, free: Sequence[str], options: Options) -> str:
    """A table of known answers may call it gold."""
    is_own = options.label and (options.purpose == "labels" or named(free, options.label))
    found = find(free, "label", options.label if is_own else None, table.name)
    if found is None and options.purpose != "labels":
        found = next((own[0] for kind in KINDS if (own := candidates(free, kind))), None)
    if found is None:
        raise InputError(
            f"--questions names one column, which is taken to say what each row answers, but {table.name} has no "
            "label column. Name that with --label; or list a column for each question, as in --questions q1,q2."
        )
    return found


@dataclass(eq=False, kw_only=True)
class _Part(RawTable):
    """Some columns, under the keys of `sources`, and perhaps only some rows."""

    base: RawTable
    sources: Mapping[str, str]
    rows: RowNumbers | None = None
    # Shared by the parts with `rows`, so that the file is not read again for each.
    loaded: dict[str, pl.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, base: RawTable, sources: Mapping[str, str], **some_rows: Any) -> "_Part":
        same = {key: getattr(base, key) for key in ("name", "kind", "typed", "notices", "derived")}
        return cls(**same, columns=list(sources), base=base, sources=sources, **some_rows)

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        wanted = list(dict.fromkeys(self.sources[name] for name in columns))
        if self.rows is None:
            for batch in self.base.batches(wanted):
                yield pl.DataFrame({name: batch[self.sources[name]] for name in columns})
            return
        if new := [column for column in wanted if column not in self.loaded]:
            self.loaded.update(self.base.frame(new).to_dict())
        yield pl.DataFrame({name: self.loaded[self.sources[name]].gather(self.rows) for name in columns})

    def numbers(self, rows: list[int]) -> tuple[str, Sequence[int]]:
        return self.base.numbers(rows if self.rows is None else self.rows[rows].tolist())
