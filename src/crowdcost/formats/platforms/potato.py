"""Potato's table of annotations: a row per worker and task, and a column `question:::option` per option."""

import polars as pl

from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.layouts.choices import ticked
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable, has_columns
from crowdcost.formats.tables.table import RawTable


def recognises(table: RawTable) -> bool:
    return has_columns(table, "instance_id") and any(":::" in column for column in table.columns)


def read(sheet: ExportTable, options: Options) -> Export:
    boxes: dict[str, dict[str, pl.Series]] = {}
    for name, cells in sheet.columns.items():
        question, is_option, option = name.partition(":::")
        if is_option:  # A ticked option holds true, its own name or its key.
            is_off = tidy(cells).str.to_lowercase().is_in([word for word in ("false", "0") if word != option.lower()])
            boxes.setdefault(question, {})[option] = ~is_off.fill_null(True)
    return Export(
        platform="Potato",
        sheet=sheet,
        task=sheet["instance_id"],
        worker=sheet.get("user", "user_id"),
        questions={question: ticked(own) for question, own in boxes.items()},
        data=sheet.objects([name for name in ("displayed_text",) if name in sheet.columns]),
    )
