"""The command, or the Python call, that makes a plan again."""

import shlex
from typing import Any

from crowdcost.core.phrases import plain_number
from crowdcost.models.aggregation.methods import method_name
from crowdcost.models.crowd.pool import looks_closed
from crowdcost.planning.steps import class_flags
from crowdcost.planning.terms import NO_OPTIONS
from crowdcost.report.plan_facts import Guess, PilotFacts, PlanFacts, SourceEvidence
from crowdcost.report.text.phrasebook import Phrasebook

_ADJUSTABLE = ("tasks", "target_error", "budget", "price", "prices", "expert_price")
_DEFAULTS = {"fee": 0, "expert_error": 0, "level": 0.9, "currency": "$", "seed": 0}


def rerun(facts: PlanFacts) -> tuple[Phrasebook, dict[str, str]]:
    """The phrases `rerun` and `after_pilot`. Their blanks have a `given_` for each figure that a reader can change."""
    terms, basis, pilot = facts.terms, facts.basis, facts.pilot_files
    settings = {name: value for name, value in vars(terms).items() if name not in (*_ADJUSTABLE, *NO_OPTIONS)}
    targets = terms.targets
    settings |= {"tolerance": targets.tolerance or None, "target_error": targets.error if targets.by_class else None}
    settings |= {"currency": facts.currency, "seed": facts.seed}
    settings |= vars(basis) if isinstance(basis, Guess) else _crowd(basis)
    settings["method"] = terms.method and method_name(terms.method)
    settings["strategies"] = None if terms.has_every_strategy else list(terms.strategies)
    defaults = _DEFAULTS | {"max_overlap": 300 if isinstance(basis, Guess) else 15}
    given = {name: value for name, value in settings.items() if value not in (None, defaults.get(name))}
    if python := not isinstance(basis, Guess) and not pilot.files:
        own_method = "" if isinstance(terms.method, str | None) else f", method={given.pop('method')}()"
        start, end = "crowdcost.plan(labels", f"{_spelled(given, python)}{own_method})"
        start += ", prices=prices" if pilot.prices else ""
        start += ", costs=costs" if targets.costs else ""
        start += "".join(
            f", {name}={value!r}" for name, value in targets.options().items() if name.startswith("target_")
        )
    else:
        on_targets = [*class_flags(targets), *(["--costs", pilot.costs] if targets.costs else [])]
        start = shlex.join(["crowdcost", "plan", *pilot.files, *pilot.flags, *pilot.price_flags, *on_targets])
        end = _spelled(given, python)
    goal = [] if targets.by_class else ["target_error" if terms.budget is None else "budget"]
    names = ("tasks", *goal, *([] if terms.prices else ["price"]), "expert_price")
    *always, expert = (f", {name}={{given_{name}}}" if python else f" {_flag(name)} {{given_{name}}}" for name in names)
    book: Phrasebook = {
        "figures": [({"experts_priced": True}, "".join([*always, expert])), ({}, "".join(always))],
        "rerun": [({}, "{rerun_start}{figures}{rerun_end}")],
        "after_pilot": [({}, "crowdcost plan pilot.csv --gold gold.csv{figures}{pilot_end}")],
    }
    # A best case's own settings would keep a plan from what the pilot shows.
    lasting = {name: value for name, value in given.items() if name not in ("accuracy", "method", "strategies")}
    figures = {f"given_{name}": plain_number(terms.options()[name] or 0) for name in names}
    return book, {"rerun_start": start, "rerun_end": end, "pilot_end": _spelled(lasting, False), **figures}


def _crowd(evidence: PilotFacts | SourceEvidence) -> dict[str, Any]:
    """What was said of the crowd, beyond what the pilot shows."""
    classes = evidence.pilot.classes
    said: dict[str, Any] = {} if classes == evidence.labels._votes.classes else {"classes": classes}
    if isinstance(evidence, SourceEvidence):
        return said
    scenario = evidence.scenario
    pool, crowd = scenario.pool, scenario.crowd
    if pool.volume is not crowd.volume:
        said["labels_per_worker"] = float(pool.volume[0])
    found = len(crowd.share) if looks_closed(scenario.pilot) else None
    return said if scenario.most_overlap == found else said | {"pool_size": scenario.most_overlap or "open"}


def _spelled(settings: dict[str, Any], python: bool) -> str:
    words = []
    for name, value in settings.items():
        if python:
            words.append(f", {name}={plain_number(value) if isinstance(value, float) else repr(value)}")
            continue
        text = ",".join(value) if isinstance(value, list) else value if isinstance(value, str) else plain_number(value)
        words.append(f" {_flag(name)}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}")
    return "".join(words)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
