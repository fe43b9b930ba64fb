"""Where nobody stated the classes: which labels are their names, and which are replies that speak of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.replies import words
from crowdcost.formats.replies.objections import SCALE
from crowdcost.formats.replies.reading import SEPARATOR, named_class
from crowdcost.formats.replies.statements import Statement, mentions, statements
from crowdcost.formats.replies.unwrapping import is_thought_or_object, unwrapped

_SENTENCE_WORDS = 4
_MOST_ECHOES = 3  # So many judges may write the very same sentence. More, and it is an option that they were offered.

_SUREST_NAMES = [re.compile(rf"(?:{names})\Z") for names in words.ANSWER_NAMES]
# "The answer is correct" can be the name of a class, and "The answer is B" cannot.
_NO_ADJECTIVE = re.compile(r"[*\"'`(\[$\\].*|(?:yes|no|true|false|\w|\d+)\W*", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.,;:!?)] |[.!?]\Z|[\u3002\uff0c]")
_FLAG = re.compile(
    rf"(?:\A|[{{,])\W{{0,8}}(?:is[ _])?([^\W\d_][\w ]{{0,40}}?)[*\"']{{0,2}}(?: ?[:=?,|\t]| [-(])[*\"' ]{{0,4}}"
    rf"(yes|true|{words.NO}|none(?: \w+)?|[01yn]|0?\.\d+|[\d.]+%)(?=[*\"']{{0,2}}(?:[,)}}\n]|\.?\Z))",
    re.IGNORECASE,
)
# Ways to build a label of others. It is no name if each group holds a class.
_BUILT_OF_OTHERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:either )?(.{1,40}) or (.{1,40})",
        r"(\w|yes)(?: ?[-/\u2013] ?| to | and |, )(\w|no)",
        r"\(?([a-z])[.)] .+",
        r"[^:]+: (\w|yes|no|true|false)",
    )
]
_FRACTION = re.compile(r"\d+ ?/ ?(?!(?:5|10|100)\Z)\d+")
_FRAME = re.compile(r"\(?(?:(?:\w|\d\d)\b)?(?P<words>[\w ]*[^\w ])")


def answers_in(texts: Mapping[str, str], counts: Mapping[str, int], known: Collection[str]) -> dict[str, str]:
    """Each spelling's answer, or itself if it is a class's name. A reply with no one plain reading is left out.

    `known` are the spellings of known answers, which are never left out.
    """
    layers = {spelling: unwrapped(text) for spelling, text in texts.items()}
    cores = {spelling: layer.text for spelling, layer in layers.items()}
    parts = {spelling: statements(core) for spelling, core in cores.items() if not core.isalnum()}
    replies = {spelling for spelling in parts if _is_plainly_reply(cores[spelling], parts[spelling])}

    names = {spelling: core for spelling, core in cores.items() if spelling not in replies}
    plain = {class_key(name) for name in names.values() if _is_name(name)}
    declared = {one: name for one in replies if (name := _new_class(texts[one], parts[one], plain))}
    unclear = _made_of_others(names | declared, texts) - set(known)
    replies |= unclear
    classes = {class_key(name) for one, name in names.items() if one not in unclear and _is_name(name)}
    classes |= {class_key(name) for one, name in declared.items() if one not in unclear}

    long = [spelling for spelling, name in names.items() if not _is_name(name)]
    if len(classes) < 2:
        # A sentence that is given again and again is a class of its own, whatever it ends with.
        fresh = [one for one in long if "\n" in cores[one] or counts[one] == 1]
        classes |= _shared_ends([(parts[one], counts[one]) for one in fresh if len(parts[one]) > 1], classes)
    replies |= {one for one in long if _speaks_of(texts[one], counts[one], classes)}

    answers = {}
    for spelling, core in cores.items():
        answer = named_class(texts[spelling], classes) if spelling in replies else core
        if answer is not None or spelling in known:
            answers[spelling] = answer or core
    unframed = _unframed(set(filter(_is_name, answers.values())), classes)
    answers = {spelling: unframed.get(answer, answer) for spelling, answer in answers.items()}

    # What could be part of a name, such as a full stop, comes off only if that joins it to another spelling.
    forms = defaultdict[str, set[str]](set)
    for spelling, answer in answers.items():
        forms[class_key(answer)].add(class_key(texts[spelling]))
    for spelling, answer in answers.items():
        if spelling not in replies and not layers[spelling].is_sure and len(forms[class_key(answer)]) == 1:
            answers[spelling] = texts[spelling]
    return answers


def declared_answer(parts: list[Statement]) -> str | None:
    """What a reply last declares under its surest name for an answer, if that could be the name of a class."""
    declared = [part for part in parts if _declares(part)]
    ranks = [[part for part in declared if part.name.startswith("final")]]
    ranks += [[part for part in declared if pattern.search(part.name)] for pattern in _SUREST_NAMES]
    surest = next(filter(None, ranks), None)
    if surest is None:
        return None
    value = unwrapped(surest[-1].text).text
    if is_long(value) or words.HEDGE.search(value):
        value = SEPARATOR.split(value)[0]
    value = unwrapped(value.replace("**", "")).text
    is_whole_reply = len(parts) == 1 and not _CLAUSE_END.search(value)
    return value if (_is_name(value) or is_whole_reply) and not value.endswith("?") else None


def is_long(text: str) -> bool:
    return len(text.split(maxsplit=_SENTENCE_WORDS)) >= _SENTENCE_WORDS or "\u3002" in text[:-1] or "\uff0c" in text


def hardly_recurs(sentence: str, count: int) -> bool:
    return count <= (_MOST_ECHOES if sentence.endswith((".", "!", "?")) else 1)


def _is_name(text: str) -> bool:
    return not is_long(text) and "\n" not in text


def _declares(part: Statement) -> bool:
    return part.is_sure or bool(part.name and _NO_ADJECTIVE.fullmatch(SEPARATOR.split(part.text)[0]))


def _is_plainly_reply(text: str, parts: list[Statement]) -> bool:
    """Whether a text has what no class's name has: a declared answer, an object, a thought or a second thought."""
    if text.isalnum():
        return False
    has_second_thought = len(parts) > 1 and words.RETRACTION.search(text, 1)
    return bool(any(map(_declares, parts)) or has_second_thought or is_thought_or_object(text))


def _new_class(text: str, parts: list[Statement], plain: set[str]) -> str | None:
    """What a reply declares, as in `Verdict: tie`, if it neither gives a plain class nor speaks of one."""
    name = declared_answer(parts)
    if name is None or any(mentions(name, plain)) or (plain and named_class(text, plain)):
        return None
    return name if named_class(text, {class_key(name)}) else None


def _made_of_others(names: Mapping[str, str], texts: Mapping[str, str]) -> set[str]:
    """The spellings that are no class, since they are made of others: `A or B`, `correct: no`, or `4/10` beside `4`."""
    keys = set(map(class_key, names.values()))
    # Among the results of sums, 1/5 is a number like any other.
    has_fractions = any(map(_FRACTION.fullmatch, keys))
    has_grades = sum(key.isdecimal() for key in keys) > 1
    found = set()
    for spelling, name in names.items():
        text = texts[spelling]
        if text.isalnum() or (has_fractions and "/" in name):
            continue
        shapes = filter(None, (pattern.fullmatch(name) for pattern in _BUILT_OF_OTHERS))
        is_built = any(all(class_key(unwrapped(one).text) in keys for one in shape.groups()) for shape in shapes)
        is_flag = any(class_key(key) in keys and flag in name for key, flag in _FLAG.findall(text))
        is_scaled = has_grades and name.lstrip("*[")[:1].isdecimal() and SCALE.search(text, 1)
        if is_built or is_flag or is_scaled:
            found.add(spelling)
    return found


def _shared_ends(replies: list[tuple[list[Statement], int]], classes: set[str]) -> set[str]:
    """Where few answer plainly, the classes are the few short statements that most replies open or close with."""
    total = sum(count for _, count in replies)
    choices = []
    for end in (0, -1):
        uses = Counter[str]()
        for parts, count in replies:
            if _is_name(name := unwrapped(parts[end].text).text):
                uses[class_key(name)] += count
        shared = {key for key, count in uses.items() if count > 1}
        if len(shared | classes) > 1 and 2 * sum(uses[key] for key in shared) > total:
            choices.append(shared)
    return min(choices, key=len, default=set())


def _speaks_of(text: str, count: int, classes: set[str]) -> bool:
    """Whether a long label is a reply about the classes, and not one more, as `Good, but it needs some work` is."""
    core = unwrapped(text).text
    named = {mention.key for mention in mentions(core, classes)}
    if not named:
        return bool(named_class(text, classes)) and ("\n" in core or count == 1)
    if "\n" in core or words.REASON.search(core) or any(part.name for part in statements(core)):
        return True
    if core.casefold().startswith(("neither ", "both ")):  # The middle of a scale is named after its ends.
        return False
    return bool(_CLAUSE_END.search(text)) and (len(named) > 1 or hardly_recurs(text, count))


def _unframed(answers: set[str], classes: set[str]) -> dict[str, str]:
    """`Tone: rude` is `rude` if all that follows `Tone:` is a class, unlike `Sport: other` beside `Sport: golf`."""
    frames = defaultdict[str, list[str]](list)
    for answer in answers:
        if found := _FRAME.match(answer):
            # Options' letters make one frame, and so do ticks and crosses.
            frames["tick" if "\u2700" <= answer[0] <= "\u27bf" else found["words"].casefold()].append(answer)
    unframed: dict[str, str] = {}
    for framed in frames.values():
        if len(framed) == 1:
            continue
        others = classes - set(map(class_key, framed))
        inside = {answer: name for answer in framed if (name := named_class(answer, others))}
        if len(inside) == len(framed) and len(set(map(class_key, inside.values()))) > 1:
            unframed |= inside
    return unframed
