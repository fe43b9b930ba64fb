"""Which names mean one question, and how a list of them is written."""

import re
from collections.abc import Collection, Sequence

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.faults import listed

MOST_QUESTIONS = 100
BESIDE = ("gold", "expert", "confidence")  # A question's own column of these is called `q1_gold`, or `gold_q1`.
_TAKEN = ("task", "worker", "source", "cost", "overlap", "tied", *BESIDE)  # Results have these beside the questions.
_GAP = re.compile(r"""[\s_.:?!'"()\[\]-]+""")


def question_key(name: str) -> str:
    """Without case, spaces and punctuation; but `Q1_1` is not `Q11`, nor `C++` `C`."""
    words = " ".join(_GAP.split(class_key(name)))
    return re.sub(r"(?<!\d) | (?!\d)", "", words) or name


def question_among(names: Collection[str], name: str) -> str | None:
    """Exactly so, or else the only one with the same key."""
    if name in names:
        return name
    key = question_key(name)
    alike = [own for own in names if question_key(own) == key]
    return alike[0] if len(alike) == 1 else None


def as_questions(names: Collection[str]) -> str:
    """As the value of `--questions`, in which a lone name without a comma is a column that names the questions."""
    return ",".join(names) + "," * (len(names) == 1)


def names_in(text: str, offered: Collection[str]) -> list[str]:
    """The parts between commas. Those that together are a name on offer stay together."""
    parts, names = text.removesuffix(",").split(","), []
    most = 1 + max((name.count(",") for name in offered), default=0)
    while parts:
        sizes = range(min(most, len(parts)), 1, -1)
        size = next((size for size in sizes if question_among(offered, ",".join(parts[:size]))), 1)
        names.append(",".join(parts[:size]).strip())
        del parts[:size]
    return names


def check_names(names: Sequence[str], *, are_tags: bool = False) -> None:
    if len(names) > MOST_QUESTIONS:
        raise InputError(f"Found {len(names):,} questions or tags, and the limit is {MOST_QUESTIONS}: {listed(names)}.")
    if taken := [name for name in names if question_key(name) in _TAKEN and not are_tags]:
        raise InputError(f"A question cannot be called {listed(taken)}, as another column of the results is.")
