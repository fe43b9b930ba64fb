"""Every reader, and the choice among them."""

from collections.abc import Sequence
from dataclasses import replace

from crowdcost.errors import InputError
from crowdcost.formats.assembly import assemble
from crowdcost.formats.choices import choices
from crowdcost.formats.columns import is_pattern
from crowdcost.formats.faults import Faults
from crowdcost.formats.long import label_roles, read_answers, read_long
from crowdcost.formats.opening import Source, open_table
from crowdcost.formats.options import Options
from crowdcost.formats.platforms import PLATFORMS, label_studio
from crowdcost.formats.platforms.export import Export, Sheet
from crowdcost.formats.platforms.label_studio_installs import reconcile
from crowdcost.formats.platforms.questions import export_rows
from crowdcost.formats.rows import Answers, Kind, Rows
from crowdcost.formats.table import Table
from crowdcost.formats.wide import read_wide
from crowdcost.labels import Labels

FORMATS = ("long", "wide", *PLATFORMS)


def read_labels(sources: Sequence[Source], known: Sequence[tuple[Kind, Source]], options: Options) -> Labels:
    faults = Faults()
    found: list[Rows | Export] = []
    for number, source in enumerate(sources, 1):
        with faults.collecting():
            found.append(_read(source, f"Frame {number}" if len(sources) > 1 else "The frame", options))
    is_whole = len(found) == len(sources)
    with faults.collecting():
        reconcile([part for part in found if isinstance(part, Export) and part.platform == label_studio.NAME], options)
    parts: list[Rows] = []
    while found:
        with faults.collecting():
            part = found.pop(0)
            parts += export_rows(part, options) if isinstance(part, Export) else [part]
            del part
    answers: list[Answers] = []
    notices: list[str] = []
    for kind, source in known:
        with faults.collecting():
            plain = replace(options, purpose=kind, sheet=None, header=None, separator=None)
            if (table := open_table(source, plain, f"The {kind} frame")).columns:
                answers.append(read_answers(table, kind, options))
                notices += table.notices
    if not parts or not is_whole:
        faults.raise_any()
    return assemble(parts, answers, notices, options, faults)


def platform_of(table: Table) -> str | None:
    return next((name for name, platform in PLATFORMS.items() if platform.recognises(table)), None)


def _read(source: Source, what: str, options: Options) -> Rows | Export:
    if options.format != "wide" and options.header is False:
        options = replace(
            options,
            task=options.task or "column 1",
            worker=options.worker or "column 2",
            label=options.label or "column 3",
        )
    table = open_table(source, replace(options, header=False) if options.format == "wide" else options, what)
    if not table.columns:
        raise InputError(f"{table.name} is empty.")
    layout = options.format or platform_of(table)
    if layout == "wide":
        return read_wide(table, options)
    if layout in PLATFORMS:
        return PLATFORMS[layout].read(Sheet(table), options)
    if options.label and is_pattern(options.label) and options.label not in table.columns:
        return _several_questions(table, options)
    return read_long(table, options)


def _several_questions(table: Table, options: Options) -> Export:
    """A long table with a column per question."""
    roles, sheet = label_roles(table, options, ("task", "worker")), Sheet(table)
    return Export(
        platform=table.kind,
        sheet=sheet,
        task=sheet.columns[roles["task"]],
        worker=sheet.columns[roles["worker"]],
        questions={name: choices(cells) for name, cells in sheet.columns.items() if name not in roles.values()},
        time=sheet.columns.get(roles.get("time", "")),
    )
