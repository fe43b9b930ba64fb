"""The bytes of a file or of standard input, and the text in them."""

import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike, fsdecode
from pathlib import Path
from typing import BinaryIO

from crowdcost.core.errors import InputError

_HEAD_BYTES = 1 << 24  # A larger file stays on disk, if its format can be read in batches.
_LONGEST_CHARACTER = 4  # Bytes, in any of these encodings.
# Strictest first: nearly any bytes are valid Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')
_OPENING_FENCE = re.compile(r'(?:[^"\n]*\n){0,3}?```[a-z]+\s*\n|\s*```\s*\n|[^"\n]*:\s*\n```\s*\n')
_CLOSING_FENCE = re.compile(r'\n```+([^"]*)')


@dataclass(frozen=True)
class BinaryFile:
    """`head` is the whole file, unless `large` has its path."""

    name: str
    head: bytes
    large: Path | None = None

    def whole(self) -> bytes:
        return self.large.read_bytes() if self.large else self.head


@dataclass(frozen=True)
class TextFile:
    """`head` is the whole text, unless `large` has the path of a file in UTF-8."""

    name: str
    head: str
    large: Path | None = None
    notices: tuple[str, ...] = ()

    def whole(self) -> str:
        return decode(self.large.read_bytes(), self.name, "utf-8")[0] if self.large else self.head

    @property
    def is_json(self) -> bool:
        is_named_so = self.name.lower().endswith((".json", ".jsonl", ".ndjson"))
        return bool(_JSON.match(self.head) or (is_named_so and self.head.strip()))

    @property
    def is_named_csv(self) -> bool:
        return self.name.lower().endswith((".csv", ".tsv"))


def open_file(source: str | PathLike[str]) -> BinaryFile:
    """`-` is standard input."""
    if source == "-":
        return BinaryFile("standard input", _standard_input(sys.stdin.buffer if sys.stdin else None))
    name = fsdecode(source)
    try:
        path = Path(source).expanduser().absolute()
        with path.open("rb") as file:
            head = file.read(-1 if path.is_fifo() else _HEAD_BYTES)
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, OSError) and path.is_dir():
            raise InputError(f"{name} is a folder. Name the files in it, as in {Path(name) / '*.csv'}.") from None
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from None
    if len(head) < _HEAD_BYTES or not path.is_file():
        return BinaryFile(name, head)
    end = len(head)
    while end and not head[end - 1 : end].isascii():  # Do not end inside a character.
        end -= _LONGEST_CHARACTER
    return BinaryFile(name, head[:end], large=path)


def decode(content: bytes, name: str, encoding: str | None = None) -> tuple[str, str]:
    """The text without its byte-order mark, and its encoding. This is the only place where bytes become text."""
    from charset_normalizer import from_bytes

    if encoding is None:
        # Tables are no prose, so the library is asked only which encodings fit, not which reads best.
        fitting = from_bytes(content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
        encoding = min((match.encoding for match in fitting), key=_ENCODINGS.index, default="utf-8")
    try:
        return content.decode(encoding).lstrip("\ufeff"), encoding
    except (UnicodeError, LookupError):
        raise InputError(f"{name} is not {encoding} text throughout. Name its encoding with --encoding.") from None


def as_text_file(file: BinaryFile, stated_encoding: str | None) -> TextFile:
    text, encoding = decode(file.head, file.name, stated_encoding)
    if "\0" in text.partition("\n")[0]:
        raise InputError(f"{file.name} is not a table or an export. If it is UTF-16 text, pass --encoding utf-16-le.")
    notices = []
    if encoding == "cp1252" and not stated_encoding:
        advice = "If its letters come out wrong, name its encoding with --encoding."
        notices.append(f"{file.name} is not UTF-8, so it was read as Windows-1252. {advice}")
    if file.large and encoding in ("utf_8", "utf-8"):
        return TextFile(file.name, text, large=file.large)
    if file.large:
        text, _ = decode(file.whole(), file.name, encoding)
    elif "```" in text and (unfenced := _unfenced(text)) != text:
        text = unfenced
        notices.append(f"Left out the Markdown fence around the table in {file.name}.")
    return TextFile(file.name, text, notices=tuple(notices))


def _unfenced(text: str) -> str:
    """A table copied from a chat may come in a code fence, with a remark on either side. Lines keep their numbers.

    A fence inside a quoted cell has a quote before it and after it, and stays.
    """
    opening = _OPENING_FENCE.match(text)
    if opening:
        text = "\n" * opening[0].count("\n") + text[opening.end() :]
    start = text.rfind("\n```")
    closing = _CLOSING_FENCE.fullmatch(text, start) if start >= 0 else None
    return text[: start + 1] if closing and (opening or not closing[1].strip()) else text


@lru_cache(maxsize=1)
def _standard_input(stream: BinaryIO | None) -> bytes:
    """Kept, since a command may look at its input before it reads it."""
    return stream.read() if stream else b""
