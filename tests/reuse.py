"""For tests that make the same plan many times. A result is reused only for the very same arguments."""

import hashlib
import inspect
import pickle
from contextlib import contextmanager
from dataclasses import replace

import pytest

from crowdcost.core.labels import Votes
from crowdcost.planning import nearby_quotes, pilots, planner
from crowdcost.planning.forecasting import forecaster, scenario


def contents(argument):
    """Without what the argument has cached so far. A progress bar changes no result."""
    if isinstance(argument, scenario.Scenario):
        return id(argument)
    if isinstance(argument, dict):
        return {name: contents(part) for name, part in argument.items()}
    if isinstance(argument, Votes):
        return [pickle.dumps(getattr(argument, name)) for name in argument.__dataclass_fields__]
    return None if inspect.isroutine(argument) else argument


def remembered(function):
    found = {}

    def recall(*arguments, **options):
        named = {name: contents(option) for name, option in options.items()}
        key = hashlib.sha256(pickle.dumps(([*map(contents, arguments)], named))).digest()
        if key not in found:
            found[key] = function(*arguments, **options), arguments  # Held, so that no other takes their ids.
        return found[key][0]

    return recall


SLOW_STEPS = [
    (scenario, "fit_crowd"),
    (forecaster, "baselines"),
    (pilots, "fit_scenario"),
    (nearby_quotes, "job_quote"),
]
SLOW_STEPS += [(planner, name) for name in ("simulate_purchases", "crossover", "job_quote")]
REMEMBERED = [(module, name, remembered(getattr(module, name))) for module, name in SLOW_STEPS]


@contextmanager
def reusing():
    with pytest.MonkeyPatch.context() as patch:
        for step in REMEMBERED:
            patch.setattr(*step)
        yield


def other_terms(plan, **changes):
    """The plan's terms, changed as by the arguments of `plan`."""
    terms = plan._facts.terms
    if "target_error" in changes:
        terms = terms.with_target_error(changes.pop("target_error"))
    return replace(terms, **changes)
