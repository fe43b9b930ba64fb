"""The options that say which mistakes matter, as the public functions share them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Ids
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation.methods import Method, method_name
from crowdcost.specification.stakes import Goals
from crowdcost.specification.targets import Aims, texts_of

Costs: TypeAlias = Mapping[tuple[Any, Any], float] | Readable

_OPTIONS = ("target_error", "tolerance", "target_recall", "target_precision", "costs")


def aims_in(options: Mapping[str, Any]) -> Aims:
    """From a public function's `locals()`."""
    return Aims.checked(**{name: options.get(name) for name in _OPTIONS})


def balancing_aims(options: Mapping[str, Any]) -> Aims:
    """For a function that gives no verdict on the error."""
    if (aims := aims_in(options)).error is not None and not aims.by_class:
        raise InputError(
            "A target error alone changes nothing here: it is for balancing a recall or a precision against. "
            "`crowdcost plan` finds what reaches it, and `crowdcost audit` tells whether labels do."
        )
    return aims


def goals_for(aims: Aims, ids: Ids, method: Method | None = None) -> Goals | None:
    """None if only the share of wrong labels matters."""
    if aims.is_plain:
        return None
    if not isinstance(method, str | None):
        raise InputError(
            f"Recall, precision, tolerance and costs need each class's probability, which {method_name(method)} "
            "does not give. Choose a built-in method."
        )
    return Goals.of(in_order(aims, stated_classes(ids)), ids.classes)


def stated_classes(ids: Ids) -> list[str]:
    """In the order that the user gave them, or none."""
    return [] if ids.order is None else texts_of(ids.classes.gather(ids.order))


def in_order(aims: Aims, classes: Sequence[str]) -> Aims:
    """Only a tolerance says that the order of a list of classes means something."""
    return replace(aims, order=tuple(classes)) if aims.tolerance else aims
