"""What a table's names and values say about its columns, and whether its first row is a header or a task."""

import re

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.columns import could_be, name_key
from crowdcost.formats.faults import listed
from crowdcost.formats.tables.table import RawTable, as_text_or_json

LINES = "lines"  # The kind of table that a file with a text on each line is.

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
    return name_key(name) in _CONTENT_NAMES or name_key(name).removesuffix("s") in _CONTENT_NAMES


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
    return name_key(name) in _ID_OR_CONTENT


def filled(column: pl.Series) -> pl.Series:
    """The cells that are not blank, as text."""
    return tidy(as_text_or_json(column)).drop_nulls()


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
    is_named_so = bool(_PICTURE_NAME.fullmatch(name_key(column.name)))
    return mostly(cells.str.contains(_PICTURE)) or (is_named_so and mostly(cells.str.contains(r"^https?://\S+$")))


def are_file_names(column: pl.Series) -> bool:
    """Whether most cells name a file on this machine, by a path with no spaces or by a picture's ending."""
    cells = filled(column)
    is_file = (cells.str.contains(_FILE_ENDING) & ~cells.str.contains(r"\s")) | cells.str.contains(_PICTURE)
    return mostly(is_file & ~cells.str.contains(r"(?i)^(?:\w+://|data:)"))


def could_be_ids(column: pl.Series) -> bool:
    """Whether each row has a code of its own."""
    cells = filled(column)
    return len(cells) == len(column) > 1 and are_codes(cells) and not cells.is_duplicated().any()


def mostly(flags: pl.Series) -> bool:
    return 2 * int(flags.sum()) > len(flags)


def starts_with_name(cells: pl.Series, table: RawTable) -> bool:
    """`cells` are those of a file's only column that are not blank.

    The first is a header if it is a usual name, or a word above codes or paths. Lines of text and lists of ids
    otherwise have none. Any other file could go either way, and is refused.
    """
    first, rest = cells[0], cells[1:]
    if first not in rest and could_be_name(first) and _names_column(first, rest, table.kind == LINES):
        return True
    if table.kind == LINES or are_list_of_ids(cells):
        return False
    raise _doubt(table, [first])


def are_list_of_ids(cells: pl.Series) -> bool:
    """Words that repeat are short texts."""
    are_numbered = are_codes(cells) and mostly(cells.str.contains("[0-9]"))
    return are_numbered or (are_tokens(cells) and not cells.is_duplicated().any())


def _names_column(first: str, rest: pl.Series, is_plain_text: bool) -> bool:
    if is_content_name(first):
        return True
    is_like_an_id = any(map(str.isdigit, first)) or "." in first or are_codes(pl.Series([first]))
    if are_tokens(rest):
        stands_on_codes = rest.str.contains(r"[0-9/.]").all()
        is_usual = is_usual_name(first) and not mostly(rest.str.contains("_"))  # `cat_photo` may head `dog_photo`.
        return not is_like_an_id and (stands_on_codes or is_usual)
    if " " not in first:
        return is_usual_name(first) or "_" in first
    # `Customer feedback` is a header, unless the texts are such phrases too.
    is_like_the_rest = mostly(pl.Series([is_usual_name(cell) for cell in rest], dtype=pl.Boolean))
    return is_usual_name(first) and not (is_plain_text or is_like_an_id or is_like_the_rest)


def check_header(table: RawTable) -> list[str]:
    """Refuse a table of several columns whose first row may well be a task. Returns a notice if some doubt is left."""
    frame = table.texts()
    # A blank cell in the header was given its position for a name.
    columns = [column for place, column in enumerate(frame, 1) if column.name != f"column {place}"]
    names = [column.name for column in columns]
    if any(map(_is_one_more_value, columns)):
        raise _doubt(table, names)
    # A usual word at the end of a phrase proves nothing: `Great Video` may be a review.
    has_sure_name = any(" " not in name and is_usual_name(name) for name in names) or any(map(_names_numbers, columns))
    if has_sure_name and not any(reads_as_phrase(name) and not is_usual_name(name) for name in names):
        return []
    are_single_words = all(could_be_name(name) and " " not in name for name in names)
    if not (has_sure_name or are_single_words or all(map(is_usual_name, names))):
        raise _doubt(table, names)
    return [f"Took {listed(names, 3)} for the columns' names. If that row is a task, start again with --no-header."]


def _is_one_more_value(column: pl.Series) -> bool:
    """Whether its name comes again below, or is a code above codes, as `1` is above `2` and `3`."""
    cells = filled(column)
    is_code = are_codes(pl.Series([column.name])) and any(map(str.isdigit, column.name))
    return column.name in cells or (is_code and are_codes(cells) and not _names_numbers(column))


def _names_numbers(column: pl.Series) -> bool:
    """Such a name may be cut short, as `Ticket No.` is."""
    numbers = filled(column).cast(pl.Float64, strict=False)
    return could_be_name(column.name.removesuffix(".")) and not numbers.is_empty() and not numbers.has_nulls()


def _doubt(table: RawTable, row: list[str]) -> InputError:
    return InputError(
        f"{table.name} starts with {listed(row, 3)}. If that row is a task, use --no-header. If it is a header, use "
        "--header."
    )
