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
from crowdcost.formats.platforms.export import Export, Sheet
from crowdcost.formats.tables.table import RawTable


class Platform(NamedTuple):
    """`reconcile` makes the ids agree among the exports of labels and of known answers that have this `name`."""

    recognises: Callable[[RawTable], bool]
    read: Callable[[Sheet, Options], Export]
    reconcile: Callable[[Sequence[Export], Sequence[Export], Options], None] | None = None
    name: str = ""


PLATFORMS = {
    "label-studio": Platform(
        label_studio.recognises, label_studio.read, label_studio_installs.reconcile, label_studio.NAME
    ),
    "labelbox": Platform(labelbox.recognises, labelbox.read),
    "mturk": Platform(mturk.recognises, mturk.read, mturk.reconcile, mturk.NAME),
    "toloka": Platform(toloka.recognises, toloka.read),
    "crowdflower": Platform(crowdflower.recognises, crowdflower.read),
    "prodigy": Platform(prodigy.recognises, prodigy.read, prodigy.reconcile, prodigy.NAME),
    "zooniverse": Platform(zooniverse.recognises, zooniverse.read),
    "potato": Platform(potato.recognises, potato.read),
    "llm-batch": Platform(llm_batches.recognises, llm_batches.read, llm_batches.reconcile, llm_batches.NAME),
}
