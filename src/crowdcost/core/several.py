"""Labels that answer several questions about each task."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from types import MappingProxyType
from typing import Any

import polars as pl

from crowdcost.core.labels import Labels
from crowdcost.core.phrases import counted

# A tag is a question with these classes. A list of tags is written `spam|violence`, and an empty one `none`.
NO, YES = "no", "yes"
BETWEEN_TAGS, NO_TAGS = "|", "none"
HOW_TO_TAG = f"A label lists its tags with {BETWEEN_TAGS} between them, or says {NO_TAGS}."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralLabels(Labels):
    """The questions have the same tasks. Its own votes say who answered which task, and for tags with what list."""

    _questions: dict[str, Labels]
    _are_tags: bool

    @property
    def questions(self) -> Mapping[str, Labels]:
        return MappingProxyType(self._questions)

    @property
    def table(self) -> pl.DataFrame:
        """`task`, `worker` and a column for each question; or for tags, a `label` that lists them."""
        if self._are_tags:
            return super().table
        tables = [own.table.rename({"label": name}) for name, own in self._questions.items()]
        return reduce(lambda whole, part: whole.join(part, ["task", "worker"], "full", coalesce=True), tables).sort(
            "task", "worker"
        )

    @property
    def classes(self) -> pl.Series:
        """The names of the tags or the questions. Each of `questions` has classes of its own."""
        return pl.Series("label", list(self._questions))

    def to_dict(self) -> dict[str, Any]:
        each = {name: own.to_dict() for name, own in self._questions.items()}
        most = {key: max(own[key] for own in each.values()) for key in ("gold", "expert", "test_questions")}
        return super().to_dict() | most | {"classes": len(each), "questions": each}

    @property
    def _answer_columns(self) -> list[str]:
        return ["label"] if self._are_tags else list(self._questions)

    def _variety(self) -> str:
        return counted(len(self._questions), "tag" if self._are_tags else "question")


def tag_list(flags: Mapping[str, pl.Series]) -> pl.Series:
    """From each tag's `YES`, `NO` or null, the list as text. It is null where any tag is."""
    frame = pl.DataFrame({str(place): own for place, own in enumerate(flags.values())})
    names = (pl.when(pl.col(str(place)) == YES).then(pl.lit(tag)) for place, tag in enumerate(flags))
    text = pl.concat_str(names, separator=BETWEEN_TAGS, ignore_nulls=True).replace("", NO_TAGS)
    return frame.select(label=pl.when(pl.all_horizontal(pl.all().is_not_null())).then(text)).to_series()
