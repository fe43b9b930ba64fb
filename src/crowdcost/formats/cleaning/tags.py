"""Labels that are lists of tags."""

import re
from collections.abc import Collection, Mapping

from crowdcost.core.errors import InputError
from crowdcost.core.questions import NO_TAGS
from crowdcost.formats.cleaning.rules import INVISIBLE, class_key
from crowdcost.formats.faults import shown
from crowdcost.formats.replies.unwrapping import (
    after_thought,
    is_thought_or_object,
    is_unfinished,
    object_in,
    unwrapped,
)
from crowdcost.formats.tables.records import parse_loosely

_SEPARATORS = "\n|;,"  # A tag may hold a later one, where an earlier one parts the tags.
_ANY_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_DECIMAL = re.compile(r"[+-]?\d+,\d+")
_LIST = re.compile(r"\[[^\[\]]*\]")
_NOTHING = {NO_TAGS, "no tags", "no tag", "none of these", "none of the above", "{}", "()", "set()"}
_LEAST_LISTS = 0.02  # Of the labels. One odd answer with two classes does not make a file of tags.
_LEAST_VARIED_LISTS = 0.005  # The same, where they come in more than two kinds.
_LONGEST_NAME = 4  # Words. Anything longer between commas is a clause.


def tags_in(texts: Collection[str], known: Collection[str] = ()) -> dict[str, list[str]]:
    """Each text's tags, as it spells them. `known` are the keys of tags that are never to be split."""
    found = {text: _as_json(text) for text in texts}
    plain = {text: _bare(text) for text, tags in found.items() if tags is None}
    separator = next((one for one in _SEPARATORS if any(one in text for text in plain.values())), _SEPARATORS[0])
    lists = {
        text: tags if tags is not None else [bare] if class_key(bare := plain[text]) in known else bare.split(separator)
        for text, tags in found.items()
    }
    # Workers need not agree on a separator.
    seen = {*known, *(class_key(tag) for tags in lists.values() for tag in tags)}
    return {
        text: [
            part
            for tag in tags
            for part in (_parts(tag) if class_key(tag) not in known and _is_list(tag, seen) else [tag.strip()])
            if part and _NOTHING.isdisjoint([part, class_key(unwrapped(part).text)])
        ]
        for text, tags in lists.items()
    }


def says_no_tags(text: str) -> bool:
    return bool(text.strip()) and not tags_in([text])[text]


def check_for_tag_lists(counts: Mapping[str, int], classes: Collection[str]) -> list[str]:
    """Refuse labels whose every combination of tags would become a class, and give a notice where that is in doubt.

    `counts` are by spelling, and `classes` as stated.
    """
    stated = set(map(class_key, classes))
    joined = {
        text: list(map(class_key, parts))
        for text in counts
        if len(parts := _parts(text)) > 1 and class_key(text) not in stated and not _DECIMAL.fullmatch(text)
    }
    if not joined:
        return []
    alone = stated or {class_key(text) for text in counts if text not in joined}
    lists = [text for text, keys in joined.items() if len(set(keys)) > 1 and alone.issuperset(keys)]
    if not (lists := lists or ([] if stated else _combinations(joined))):
        return []
    doubt = (
        f"Labels such as {shown(max(sorted(lists), key=counts.__getitem__))} look like lists of tags. "
        "Pass --tags to make each tag a yes-or-no question."
    )
    is_varied = not stated and len({frozenset(joined[text]) for text in lists}) > 2
    least = (_LEAST_VARIED_LISTS if is_varied else _LEAST_LISTS) * sum(counts.values())
    is_one_name = len(lists) == 1 and "," in lists[0]  # Such as `No, not relevant`.
    if is_one_name or sum(counts[text] for text in lists) < least:
        return [doubt]
    raise InputError(
        f"{doubt} If such a label is a class of its own, list it in --classes, or pass --exact-labels; if it is no "
        "answer, name it with --missing."
    )


def _combinations(joined: Mapping[str, list[str]]) -> list[str]:
    """No tag need ever stand alone, but then a few make up many lists, of several lengths and with no fixed first."""
    short = {text: keys for text, keys in joined.items() if all(len(key.split()) <= _LONGEST_NAME for key in keys)}
    first, later = {keys[0] for keys in short.values()}, {key for keys in short.values() for key in keys[1:]}
    are_lists = len(short) > len(first | later) and len(set(map(len, short.values()))) > 1 and first & later
    return list(short) if are_lists else []


def _parts(text: str) -> list[str]:
    return [part for part in map(str.strip, _ANY_SEPARATOR.split(text)) if part]


def _is_list(text: str, keys: Collection[str]) -> bool:
    return len(parts := _parts(text)) > 1 and all(class_key(part) in keys for part in parts)


def _bare(text: str) -> str:
    """Without a heading or brackets around the whole, unlike those of `tag:a|tag:b` or `(a) x|y (b)`."""
    text = re.sub(
        r"(?i)\A(?:(tags?|labels?):(?!.*\1:)\s+|answer:\s*)", "", (after_thought(text) or text).strip(INVISIBLE)
    )
    return re.sub(r"\A(?:\[([^\[\]]+)\]|\{([^{}]+)\}|\(([^()]+)\))\Z", r"\1\2\3", text)


def _as_json(text: str) -> list[str] | None:
    """A list; an object that holds one; or an object with a yes or a no for each tag."""
    if is_unfinished(text):
        return [text]  # Kept whole, so that it is found to be no answer.
    text = after_thought(text) or text
    value: object = object_in(text)
    if value is None and is_thought_or_object(text):
        return [text]
    if isinstance(value, dict):
        flags = {name: class_key(str(flag)) for name, flag in value.items()}
        if flags and set(flags.values()) <= {"true", "false", "yes", "no"}:
            return [str(name) for name, flag in flags.items() if flag in ("true", "yes")]
        value = lists[0] if len(lists := [one for one in value.values() if isinstance(one, list)]) == 1 else None
    elif text.startswith(('["', "['")) and text.endswith("]"):  # Its tags may hold brackets.
        value = parse_loosely(text)
    elif (found := _LIST.search(text)) and (text.startswith(("[", "`")) or text.endswith("]")):
        is_whole = text.startswith("`") or found[0] in (text, "[]") or found[0][1:].lstrip()[0] in "\"'"
        value = parse_loosely(found[0]) if is_whole else None  # Not the `[1]` of a tag called `size [1]`.
    if isinstance(value, list) and all(isinstance(tag, str | int | float) for tag in value):
        return [str(tag) for tag in value]
    return None
