"""The output of OpenAI's and Anthropic's batch APIs: a line per request."""

from collections.abc import Sequence

import polars as pl

from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable, has_columns
from crowdcost.formats.replies.non_answers import ending_of
from crowdcost.formats.tables.derived import file_names
from crowdcost.formats.tables.records import RecordsTable
from crowdcost.formats.tables.table import RawTable

NAME = "a batch of model calls"
# Chat completions, responses, and Anthropic's messages.
_TEXTS = ("choices[0].message.content", "output[*].content[*].text", "content[*].text")
_CALLS = ("choices[0].message.tool_calls[0].function.arguments", "output[*].arguments", "content[*].input")
_ENDINGS = ("choices[0].finish_reason", "incomplete_details.reason", "stop_reason", "status")
_WHY_LEFT_OUT = {
    "finished": None,
    "cut_off": "cut off at the token limit",
    "refused": "refused",
    "broken": "unfinished",
}


def recognises(table: RawTable) -> bool:
    if isinstance(table, RecordsTable) and {"custom_id", "response"} <= set(table.columns):
        return bool(table.data["response"].head(100).str.contains('"body": ').fill_null(True).all())
    is_pair = has_columns(table, "custom_id", "result") and len(table.columns) == 2
    return is_pair or has_columns(table, "custom_id", "response", "error")


def read(sheet: ExportTable, options: Options) -> Export:
    body = (
        sheet.get("response")
        .str.json_path_match("$.body")
        .fill_null(sheet.get("result").str.json_path_match("$.message"))
    )

    def first(*paths: str) -> pl.Series:
        return pl.select(pl.coalesce(body.str.json_path_match(f"$.{path}") for path in paths)).to_series()

    text = first(*_CALLS, *_TEXTS)
    ending = first(*_ENDINGS).fill_null("")
    why = {word: _WHY_LEFT_OUT[ending_of(word)] for word in ending.unique()}
    unwanted = ending.replace_strict(why, default=None, return_dtype=pl.String)
    unwanted = unwanted.set(
        first("choices[0].message.refusal", "output[*].content[*].refusal").is_not_null(), "refused"
    )
    return Export(
        platform=NAME,
        sheet=sheet,
        task=sheet["custom_id"],
        worker=first("model").fill_null(sheet.file),
        questions={"content": text},
        unwanted=unwanted.set(first("model", *_TEXTS).is_null(), "failed"),
    )


def reconcile(exports: Sequence[Export], known: Sequence[Export], options: Options) -> None:
    """One model that answered the same tasks in several files had another prompt or seed in each."""
    pairs = [
        pl.DataFrame({"task": one.task, "worker": one.worker}).filter(reason.is_null())
        for one in exports
        if (reason := one.unwanted) is not None
    ]
    if options.worker is None and len(pairs) > 1 and 2 * (both := pl.concat(pairs)).is_duplicated().sum() > len(both):
        for export, name in zip(exports, file_names([one.sheet.table.name for one in exports]), strict=True):
            export.worker = pl.repeat(name, len(export.task), eager=True)
        exports[0].notices.append("One model answers the same tasks in several files, so each file is a worker.")
