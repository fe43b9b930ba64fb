"""The command, or the Python call, that makes a plan again."""

import shlex
from collections.abc import Mapping
from typing import Any

from crowdcost.core.phrases import plain_number
from crowdcost.core.questions import ONLY
from crowdcost.core.typed_numbers import as_typed
from crowdcost.models.aggregation.methods import method_name
from crowdcost.planning.pilots import AssumedCrowd
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.terms import MOST_OVERLAP, USUAL_OVERLAP, Terms
from crowdcost.report.text.plan_files import PilotFiles
from crowdcost.report.text.plan_flags import by_question_value, class_flags

_DEFAULTS = {"fee": 0, "expert_error": 0, "level": 0.9, "currency": "$", "seed": 0}


def rerun(facts: PlanFacts, files: PilotFiles) -> str:
    terms, settings = facts.terms, _settings(facts)
    is_from_python = not isinstance(facts.basis, AssumedCrowd) and not files.are_real
    return _call(terms, files, settings) if is_from_python else _command(terms, files, settings)


def after_pilot(facts: PlanFacts) -> str:
    """The command to run once a best case has its pilot."""
    # A best case's own settings would keep a plan from what the pilot shows.
    own = ("accuracy", "method", "strategies")
    lasting = {name: value for name, value in _settings(facts).items() if name not in own}
    return f"crowdcost plan pilot.csv --gold gold.csv{_as_flags(lasting)}"


def _settings(facts: PlanFacts) -> dict[str, Any]:
    """The options that are not at their default, but for the tables and the classes' targets."""
    terms, basis = facts.terms, facts.basis
    errors = {name: own.error for name, own in terms.questions.items() if own.error is not None}
    settings: dict[str, Any] = {
        "tasks": terms.tasks,
        "budget": terms.budget,
        "target_error": _by_question(errors),
        "price": terms.price,
        "expert_price": terms.expert_price,
        "fee": terms.fee,
        "expert_error": terms.expert_error,
        "max_expert_tasks": terms.max_expert_tasks,
        "max_overlap": terms.max_overlap,
        "strategies": None if terms.has_every_strategy else list(terms.strategies),
        "method": terms.method and method_name(terms.method),
        "test_questions": terms.test_questions,
        "pass_mark": terms.pass_mark,
        "level": terms.level,
        "tolerance": _by_question({name: own.tolerance for name, own in terms.questions.items() if own.tolerance}),
        "currency": terms.currency,
        "seed": terms.seed,
    }
    if isinstance(basis, AssumedCrowd):
        settings |= {"accuracy": basis.accuracy, "classes": basis.classes}
    else:
        if not terms.has_named_questions and basis.votes[ONLY].classes != basis.labels._votes.classes:
            settings["classes"] = basis.votes[ONLY].classes
        settings |= {"labels_per_worker": terms.labels_per_worker, "pool_size": terms.pool_size}
    defaults = _DEFAULTS | {"max_overlap": MOST_OVERLAP if isinstance(basis, AssumedCrowd) else USUAL_OVERLAP}
    return {name: value for name, value in settings.items() if value not in (None, defaults.get(name))}


def _by_question(values: Mapping[str, object]) -> object:
    """As `plan` takes it: a lone question's value alone, and None for no value."""
    return values.get(ONLY, dict(values) or None)


def _command(terms: Terms, files: PilotFiles, settings: Mapping[str, Any]) -> str:
    reading = [*files.alone, *files.price_flags]
    start = shlex.join(["crowdcost", "plan", *reading, *class_flags(terms.questions), *files.cost_flags])
    return start + _as_flags(settings)


def _call(terms: Terms, files: PilotFiles, settings: Mapping[str, Any]) -> str:
    """The same in Python. Tables go by the names of their options."""
    start = ["crowdcost.plan(labels"]
    if files.prices:
        start.append("prices=prices")
    if files.costs:
        start.append("costs=costs")
    recalls = {name: dict(own.recall) for name, own in terms.questions.items() if own.recall}
    precisions = {name: dict(own.precision) for name, own in terms.questions.items() if own.precision}
    for option, rates in (("target_recall", recalls), ("target_precision", precisions)):
        if rates:
            start.append(f"{option}={_by_question(rates)!r}")
    end = {name: plain_number(value) if isinstance(value, float) else repr(value) for name, value in settings.items()}
    if not isinstance(terms.method, str | None):
        end["method"] = f"{settings['method']}()"
    return ", ".join([*start, *(f"{name}={text}" for name, text in end.items())]) + ")"


def _as_flags(settings: Mapping[str, Any]) -> str:
    words = []
    for name, value in settings.items():
        text = _as_text(value)
        words.append(f" {_flag(name)}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}")
    return "".join(words)


def _as_text(value: str | float | list[str] | dict[str, float]) -> str:
    if isinstance(value, dict):
        return by_question_value({name: plain_number(own) for name, own in value.items()})
    if isinstance(value, list):
        return ",".join(value)
    return value if isinstance(value, str) else as_typed(value)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
