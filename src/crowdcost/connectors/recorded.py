"""`recorded`: sell labels from a file, to rehearse a job for nothing."""

import json
from functools import cached_property

import polars as pl
from pydantic import Field

from crowdcost.connectors.connector import IS_UNANSWERED, Account, Connector, Delivery, Request, Setup, SourceKeys
from crowdcost.connectors.exports import read_export
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Text
from crowdcost.core.streams import Stream
from crowdcost.formats.cleaning.rules import as_text


class RecordedKeys(SourceKeys):
    labels: Text = Field(description="The file that it sells from.")
    worker: object = None
    "Sell only the labels of this worker. An id may be written as a number."

    def label_files(self) -> list[str]:
        return [*super().label_files(), self.labels]


class Recorded(Connector):
    keys = RecordedKeys

    def __init__(self, setup: Setup, keys: RecordedKeys) -> None:
        self._setup, self._path, self._worker = setup, setup.folder / keys.labels, keys.worker

    def order(self, request: Request, account: Account) -> None:
        account.mark_sent(request)

    def collect(self, account: Account) -> None:
        """Each task's labels come in a random order. When they run out, the rest stay unanswered."""
        if (waiting := account.waiting()).tasks.is_empty():
            return
        wanted, heard = (frame.with_columns(as_text(frame["task"])) for frame in (waiting.tasks, waiting.heard()))
        sold = (
            self._stock.join(wanted, on="task", maintain_order="left")
            .join(heard, on=["task", "worker"], how="anti", maintain_order="left")
            .filter(~pl.col("worker").is_in(waiting.blocked))
            .filter(pl.int_range(pl.len()).over("task") < pl.col("labels"))
        )
        counts = wanted.join(sold.group_by("task").len(), on="task", how="left")
        short = counts.filter(pl.col("len").fill_null(0) < pl.col("labels")).select("task")
        short = short.with_columns(pl.lit(True).alias(IS_UNANSWERED))
        account.take(Delivery(pl.concat([sold.drop("labels"), short], how="diagonal"), self._path.name))

    @cached_property
    def _stock(self) -> pl.DataFrame:
        setup = self._setup
        stock = read_export(self._path, setup).answers
        if setup.asked.has_columns:  # A label that skips a question is not for sale.
            whole = [text for text in stock["label"].drop_nulls().unique() if None not in json.loads(text).values()]
            stock = stock.filter(pl.col("label").is_in(whole))
        stock = stock.with_columns(as_text(stock["task"]), as_text(stock["worker"]).fill_null(setup.source.name))
        if self._worker is not None:
            stock = stock.filter(worker=str(self._worker))
            if stock.is_empty():
                raise InputError(f"{self._path} has no labels from the worker {self._worker!r}.")
        return stock[Stream.RECORDED_SOURCE.rng(setup.seed).permutation(len(stock))]
