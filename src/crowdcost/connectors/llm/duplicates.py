"""Tasks that would make the very same request share one call, in whichever round they are ordered."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from crowdcost.connectors.calls import CallHistory, Reply
from crowdcost.connectors.connector import records_of
from crowdcost.connectors.llm.prompts import Prompt, PromptBuilder


class Duplicates:
    """Of the `prompts`, those that are `distinct` need a call, and `known` has replies for others from the past."""

    def __init__(
        self, prompts: Iterable[Prompt], history: CallHistory, builder: PromptBuilder, tasks: pl.DataFrame
    ) -> None:
        earlier, first = _earlier_replies(history, builder, tasks), dict[bytes, Prompt]()
        self.known: list[Reply] = []
        self._twins = defaultdict[int, list[int]](list)
        for prompt in prompts:
            key = _key(prompt)
            if key in earlier:
                self.known.append(earlier[key]._replace(task=prompt.code))
            elif key in first:
                self._twins[first[key].code].append(prompt.code)
            else:
                first[key] = prompt
        self.distinct = list(first.values())

    def with_twins(self, replies: Iterable[Reply]) -> Iterator[Reply]:
        for reply in replies:
            yield reply
            if reply.outcome != "failed":
                yield from (reply._replace(task=twin, cost=0.0) for twin in self._twins.get(reply.task, ()))


def _earlier_replies(history: CallHistory, builder: PromptBuilder, tasks: pl.DataFrame) -> dict[bytes, Reply]:
    answers, replies = history.answers(), {}
    rows = answers.select("label", "confidence", "reason").iter_rows()
    for record, (label, confidence, reason) in zip(records_of(answers["task"], tasks), rows, strict=True):
        reply = Reply(0, "declined" if label is None else "labelled", 0.0, label, confidence, reason=reason)
        replies[_key(builder.build(0, record))] = reply
    return replies


def _key(prompt: Prompt) -> bytes:
    return hashlib.sha256(repr((prompt.image, prompt.text)).encode()).digest()
