"""Sentences as data, so that a page's script can fill in the same ones as Python."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

Variables: TypeAlias = Mapping[str, str | bool]
Phrasebook: TypeAlias = Mapping[str, Sequence[tuple[Variables, str]]]
"""For each phrase, its cases: the values that some variables must have, and the template to use if they do."""


def phrase(name: str, book: Phrasebook, variables: Variables) -> str:
    """The first case that holds, or nothing. A `{name}` in it is a variable or another phrase.

    Users' text goes in variables, which are never read as templates.
    """
    if name in variables:
        return str(variables[name])
    template = next((text for wanted, text in book[name] if wanted.items() <= variables.items()), "")
    return re.sub(r"\{(\w+)\}", lambda found: phrase(found[1], book, variables), template)


def sentence(name: str, book: Phrasebook, variables: Variables) -> str:
    text = phrase(name, book, variables)
    return text[:1].upper() + text[1:]
