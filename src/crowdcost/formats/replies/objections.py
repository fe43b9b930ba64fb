"""Whether the rest of a reply puts its answer in doubt, or puts its number on another scale than the classes'."""

import json
import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.replies import words
from crowdcost.formats.replies.statements import Mention, Statement, mentions
from crowdcost.formats.replies.unwrapping import after_thought, is_denied, object_in
from crowdcost.formats.replies.words import ASIDE

_SHORT_FIELD = re.compile(r"\b(\w{1,40})[*\"']{0,2}[:=][*\"' ]{0,4}([\w.%]{1,8}?)[*\"'.]{0,3}(?= ?[,;|)}]|$)", re.M)

# What stands before a class, and after it, says which part it plays in its sentence.
_RULED_OUT_BEFORE = re.compile(r"(?:\b(?:not|neither|nor)|[eosd]nt|\bthan(?: \w+)?) \Z")
_RULED_OUT_AFTER = re.compile(rf"\)? is (?!not|never){words.NEGATION.pattern}")
_CLAUSE_START = re.compile(r"(?:\A|[^\w ]|\b(?:or|so|but|be|it is|its)) *\Z", re.IGNORECASE)
_LINKED_BEFORE = re.compile(r"\b(?:is|as|to|then|this|that) \Z|\bId?\b")
_CLAUSE_END = re.compile(r" ?(?:[^\w -]|\Z)")
_SENTENCE_END = re.compile(r"\W*\Z")
_VERB_NEXT = re.compile(rf" {words.VERB}")

# What may be the top of a scale: `/10`, `out of 10`, `1 to 10`, `scale of 10`, `"max": 10` or `10-point`.
SCALE = re.compile(
    r"(?:(?<=[\d\]*]) ?/ ?| ?out[ _]of\W{1,3}|(?<![\w.])[01] ?(?:-|\u2013|to) ?|scale(?: of |\W{1,4})(?![01]\b)"
    r"|\bmax(?:_?[a-z]{5,6})?\W{1,3}|\b(?=\w{1,4}-point))(?P<top>\d{1,3}|five|ten)(?:\.0)?\b(?!\.\d)(?: stars)?",
    re.IGNORECASE,
)
_CALLED_SCALE = re.compile(r"scale|range|max|-point|from [01] to|(?<!\d )out[ _]of", re.IGNORECASE)
_COUNTED = re.compile(r" \w+s\b|/\d")  # `2 out of 3 steps`, or the rest of a date.
_NEARBY = 16
# A clause that ends on 10 or 100 gives the top, whatever it calls it.
_USUAL_TOP = re.compile(r"(?:[a-z] |(?<![\d/-])\d{1,3} ?[/-] ?)(?P<top>10|100)(?=[,;)\"]|\.?$|\. )", re.MULTILINE)
_NUMERALS = {"five": "5", "ten": "10"}


class ReplyAnswer(NamedTuple):
    """A class as the reply spells it, the number of the statement that gives it, and the rest of that statement."""

    spelling: str
    place: int
    rest: str


def is_in_doubt(answer: ReplyAnswer, parts: list[Statement], classes: Collection[str]) -> bool:
    key, own, later = class_key(answer.spelling), parts[answer.place], parts[answer.place + 1 :]
    same_names = [own.name] if own.name else words.ANSWER_NAMES[0].split("|")
    if any(part.name.startswith("final") or part.name in same_names for part in later):
        return True  # The answer is declared again, and as no class.

    following = "\n".join([answer.rest, *(part.text for part in later)])
    if "?" in following or words.RETRACTION.search(following):
        return True
    if own.may_be_reported and (words.FIRST_PERSON.search(following) or words.NEGATION.search(following)):
        return True  # As in `According to the key, the answer is B. I get less.`
    rest = words.REASON.sub("", answer.rest)
    if words.HEDGE.search(rest):
        return True
    if key.isdecimal():
        lead_in = parts[answer.place - 1].text if own.follows_clause else ""
        if any(map(str.isdecimal, rest)) or SCALE.search(rest) or SCALE.search(lead_in):
            return True
    return _is_denied(answer, parts) or _has_rival(key, following, classes, is_declared=bool(own.name))


def _is_denied(answer: ReplyAnswer, parts: list[Statement]) -> bool:
    """Whether a remark or another field says no to the answer."""
    name, later = parts[answer.place].name, parts[answer.place + 1 :]
    remarks = [words.REASON.sub("", answer.rest), *(part.text for part in later if not part.name)]
    if any(map(words.DENIAL.match, remarks)) and not words.DENIAL.match(answer.spelling):
        return True
    if any(map(words.REJECTION.search, remarks)) and not words.NEGATIVE.fullmatch(answer.spelling):
        return True
    # The fields before a label are the steps that led to it. A category may be named after its finding.
    beside = parts if name == "category" else later
    lines = [answer.rest, *(f"{part.name}: {part.text}" for part in beside)]
    return is_denied(name, answer.spelling, dict(_SHORT_FIELD.findall("\n".join(lines))))


def _has_rival(key: str, following: str, classes: Collection[str], *, is_declared: bool) -> bool:
    """Whether the text after an answer rules it out, or offers another class."""
    following = unicodedata.normalize("NFKC", following)
    named = list(mentions(following, classes))
    if any(one.key != key and _is_conclusion(one) for one in named):
        return True

    # Short of concluding with one, a reason may name any class. It is blanked out, so that places stay as they are.
    plain = list(mentions(words.REASON.sub(lambda reason: " " * len(reason[0]), following), classes))
    if any(one.key == key and _is_ruled_out(one) for one in plain):
        return True
    others = [one for one in plain if one.key != key and not _is_ruled_out(one)]
    if not is_declared:
        return bool(others)

    compares = any(one.key == key for one in named)
    heading = words.REASON_HEADING.search(following)
    for other in others:
        if _SENTENCE_END.match(other.after):
            return True
        # An explanation may go through the classes, with an item or a sentence for each.
        has_own_line = other.before == "- " or (compares and not other.before)
        is_explained = heading is not None and other.start > heading.start() and has_own_line
        if not is_explained and _stands_as_answer(other, compares=compares):
            return True
    return False


def _is_ruled_out(mention: Mention) -> bool:
    """As in `does not pass`, `better than B` or `B is wrong`."""
    return bool(_RULED_OUT_BEFORE.search(mention.before) or _RULED_OUT_AFTER.match(mention.after))


def _is_conclusion(mention: Mention) -> bool:
    """As in `no wait, B.` or `it should be B.`"""
    return bool(_CLAUSE_START.search(mention.before) and _SENTENCE_END.match(mention.after))


def _stands_as_answer(mention: Mention, *, compares: bool) -> bool:
    """Whether a class is more than a word in passing, as `3` is in `It has 3 parts`."""
    if _CLAUSE_START.search(mention.before) or _CLAUSE_END.match(mention.after):
        return True
    if _LINKED_BEFORE.search(mention.before):  # As in `lower it to 3` or `I must fail it`.
        return True
    # A clause that is about another class speaks for it, unless both sides are discussed.
    is_letter = len(mention.key) == 1 and mention.key.isalpha()
    return not compares and (is_letter or bool(_VERB_NEXT.match(mention.after)))


def without_own_scale(text: str, classes: Collection[str]) -> str:
    highest = _highest(classes)
    return SCALE.sub(lambda scale: "" if _top(scale) == highest else scale[0], text)


def names_other_scale(reply: str, number: str, classes: Collection[str]) -> bool:
    """Whether a reply puts its number on a scale that does not end at the highest class."""
    text = after_thought(reply)
    if fields := object_in(text):  # Its reasons are about the task.
        text = json.dumps({key: value for key, value in fields.items() if not ASIDE.search(key)}, ensure_ascii=False)
    scales = [scale for scale in SCALE.finditer(text) if _is_meant_as_scale(scale, number)]
    scales += _USUAL_TOP.finditer(text)
    return bool(set(map(_top, scales)) - {_highest(classes)})


def _is_meant_as_scale(scale: re.Match[str], number: str) -> bool:
    """It is called one, or follows the answer's number and counts nothing. `24/7` and `1-2 weeks` are neither."""
    before = scale.string[max(scale.start() - _NEARBY, 0) : scale.start()]
    after = scale.string[scale.end() : scale.end() + _NEARBY]
    follows_number = re.split(r"\D", before)[-1] == number
    return bool(_CALLED_SCALE.search(before + scale[0] + after) or (follows_number and not _COUNTED.match(after)))


def _top(scale: re.Match[str]) -> str:
    return _NUMERALS.get(scale["top"].lower(), scale["top"])


def _highest(classes: Collection[str]) -> str | None:
    return max((key for key in classes if key.isdecimal()), key=lambda key: (len(key), key), default=None)
