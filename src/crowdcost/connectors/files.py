"""`files`: write order sheets for any platform, and pick its exports up from an inbox."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import polars as pl

from crowdcost.connectors.connector import Account, Connector, Delivery, Request, Setup, SourceKeys
from crowdcost.connectors.display import ORDER_COLUMNS, name_beside
from crowdcost.connectors.exports import read_export
from crowdcost.core.errors import InputError
from crowdcost.core.keys import one_of
from crowdcost.core.phrases import counted
from crowdcost.core.questions import HOW_TO_TAG
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed
from crowdcost.formats.output.sheets import ROW_KEY, SOURCE_KEY, answer_sheet
from crowdcost.formats.output.spreadsheets import Dropdown
from crowdcost.formats.output.writing import whole_file, write_table
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.task_lists import read_tasks

INBOX, ORDERS = "inbox", "orders"
_GUIDELINE = Path(ORDERS, "guideline.txt")
_SHEET_FORMATS = ("csv", "tsv", "xlsx", "jsonl", "parquet")
_UNFINISHED = (".crdownload", ".download", ".part", ".partial", ".filepart", ".tmp", ":Zone.Identifier")


def is_litter(name: str) -> bool:
    """Hidden files, those of file managers, unfinished downloads, and spreadsheets' locks on a file that is open."""
    return name.startswith((".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")) or name.endswith(_UNFINISHED)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def inbox_files(folder: Path, source: str) -> list[str]:
    """By their paths from the job's folder."""
    found = (path.relative_to(folder) for path in sorted((folder / INBOX / source).rglob("*")) if path.is_file())
    return [path.as_posix() for path in found if not any(map(is_litter, path.parts))]


def read_answer_file(name: str, setup: Setup) -> Delivery:
    """`name` is its path from the job's folder."""
    digest = file_digest(path := setup.folder / name)
    try:
        found = read_export(path, setup)
    except InputError as error:
        raise InputError(str(error).replace(str(path), path.name)) from None
    return replace(found, name=name, digest=digest)


def sheets_after(folder: Path, last_round: int) -> list[str]:
    """The order sheets of later rounds."""
    found = (re.match(r"(\d{2,3})[.-].*", path.name) for path in sorted((folder / ORDERS).glob("*")))
    return [f"{ORDERS}/{name[0]}" for name in found if name and int(name[1]) > last_round]


class FilesKeys(SourceKeys):
    sheets: Annotated[str, one_of(_SHEET_FORMATS)] = "csv"
    "The format of the order sheets: `csv`, `tsv`, `xlsx`, `jsonl` or `parquet`."


class Files(Connector):
    keys = FilesKeys

    def __init__(self, setup: Setup, keys: FilesKeys) -> None:
        self._setup, self._name, self._format = setup, setup.source.name, keys.sheets
        self._inbox = Path(INBOX, self._name)

    def order(self, request: Request, account: Account) -> None:
        account.mark_sent(request, self._write_order(request, account.order_key))

    def _write_order(self, request: Request, key: str) -> str:
        """Returns what the user must do with the sheet."""
        folder, path = self._setup.folder, self._path(key)
        sheet = self._sheet(request)
        if not (folder / path).exists():
            self._write(sheet, path)
        # A run was cut off just after writing it, and it may be in use.
        elif not sheet[TASK_KEY].is_in(read_tasks(folder / path)["task"].implode()).all():
            raise InputError(
                f"{path} is there already, with other tasks. Move it away, and put any answers to it in {self._inbox}."
            )
        tasks, wanted = counted(len(request.tasks), "task"), request.tasks["labels"]
        if not self._setup.source.is_pool:
            note, result = f"Have {self._name} label the {tasks} in {path}.", "the filled sheet, or an export,"
        else:
            each = counted(wanted[0], "label") if wanted.n_unique() == 1 else "as many labels as its column wanted says"
            who = "workers who are not in its column not_by" if sheet["not_by"].count() else "different workers"
            note, result = f"For each of the {tasks} in {path}, buy {each} from {self._name}, by {who}.", "the export"
        if self._setup.asked.are_tags:
            note += f" {HOW_TO_TAG}"
        elif self._setup.asked.has_columns:
            note += f" Each label answers all of {listed(self._setup.asked.names, 30)}."
        if not self._setup.source.is_pool:
            note += f" Where a task cannot be labelled, they write {self._setup.asked.decline_words[0]}."
        if self._setup.guideline.text:
            self._write_guideline()
            note += f" Give them the guideline in {_GUIDELINE}."
        if request.blocked:
            listing = Path(ORDERS, f"blocked-{self._name}.{self._format}")
            write_table(pl.DataFrame({"worker": request.blocked}), folder / listing)
            note += f" Keep out the {counted(len(request.blocked), 'worker')} in {listing}."
        return f"{note} Put {result} in {self._inbox}. {self._setup.display.hidden_notice()}".rstrip()

    def _write_guideline(self) -> bool:
        """Whether the file lacked it."""
        path, content = self._setup.folder / _GUIDELINE, f"{self._setup.guideline.text}\n".encode()
        if not self._setup.guideline.text or (path.is_file() and path.read_bytes() == content):
            return False
        with whole_file(path) as temporary:
            temporary.write_bytes(content)
        return True

    def restore(self, request: Request, key: str) -> str | None:
        """Write the sheet of an order again if it is gone, with what is still open. Returns what to tell the user."""
        path = self._path(key)
        if self._sheets(key):
            return f"Wrote {_GUIDELINE} anew. Give it to those who are at work." if self._write_guideline() else None
        self._write(self._sheet(request), path)
        self._write_guideline()
        return (
            f"{path} was gone, so it has been written again, with the {counted(len(request.tasks), 'task')} still "
            "open. This is no new order: if someone has the first copy, do not buy them twice."
        )

    def unseen_answers(self, request: Request, key: str) -> str | None:
        """People fill a sheet in where it lies. It is not taken from there, as they may still be at work."""
        for sheet in self._sheets(key):
            if not self._setup.source.is_pool and self._is_filled(sheet, request):
                return f"{sheet} has answers, which count only once you put a copy in {self._inbox}."
        return None

    def _is_filled(self, sheet: Path, request: Request) -> bool:
        """For any task that is still open, and with no copy in the inbox."""
        folder = self._setup.folder
        try:
            found = read_answer_file(sheet.as_posix(), self._setup)
        except InputError:
            return False
        is_copied = any(file_digest(folder / name) == found.digest for name in inbox_files(folder, self._name))
        return not is_copied and as_text(found.answers["task"]).is_in(request.keys().implode()).any()

    def collect(self, account: Account) -> None:
        """Files stay where they are, so an export can be replaced by a later one of the same name."""
        folder = self._setup.folder
        for name in inbox_files(folder, self._name):
            if not account.is_known(name, file_digest(folder / name)):
                with account.reading_file():
                    account.take(self._read(name))

    def _read(self, name: str) -> Delivery:
        try:
            return read_answer_file(name, self._setup)
        except InputError as error:
            raise InputError(f"Took nothing from {name}. {error}") from None

    def _path(self, key: str) -> Path:
        return Path(ORDERS, f"{key}.{self._format}")

    def _sheets(self, key: str) -> list[Path]:
        """Those of an order that are there, in any format."""
        paths = (Path(ORDERS, f"{key}.{kind}") for kind in _SHEET_FORMATS)
        return [path for path in paths if (self._setup.folder / path).exists()]

    def _write(self, sheet: pl.DataFrame, path: Path) -> None:
        folder, asked = self._setup.folder, self._setup.asked
        for needed in (self._inbox, path.parent):
            (folder / needed).mkdir(parents=True, exist_ok=True)
        menus = {
            field: Dropdown([*classes, asked.decline_words[0]], takes_others=asked.are_tags)
            for field, classes in asked.fields.items()
            if not self._setup.source.is_pool
        }
        write_table(sheet, folder / path, menus=menus)

    def _sheet(self, request: Request) -> pl.DataFrame:
        """It shows no other source's label, and does not tell spot checks from hard tasks."""
        task, display, fields = request.tasks["task"], self._setup.display, self._setup.asked.fields
        sheet = answer_sheet(task, fields)
        if self._setup.source.is_pool:
            heard = request.heard().group_by("task").agg(not_by=pl.col("worker").sort().str.join(" "))
            sheet = request.tasks.rename({"labels": "wanted"}).join(heard, on="task", how="left", maintain_order="left")
        place = find_ids(task, display.tasks["task"])
        own = (*ORDER_COLUMNS, *fields)
        shown = [
            display.cells[name].gather(place).alias(name_beside(name, own, display.shown))
            for name in display.shown_data
        ]
        keys = as_text(task).alias(TASK_KEY), pl.lit(self._name).alias(SOURCE_KEY), request.keys().alias(ROW_KEY)
        return sheet.with_columns(keys).hstack(shown)
