"""A task has one question or several, each with a name. A list of tags is a yes-or-no question for each tag."""

from collections import Counter
from collections.abc import Collection, Mapping

import polars as pl

ONLY = ""  # The name of a task's only question.

# A tag is a question with these classes. A list of tags is written `spam|violence`, and an empty one `none`.
NO, YES = "no", "yes"
BETWEEN_TAGS, NO_TAGS = "|", "none"
HOW_TO_TAG = f"A label lists its tags with {BETWEEN_TAGS} between them, or says {NO_TAGS}."


def tag_list(flags: Mapping[str, pl.Series]) -> pl.Series:
    """From each tag's `YES`, `NO` or null, the list as text. It is null where any tag is."""
    frame = pl.DataFrame({str(place): own for place, own in enumerate(flags.values())})
    names = (pl.when(pl.col(str(place)) == YES).then(pl.lit(tag)) for place, tag in enumerate(flags))
    text = pl.concat_str(names, separator=BETWEEN_TAGS, ignore_nulls=True).replace("", NO_TAGS)
    return frame.select(label=pl.when(pl.all_horizontal(pl.all().is_not_null())).then(text)).to_series()


def merged_notices(by_question: Mapping[str, Collection[str]]) -> tuple[str, ...]:
    """What holds of every question is said once. Any other notice comes after its question's name."""
    uses = Counter(notice for notices in by_question.values() for notice in set(notices))
    merged = [
        notice if uses[notice] == len(by_question) else f"{name}: {notice}"
        for name, notices in by_question.items()
        for notice in notices
    ]
    return tuple(dict.fromkeys(merged))
