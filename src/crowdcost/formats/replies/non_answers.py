"""Replies that are no answer: one that did not finish, a refusal, or what a program wrote when a call failed."""

import re
from collections.abc import Collection, Mapping
from typing import Literal, TypeAlias

from crowdcost.formats.replies.unwrapping import is_thought_or_object

_DECLINE = r"(?:help|assist|comply|provide|fulfil|engage|continue|do that|respond|answer|classify|label|evaluat)"
# "I can't tell" and "I don't know" are options that workers are offered, so they do not match.
_REFUSAL = re.compile(
    r"(?:(?:i'm|i am) (?:\w+ )?sorry|sorry|i apologi[sz]e|(?:my )?apologies|unfortunately|i'm afraid)\b"
    r".{0,80}\b(?:can't|cannot|can not|unable|not able|won't|don't|do not)\b"
    r"|as an? (?:ai|(?:large )?language model)\b"
    rf"|i(?: can't| cannot| can not| won't| will not|(?:'m| am) (?:unable|not able) to)(?: be able to)? {_DECLINE}"
    r"|i (?:must|have to) (?:\w+ )?(?:decline|refuse)|i(?:'m| am) not comfortable"
    r"|.{0,80}\b(?:content (?:management )?polic|safety (?:filter|guidelines)).*\b(?:blocked|filtered)"
)
_FAILURE = re.compile(
    r"(?:not|un|non) ?pars(?:e?able|ed)|(?:json )?(?:pars(?:e|er|ing)|decode|extraction) ?(?:error|fail\w*)"
    r"|(?:failed|unable) to parse.*|could not parse.*|invalid (?:response|output|answer|json)"
    r"|(?:api|llm|model|judge|request|generation|\w+ connection) ?(?:timeout ?)?(?:error|fail\w*)|content filter(?:ed)?"
    r"|context length exceeded|rate ?limit(?:ed| ?error| exceeded)?"
    r"|(?:\w*error|exception)(?: code)?: .*(?:\b[45]\d\d\b|limit|time|connect).*"
)
# Each is a class in some jobs: of log lines, of arguments, of chatbots' replies.
_DOUBTFUL = re.compile(r"error|err|invalid|failed|failure|timeout|refused|refusal|blocked|no ?(?:answer|response)")
# These are no answer only where they are written as a program writes, and the classes are not.
_TROUBLE = re.compile(
    r"error|exception|\b(?:invalid|fail(?:ed|ure)|time(?:d )?out|refus\w+|blocked|empty|traceback|unavailable|exceeded"
    r"|too many requests|max tokens|no (?:label|output|match)|unk|endoftext|object object)\b|^#\w+!$"
)
_SHOUTED = re.compile(r"[A-Z_ ]{2,}|[<\[_$#].*[>\]_$!]")
_MESSAGE = re.compile(
    r"[\w.]*(?:error|exception)(?:: |\()|\[error\] |traceback \(|[45]\d\d "
    r"|(?:request|connection|(?:internal )?server) (?:error|timed out)\.\Z",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[A-Z]+(?:_[A-Z]+)+|[<\[].*[>\]]|UNKNOWN|ABSTAIN|SKIP(?:PED)?|undefined|[\"'`.{}\[\]]{2,}")
# And these only as whole sentences among short classes.
_EXCUSE = re.compile(
    r"\bi(?:'m|'d)?\b.*\b(?:can't|cannot|unable|not able|won't|(?:don't|do not) (?:have|see)|rather not|need more)\b"
    r"|\b(?:please|could you) (?:provide|share|clarify)\b|\b(?:usage|content(?: management)?|safety) polic"
)
_SENTENCE = re.compile(r"(?:\S+\s+){3}.*[.!?]|.{6,}\u3002", re.DOTALL)
_KIND_OF_ERROR = re.compile(r"\w ?(?:error|failure|exception)$|^error: ")

Ending: TypeAlias = Literal["finished", "cut_off", "refused", "broken"]

# Servers keep adding ways to stop early, so only these say that a reply is whole. Some give no word at all for that.
_FINISHED = ("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed")
_CALLED_A_TOOL = ("tool_calls", "function_call", "tool_use")
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_REFUSED = ("content_filter", "refusal", "safety", "prohibited_content", "sensitive", "guardrail_intervened")


def non_answers(labels: Collection[str]) -> tuple[set[str], set[str]]:
    """Of a table's classes, those that are plainly no answer, and those that may be none."""
    words = {label: _words(label) for label in labels}
    failed = {label for label in labels if _FAILURE.fullmatch(words[label])}
    doubtful = {label for label in labels if _DOUBTFUL.fullmatch(words[label])}
    plainly = {label for label in labels if _REFUSAL.match(words[label]) or is_thought_or_object(label)}
    rest = set(labels) - failed - doubtful - plainly
    excuses, odd = _out_of_place(rest, words)
    plainly, rest = plainly | excuses, rest - excuses - odd
    if any(_KIND_OF_ERROR.search(words[label]) for label in rest):  # The job is to tell errors apart.
        return plainly, failed
    if len(rest) < 2:
        return plainly | failed, set()
    # ERROR among yes and no is a program's. Among INFO and WARN it is a class.
    stand_out = set() if any(map(_SHOUTED.fullmatch, rest)) else set(filter(_SHOUTED.fullmatch, doubtful))
    return plainly | failed | stand_out, (doubtful | odd) - stand_out


def _out_of_place(labels: set[str], words: Mapping[str, str]) -> tuple[set[str], set[str]]:
    """Beside two or more short, plain classes: the sentences and tokens that tell of trouble, and the other ones."""
    troubled = {label for label in labels if _TROUBLE.search(words[label])}
    sentences = set(filter(_SENTENCE.fullmatch, labels))
    messages = set(filter(_MESSAGE.match, troubled))
    tokens = set(filter(_SHOUTED.fullmatch, troubled)) | set(filter(_TOKEN.fullmatch, labels))
    plain = labels - sentences - messages - tokens
    kinds_of_error = [label for label in labels - messages if _KIND_OF_ERROR.search(words[label])]
    if len(plain) < 2 or len(kinds_of_error) > 1 or any(label.endswith(".") for label in plain):
        return set(), set()
    if any(map(_SHOUTED.fullmatch, plain)):
        tokens = {label for label in tokens if not label[0].isalpha()}
    if any(label[:3].isdigit() for label in plain):  # Status codes are the classes.
        messages = set()
    sure = messages | (tokens & troubled) | {label for label in sentences if _EXCUSE.search(words[label])}
    # Where there are many such, they are the job's own.
    odd = (sentences | tokens) - sure
    return sure, odd if len(odd) < len(plain) else set()


def _words(label: str) -> str:
    return re.sub(r"[\s_-]+", " ", label[:300].casefold().replace("\u2019", "'")).strip(" <>[].")


def ending_of(word: str | None) -> Ending:
    word = (word or "").lower()
    if word in _FINISHED or word in _CALLED_A_TOOL:
        return "finished"
    if word in _CUT_OFF:
        return "cut_off"
    return "refused" if word.startswith(_REFUSED) else "broken"  # Gemini adds which filter it was.
