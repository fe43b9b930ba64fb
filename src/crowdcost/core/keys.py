"""The keys of a table of settings. They are declared once, as the fields of a `Keys` model.

A field's `description` and first example are what the user sees, in a new settings file and when the key is missing.
So they are short. A docstring under the field says the rest, and `docs/reference/settings.md` shows the two together.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, PydanticKnownError

from crowdcost.core.checks import DEAREST
from crowdcost.core.errors import InputError

_LARGEST_COUNT = 10**15  # Every JSON and TOML reader takes it as a whole number.
# By pydantic's type of error. None of them repeats the value, which may be a secret that was pasted in the wrong place.
_RULES = {
    "bool_type": "must be true or false",
    "string_type": "must be text in quotes",
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "greater_than": "must be a number above {gt:,g}",
    "greater_than_equal": "must be a number of {ge:,g} or more",
    "less_than_equal": "can be at most {le:,.0f}",
    "literal_error": "must be one of {expected}",
    "dict_type": "must be a table, with keys of its own",
    "model_type": "must be a table, with keys of its own",
}


def _as_int(value: object) -> object:
    """5.0 and NumPy's integers are whole numbers too. Anything else is left for the field to refuse."""
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        with suppress(OverflowError, ValueError):
            if float(value).is_integer():
                return int(float(value))
    return value


Whole = Annotated[int, Field(le=_LARGEST_COUNT), BeforeValidator(_as_int)]
Price = Annotated[float, Field(ge=0, le=DEAREST)]
Text = Annotated[str, Field(min_length=1)]


def one_of(names: Collection[str]) -> AfterValidator:
    """For a text that names a row of some table."""

    def check(name: str) -> str:
        if name not in names:
            raise PydanticKnownError("literal_error", {"expected": ", ".join(names)})
        return name

    return AfterValidator(check)


class Keys(BaseModel):
    """A mistyped key, such as a budget, is never passed over. A validator may raise `InputError`."""

    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )

    @classmethod
    def checked(cls, table: Mapping[str, Any], *, top_keys: Collection[str] = ()) -> Self:
        """Or an `InputError` with a line for each fault. `top_keys` are those that belong at the top of the file."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            # A default that follows from other keys is not worked out when one of those is at fault.
            faults = [fault for fault in error.errors() if fault["type"] != "default_factory_not_called"]
        raise InputError("\n".join(_sentence(fault, cls, top_keys) for fault in faults))

    @classmethod
    def field(cls, path: Sequence[str]) -> FieldInfo:
        """The one that declares a dotted key. A last part that no model declares, such as a class, is passed over."""
        field = cls.model_fields[path[0]]
        inner = field.annotation
        if len(path) > 1 and isinstance(inner, type) and issubclass(inner, Keys):
            return inner.field(path[1:])
        return field


def _sentence(fault: ErrorDetails, model: type[Keys], top_keys: Collection[str]) -> str:
    """Names the key, and says how to mend it."""
    path, details = [str(part) for part in fault["loc"]], fault.get("ctx", {})
    key = ".".join(path)
    match fault["type"]:
        case "value_error":
            return str(details["error"])
        case "missing" | "string_too_short":
            description = model.field(path).description
            return f"Fill in {key}. {description or ''}".rstrip()
        case "extra_forbidden":
            table: Any = model.field(path[:-1]).annotation if len(path) > 1 else model
            return f"The key {key!r} is unknown. {_hint(path[-1], table.model_fields, top_keys)}"
        case rule if rule in _RULES:
            return f"{key} {_RULES[rule].format(**details)}."
    return f"{key}: {fault['msg']}."


def _hint(unknown: str, known: Collection[str], top_keys: Collection[str]) -> str:
    if unknown in top_keys:
        return "It belongs at the top of the file, above the sources."
    nearest = get_close_matches(unknown.lower(), known, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"The keys here are {', '.join(known)}."
