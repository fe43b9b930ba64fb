"""Flags that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, TypedDict

from cyclopts import Group, Parameter, Token

from crowdcost.core import checks, typed_numbers
from crowdcost.core.errors import InputError


def _rate(_hint: object, tokens: Sequence[Token]) -> float:
    return checks.rate(tokens[0].keyword or "The value", tokens[0].value)


def _count(_hint: object, tokens: Sequence[Token]) -> int:
    return typed_numbers.count("The value", tokens[0].value)


def _amount(_hint: object, tokens: Sequence[Token]) -> float:
    return typed_numbers.amount("The value", tokens[0].value)


def _price(_hint: object, tokens: Sequence[Token]) -> float:
    return typed_numbers.unit_price("The value", tokens[0].value)


def _count_or_words(hint: object, tokens: Sequence[Token]) -> int | str:
    """Words, such as open or tone=1, are for the public function to read."""
    text = tokens[0].value
    return text if "=" in text or not text.strip()[:1].isdigit() else _count(hint, tokens)


def class_rates(words: list[str] | None, flag: str) -> dict[str, float] | None:
    """`--target-recall spam=90% --target-recall scam=80%` as the mapping that the functions take."""
    rates: dict[str, float] = {}
    for word in words or ():
        label, _, rate = word.rpartition("=")
        if not label.strip() or "%," in label:
            raise InputError(f"{flag} takes one class and its rate, as in spam=90%, not {word!r}. Repeat it for more.")
        if label in rates:
            raise InputError(f"{flag} names the class {label!r} twice.")
        rates[label] = checks.rate(f"{flag} for {label!r}", rate, zero=False)
    return rates or None


def split_commas(words: list[str] | None) -> list[str] | None:
    return words and [part.strip() for word in words for part in word.split(",") if part]


Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Count = Annotated[int, Parameter(converter=_count)]
OptionalCount = Annotated[int | None, Parameter(converter=_count)]
CountOrWords = Annotated[int | str | None, Parameter(converter=_count_or_words)]
OptionalAmount = Annotated[float | None, Parameter(converter=_amount)]
UnitPrice = Annotated[float, Parameter(converter=_price)]
OptionalUnitPrice = Annotated[float | None, Parameter(converter=_price)]
Output = Annotated[str | None, Parameter(alias="-o")]
Rate = Annotated[float, Parameter(converter=_rate)]
OptionalRate = Annotated[float | None, Parameter(converter=_rate)]
Price = Annotated[UnitPrice, Parameter(help="What one crowd label costs.")]
OnePrice = Annotated[OptionalUnitPrice, Parameter(help="What one crowd label costs.")]
Prices = Annotated[
    str | None,
    Parameter(
        help="A file with a price for each source: worker and price, and source for pools. Default: a price column."
    ),
]
Fee = Annotated[Rate, Parameter(help="The platform's percentage on crowd labels, such as 20%.")]
Currency = Annotated[str, Parameter(help="The sign or code that amounts are shown with.")]
Json = Annotated[bool, Parameter(help="Print the result as JSON, and nothing else, on stdout.", show_default=False)]
Seed = Annotated[int, Parameter(help="The same input and seed give the same result.")]
# Text, since with costs it can exceed 1. `Targets.checked` reads it.
TargetError = Annotated[
    str | None,
    Parameter(
        help="The share of final labels that may be wrong, such as 12%. With --costs, the mean cost per task. "
        "With questions, one for all or as in q1=5%,q2=10%."
    ),
]
TargetRecall = Annotated[
    list[str] | None,
    Parameter(help="The share of a class's tasks that must be found, such as spam=90%. Repeat it for more classes."),
]
TargetPrecision = Annotated[
    list[str] | None,
    Parameter(help="The share of a class's final labels that must be right, such as spam=90%. It can be repeated."),
]
Tolerance = Annotated[
    CountOrWords, Parameter(help="For ordered classes: a label at most this many grades off is not a mistake.")
]
Costs = Annotated[
    str | None, Parameter(help="A file of true, given and cost: what each mistake costs. Any other mistake costs 1.")
]


class TargetKeywords(TypedDict):
    target_error: str | None
    target_recall: dict[str, float] | None
    target_precision: dict[str, float] | None
    tolerance: int | str | None
    costs: str | None


@Parameter(name="*", group=Group("Targets", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class TargetFlags:
    target_error: TargetError = None
    target_recall: TargetRecall = None
    target_precision: TargetPrecision = None
    tolerance: Tolerance = None
    costs: Costs = None

    def keywords(self) -> TargetKeywords:
        """As the public functions take them."""
        return TargetKeywords(
            target_error=self.target_error,
            target_recall=class_rates(self.target_recall, "--target-recall"),
            target_precision=class_rates(self.target_precision, "--target-precision"),
            tolerance=self.tolerance,
            costs=self.costs,
        )


NO_TARGET_FLAGS = TargetFlags()
