"""What people and models alike are told about how to label."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.questions import ONLY
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.faults import listed, shown
from crowdcost.specification.questionnaire import Questionnaire

_LONGEST = 200_000  # Characters. It goes into every call, and few models take more.


@dataclass(frozen=True)
class Guideline:
    """`definitions` are by question, and then by class. Tags, like the classes of a lone question, are under `ONLY`."""

    instructions: str = ""
    definitions: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def checked(cls, instructions: object, definitions: object, asked: Questionnaire) -> Self:
        text = "" if instructions is None else _tidy("instructions", instructions)
        stated = {} if definitions is None else _table(definitions, "definitions")
        if asked.has_columns:
            if unknown := [name for name in stated if name not in asked.names]:
                raise InputError(
                    f"The job has no question {listed(unknown)}. Definitions go by question, and then by class, as in "
                    f"definitions.{asked.names[0]}.{asked.spellings[asked.names[0]][0]}."
                )
            found = {name: _by_class(_table(stated.get(name, {}), name), own) for name, own in asked.spellings.items()}
        else:
            found = {ONLY: _by_class(stated, asked.names if asked.are_tags else asked.spellings[ONLY])}
        guideline = cls(text, {name: own for name, own in found.items() if own})
        if len(guideline.text) > _LONGEST:
            raise InputError(f"The instructions and definitions can have {_LONGEST:,} characters between them.")
        return guideline

    @property
    def text(self) -> str:
        parts = [self.instructions] if self.instructions else []
        for question, own in self.definitions.items():
            title = f"What the answers to {question} mean:" if question else "What the labels mean:"
            parts.append("\n".join([title, *(f"- {name}: {meaning}" for name, meaning in own.items())]))
        return "\n\n".join(parts)


def _table(value: object, name: str) -> Mapping[object, object]:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must give a text for each class that it defines, by the class's name.")
    return value


def _by_class(stated: Mapping[object, object], classes: list[str]) -> dict[str, str]:
    by_key = {class_key(name): name for name in classes}
    if unknown := [name for name in stated if class_key(str(name)) not in by_key]:
        raise InputError(f"There is a definition for {listed(unknown)}, but the classes are {listed(classes, 20)}.")
    meanings = {
        by_key[class_key(str(name))]: _tidy(f"The definition of {shown(name)}", text) for name, text in stated.items()
    }
    return {name: meaning for name, meaning in meanings.items() if meaning}


def _tidy(name: str, text: object) -> str:
    """Another editor's line endings do not make another guideline."""
    return "\n".join(checks.text(name, text, empty=True).encode(errors="replace").decode().strip().splitlines())
