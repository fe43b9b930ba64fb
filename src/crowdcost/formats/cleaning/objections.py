"""Whether the rest of a reply puts its answer in doubt."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from crowdcost.formats.cleaning import reply_words as words
from crowdcost.formats.cleaning.mentions import Mention, mentions
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.cleaning.scales import SCALE
from crowdcost.formats.cleaning.statements import Statement
from crowdcost.formats.cleaning.unwrapping import is_denied

_SHORT_FIELD = re.compile(r"\b(\w{1,40})[*\"']{0,2}[:=][*\"' ]{0,4}([\w.%]{1,8}?)[*\"'.]{0,3}(?= ?[,;|)}]|$)", re.M)

# What stands before a class, and after it, says which part it plays in its sentence.
_RULED_OUT_BEFORE = re.compile(r"(?:\b(?:not|neither|nor)|[eosd]nt|\bthan(?: \w+)?) \Z")
_RULED_OUT_AFTER = re.compile(rf"\)? is (?!not|never){words.NEGATION.pattern}")
_CLAUSE_START = re.compile(r"(?:\A|[^\w ]|\b(?:or|so|but|be|it is|its)) *\Z", re.IGNORECASE)
_LINKED_BEFORE = re.compile(r"\b(?:is|as|to|then|this|that) \Z|\bId?\b")
_CLAUSE_END = re.compile(r" ?(?:[^\w -]|\Z)")
_SENTENCE_END = re.compile(r"\W*\Z")
_VERB_NEXT = re.compile(rf" {words.VERB}")


class Answer(NamedTuple):
    """A class as the reply spells it, the number of the statement that gives it, and the rest of that statement."""

    spelling: str
    place: int
    rest: str


def is_in_doubt(answer: Answer, parts: list[Statement], classes: Collection[str]) -> bool:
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


def _is_denied(answer: Answer, parts: list[Statement]) -> bool:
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
