"""Wrappers that come off a reply with nothing lost: a closed thought, a JSON object, a fence, quotes and emphasis."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from crowdcost.formats.cleaning.rules import INVISIBLE
from crowdcost.formats.columns import name_key
from crowdcost.formats.replies import words
from crowdcost.formats.replies.words import ANSWER, ANSWER_NAMES
from crowdcost.formats.tables.records import parse_loosely

_MOST_LAYERS = 12  # More than any reply has. It bounds the work on a text of nothing but brackets.

_THOUGHT = r"[\w:]{0,20}(?:think|thought|reasoning|scratch|analysis|reflection)\w{0,10}"
_THOUGHT_START = re.compile(
    rf"[<\u25c1]\|?{_THOUGHT}(?: \w+=[^<>]{{1,40}})?\|?[>\u25b7]|(?:\[|```)think(?:ing)?[\]\n]|<\|channel\|>analysis"
    r"|\Athinking\.\.\.\n",
    re.IGNORECASE,
)
_THOUGHT_END = re.compile(
    rf"(?:[<\[\u25c1]/|<\|end_){_THOUGHT}\|?[>\]\u25b7]|<\|channel\|>final<\|message\|>|assistantfinal"
    r"|\.\.\.done thinking\.",
    re.IGNORECASE,
)
_SIGNS_OF_THOUGHT = ("<", "[", "\u25c1", "```", "...", "assistantfinal")  # Far quicker to look for than the patterns.
_OPENING_TAG = re.compile(rf"<(?!(?:s|pad|bos|(?:final_)?(?:{ANSWER}))>)(\w+)>\s*\w", re.IGNORECASE)

OBJECT_START = re.compile(r"\{\s*[\"']")
_STRING_OR_BRACE = re.compile(r"\"(?:[^\"\\]|\\.)*+\"?|'(?:[^'\\]|\\.)*+'?|[{}]", re.DOTALL)
_KEY_END = re.compile(r"\"\s*:")
_ANSWER_KEYS = [re.compile(rf"(?:final|predicted|corrected|revised)?(?:{names})") for names in ANSWER_NAMES[:-1]]
_NO_ANSWER_KEYS = ("error", "refusal", "start", "x", "points")  # A failure, a span or a box.
_ANSWER_IN_PROSE = re.compile(rf"\b(?:{ANSWER_NAMES[0]})[*_]*(?::| is) *[^\s:]", re.IGNORECASE)
_NAMES_ANSWER = re.compile(rf"(?:\A\W*|\bthe )(?!(?:response|output) \w)(?:{ANSWER}|json)\b", re.IGNORECASE)
# What is under these names is a finding, whatever stands beside it. A label or a category may be only a topic.
_FINDING = re.compile(r"verdict|decision|winner|rating|grade|judge?ment|score|overall", re.IGNORECASE)
FENCE = re.compile(r"```(?:json|[\w-]+(?=[ \t\r]*\n))?")

_TOKEN = r"(?:<\|\w+\|>|</?s>|<(?:pad|bos|eos|end_of_turn)>)"
# In each pattern, the last group that matches is what the wrapper holds.
MARK = r"\[\[(?! ##)([^\[\],]+)\]\]|(?:\$\$?|\\[(\[])?\s*\\boxed\{((?:[^{}]|\{[^{}]*\})+)\}\s*(?:\$\$?|\\[)\]])?"
_WRAPPERS = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        MARK,
        r"(\*{1,3}|`|\"|')((?:(?!\1).)+)\1",
        r"[\u201c\u2018\u00ab\u300c]([^\u201d\u00bb\u300d]+)[\u201d\u2019\u00bb\u300d]",
        rf"{FENCE.pattern}([^`]+)```",
        r"<(?!error|refusal)(\w+)>([^<]+)</\1>",
        r"\$?\\text\w*\{([^{}]+)\}\$?",
        r"\('([^']+)',\)",
        rf"(?:{_TOKEN}|(?-i:\[(?:PASS|FAIL)\] ))(.+)|(.+){_TOKEN}",
        r"(.{1,100}?)[ ,;|(\n-]{1,8}[*_]*confidence[*_:= ]+[\d.]+%?\)?\.?",
    )
]
# These can be part of a class's name, as in `(a)` or `Inc.`; and `U.S.` keeps its last point.
_TRIMMINGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"([^.]*[^.!]|[\d.]*\d|.+[*\"'`)\]}$])[.!\u3002]|([^\W_][\w -]*)[,;]",
        r"_{1,2}([^_]+)_{1,2}|\(([^()]+)\)|\[([^\[\]]+)\]|\u3010(.+)\u3011|[<{]([\w -]+)[>}]",
        r"(?:#+|[-\u2022]) (\D.*)|> ([^\W\d].*|\*.*)",
        r"(?:option|choice|answer|response|assistant) (\(?\w\)?)|(\d) stars?",
        r"(.+) \((?:0?\.[5-9]\d*|1\.0+|(?:[5-9]\d|100)[\d.]*%)\)",  # A chance under a half may speak against it.
    )
]
# Left by a program that saved the text's source or its HTML.
_ESCAPE = re.compile(r"\\(?=\")|\A(?:\\n)+(?=[\W\s])|(?:\\[rn]){1,8}\Z")
_ENTITY = re.compile(r"&(?:quot|#39|#x27|lt);")
HAS_WORD = re.compile(r"[^\W_]")
_ONE_WORD = re.compile(r"[^\W_]+(?:[_/-][^\W_]+)*")


class Layer(NamedTuple):
    """`is_sure` says that something has come off the text that no class's name would have."""

    text: str
    is_sure: bool


class Embedded(NamedTuple):
    """An object and its place in a text. `fields` is None if it does not parse, or gives a key twice."""

    start: int
    end: int
    fields: dict[str, object] | None


@lru_cache(maxsize=256)  # One reply is looked at several times over, and answers such as `yes.` recur.
def layers(text: str) -> tuple[Layer, ...]:
    """The text, less and less wrapped."""
    found = [Layer(_stripped(text).replace("\N{NO-BREAK SPACE}", " "), is_sure=False)]
    while len(found) < _MOST_LAYERS and (inner := _peeled(found[-1])):
        found.append(inner)
    return tuple(found)


def unwrapped(text: str) -> Layer:
    return layers(text)[-1]


def after_thought(text: str) -> str:
    """The text after the last closed thought, or nothing if a thought was opened and never closed."""
    text = text.strip()
    if not any(sign in text for sign in _SIGNS_OF_THOUGHT):
        return text
    if text.startswith("{") and parse_loosely(text) is not None:  # A tag inside an object is only quoted.
        return text
    rest = _THOUGHT_END.split(text)[-1].strip()
    tag = _OPENING_TAG.match(rest)
    is_open = _THOUGHT_START.search(rest) or (tag and f"</{tag[1]}>" not in rest)
    return "" if is_open else rest


def is_unfinished(text: str) -> bool:
    """Whether a reply never gets past its thought. One that answers first and reasons afterwards does."""
    if after_thought(text) or not text.strip():
        return False
    *before, rest = _THOUGHT_END.split(text)
    start = _THOUGHT_START.search(text)
    return bool(rest.strip()) or not (before and start and HAS_WORD.search(text, 0, start.start()))


def is_thought_or_object(text: str) -> bool:
    """Whether a text is a thought or an object, which no class's name and no tag is."""
    return is_unfinished(text) or bool(OBJECT_START.search(text))


def object_in(text: str) -> dict[str, object] | None:
    """A reply's one object, in JSON or as Python writes it. It may follow other words, if they give no answer."""
    text = after_thought(text)
    found = list(objects(text))
    if not found or any(one.fields != found[0].fields for one in found):
        return None
    before = FENCE.sub("", text[: found[0].start])
    gaps = [text[one.end : following.start] for one, following in pairwise(found)]
    after = FENCE.sub("", " ".join([*gaps, text[found[-1].end :]]))
    if HAS_WORD.search(after) or _ANSWER_IN_PROSE.search(before) or not introduces(before):
        return None
    return found[0].fields


def objects(text: str) -> Iterator[Embedded]:
    """The outermost objects of a text. One that is never closed runs to the end."""
    end = 0
    while opening := OBJECT_START.search(text, end):
        start, end, depth = opening.start(), len(text), 0
        for token in _STRING_OR_BRACE.finditer(text, start):
            depth += (token[0] == "{") - (token[0] == "}")
            if depth == 0:
                end = token.end()
                break
        source = text[start:end]
        fields = parse_loosely(source)
        is_whole = isinstance(fields, dict) and _keys_in(source) <= _keys_in(json.dumps(fields))
        yield Embedded(start, end, fields if is_whole else None)


def introduces(before: str) -> bool:
    """Whether what follows these words is the reply's own, and no part of a sentence, a list or an example."""
    sentence = _last_sentence(before)
    stands_apart = not sentence or sentence.endswith((":", ".", "!", ">")) or before.rstrip(" ").endswith("\n")
    return stands_apart and not leads_to_quote(before) and not sentence.startswith(">") and not sentence.endswith("[")


def leads_to_quote(before: str) -> bool:
    """Whether these words end with a colon, and do not present what follows as the reply's own answer."""
    sentence = _last_sentence(before).rstrip("*")
    is_own = words.OWN_VOICE.search(sentence) or _NAMES_ANSWER.search(sentence)
    return sentence.endswith(":") and (not is_own or bool(words.NOT_MEANT.search(sentence)))


def in_object(text: str) -> str | None:
    """The answer in a reply's one object."""
    fields = object_in(text)
    return None if fields is None else answer_among(fields)


def answer_among(fields: dict[str, object]) -> str | None:
    """The value under the surest name for an answer, or else under the only key that may hold one."""
    if any(fields.get(key) is not None for key in _NO_ANSWER_KEYS):
        return None
    ranks = [[key for key in fields if pattern.fullmatch(name_key(key))] for pattern in _ANSWER_KEYS]
    ranks.append([key for key in fields if may_hold_answer(key) and not key.startswith("max")])
    keys = next(filter(None, ranks), [])
    values = [fields[key] for key in keys]
    if not values or any(other != values[0] for other in values):
        return None
    value = values[0][0] if isinstance(values[0], list) and len(values[0]) == 1 else values[0]
    if value is None or isinstance(value, list):
        return None
    answer = value if isinstance(value, str) else json.dumps(value)
    return None if is_denied(keys[0], answer, {key: fields[key] for key in fields.keys() - keys}) else answer


def is_denied(name: str, answer: str, beside: Mapping[str, object]) -> bool:
    """Whether another field says no to the answer, as `flagged: false` or `score: 0.01` does to `category: spam`."""
    if _FINDING.search(name) or words.NEGATIVE.fullmatch(answer) or words.DENIAL.match(answer):
        return False
    # A low confidence still belongs to the answer, but a low probability may be the class's.
    values = [value for key, value in beside.items() if "prob" in key.lower() or not words.ASIDE.search(key)]
    return any(words.DENYING_VALUE.fullmatch(str(value)) for value in values)


def may_hold_answer(key: str) -> bool:
    """Whether a field of this name can be the answer, as `tone` can, and `confidence` or `wrong option` cannot."""
    return not (words.ASIDE.search(key) or words.NOT_MEANT.search(key) or words.NEGATION.search(key))


def _last_sentence(text: str) -> str:
    return re.split(r"\n|[.!?] ", text.strip())[-1]


def _peeled(outer: Layer) -> Layer | None:
    if _ONE_WORD.fullmatch(outer.text) or is_unfinished(outer.text):
        return None
    for peel in (after_thought, in_object, _unescaped, _without_wrapper, _trimmed):
        inner = peel(outer.text)
        if inner is not None and inner != outer.text and HAS_WORD.search(inner):
            return Layer(_stripped(inner), outer.is_sure or peel is not _trimmed)
    return None


def _keys_in(source: str) -> int:
    return len(_KEY_END.findall(source))


def _stripped(text: str) -> str:
    return text.strip().strip(INVISIBLE)


def _unescaped(text: str) -> str:
    if _ENTITY.match(text):
        return html.unescape(text)
    return text if OBJECT_START.search(text) else _ESCAPE.sub("", text)


def _inside(text: str, patterns: list[re.Pattern[str]]) -> str | None:
    found = next(filter(None, (pattern.fullmatch(text) for pattern in patterns)), None)
    return found and found[found.lastindex or 0]


def _without_wrapper(text: str) -> str | None:
    is_quoted_object = text.startswith('"{') and text.endswith('}"')
    return text[1:-1] if is_quoted_object else _inside(text, _WRAPPERS)


def _trimmed(text: str) -> str | None:
    return _inside(text, _TRIMMINGS)
