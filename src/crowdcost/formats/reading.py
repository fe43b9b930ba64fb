"""Every reader, and the choice among them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels, left_out_notice
from crowdcost.formats.cleaning.assembly import assemble
from crowdcost.formats.cleaning.rules import as_text, is_empty, tidy
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import is_pattern, matching
from crowdcost.formats.faults import Faults
from crowdcost.formats.layouts.detection import read_plain
from crowdcost.formats.layouts.long import read_answers
from crowdcost.formats.layouts.wide import read_wide
from crowdcost.formats.options import Options
from crowdcost.formats.platforms import PLATFORMS, label_studio
from crowdcost.formats.platforms.export import Export, ExportTable
from crowdcost.formats.platforms.questions import export_rows
from crowdcost.formats.rows import Kind, KnownAnswers, LabelRows
from crowdcost.formats.tables.derived import derived_column, file_names
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.tables.table import RawTable

FORMATS = ("long", "wide", *PLATFORMS)


def read_labels(sources: Sequence[Readable], known: Sequence[tuple[Kind, Readable]], options: Options) -> Labels:
    faults = Faults()
    if options.format != "wide" and options.header is False:
        task, worker, label = options.task or "column 1", options.worker or "column 2", options.label or "column 3"
        own = replace(options, task=task, worker=worker, label=label)
    else:
        own = options
    tables = open_sources(sources, own, faults)
    has_failures = bool(faults)
    found: list[LabelRows | Export] = []
    for table, file in zip(tables, file_names([table.name for table in tables]), strict=True):
        with faults.collecting():
            found.append(_read(table, own, file, is_alone=len(sources) == 1))
    found_known: list[tuple[Kind, RawTable | Export]] = []
    for kind, source in known:
        with faults.collecting():
            found_known.append((kind, open_known(source, kind, options)))
    for platform in PLATFORMS.values():
        if platform.reconcile:
            with faults.collecting():
                platform.reconcile(
                    _from(platform.name, found), _from(platform.name, (one for _, one in found_known)), options
                )

    parts: list[list[LabelRows]] = []
    for part in found:
        with faults.collecting():
            parts.append(export_rows(part, options) if isinstance(part, Export) else [part])
    answers: list[KnownAnswers] = []
    notices: list[str] = []
    for kind, answered in found_known:
        with faults.collecting():
            answers += known_answers(answered, kind, options, notices)
    if not parts:
        faults.raise_any()
    if has_failures or len(parts) < len(tables):  # Known answers might then fail to match, for no fault of theirs.
        answers = []
    return assemble([rows for part in parts for rows in part], answers, notices, options, faults)


def open_sources(sources: Sequence[Readable], options: Options, faults: Faults) -> list[RawTable]:
    tables = []
    for number, source in enumerate(sources, 1):
        with faults.collecting():
            tables.append(_open(source, f"Frame {number}" if len(sources) > 1 else "The frame", options))
    return label_studio.gathered(tables)


def open_known_table(source: Readable, kind: Kind, options: Options) -> RawTable:
    plain = replace(options, purpose=kind, sheet=None, header=None, separator=None)
    return open_table(source, plain, f"The {kind} frame")


def open_known(source: Readable, kind: Kind, options: Options) -> RawTable | Export:
    """Known answers are a table of task and label, or the export of a project that experts labelled."""
    table = open_known_table(source, kind, options)
    platform = platform_of(table)
    return table if platform is None else PLATFORMS[platform].read(ExportTable(table), replace(options, worker=None))


def known_answers(source: RawTable | Export, kind: Kind, options: Options, notices: list[str]) -> list[KnownAnswers]:
    if isinstance(source, RawTable):
        notices += source.notices
        is_several = options.label and is_pattern(options.label) and options.label not in source.columns
        if is_several and (slots := matching(source.columns, options.label or "")):
            return [_for_slot(read_answers(source, kind, replace(options, label=slot)), slot) for slot in slots]
        found = [read_answers(source, kind, options)] if source.columns else []
        if found and is_empty(found[0].label).all() and not is_empty(found[0].task).all():
            notices.append(f"{source.name} lists tasks, but every label is blank, so it gives no {kind} answers.")
        return found
    if not len(source.task):
        return []
    own = Options(
        task=options.task if derived_column([*source.fields, *source.sheet.columns], options.task or "") else None,
        label=options.label if options.label and matching(list(source.questions), options.label) else None,
        tags=options.tags,
    )
    answers = []
    for rows in export_rows(source, own):
        notices += [*rows.notices, *(left_out_notice(n, reason) for reason, n in rows.left_out.items() if n)]
        answers.append(KnownAnswers(kind, rows.task, rows.label, rows.place))
        answers += [replace(marked, kind=kind) for marked in rows.answers if marked.kind == "gold"]
    return answers


def _for_slot(answers: KnownAnswers, slot: str) -> KnownAnswers:
    return replace(answers, task=Coded(answers.task.codes, as_text(tidy(answers.task.values)) + f":{slot}"))


def platform_of(table: RawTable) -> str | None:
    return next((name for name, platform in PLATFORMS.items() if platform.recognises(table)), None)


def _from(platform: str, found: Iterable[object]) -> list[Export]:
    return [part for part in found if isinstance(part, Export) and part.platform == platform]


def _open(source: Readable, what: str, options: Options) -> RawTable:
    # The wide reader finds out for itself whether there is a header, unless a column of workers is named.
    is_bare = options.format == "wide" and options.worker is None
    table = open_table(source, replace(options, header=False) if is_bare else options, what)
    if not table.columns:
        raise InputError(f"{table.name} is empty.")
    return table


def _read(table: RawTable, options: Options, file: str, *, is_alone: bool) -> LabelRows | Export:
    layout = options.format or platform_of(table)
    if layout == "wide":
        return read_wide(table, options)
    if layout in PLATFORMS:
        return PLATFORMS[layout].read(ExportTable(table, file), options)
    return read_plain(table, options, file, is_alone=is_alone)
