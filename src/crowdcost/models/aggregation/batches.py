"""A new batch of labels, in the codes of an earlier fit."""

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Ids, Votes
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text, class_key
from crowdcost.formats.faults import listed


def recoded(votes: Votes, ids: Ids, fitted: Ids) -> tuple[Votes, int]:
    """The batch, and how many of its workers are new. Those take the code after the last fitted worker's."""
    strangers = (worker := find_ids(ids.workers, fitted.workers)) == UNKNOWN
    worker[strangers] = len(fitted.workers)
    # The last entry keeps UNKNOWN as it is.
    code = np.append(_find_classes(ids.classes, fitted.classes), np.int32(UNKNOWN))
    answers = code[votes.label], code[votes.gold], code[votes.expert]
    sizes = len(fitted.workers) + 1, len(fitted.classes)
    batch = Votes(votes.starts, worker[votes.worker], *answers, *sizes, votes.confidence)
    return batch, int(strangers.sum())


def _find_classes(wanted: pl.Series, classes: pl.Series) -> Codes:
    """By the exact spelling, or else by the rule that merges spellings within a file."""
    names = as_text(classes).to_list()
    exact = {name: code for code, name in enumerate(names)}
    loose = {class_key(name): code for name, code in exact.items()}
    if len(loose) < len(exact):  # The fit kept such spellings apart.
        loose = {}
    codes = np.array([exact.get(name, loose.get(class_key(name), UNKNOWN)) for name in as_text(wanted)], np.int32)
    if (codes == UNKNOWN).any():
        raise InputError(
            f"The new batch has classes that the fit has not seen: {listed(wanted.filter(codes == UNKNOWN))}. "
            f"It knows {listed(names)}. Aggregate the old and new labels together instead."
        )
    return codes
