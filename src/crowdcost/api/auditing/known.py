"""The tasks whose answer is known before an audit, so that no expert is asked for it again."""

from typing import NamedTuple

import numpy as np
import polars as pl

from crowdcost.api.aggregate import Aggregation
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Labels
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.faults import listed
from crowdcost.formats.options import Options
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_lists import read_answered


class Known(NamedTuple):
    """By task. The `spared` are never listed, and those of them that are `settled` count as the experts' labels.

    A pilot's gold is only spared: the job that it stands for has none, and the rest is as random a sample as all of it.
    """

    spared: Flags
    settled: Flags

    @classmethod
    def of(cls, ids: pl.Series, tasks: pl.Series, job: Labels | Readable) -> "Known":
        spared = np.isin(np.arange(len(tasks)), find_ids(ids, tasks)) if len(ids) else np.zeros(len(tasks), np.bool_)
        if not isinstance(job, Labels):
            return cls(spared, spared)
        return cls(spared, spared & (job._votes.gold == UNKNOWN) & (job._votes.expert != UNKNOWN))


def known_ids(job: Labels | Aggregation | Readable, expert: list[Readable], options: Options) -> pl.Series:
    """`expert` has the answers that went into a table of final labels, which cannot tell itself."""
    if isinstance(job, Labels | Aggregation):
        if expert:
            raise InputError("expert is for final labels in a file or frame. Give these answers to `read` instead.")
        return job._ids.tasks.filter(job._votes.pinned != UNKNOWN)
    if not expert:
        return pl.Series("task", [], pl.String)
    found = read_answered(job, *expert, options=options)
    is_known = found.known != UNKNOWN
    if len(unlike := found.tasks.filter(is_known & (found.known != found.label))):
        raise InputError(
            "These labels are final, so --gold and --expert only name the answers that went into them, but they "
            f"differ on {listed(unlike, 3)}. Did you mean --answers?"
        )
    return found.tasks.filter(is_known)
