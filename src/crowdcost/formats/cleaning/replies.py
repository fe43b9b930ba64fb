"""The class that a reply gives, if it has one plain reading.

A reply gives a class by declaring it (`Verdict: B`), or by opening or closing with it. No class is picked out of the
middle of a sentence: "not good" is not "good". Every place where it gives one must agree, and nothing after the last
may name another class, hedge, or take the answer back.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from crowdcost.formats.cleaning import reply_words as words
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.cleaning.statements import Statement, statements
from crowdcost.formats.cleaning.unwrapping import after_thought, layers, may_hold_answer, unwrapped

# Bounds on the work per statement. A longer name is still found where it is the whole reply.
_LONGEST_NAME = 200
_MOST_WORDS_IN_NAME = 8

# What may part an answer from the rest of its sentence. A colon may not: in `correct: no`, the class is the question.
SEPARATOR = re.compile(r"[,;] |\uff0c| [-|\u2013] | ?\u2014| \(| (?=because |since )")
# `B) Paris` and `2. fair`. A number before more words than these opens an item of a list.
_OPTION = re.compile(r"[*(]{0,3}(?P<answer>[^\W\d_]|\d\d?(?=\S*(?: \S+){1,3}\Z))(?P<stop>[.):])\** (?P<words>.+)")
_FIELD = re.compile(
    r"[*_# -]{0,4}(?:(?P<key>[^:\uff1a]{1,80}?)[*_]{0,2} ?(?::\** |\uff1a)|\(?(?P<item>\w)[.)] )(?P<value>.+)"
)
_TICK, _CROSS = "\u2705\u2713\u2714\ufe0f ", "\u274c\u274e\u2717\u2718\ufe0f "
# The top of a scale: `/10`, `out of 10`, `1 to 10`, `scale of 10`, `"max": 10` or `10-point`.
SCALE = re.compile(
    r"(?:(?<=[\d\]*]) ?/ ?| ?out[ _]of\W{1,3}|(?<![\w.])[01] ?(?:-|\u2013|to) ?|scale(?: of |\W{1,4})(?![01]\b)"
    r"|\bmax(?:_?[a-z]{5,6})?\W{1,3}|\b(?=\w{1,4}-point))(?P<top>\d{1,3}|five|ten)(?:\.0)?\b(?!\.\d)(?: stars)?",
    re.IGNORECASE,
)
_NUMERALS = {"five": "5", "ten": "10"}
# Chinese and Japanese have no spaces, so there each character counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:['.][^\W_]+)*[+#]*")
_NEGATED = re.compile(r"(?:\bnot|n't)(?: an?)? [*\"']*\Z")


class _Answer(NamedTuple):
    """A class as the reply spells it, the number of the statement that gives it, and the rest of that statement."""

    spelling: str
    place: int
    rest: str


def by_key(classes: Collection[str]) -> dict[str, str]:
    """Classes by their `class_key`. `Agree` also stands for the class `Agree.`, unless two classes differ only so."""
    bare = {class_key(unwrapped(name).text): name for name in classes}
    return (bare if len(bare) == len(classes) else {}) | {class_key(name): name for name in classes}


def named_class(text: str, classes: Collection[str]) -> str | None:
    """How a reply spells the one class that it gives as its answer, if it does. `classes` holds `class_key`s."""
    if class_key(whole := text.strip()) in classes:
        return whole
    spelling = _as_class(text, classes) or _in_prose(unwrapped(text).text, classes)
    if spelling is None or not class_key(spelling).isdecimal():
        return spelling
    return spelling if all(_is_own(scale, classes) for scale in SCALE.finditer(after_thought(text))) else None


def mentions(text: str, classes: Collection[str]) -> Iterator[tuple[str, bool]]:
    """The key of each class that a text names anywhere, and whether `not` stands before it."""
    text = unicodedata.normalize("NFKC", text)
    spans = [word.span() for word in _WORD.finditer(text)]
    done = 0
    for first, (start, word_end) in enumerate(spans):
        for _, end in reversed(spans[first : first + _MOST_WORDS_IN_NAME] if start >= done else []):
            key = text[start:end].casefold()
            if key in classes and not (end == word_end and words.GRAMMAR.match(text, start)):
                yield key, bool(_NEGATED.search(text[max(start - _LONGEST_NAME, 0) : start]))
                done = end
                break


def _in_prose(text: str, classes: Collection[str]) -> str | None:
    parts = statements(SCALE.sub(lambda scale: "" if _is_own(scale, classes) else scale[0], text))
    answers = _declared(parts, classes) or _undeclared(parts, classes)
    if len({class_key(answer.spelling) for answer in answers}) != 1:
        return None
    return None if _is_undone(answers[-1], parts, classes) else answers[-1].spelling


def _declared(parts: list[Statement], classes: Collection[str]) -> list[_Answer]:
    """An answer that is called final replaces all before it. Otherwise one that opens the reply counts as well."""
    answers = [
        answer
        for place, part in enumerate(parts)
        if part.name and (answer := _opening(part.text, place, classes) or _option(part.text, place, classes))
    ]
    finals = [answer.place for answer in answers if parts[answer.place].name.startswith("final")]
    if finals:
        return [answer for answer in answers if answer.place >= finals[0]]
    first = _opening(parts[0].text, 0, classes) if answers and not parts[0].name else None
    return [first, *answers] if first else answers


def _undeclared(parts: list[Statement], classes: Collection[str]) -> list[_Answer]:
    """Classes that have a statement to themselves, open the reply, or fill its only field."""
    answers, keys = [], {}
    for place, part in enumerate(parts):
        if place == 0 and (first := _opening(part.text, 0, classes) or _chosen_option(part.text, classes)):
            answers.append(first)
        elif not part.text.startswith(">") and (spelling := _as_class(part.text, classes)):
            answers.append(_Answer(spelling, place, ""))
        elif (field := _FIELD.fullmatch(part.text)) and not words.ASIDE.search(field["key"] or ""):
            keys[place] = field["key"] or field["item"]
            if value := _opening(field["value"], place, classes):
                answers.append(value)
    places = {answer.place for answer in answers}
    is_at_an_end = bool((places - keys.keys()) & {0, len(parts) - 1})
    fills_only_field = len(keys) == 1 and all(at in places and _is_question(key, classes) for at, key in keys.items())
    return answers if is_at_an_end or fills_only_field else []


def _is_undone(answer: _Answer, parts: list[Statement], classes: Collection[str]) -> bool:
    """Whether what follows an answer leaves it in any doubt."""
    key, name, later = class_key(answer.spelling), parts[answer.place].name, parts[answer.place + 1 :]
    rivals = [name] if name else words.ANSWER_NAMES[0].split("|")
    if any(part.name.startswith("final") or part.name in rivals for part in later):
        return True  # The answer is declared again, and as no class.

    following = "\n".join([answer.rest, *(part.text for part in later)])
    if words.RETRACTION.search(following):
        return True
    if any(named != key or is_negated for named, is_negated in mentions(words.REASON.sub("", following), classes)):
        return True

    rest = words.REASON.sub("", answer.rest)
    if words.HEDGE.search(rest) or "?" in following or (key.isdecimal() and any(map(str.isdecimal, rest))):
        return True
    remarks = [rest, *(part.text for part in later if not part.name)]  # `Score: 0` denies no label.
    is_denied = any(map(words.DENIAL.match, remarks)) and not words.DENIAL.match(answer.spelling)
    return is_denied or (any(map(words.REJECTION.search, remarks)) and not words.NEGATIVE.fullmatch(key))


def _as_class(text: str, classes: Collection[str]) -> str | None:
    """The class that a whole text is, under its wrappers. A cross beside a class denies it, unless it is a `no`."""
    for layer, _ in layers(text):
        crossed = layer.strip(_CROSS)
        for spelling in (layer, crossed if words.NEGATIVE.fullmatch(crossed) else layer.strip(_TICK)):
            if class_key(spelling) in classes:
                return spelling
    return None


def _opening(text: str, place: int, classes: Collection[str]) -> _Answer | None:
    """The class that a statement is, or that it opens with before a comma, a dash, a bracket or a reason."""
    ends = [separator.start() for separator in SEPARATOR.finditer(text, 0, _LONGEST_NAME)]
    for end in [len(text), *reversed(ends[:_MOST_WORDS_IN_NAME])]:
        # Emphasis may have opened before the answer's name, as in `**Verdict: B**`.
        if spelling := _as_class(text[:end], classes) or _as_class(text[:end].replace("**", ""), classes):
            return _Answer(spelling, place, text[end:])
    return None


def _option(text: str, place: int, classes: Collection[str]) -> _Answer | None:
    """The letter of an option that is given with its words. In `A) is a trap`, the letter is a subject."""
    option = _OPTION.fullmatch(text)
    if option is None or class_key(option["answer"]) not in classes or re.match(words.VERB, option["words"]):
        return None
    return _Answer(option["answer"], place, text)  # With its letter, `B) No` is an option and no denial.


def _chosen_option(text: str, classes: Collection[str]) -> _Answer | None:
    """With nothing to declare it, an option may be named only to be judged, as in `A: weak` or `A) fails the test`."""
    option = _OPTION.fullmatch(text)
    if option is None or option["stop"] == ":" or words.NEGATION.search(text):
        return None
    is_clause = option["words"][0].islower() and " " in option["words"]
    return None if is_clause else _option(text, 0, classes)


def _is_question(key: str, classes: Collection[str]) -> bool:
    """Whether a field's key names what was asked, as `Tone` does. A clause does not, nor does a class."""
    return key.count(" ") <= 1 and may_hold_answer(key) and not any(mentions(key, classes))


def _is_own(scale: re.Match[str], classes: Collection[str]) -> bool:
    """Whether a scale ends at the highest class."""
    highest = max((key for key in classes if key.isdecimal()), key=lambda key: (len(key), key), default=None)
    return _NUMERALS.get(scale["top"].lower(), scale["top"]) == highest
