"""A label, a confidence and a cost from what a server returns. Any part of that may be missing or malformed."""

import json
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from crowdcost.connectors.llm.keys import Tariff
from crowdcost.formats.cleaning.replies import by_key, named_class
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.cleaning.unwrapping import after_thought, in_object, object_in
from crowdcost.formats.faults import shown
from crowdcost.formats.question_names import question_key
from crowdcost.questionnaire import ONLY, Questionnaire
from crowdcost.several import NO, YES

_by_key = lru_cache(by_key)
_END_TOKEN = re.compile(rb"(?:<[^<>\s]+>\s*)+$")


@dataclass(frozen=True)
class Completion:
    """`cost` is None if the server did not say what it used. With no `label`, `instead` says what came."""

    label: str | None
    confidence: float | None
    cost: float | None
    instead: str = ""
    is_refusal: bool = False


def read_completion(body: object, asked: Questionnaire, tariff: Tariff) -> Completion:
    choice, cost = part(body, "choices", 0), _cost(part(body, "usage"), tariff)
    text, reason = _text(part(choice, "message", "content")), part(choice, "finish_reason")
    if (refusal := part(choice, "message", "refusal")) or reason == "content_filter":
        return Completion(None, None, cost, f"a refusal: {shown(refusal or reason)}", is_refusal=True)
    # An answer that breaks off may be the start of another class, as 1 is of 10. JSON shows that it is whole.
    whole = (in_object(text) or "") if reason == "length" else text
    fields = (
        {"": whole} if asked.is_one else {question_key(str(key)): own for key, own in (object_in(text) or {}).items()}
    )
    tokens, answers, chances = part(choice, "logprobs", "content"), dict[str, str](), list[float | None]()
    for name, own in asked.spellings.items():
        classes, given = _by_key(tuple(own)), fields.get(question_key(name))
        given = (YES if given else NO) if asked.are_tags and isinstance(given, bool) else given
        if given is not None and (spelling := named_class(str(given), classes)) is not None:
            answers[name] = classes[class_key(spelling)]
            chances.append(_confidence(tokens, spelling, name))
    if len(answers) == len(asked.names):
        confidence = None if None in chances else math.prod(chance or 0 for chance in chances)
        return Completion(answers[ONLY] if asked.is_one else asked.spelled(answers), confidence, cost)
    if asked.are_tags and not answers and reason != "length" and text and (label := asked.spelled(text)):
        return Completion(label, None, cost)
    cut = ", cut off at max_tokens" * (reason == "length")
    return Completion(None, None, cost, f"{shown(text) if text else 'empty'}{cut}")


def part(value: Any, *path: str | int) -> Any:
    """None where the path leads nowhere."""
    try:
        for key in path:
            value = None if isinstance(value, str) else value[key]
    except (LookupError, TypeError):
        return None
    return value


def _text(content: object) -> str:
    if isinstance(content, list):
        content = "".join(text for piece in content if isinstance(text := part(piece, "text"), str))
    return after_thought(content) if isinstance(content, str) else ""


def _confidence(tokens: object, spelling: str, question: str) -> float | None:
    """The chance of the tokens that spell the label, after the question's name if it has one.

    They may stand among others that the content lacks.
    """
    if not isinstance(tokens, list):
        return None
    try:
        pieces = [bytes(list(one["bytes"])) if one.get("bytes") else one["token"].encode() for one in tokens]
        text = _END_TOKEN.sub(b"", b"".join(pieces))
        forms = b"|".join(re.escape(form.encode()) for form in (spelling, json.dumps(spelling)[1:-1]))
        key = rb"[\"']%b[\"']\s*:\W*?" % re.escape(question.encode()) if question else b""
        *_, found = re.finditer(rb"%b(?<![^\W_])(%b)(?![^\W_])" % (key, forms), text)
        total, end = 0.0, 0
        for token, piece in zip(tokens, pieces, strict=True):
            start, end = end, end + len(piece)
            if start < found.end(1) and end > found.start(1):
                total += token["logprob"]
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return None if math.isnan(total) else math.exp(min(total, 0))


def _cost(usage: object, tariff: Tariff) -> float | None:
    if not tariff.is_metered:
        return tariff.call
    read, written, total = (_count(part(usage, f"{kind}_tokens")) for kind in ("prompt", "completion", "total"))
    if not read:
        return None
    cached = min(_count(part(usage, "prompt_tokens_details", "cached_tokens")), read)
    return tariff.cost(read, max(written, total - read), cached)  # Some count reasoning only in the total.


def _count(value: object) -> float:
    return value if isinstance(value, int | float) and 0 <= value < 1e12 else 0
