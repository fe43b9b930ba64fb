"""The scale on which a reply gives a number. A 4 out of 10 is not the 4 of classes that end at 5."""

import json
import re
from collections.abc import Collection

from crowdcost.formats.cleaning.reply_words import ASIDE
from crowdcost.formats.cleaning.unwrapping import after_thought, object_in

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
