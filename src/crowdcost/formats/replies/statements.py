"""The parts of a reply: its sentences, with those that declare an answer marked, and where it names a class."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from crowdcost.formats.replies.unwrapping import (
    FENCE,
    HAS_WORD,
    MARK,
    OBJECT_START,
    answer_among,
    introduces,
    is_unfinished,
    leads_to_quote,
    objects,
)
from crowdcost.formats.replies.words import ANSWER, ANSWER_NAMES, GRAMMAR, NEGATION, NOT_MEANT, OWN_VOICE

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
# No sentence ends inside a quote, after an abbreviation or an ellipsis, or after the `1.` or `B.` that opens a line.
_BREAK = re.compile(
    r"\"[^\"\n]*\"|^> .*|\b(?:vs|e\.g|i\.e|cf)\. |\.\. |^[*(]{0,2}(?:\w|\d\d)\.\** "
    r"|(?P<gap>\n|(?:(?<=[.!?])|(?<=[.!?][\")])|(?<=[.!?]\*\*)) +|(?<=\u3002))",
    re.MULTILINE,
)

# The words that lead to an answer. They open a clause, so "I doubt that the answer is B" has none.
_THEREFORE = r"(?:so|therefore|thus|hence)\b"
_BY_NAME = (  # `Final verdict:`, `so the answer is`
    rf"(?:{_THEREFORE},? )?(?:I (?:think|believe) (?:that )?|here is )?[*_]{{0,2}}(?:the |my )?"
    rf"(?P<name>(?:(?:final|overall|total|correct|best|right|predicted)[ _]){{0,2}}(?:{ANSWER})|overall(?=\**:))"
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

# Bounds on the work per word. A longer name is still found where it is the whole reply.
MOST_WORDS_IN_NAME = 8
_CONTEXT = 30

# Chinese and Japanese have no spaces, so there each character counts as a word. A date or a range is one word.
_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[-/:\u2013]\d+)+|[^\W_\u3040-\u9fff]+(?:['.][^\W_]+)*[+#]*")
_MARKUP = re.compile(r"[*_\"'`$\[\]{}]|\\boxed")
# In `Option B`, the first word is part of the name.
_TITLE = re.compile(r"\b(?:option|choice|an?) \(?\Z", re.IGNORECASE)


class Statement(NamedTuple):
    """A sentence, or the part of one that follows words such as `Verdict:` or `the answer is`.

    `name` is what those words call the answer, in lower case, and is empty if there are none. `is_sure` says that
    they are no part of a class's name, as they may be in "The answer is wrong". `follows_clause` says that they do not
    open their sentence, and `may_be_reported` that nothing in it makes the answer the reply's own.
    """

    text: str
    name: str = ""
    is_sure: bool = False
    follows_clause: bool = False
    may_be_reported: bool = False


def statements(reply: str) -> list[Statement]:
    """Of a reply whose wrappers are off."""
    if is_unfinished(reply):
        return []
    text = _objects_as_fields(_unfenced(reply).strip().replace("\r", "").replace("\u2019", "'"))
    text = _ELEMENT.sub(r"\n\1: \2\n", text)
    text = _HEADING.sub(lambda found: f"\n{found[1] or found[2] or 'answer'}:", text)
    text = _OPEN_LINE.sub(r"\1 ", text)
    return [part for sentence in _sentences(text) if HAS_WORD.search(sentence) for part in _parts(sentence)]


def _unfenced(text: str) -> str:
    """What a fence only quotes becomes one quoted line."""
    pieces = FENCE.split(text)
    for inside in range(1, len(pieces), 2):
        if leads_to_quote(pieces[inside - 1]):
            pieces[inside] = f".\n> {' '.join(pieces[inside].split())}\n"
    return "".join(pieces)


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
    own_voice = OWN_VOICE.search(sentence)
    start, current = 0, Statement("")
    for lead in _LEAD.finditer(sentence):
        if sentence.startswith(">") or (doubt and doubt.start() < lead.end()) or NEGATION.search(lead[0]):
            break
        if HAS_WORD.search(before := sentence[start : lead.start()]):
            yield current._replace(text=before.rstrip(",;|: "))
            is_own = bool(current.name) or (own_voice is not None and own_voice.start() < lead.end())
            current = Statement("", follows_clause=True, may_be_reported=not is_own)
        # In `Final answer: the answer is B`, the first name counts.
        name = current.name if current.name.startswith("final") else (lead["name"] or "answer").lower()
        current = current._replace(name=name, is_sure=lead["colon"] is not None or lead["mark"] is not None)
        start = lead.end()
    yield current._replace(text=sentence[start:])


class Mention(NamedTuple):
    """`before` and `after` are the nearest characters of its line, without emphasis, quotes or apostrophes."""

    key: str
    start: int
    before: str
    after: str


def mentions(text: str, classes: Collection[str]) -> Iterator[Mention]:
    """Each class that a text names anywhere. `classes` holds `class_key`s."""
    text = unicodedata.normalize("NFKC", text)
    spans = [word.span() for word in _WORD.finditer(text)]
    done = 0
    for first, (start, word_end) in enumerate(spans):
        if start < done:
            continue
        for _, end in reversed(spans[first : first + MOST_WORDS_IN_NAME]):
            key = text[start:end].casefold()
            if key in classes and not (end == word_end and GRAMMAR.match(text, start)):
                before = text[max(start - _CONTEXT, 0) : start].rpartition("\n")[2]
                after = text[end : end + _CONTEXT].partition("\n")[0]
                yield Mention(key, start, _TITLE.sub("", _MARKUP.sub("", before)), _MARKUP.sub("", after))
                done = end
                break
