"""The English words by which a reply names its answer, gives a reason, hedges, or takes the answer back."""

import re


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])", re.IGNORECASE)


# What an answer is called, surest first. A score beside a label is not the answer.
ANSWER_NAMES = (
    "label|answer|verdict",
    "classification|class|category|sentiment|decision|prediction|choice|winner",
    "rating|grade|judge?ment|result",
    "score|output|response|option|conclusion|assessment|evaluation",
)
ANSWER = "|".join(ANSWER_NAMES)
# What a field is called that goes with an answer, and is none.
ASIDE = re.compile(
    r"reason|expla|why|rational|justif|thought|think|analy|confid|certain|prob|comment|note|evid|feedback|^role$"
    r"|(?<![a-z])id$|(?-i:Id)$",
    re.IGNORECASE,
)
REASON_HEADING = re.compile(r"\b(?:reason(?:ing)?|explanation|rationale|justification)[*_\"]*:", re.IGNORECASE)
# A reason may name any class, until its sentence takes a turn.
REASON = re.compile(
    rf"(?:\bbecause|\bsince|{REASON_HEADING.pattern}).*?(?=\b(?:but|(?:al)?though|however|yet|so)\b|;|$)",
    re.IGNORECASE | re.MULTILINE,
)

_HEDGES = "maybe|perhaps|possibly|probably|might|partly|partially|not sure|unsure"
# Before an answer, these make it a supposition, a draft or somebody else's.
NOT_MEANT = _any_of(
    rf"{_HEDGES}|if|unless|otherwise|assuming|suppose|at first|initial(?:ly)?|draft|tentative|tempting"
    r"|previous|example|format|student|candidate|reference|expected|claims?|claimed|wrote"
)
# Without one of these, the words that lead to an answer may be reporting somebody else's.
OWN_VOICE = _any_of("I|we|my|here|final|so|therefore|thus|hence")
FIRST_PERSON = _any_of("I|me|my|mine")
# `Yes, I can help` and `No, I will not` answer the user, and not the question.
ABOUT_ITSELF = re.compile(r"\bI\b(?! think| believe|(?:'d| would) say)|\bAI\b,")
NEGATION = _any_of(r"not|cannot|never|\w{1,6}n't|wrong|incorrect|worse|worst|loser|eliminated|rejected|excluded")
# After an answer and in its sentence, these leave it open.
HEDGE = re.compile(
    rf"\b(?:{_HEDGES}|but|(?:al)?though|however|unless)\b|[,;(-] ?(?:or|(?:only )?if|except|mostly|somewhat|almost)\b",
    re.IGNORECASE,
)
# Anywhere after an answer, these take it back: a sentence that turns against it, an interjection, or a confession.
RETRACTION = re.compile(
    r"^[*_(]{0,2}(?:but|however|(?:al)?though|yet|except|or|unless|maybe|perhaps|not sure)\b"
    r"|(?:^|[.,;:(\u2014-] ?)[*_]{0,2}(?:wait|hold on|hm+|oops|sorry|actually|correction|edit)(?:[,.:!*\u2014]| no| -)"
    r"|\b(?:on (?:second thought|reflection)|scratch that|take that back|i was wrong|i mis(?:read|took)|my mistake"
    r"|i meant?\b|just kidding|let me (?:re|check|double)|(?:cannot|can't) (?:tell|decide|help))",
    re.IGNORECASE | re.MULTILINE,
)
NO = r"no|nope|false|not|nein|non|nee|n\u00e3o|\u043d\u0435\u0442|\u5426"
_UNDER_A_HALF = r"(?:0(?:\.[0-4]\d*)?|[\d.]{1,20}e-\d+|[1-4]?\d(?:\.\d+)?%)"
# A no or a low chance may be the answer to a question that the class before it only asks.
DENIAL = re.compile(rf"\W{{0,8}}(?:not\b|(?:{NO}|none|n)[*_]*(?:[,.;!)]|\Z)|{_UNDER_A_HALF}\)?\Z)", re.IGNORECASE)
DENYING_VALUE = re.compile(rf"{NO}|n|{_UNDER_A_HALF}", re.IGNORECASE)
REJECTION = _any_of(r"(?:that|this|which|it)(?:'s| is| was) (?:wrong|incorrect|a mistake|not (?:right|correct))")
# Beside these classes, a rejection or a cross only says the same again.
NEGATIVE = re.compile(rf"{NO}|wrong|incorrect|invalid|fail(?:ed)?", re.IGNORECASE)
VERB = r"(?:is|was|would|could|should|can|does|seems|looks|fits|has)(?:n't|not|'t)?\b"
# Here a word that may be a class is only grammar, as in "no sign of it".
GRAMMAR = re.compile(rf"(?:a|[Nn]o) (?!{VERB}|because|it\b)\w|I [a-z]|[Cc]orrect answer is")
