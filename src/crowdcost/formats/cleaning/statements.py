"""A reply cut into its lines and sentences, with those that declare an answer marked. No classes are needed yet."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crowdcost.formats.cleaning.reply_words import ANSWER, ANSWER_NAMES, NEGATION, NOT_MEANT
from crowdcost.formats.cleaning.unwrapping import (
    FENCE,
    HAS_WORD,
    MARK,
    OBJECT_START,
    answer_among,
    introduces,
    is_unfinished,
    objects,
)

# Other ways to write `name: value` on a line of its own.
_ELEMENT = re.compile(r"(?:^|(?<=[.!?>])) ?<(\w+)>([^<]*)(?:</\1>|\Z)", re.MULTILINE)
_HEADING = re.compile(
    rf"^(?:#+ |\*\*|\[\[ ## )((?:final )?(?:{ANSWER}))(?:\*\*| ## \]\])? *$|\[(RESULT)\]|^####(?= .*\Z)",
    re.IGNORECASE | re.MULTILINE,
)
# The answer's field in an object that does not parse: one that is cut short, has stray quotes, or is a `repr`.
_BROKEN_OBJECT = re.compile(r"\{+\s*[\"'\u201c\w]|\w+\(\w+=|\w+=['\"]|\"\w+\": ")
_BROKEN_FIELD = re.compile(
    rf"(?:\A|[{{(,\n]|['\"] ) {{0,8}}[\"'\u201c]?((?:final_)?(?:{ANSWER_NAMES[0]})|\Acontent)[\"'\u201d]? ?[:=] ?"
    r"[\"'\u201c]([^\"'\u201d\n]+)[\"'\u201d](?![^\W_])",
    re.IGNORECASE,
)

# A line goes on in the next if it cannot end where it does.
_OPEN_LINE = re.compile(r"([:\uff1a,]\**|\b(?:is|be|not|never|or|nor|and|than)|\\\[) *\n\s*|\n(?=\\\])")
# No sentence ends inside quotes, after an abbreviation or an ellipsis, or after the `1.` or `B.` that opens a line.
_BREAK = re.compile(
    r"\"[^\"\n]*\"|\b(?:vs|e\.g|i\.e|cf)\. |\.\. |^[*(]{0,2}(?:\w|\d\d)\.\** "
    r"|(?P<gap>\n|(?:(?<=[.!?])|(?<=[.!?][\")])|(?<=[.!?]\*\*)) +|(?<=\u3002))",
    re.MULTILINE,
)

# The words that lead to an answer. They open a clause, so "I doubt that the answer is B" has none.
_THEREFORE = r"(?:so|therefore|thus|hence)\b"
_BY_NAME = (  # `Final verdict:`, `so the answer is`
    rf"(?:{_THEREFORE},? )?(?:I (?:think|believe) (?:that )?|here is )?[*_]{{0,2}}(?:the |my )?"
    rf"(?P<name>(?:(?:final|overall|correct|best|right|predicted)[ _]){{0,2}}(?:{ANSWER}))"
    r"(?: \([^()\d]{0,30}\))?[*_]{0,2}"
    r"(?:(?P<colon> ?[:=\uff1a]| is:)(?:\*\*(?=\s))?| is | [-\u2013\u2014\u2192]>? |\.(?=\w))"
)
_BY_VERB = (  # `I would say`, `this is classified as`
    r"I(?:'d| would)? (?:say|choose|pick) |(?:I(?:'d| would)?|(?:this|the|it)(?: \w+)? (?:is|\w+ be))"
    r" (?:classif|label|categori|rate)\w*(?: it| th(?:is|e)(?: [a-z]+)??(?= as| \d))?(?: as)? "
)
_TO_MARK = rf"{_THEREFORE}[^;]{{0,80}}?(?P<mark>)(?=(?:{MARK})\W{{0,3}}\Z)"  # `thus the term is \boxed{B}`
_LEAD = re.compile(rf"(?:\A[*_# -]{{0,6}}|(?<=[,;|:] ))(?:{_BY_NAME}|{_BY_VERB}|{_TO_MARK}) *", re.IGNORECASE)
_ONLY_MARK = re.compile(rf"[*_]{{0,2}}(?:{MARK})[*_.]{{0,3}}")


class Statement(NamedTuple):
    """A sentence, or the part of one that follows words such as `Verdict:` or `the answer is`.

    `name` is what those words call the answer, in lower case, and is empty if there are none. `is_sure` says that
    they are no part of a class's name, as they may be in "The answer is wrong".
    """

    text: str
    name: str = ""
    is_sure: bool = False


def statements(reply: str) -> list[Statement]:
    """Of a reply whose wrappers are off."""
    if is_unfinished(reply):
        return []
    text = _objects_as_fields(FENCE.sub("", reply).strip().replace("\r", "").replace("\u2019", "'"))
    text = _ELEMENT.sub(r"\n\1: \2\n", text)
    text = _HEADING.sub(lambda found: f"\n{found[1] or found[2] or 'answer'}:", text)
    text = _OPEN_LINE.sub(r"\1 ", text)
    return [part for sentence in _sentences(text) if HAS_WORD.search(sentence) for part in _parts(sentence)]


def _objects_as_fields(text: str) -> str:
    """An object that stands apart becomes `answer: value`, so that the words around it are weighed with it."""
    found = list(objects(text))
    if any(one.fields is None for one in found) or (not found and _BROKEN_OBJECT.match(text)):
        return _from_answer_field(text)
    pieces, end, seen = [], 0, 0
    for one in found:
        answer = answer_among(one.fields or {})
        if introduces(text[seen : one.start]):
            pieces += [text[end : one.start].rstrip(": \n"), f"answer: {answer or '?'}"]
            end = one.end
        seen = one.end
    return "\n".join([*pieces, text[end:]])


def _from_answer_field(text: str) -> str:
    field = _BROKEN_FIELD.search(text) if _BROKEN_OBJECT.match(text) else None
    if field is None or OBJECT_START.search(text, 2, field.end()):  # That one is a field of an inner object.
        return ""
    return f"answer: {field[2]}\n{text[field.end() :]}"


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for found in _BREAK.finditer(text):
        if found["gap"] is not None:
            yield text[start : found.start()].strip()
            start = found.end()
    yield text[start:].strip()


def _parts(sentence: str) -> Iterator[Statement]:
    """A sentence is cut wherever it declares an answer, up to the first word that disowns what follows."""
    if _ONLY_MARK.fullmatch(sentence):
        yield Statement(sentence, "answer", is_sure=True)
        return
    doubt = NOT_MEANT.search(sentence)
    start, name, is_sure = 0, "", False
    for lead in _LEAD.finditer(sentence):
        if sentence.startswith(">") or (doubt and doubt.start() < lead.end()) or NEGATION.search(lead[0]):
            break
        if HAS_WORD.search(before := sentence[start : lead.start()]):
            yield Statement(before.rstrip(",;|: "), name, is_sure)
            name = ""
        # In `Final answer: the answer is B`, the first name counts.
        name = name if name.startswith("final") else (lead["name"] or "answer").lower()
        start, is_sure = lead.end(), lead["colon"] is not None or lead["mark"] is not None
    yield Statement(sentence[start:], name, is_sure)
