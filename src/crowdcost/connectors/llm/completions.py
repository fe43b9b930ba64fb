"""A label, its confidence and its reason from what a server returns."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from crowdcost.connectors.http_replies import json_part
from crowdcost.connectors.llm.endings import CallEnding
from crowdcost.connectors.llm.prices import TokenUsage
from crowdcost.core import checks
from crowdcost.core.questions import NO, ONLY, YES
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.question_names import question_key
from crowdcost.formats.replies.non_answers import ending_of
from crowdcost.formats.replies.reading import by_key, named_class
from crowdcost.formats.replies.unwrapping import after_thought, object_in, objects
from crowdcost.specification.questionnaire import Questionnaire

_ASKED_KEYS = {"label", "confidence", "reason"}
_by_key = lru_cache(by_key)
_END_TOKEN = re.compile(rb"(?:<[^<>\s]+>\s*)+$")


@dataclass(frozen=True)
class Completion:
    """With no `label`, `text` is what came in its place. `chance` is that of the label's tokens."""

    ending: CallEnding
    text: str = ""
    usage: TokenUsage = field(default_factory=TokenUsage)
    label: str | None = None
    chance: float | None = None
    fields: Mapping[str, object] = field(default_factory=dict)  # Those of a reply in JSON, by `question_key`.
    token_limit: int = 0  # The tokens that it was allowed.

    def stated_confidence(self, key: str) -> float | None:
        """From 0 to 1, although some models give a percentage."""
        value = checks.number(self.fields.get(question_key(key)))
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 100:
            return None
        return value if value <= 1 else value / 100

    def stated_reason(self, key: str) -> str | None:
        return reason if isinstance(reason := self.fields.get(question_key(key)), str) else None


def read_completion(body: object, asked: Questionnaire) -> Completion:
    """Only a reply that finished, and has one plain reading, is a label."""
    choice, usage = json_part(body, "choices", 0), TokenUsage.of(json_part(body, "usage"))
    ending = ending_of(word := str(json_part(choice, "finish_reason") or ""))
    if (refusal := json_part(choice, "message", "refusal")) or ending == "refused":
        return Completion("refused", str(refusal or word), usage)
    if ending == "cut_off":
        return Completion("cut_off", "", usage)
    if (error := json_part(choice, "error")) or ending == "broken":
        return Completion("broken", str(json_part(error, "message") or error or word), usage)

    message = json_part(choice, "message")
    text = _content(json_part(message, "content")).strip() or _answer_in_reasoning(message, asked)
    found = None if _breaks_off(text) else _label_in(text, json_part(choice, "logprobs", "content"), asked)
    return Completion("unreadable", text, usage) if found is None else replace(found, usage=usage)


def _breaks_off(text: str) -> bool:
    """Whether it opens with an object that does not parse."""
    first = next(objects(text), None) if text.startswith("{") else None
    return first is not None and first.fields is None


def _label_in(text: str, tokens: object, asked: Questionnaire) -> Completion | None:
    fields = _by_question(object_in(text))
    answers, chances = dict[str, str](), list[float | None]()
    for name, own in asked.spellings.items():
        classes, given = _by_key(tuple(own)), _answer_to(name, text, fields, asked)
        if given is not None and (spelling := named_class(str(given), classes)) is not None:
            answers[name] = classes[class_key(spelling)]
            key = "label" if asked.is_one and "label" in fields else name
            chances.append(_chance(tokens, spelling, key))
    if not answers:
        return _listed_tags(text, fields, asked) if asked.are_tags else None
    if len(answers) < len(asked.names):
        return None
    # Words after the object may leave its label plain, and then its confidence stands as well.
    first = None if fields else next(objects(after_thought(text)), None)
    return Completion(
        "labelled",
        label=answers[ONLY] if asked.is_one else asked.spelled(answers),
        chance=None if None in chances else math.prod(chance or 0 for chance in chances),
        fields=_by_question(first.fields) if first else fields,
    )


def _answer_to(question: str, text: str, fields: Mapping[str, object], asked: Questionnaire) -> object:
    """The part of a reply in which to look for a question's class, or None."""
    if asked.is_one:
        is_as_asked = isinstance(fields.get("label"), str) and fields.keys() <= _ASKED_KEYS
        return fields["label"] if is_as_asked else text  # A reason may name any class or number.
    given = fields.get(question_key(question))
    if asked.are_tags and isinstance(given, bool):
        return YES if given else NO
    return given


def _listed_tags(text: str, fields: Mapping[str, object], asked: Questionnaire) -> Completion | None:
    """From a reply that lists the tags which apply, in place of a yes or a no for each."""
    may_list_tags = not fields or any(isinstance(value, list | str) for value in fields.values())
    rest = after_thought(text)
    label = asked.spelled(rest) if may_list_tags and rest else None
    return Completion("labelled", label=label, fields=fields) if label else None


def _by_question(fields: Mapping[str, object] | None) -> dict[str, object]:
    return {question_key(str(key)): value for key, value in (fields or {}).items()}


def _content(content: object) -> str:
    if isinstance(content, list):
        return "".join(text for piece in content if isinstance(text := json_part(piece, "text"), str))
    return content if isinstance(content, str) else ""


def _answer_in_reasoning(message: object, asked: Questionnaire) -> str:
    """Some servers file the whole reply as reasoning. Real reasoning is a draft, so this must be a bare answer."""
    text = _content(json_part(message, "reasoning_content") or json_part(message, "reasoning")).strip()
    is_object = text.startswith(("{", "```")) and object_in(text) is not None
    return text if is_object or (asked.is_one and asked.code(text) is not None) else ""


def _chance(tokens: object, spelling: str, key: str) -> float | None:
    """That of the tokens that spell the label, after its `key` if it has one.

    They may stand among others that the content lacks.
    """
    if not isinstance(tokens, list):
        return None
    try:
        pieces = [bytes(list(one["bytes"])) if one.get("bytes") else one["token"].encode() for one in tokens]
        text = _END_TOKEN.sub(b"", b"".join(pieces))
        forms = b"|".join(re.escape(form.encode()) for form in (spelling, json.dumps(spelling)[1:-1]))
        lead = rb"[\"'](?i:%b)[\"']\s*:\W*?" % re.escape(key.encode()) if key else b""
        *_, found = re.finditer(rb"%b(?<![^\W_])(%b)(?![^\W_])" % (lead, forms), text)
        total, end = 0.0, 0
        for token, piece in zip(tokens, pieces, strict=True):
            start, end = end, end + len(piece)
            if start < found.end(1) and end > found.start(1):
                total += token["logprob"]
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return None if math.isnan(total) else math.exp(min(total, 0))
