"""Options that can differ from one question to the next."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from crowdcost.core.errors import InputError
from crowdcost.core.several import YES
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.question_names import question_among

_BY_CLASS = ("target_recall", "target_precision")
_BY_QUESTION = ("target_error", "tolerance", "costs", "expert_share", "expected_error")


def split_options(options: Mapping[str, Any], names: Sequence[str], *, are_tags: bool) -> dict[str, dict[str, Any]]:
    """Each question's own. One value serves them all; `{"q1": 0.05}` or `"q1=5%,q2=10%"` gives each its own, or none.

    A recall is that of a tag, or of a question's class: `{"q1": {"spam": 0.9}}` or `{"q1:spam": 0.9}`.
    """
    split = {name: dict(options) for name in names}
    for key, value in options.items():
        if key in _BY_CLASS and value is not None:
            by_name = _class_rates(key, value, names, are_tags)
        elif key in _BY_QUESTION and (pairs := _pairs(value)) is not None:
            by_name = {_question(key, name, names): own for name, own in pairs}
            if len(by_name) < len(pairs):
                raise InputError(f"{key} names a question twice.")
        else:
            continue
        for name in names:
            split[name][key] = by_name.get(name)
    return split


def is_by_question(value: object) -> bool:
    return _pairs(value) is not None


@contextmanager
def naming(question: str) -> Iterator[None]:
    """Says which question a fault is about, if it has a name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"For {shown(question)}: {error}" if question else str(error)) from None


def _pairs(value: object) -> list[tuple[str, Any]] | None:
    if isinstance(value, Mapping) and not any(isinstance(name, tuple) for name in value):
        return [(str(name), own) for name, own in value.items()]
    if not isinstance(value, str) or "=" not in value:
        return None
    parts = [(name.strip(), own.strip()) for name, own in re.findall(r"(.*?)=([^=,]*)(?:,|$)", value)]
    if not re.search(r"=[^=,]*,?$", value):
        raise InputError(f"Give each question's value after its name, as in q1=5%,q2=10%, not {shown(value)}.")
    return [(name, int(own) if own.isdecimal() else own) for name, own in parts]


def _question(key: str, name: str, names: Sequence[str]) -> str:
    if (found := question_among(names, name)) is None:
        raise InputError(f"{key}: there is no question or tag {shown(name)}. There are {listed(names, 20)}.")
    return found


def _class_rates(key: str, rates: object, names: Sequence[str], are_tags: bool) -> dict[str, dict[Any, Any]]:
    if not isinstance(rates, Mapping):
        raise InputError(
            f'{key} must give a rate for each class that matters, as in {{"q1:spam": 0.9}}, not {rates!r}.'
        )
    found: dict[str, dict[Any, Any]] = {}
    for given, rate in rates.items():
        name, own = str(given), rate
        if not isinstance(rate, Mapping):
            start = max((one for one in names if name.casefold().startswith(f"{one.casefold()}:")), key=len, default="")
            if not start and not are_tags:
                raise InputError(f"{key}: say whose class {shown(name)} is, as in {shown(f'{names[0]}:{name}')}.")
            name, own = (start, {name[len(start) + 1 :]: rate}) if start and name not in names else (name, {YES: rate})
        found.setdefault(_question(key, name, names), {}).update(own)
    return found
