"""The options that say which mistakes matter, as the public functions share them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Ids
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation.methods import Method, method_name
from crowdcost.specification.classes import texts_of
from crowdcost.specification.targets import Targets

# With several questions, each of these can be given by question: as a mapping, or as text such as `q1=5%,q2=10%`.
Costs: TypeAlias = Mapping[tuple[Any, Any], float] | Readable
RateByQuestion: TypeAlias = float | str | Mapping[str, float | str]
Tolerance: TypeAlias = int | str | Mapping[str, int]


def refuse_lone_error(targets: Targets) -> None:
    """For a function that gives no verdict on the error."""
    if targets.error is not None and not targets.by_class:
        raise InputError(
            "A target error alone changes nothing here: it is for balancing a recall or a precision against. "
            "`crowdcost plan` finds what reaches it, and `crowdcost audit` tells whether labels do."
        )


def refuse_zero_error(targets: Targets) -> None:
    """For a function that judges the error on a sample, which could never show that there is none."""
    if targets.error == 0:
        raise InputError("target_error must be above 0.")


def targets_for(targets: Targets, ids: Ids, method: Method | None = None) -> Targets:
    if not targets.is_plain and not isinstance(method, str | None):
        raise InputError(
            f"Recall, precision, tolerance and costs need each class's probability, which {method_name(method)} "
            "does not give. Choose a built-in method."
        )
    return in_order(targets, stated_classes(ids)).for_classes(ids.classes)


def stated_classes(ids: Ids) -> list[str]:
    """In the order that the user gave them, or none."""
    return [] if ids.order is None else texts_of(ids.classes.gather(ids.order))


def in_order(targets: Targets, classes: Sequence[str]) -> Targets:
    """Only a tolerance says that the order of a list of classes means something."""
    return replace(targets, order=tuple(classes)) if targets.tolerance else targets
