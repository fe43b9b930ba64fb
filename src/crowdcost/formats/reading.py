"""Every reader, and the choice among them."""

from collections.abc import Sequence

from crowdcost.formats.assembly import assemble
from crowdcost.formats.faults import Faults
from crowdcost.formats.long import read_answers, read_long
from crowdcost.formats.opening import Source, open_table
from crowdcost.formats.options import Options
from crowdcost.formats.rows import Kind
from crowdcost.labels import Labels

FORMATS = ("long", "wide")


def read_labels(sources: Sequence[Source], known: Sequence[tuple[Kind, Source]], options: Options) -> Labels:
    faults = Faults()
    parts, answers = [], []
    for source in sources:
        with faults.collecting():
            parts.append(read_long(open_table(source, options), options))
    for kind, source in known:
        with faults.collecting():
            table = open_table(source, options, f"The {kind} frame")
            if table.columns:
                answers.append(read_answers(table, kind, options))
    if len(parts) < len(sources):
        faults.raise_any()
    return assemble(parts, answers, options, faults)
