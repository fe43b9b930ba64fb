"""The labelling configuration: what people are shown of a task, and what they choose from."""

import re
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import printable
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.faults import listed
from crowdcost.specification.questionnaire import Questionnaire


def field_of(column: str) -> str:
    """A configuration can name only a field that is spelled like a variable."""
    return column if re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) else f"field_{zlib.crc32(column.encode()):08x}"


def new_config(question: str, columns: Sequence[str], image: str, asked: Questionnaire) -> str:
    """A task's own text is no part of it, and `Text` shows that as it is."""
    view = ElementTree.Element("View")
    names = [f"shown_{number}" for number in range(len(columns))]
    for name, column in zip(names, columns, strict=True):
        if len(columns) > 1:
            ElementTree.SubElement(view, "Header", value=_literal(column), size="5")
        ElementTree.SubElement(view, "Image" if column == image else "Text", name=name, value=f"${field_of(column)}")
    if question:
        ElementTree.SubElement(view, "Header", value=_literal(question))
    for field, classes in asked.fields.items():
        if asked.has_columns:
            ElementTree.SubElement(view, "Header", value=_literal(field), size="5")
        how = "multiple" if asked.are_tags else "single-radio"
        choices = ElementTree.SubElement(view, "Choices", name=field_of(field), toName=names[0], choice=how)
        choices.set("required", "true")
        for name in classes:
            alias = {} if _literal(name) == name else {"alias": printable(name)}
            ElementTree.SubElement(choices, "Choice", {"value": _literal(name), **alias})
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode")


def _literal(text: str) -> str:
    """Label Studio takes a dollar sign and a word for a field, and has no escape. An unseen joiner parts them."""
    return printable(text).replace("$", "$\N{WORD JOINER}")


@dataclass(frozen=True)
class Form:
    """The `fields` of a task that a project shows, and the `questions` that it asks, each with its choices."""

    fields: tuple[str, ...]
    questions: dict[str, list[str]]

    @classmethod
    def of(cls, config: str) -> "Form":
        try:
            view = ElementTree.fromstring(config)
        except ElementTree.ParseError as error:
            raise InputError(f"its labelling configuration cannot be read: {error}") from None
        values = (tag.get(key, "") for tag in view.iter() for key in ("value", "valueList"))
        return cls(
            tuple(dict.fromkeys(name for value in values for name in re.findall(r"\$([A-Za-z_]\w*)", value))),
            {
                tag.get("name", ""): [one.get("alias") or one.get("value", "") for one in tag.iter("Choice")]
                for tag in view.iter("Choices")
                if tag.get("perRegion") != "true"
            },
        )

    def questions_for(self, asked: Questionnaire, named: str | None) -> dict[str, str]:
        """Its question for each of the job's fields. Several go by their names."""
        if not asked.has_columns:
            return {"label": self._question(asked.names if asked.are_tags else asked.fields["label"], named)}
        return {
            name: self._question(classes, name if name in self.questions else field_of(name))
            for name, classes in asked.fields.items()
        }

    def _question(self, classes: Collection[str], named: str | None) -> str:
        """The one that offers every class. People could never give a class that it lacks."""
        keys = {class_key(printable(name)) for name in classes}
        fitting = [
            name
            for name, choices in self.questions.items()
            if keys <= set(map(class_key, choices)) and named in (None, name)
        ]
        if not fitting:
            which = "no Choices" if named is None else f"no Choices named {named!r}"
            raise InputError(
                f"its labelling configuration has {which} with all of the classes {listed(classes)}. Add what is "
                "missing under Settings, Labeling Interface"
            )
        if len(fitting) > 1:
            raise InputError(f"it asks several questions with the job's classes: {listed(fitting)}. Set read.label")
        return fitting[0]
