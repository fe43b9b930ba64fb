"""Toloka's assignments: a row per task and assignment."""

from hashlib import blake2b

import polars as pl

from crowdcost.formats.layouts.choices import choices
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable, has_columns, reasons
from crowdcost.formats.tables.records import as_objects
from crowdcost.formats.tables.table import RawTable

_UNWANTED = {"rejected": "rejected", "skipped": "skipped", "expired": "expired", "active": "unfinished"}


def recognises(table: RawTable) -> bool:
    return has_columns(table, "ASSIGNMENT:worker_id") or any(
        column.upper().startswith("OUTPUT:") for column in table.columns
    )


def read(sheet: ExportTable, options: Options) -> Export:
    inputs = sheet.under("INPUT:")
    has_ids = "ASSIGNMENT:task_id" in sheet or not inputs
    return Export(
        platform="Toloka",
        sheet=sheet,
        task=sheet["ASSIGNMENT:task_id"] if has_ids else _ids_from(inputs),
        worker=sheet.get() if options.worker else sheet["ASSIGNMENT:worker_id"],
        questions={name: choices(cells) for name, cells in sheet.under("OUTPUT:").items()},
        time=sheet.get("ASSIGNMENT:submitted", "ASSIGNMENT:started"),
        unwanted=reasons(sheet.get("ASSIGNMENT:status"), _UNWANTED),
        tests={name: choices(cells) for name, cells in sheet.under("GOLDEN:").items()},
        data=as_objects(inputs, len(sheet)),
        fields=inputs,
    )


def _ids_from(inputs: dict[str, pl.Series]) -> pl.Series:
    """A short single input is its own id. Otherwise a digest tells apart inputs that start alike."""
    ids: list[str | None] = []
    for row in zip(*(inputs[name] for name in sorted(inputs)), strict=True):
        cells = [(cell or "").strip() for cell in row]
        digest = blake2b("\0".join(cells).encode(), digest_size=8).hexdigest()
        is_plain = len(cells) == 1 and len(cells[0]) <= 500
        ids.append(None if not any(cells) else cells[0] if is_plain else f"{' '.join(cells)[:40]} #{digest}")
    return pl.Series(ids, dtype=pl.String)
