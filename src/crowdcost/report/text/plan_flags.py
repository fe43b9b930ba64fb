"""Targets and other values as a command's flags take them."""

import csv
import io
import shlex
from collections.abc import Mapping, Sequence

from crowdcost.core.phrases import chosen, share
from crowdcost.core.questions import ONLY
from crowdcost.specification.targets import Targets


def flag(name: str, value: str) -> list[str]:
    """Nothing for no value. One that begins with a dash is joined on, or it would be taken for a flag."""
    if not value:
        return []
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def target_flags(questions: Mapping[str, Targets]) -> list[str]:
    errors = {name: chosen(own.measure, own.error) for name, own in questions.items() if own.error is not None}
    return [*flag("--target-error", by_question_value(errors)), *class_flags(questions)]


def class_flags(questions: Mapping[str, Targets]) -> list[str]:
    """The recalls and the precisions."""
    words = []
    for name, targets in questions.items():
        prefix = "" if name == ONLY else f"{name}:"
        for option, rates in (("--target-recall", targets.recall), ("--target-precision", targets.precision)):
            for label, rate in rates:
                words += flag(option, f"{prefix}{label}={share(rate, 15)}")
    return words


def recall_example(label: str, question: str = ONLY) -> str:
    return shlex.join(class_flags({question: Targets(recall=((label, 0.9),))}))


def by_question_value(values: Mapping[str, str]) -> str:
    """As a flag takes it: `q1=5%,q2=10%`, or a lone question's value alone."""
    return ",".join(value if name == ONLY else f"{name}={value}" for name, value in values.items())


def as_csv(cells: Sequence[str]) -> str:
    csv.writer(line := io.StringIO()).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
