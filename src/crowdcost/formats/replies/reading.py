"""The class that a reply gives, if it has one plain reading.

A reply gives a class by declaring it (`Verdict: B`), or by having one of a few shapes that need no declaration. No
class is picked out of the middle of a sentence: "not good" is not "good". Every place where it gives one must agree,
and nothing after the last may put it in doubt.
"""

import re
from collections.abc import Collection

from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.replies import words
from crowdcost.formats.replies.objections import ReplyAnswer, is_in_doubt, names_other_scale, without_own_scale
from crowdcost.formats.replies.statements import MOST_WORDS_IN_NAME, Statement, mentions, statements
from crowdcost.formats.replies.unwrapping import layers, may_hold_answer, unwrapped

_LONGEST_NAME = 200  # It bounds the work per statement. A longer name is still found where it is the whole reply.
_MOST_WORDS_IN_OPTION = 5
_FEWEST_WORDS_IN_REASON = 3

# What may part an answer from the rest of its sentence. A colon may not: in `correct: no`, the class is the question.
SEPARATOR = re.compile(r"[,;] |\uff0c| [-|\u2013] | ?\u2014| \(| (?=because |since )")
# `B) Paris` and `2. fair`. A number before more words than these opens an item of a list.
_OPTION = re.compile(r"[*(]{0,3}(?P<answer>[^\W\d_]|\d\d?(?=\S*(?: \S+){1,3}\Z))(?P<stop>[.):])\** (?P<words>.+)")
_FIELD = re.compile(
    r"[*_# -]{0,4}(?:(?P<key>[^:\uff1a]{1,80}?)[*_]{0,2} ?(?::\** |\uff1a)|\(?(?P<item>\w)[.)] )(?P<value>.+)"
)
# `Tone`, or `Relevance score`. A further word may say whose answer it is, as in `Model answer`.
_TOPIC = re.compile(r"[\w-]+(?: (?:score|rating|level))?(?: \(\))?", re.IGNORECASE)
# These answer a question, and cannot be one as `unsafe` can.
_NO_QUESTION = re.compile(rf"yes|true|{words.NO}|\w|[\d.]+", re.IGNORECASE)
_TICK, _CROSS = "\u2705\u2713\u2714\ufe0f ", "\u274c\u274e\u2717\u2718\ufe0f "


def by_key(classes: Collection[str]) -> dict[str, str]:
    """Classes by their `class_key`. `Agree` also stands for the class `Agree.`, unless two classes differ only so."""
    bare = {class_key(unwrapped(name).text): name for name in classes}
    return (bare if len(bare) == len(classes) else {}) | {class_key(name): name for name in classes}


def named_class(text: str, classes: Collection[str]) -> str | None:
    """How a reply spells the one class that it gives as its answer, if it does. `classes` holds `class_key`s."""
    if class_key(whole := text.strip()) in classes:
        return whole
    spelling = _as_class(text, classes) or _in_prose(unwrapped(text).text, classes)
    if (
        spelling is not None
        and class_key(spelling).isdecimal()
        and names_other_scale(text, class_key(spelling), classes)
    ):
        return None
    return spelling


def _in_prose(text: str, classes: Collection[str]) -> str | None:
    parts = statements(without_own_scale(text, classes))
    answers = _declared(parts, classes) or _undeclared(parts, classes)
    if len({class_key(answer.spelling) for answer in answers}) != 1:
        return None
    return None if is_in_doubt(answers[-1], parts, classes) else answers[-1].spelling


def _declared(parts: list[Statement], classes: Collection[str]) -> list[ReplyAnswer]:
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


def _undeclared(parts: list[Statement], classes: Collection[str]) -> list[ReplyAnswer]:
    """A reply must open or close with its class, be one option, or be one field. Then all its classes are returned."""
    if not parts:
        return []
    if len(parts) == 1 and (option := _lone_option(parts[0].text, classes)):
        return [option]
    answers, keys = [], {}
    for place, part in enumerate(parts):
        if place == 0 and (first := _first_words(parts, classes)):
            answers.append(first)
        elif place > 0 and not part.text.startswith(">") and (spelling := _as_class(part.text, classes)):
            answers.append(ReplyAnswer(spelling, place, ""))
        elif (field := _FIELD.fullmatch(part.text)) and not words.ASIDE.search(field["key"] or ""):
            keys[place] = field["key"] or field["item"]
            if value := _opening(field["value"], place, classes):
                answers.append(value)
    places = {answer.place for answer in answers}
    if len(keys) == 1 and all(at in places and _is_question(key, classes) for at, key in keys.items()):
        # After prose, a field is a remark on the side, as in `It is excellent. Issues: 1`.
        opens_with_reason = words.ASIDE.search(parts[0].text.partition(" ")[0]) and _FIELD.fullmatch(parts[0].text)
        if 0 in keys or opens_with_reason:
            return answers
    # So is a question that the reply puts to itself.
    ends = {0} if len(parts) > 2 and parts[-2].text.endswith("?") else {0, len(parts) - 1}
    return answers if (places - keys.keys()) & ends else []


def _first_words(parts: list[Statement], classes: Collection[str]) -> ReplyAnswer | None:
    """The class that a reply opens with, unless it is a heading, a question, or a word to the user."""
    first = _opening(parts[0].text, 0, classes)
    if first is None or (len(parts) > 1 and parts[0].text.startswith(("#", ">"))):
        return None
    next_words = first.rest or "".join(part.text for part in parts[1:2])
    if class_key(first.spelling) in ("yes", "no") and words.ABOUT_ITSELF.search(next_words):
        return None
    if not first.rest or _NO_QUESTION.fullmatch(first.spelling):
        return first
    # `Unsafe - none found` is a question and its answer. What follows a class must be a reason.
    remark = re.findall(r"\w+", first.rest.casefold())
    return first if len(remark) >= _FEWEST_WORDS_IN_REASON and remark[0] not in ("no", "none", "nothing") else None


def _as_class(text: str, classes: Collection[str]) -> str | None:
    """The class that a whole text is, under its wrappers. A cross beside a class denies it, unless it is a `no`."""
    for layer, _ in layers(text):
        crossed = layer.strip(_CROSS)
        for spelling in (layer, crossed if words.NEGATIVE.fullmatch(crossed) else layer.strip(_TICK)):
            if class_key(spelling) in classes:
                return spelling
    return None


def _opening(text: str, place: int, classes: Collection[str]) -> ReplyAnswer | None:
    """The class that a statement is, or that it opens with before a comma, a dash, a bracket or a reason."""
    ends = [separator.start() for separator in SEPARATOR.finditer(text, 0, _LONGEST_NAME)]
    for end in [len(text), *reversed(ends[:MOST_WORDS_IN_NAME])]:
        # Emphasis may have opened before the answer's name, as in `**Verdict: B**`.
        if spelling := _as_class(text[:end], classes) or _as_class(text[:end].replace("**", ""), classes):
            return ReplyAnswer(spelling, place, text[end:])
    return None


def _option(text: str, place: int, classes: Collection[str]) -> ReplyAnswer | None:
    """The letter of an option that is given with its words. In `A) is a trap`, the letter is a subject."""
    option = _OPTION.fullmatch(text)
    if option is None or class_key(option["answer"]) not in classes or re.match(words.VERB, option["words"]):
        return None
    return ReplyAnswer(option["answer"], place, text)  # With its letter, `B) No` is an option and no denial.


def _lone_option(text: str, classes: Collection[str]) -> ReplyAnswer | None:
    """An option whose words are a short phrase. One may be named only to be judged: `A: weak`, `A) fails the test`."""
    option = _OPTION.fullmatch(text)
    if option is None or option["stop"] == ":" or words.NEGATION.search(text):
        return None
    phrase = option["words"]
    is_clause = (phrase[0].islower() and " " in phrase) or re.search(rf"[,;] |\b{words.VERB}", phrase)
    return None if is_clause or len(phrase.split()) > _MOST_WORDS_IN_OPTION else _option(text, 0, classes)


def _is_question(key: str, classes: Collection[str]) -> bool:
    """Whether a field's key names what was asked, as `Tone` does. A class does not."""
    return bool(_TOPIC.fullmatch(key)) and may_hold_answer(key) and not any(mentions(key, classes))
