"""Options that can differ from one question to the next. Each function also takes a lone question, named `ONLY`."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from crowdcost.core.errors import InputError
from crowdcost.core.questions import ONLY, YES
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.question_names import question_among
from crowdcost.specification.targets import Targets


def targets_by_question(
    names: Collection[str],
    *,
    are_tags: bool,
    target_error: object = None,
    target_recall: object = None,
    target_precision: object = None,
    tolerance: object = None,
    costs: object = None,
) -> dict[str, Targets]:
    """Each question's checked targets, from a public function's options. They do not know the classes yet."""
    errors = values_by_question("target_error", target_error, names)
    recalls = _rates_by_question("target_recall", target_recall, names, are_tags)
    precisions = _rates_by_question("target_precision", target_precision, names, are_tags)
    tolerances = values_by_question("tolerance", tolerance, names)
    own_costs = values_by_question("costs", costs, names)
    targets = {}
    for name in names:
        with naming(name):
            targets[name] = Targets.checked(
                target_error=errors[name],
                target_recall=recalls[name],
                target_precision=precisions[name],
                tolerance=tolerances[name],
                costs=own_costs[name],
            )
    return targets


def values_by_question(option: str, value: object, names: Collection[str]) -> dict[str, Any]:
    """One value serves all. `{"q1": 0.05}` or `"q1=5%,q2=10%"` gives each its own, and None to those not named."""
    pairs = None if ONLY in names else _pairs(value)
    if pairs is None:
        return dict.fromkeys(names, value)
    named = {_question(option, name, list(names)): own for name, own in pairs}
    if len(named) < len(pairs):
        raise InputError(f"{option} names a question twice.")
    return {name: named.get(name) for name in names}


def is_by_question(value: object) -> bool:
    return _pairs(value) is not None


def level_per_question(level: float, targets: Mapping[str, Targets]) -> float:
    """The questions with a target share the chance that `level` leaves, so that their intervals hold together."""
    with_target = sum(own.has_target for own in targets.values())
    return level if with_target < 2 else 1 - (1 - level) / with_target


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


def _rates_by_question(option: str, rates: object, names: Collection[str], are_tags: bool) -> dict[str, Any]:
    """A recall is that of a tag, or of a question's class: `{"q1": {"spam": 0.9}}` or `{"q1:spam": 0.9}`."""
    if rates is None or ONLY in names:
        return dict.fromkeys(names, rates)
    if not isinstance(rates, Mapping):
        raise InputError(
            f'{option} must give a rate for each class that matters, as in {{"q1:spam": 0.9}}, not {rates!r}.'
        )
    named: dict[str, dict[Any, Any]] = {}
    for key, rate in rates.items():
        name, own = str(key), rate
        if not isinstance(rate, Mapping):
            name, label = _question_and_class(option, name, list(names), are_tags)
            own = {label: rate}
        named.setdefault(_question(option, name, list(names)), {}).update(own)
    return {name: named.get(name) for name in names}


def _question_and_class(option: str, key: str, names: Sequence[str], are_tags: bool) -> tuple[str, str]:
    """Of `q1:spam`, or of a tag's name. A name may hold a colon itself, so the longest that fits is taken."""
    fitting = [name for name in names if key.casefold().startswith(f"{name.casefold()}:")]
    if not fitting and not are_tags:
        raise InputError(f"{option}: say whose class {shown(key)} is, as in {shown(f'{names[0]}:{key}')}.")
    if not fitting or key in names:
        return key, YES
    name = max(fitting, key=len)
    return name, key[len(name) + 1 :]
