"""Run a public function on each question, and put the results side by side."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import wraps
from importlib import import_module
from inspect import signature
from typing import Any, ParamSpec, TypeVar, cast

from crowdcost.api.questions import merged_settings
from crowdcost.api.result import Result
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.specification.per_question import naming, split_options

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result", bound=Result)
_OF_THE_WHOLE = ("size", "budget", "strategies")  # Settings in which a question's own run differs from the call.
_TARGETS = ("target_error", "target_recall", "target_precision")


def takes_several(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Hands several questions to `together` in the module of the function's name, with all of its options."""

    @wraps(function)
    def dispatched(*given: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        if not isinstance(labels := given[0] if given else named.get("labels"), Labels) or not labels.questions:
            return function(*given, **named)
        (bound := signature(function).bind(*given, **named)).apply_defaults()
        module = import_module(f"crowdcost.api.several.{function.__name__}")
        return cast(_Result, module.together(bound.arguments.pop("labels"), bound.arguments))

    return dispatched


def each(
    labels: Labels, options: Mapping[str, Any], run: Callable[[Labels, dict[str, Any]], _Result]
) -> dict[str, _Result]:
    found = {}
    for name, own in options_by_question(list(labels.questions), options, are_tags=labels._are_tags):
        with naming(name):
            found[name] = run(labels.questions[name], own)
    return found


def options_by_question(
    names: list[str], options: Mapping[str, Any], *, are_tags: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Questions with a target share the chance that `level` leaves, so that their intervals hold together."""
    split = split_options(options, names, are_tags=are_tags)
    aimed = sum(map(has_target, split.values()))
    for place, (name, own) in enumerate(split.items()):
        if "level" in own and aimed > 1:
            own["level"] = 1 - (1 - checks.rate("level", own["level"], zero=False, one=False)) / aimed
        if report := own.get("progress"):
            own["progress"] = lambda done, place=place, report=report: report((place + done) / len(names))
        yield name, own


def has_target(options: Mapping[str, Any]) -> bool:
    """Of one question, or of any."""

    def is_given(value: object) -> bool:
        return any(map(is_given, value.values())) if isinstance(value, Mapping) else value is not None

    return any(is_given(options.get(key)) for key in _TARGETS)


def refuse(options: Mapping[str, Any], *names: str, instead: str = "") -> None:
    if given := [name for name in names if options[name] is not None]:
        raise InputError(f"--{given[0].replace('_', '-')} takes one question at a time. {instead}".strip())


def like(kind: type[_Result], found: Mapping[str, Result], options: Mapping[str, Any], **changes: object) -> _Result:
    """A result with the first question's fields, but for these. Its settings are by question where they differ."""
    first = next(iter(found.values()))
    settings = merged_settings({name: one.settings for name, one in found.items()})
    settings |= {key: options[key] for key in _OF_THE_WHOLE if key in settings}
    settings |= {"level": checks.rate("level", options["level"])} if "level" in settings else {}
    same = {field.name: getattr(first, field.name) for field in fields(first) if field.init}
    given: dict[str, Any] = {**same, "settings": settings, "questions": dict(found), **changes}
    return kind(**given)
