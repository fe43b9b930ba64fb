"""What the names and the values of a table's columns say about them."""

import re

import polars as pl

from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.columns import could_be, plain
from crowdcost.formats.tables.table import spelled_out

# Each of these names a column of ids in some files, and the very thing to be labelled in others.
_ID_OR_CONTENT = {"item", "question", "example", "instance", "unit", "sample", "document", "image", "subject"}
_CONTENT_WORDS = """
    abstract address answer article audio body caption chat claim comment completion content context conversation data
    description dialog dialogue email feedback file filename headline input instruction keyword line link message name
    note output paragraph passage path photo phrase picture post prompt query reply response review sentence snippet
    statement summary term text ticket timestamp title transcript tweet uri url utterance video word
    texte texto testo tekst текст отзыв 文本 内容 评论 句子 テキスト 本文 텍스트 نص ข้อความ
"""
_CONTENT_NAMES = {*_CONTENT_WORDS.split(), *_ID_OR_CONTENT}
_ENDS_NO_REMARK = {"body", "content", "description", "feedback", "id", "name", "path", "text", "title", "url"}
_NAME = re.compile(r"[^\W\d]\w*(?:[ .-]\w+){0,2}")  # Up to three words. More are likelier a sentence.
_LONGEST_NAME = 40  # Characters. It tells a sentence from a name in a script that has no spaces.
_TOKEN = r"^[!-~]*[!-~&&[^.!?]]$"  # Printable ASCII with no space, that does not end as a sentence does.
_CODE = r"^(?:[A-Za-z]{1,2}|[A-Za-z_.:#-]*[0-9][A-Za-z0-9_.:#-]*)$"
_FILE_ENDING = r"\.[A-Za-z][A-Za-z0-9]{1,3}$"
_WORD = r"^[A-Za-z][a-z]{2,}$"
_KEY = r"^[A-Za-z0-9_.:#/@|=-]+(?: [0-9:._-]+)*$"  # Such as `train/17`, `Item 3`, or a date and time.
_PICTURE = r"(?i)^data:image/|^[^\n]*\.(?:png|jpe?g|gif|webp|bmp|tiff?|heic|avif)(?:\?\S*)?$"
_PICTURE_NAME = re.compile(r"(?:image|img|photo|picture)s?(?:url|uri|link)?")


def is_content_name(name: str) -> bool:
    """Such as `text` or `Reviews`."""
    return plain(name) in _CONTENT_NAMES or plain(name).removesuffix("s") in _CONTENT_NAMES


def could_be_name(cell: str) -> bool:
    return len(cell) <= _LONGEST_NAME and bool(_NAME.fullmatch(cell))


def reads_as_phrase(cell: str) -> bool:
    """As `Good question` does, and `Product Review` does not."""
    return " " in cell and not all(word[:1].isupper() for word in cell.split())


def is_usual_name(cell: str) -> bool:
    """Whether a cell is, or ends in, a word that columns are often called: `id`, `image_url`, `Customer feedback`."""
    if not could_be_name(cell):
        return False
    last_word = re.split(r"[ ._-]|(?<=[a-z])(?=[A-Z])", cell.rstrip("0123456789_"))[-1]
    if reads_as_phrase(cell) and last_word not in _ENDS_NO_REMARK:
        return False
    has_role = any(could_be(cell, role) for role in ("task", "label", "gold"))
    return has_role or is_content_name(last_word) or last_word.casefold() in ("id", "uuid", "key")


def may_name_content(name: str) -> bool:
    """Whether a name that would pass for that of the ids is also given to content."""
    return plain(name) in _ID_OR_CONTENT


def filled(column: pl.Series) -> pl.Series:
    """The cells that are not blank, as text."""
    return tidy(spelled_out(column)).drop_nulls()


def are_codes(cells: pl.Series) -> bool:
    """Whether most are like `17`, `q-17` or a hash, which say nothing to a reader. A file's name is content."""
    return mostly(cells.str.contains(_CODE) & ~cells.str.contains(_FILE_ENDING))


def are_tokens(cells: pl.Series) -> bool:
    """Whether all are codes, addresses or single words of ASCII letters."""
    return cells.str.contains(_TOKEN).all()


def read_as_content(ids: pl.Series) -> bool:
    """Whether most ids are words or sentences, without which the rest of a task may make no sense."""
    return mostly(ids.str.contains(_WORD) | ~ids.str.contains(_KEY))


def are_pictures(column: pl.Series) -> bool:
    """Whether most cells are the paths or addresses of pictures. Not every address ends in a file's name."""
    cells = filled(column)
    is_named_so = bool(_PICTURE_NAME.fullmatch(plain(column.name)))
    return mostly(cells.str.contains(_PICTURE)) or (is_named_so and mostly(cells.str.contains(r"^https?://\S+$")))


def could_be_ids(column: pl.Series) -> bool:
    """Whether each row has a code of its own."""
    cells = filled(column)
    return len(cells) == len(column) > 1 and are_codes(cells) and not cells.is_duplicated().any()


def mostly(flags: pl.Series) -> bool:
    return 2 * int(flags.sum()) > len(flags)
