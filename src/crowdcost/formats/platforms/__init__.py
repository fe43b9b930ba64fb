"""Platforms' exports. To add one, write a module with `recognises` and `read`, and list it here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from crowdcost.formats.options import Options
from crowdcost.formats.platforms import (
    crowdflower,
    label_studio,
    label_studio_installs,
    labelbox,
    llm_batches,
    mturk,
    potato,
    prodigy,
    toloka,
    zooniverse,
)
from crowdcost.formats.platforms.export import Export, ExportTable
from crowdcost.formats.tables.table import RawTable


class ExportFormat(NamedTuple):
    """`reconcile` makes the ids agree among the exports of labels and of known answers that have this `name`."""

    recognises: Callable[[RawTable], bool]
    read: Callable[[ExportTable, Options], Export]
    reconcile: Callable[[Sequence[Export], Sequence[Export], Options], None] | None = None
    name: str = ""


PLATFORMS = {
    "label-studio": ExportFormat(
        label_studio.recognises, label_studio.read, label_studio_installs.reconcile, label_studio.NAME
    ),
    "labelbox": ExportFormat(labelbox.recognises, labelbox.read),
    "mturk": ExportFormat(mturk.recognises, mturk.read, mturk.reconcile, mturk.NAME),
    "toloka": ExportFormat(toloka.recognises, toloka.read),
    "crowdflower": ExportFormat(crowdflower.recognises, crowdflower.read),
    "prodigy": ExportFormat(prodigy.recognises, prodigy.read, prodigy.reconcile, prodigy.NAME),
    "zooniverse": ExportFormat(zooniverse.recognises, zooniverse.read),
    "potato": ExportFormat(potato.recognises, potato.read),
    "llm-batch": ExportFormat(llm_batches.recognises, llm_batches.read, llm_batches.reconcile, llm_batches.NAME),
}
