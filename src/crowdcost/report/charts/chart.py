"""What a chart shows, apart from how it is drawn: on a page (templates/chart.html) or by matplotlib (figure.py)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from crowdcost.core.phrases import share

Point: TypeAlias = tuple[float, float]
Range: TypeAlias = tuple[float, float, float]  # x, low, high

_MOST_STEPS = 6
_LOG_FROM = 20  # A value this many times smaller than the largest is lost on a linear axis.


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False

    def place(self, value: float) -> float:
        """How far along the axis a value lies, in percent."""
        if self.log:
            return 100 * math.log(value / self.low) / math.log(self.high / self.low)
        return 100 * (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Series:
    """`look` picks a colour together with a marker and dashes, so that colour is never the only cue."""

    name: str
    look: int
    line: Sequence[Point] = ()
    dots: Sequence[Point] = ()
    band: Sequence[Range] = ()
    whiskers: Sequence[Range] = ()
    spans: Sequence[Range] = ()  # Ranges along x, each as y, low, high.

    @classmethod
    def through(cls, name: str, look: int, points: Sequence[Point], ranges: Sequence[Range] = ()) -> "Series":
        """A line in a band, or a dot with a whisker if there is only one point."""
        if len(points) > 1:
            return cls(name, look, line=points, band=ranges)
        return cls(name, look, dots=points, whiskers=ranges)


@dataclass(frozen=True)
class Rule:
    """A line across the chart, at a value of y, or of x if `upright`. A `faint` one is a finding, not a goal."""

    text: str
    value: float
    upright: bool = False
    faint: bool = False


@dataclass(frozen=True)
class Callout:
    """A ring and a text at a dot, which is drawn again so that no other hides it."""

    text: str
    look: int
    x: float
    y: float


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    rules: Sequence[Rule] = ()
    callout: Callout | None = None
    is_by_row: bool = False  # The y axis has names, each of which gets a row of its own.


def rate_axis(title: str, rates: Sequence[float], *, from_zero: bool = True) -> Axis:
    low = 0.0 if from_zero else max(0.0, min(rates) - 0.005)
    return _linear(title, low, min(1.0, max(1.04 * max(rates) if from_zero else max(rates) + 0.005, 0.01)), share)


def amount_axis(title: str, amounts: Sequence[float], *, focus: float = 0.0, whole: bool = False) -> Axis:
    """From zero, unless that would squeeze `focus`, or else the least amount, into a corner."""
    least, most = min(amounts), max(amounts)
    if least <= 0 or most <= _LOG_FROM * max(least, focus):
        return _linear(title, 0.0, max(most, 4) if whole else most or 1.0, _short, whole)
    from matplotlib.ticker import LogLocator  # Not at the top: it would slow the start of every plan.

    low, high = least / 1.2, most * 1.2
    locator = LogLocator(subs=(1, 3) if high < 2000 * low else (1,), numticks=_MOST_STEPS + 1)
    ticks = [(value, _short(value)) for value in locator.tick_values(low, high) if low <= value <= high]
    return Axis(f"{title}, log scale", low, high, ticks, log=True)


def range_axis(title: str, values: Sequence[float], *, with_zero: bool = False) -> Axis:
    """Just around the values."""
    values = [*values, 0] if with_zero else values
    room = (max(values) - min(values)) / 50 or 0.5
    return _linear(title, min(values) - room, max(values) + room, _short)


def named_axis(title: str, names: Sequence[str]) -> Axis:
    """The names stand at 0, 1, 2 and so on."""
    return Axis(title, -0.5, len(names) - 0.5, list(enumerate(names)))


def cost_title(currency: str) -> str:
    return f"Cost of the whole job ({currency})" if currency else "Cost of the whole job"


def round_values(low: float, high: float, steps: int = _MOST_STEPS, *, whole: bool = False) -> list[float]:
    """Evenly spaced from `low` to `high`, in at most that many steps."""
    from matplotlib.ticker import MaxNLocator

    values = MaxNLocator(steps, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1).tick_values(low, high)
    return [float(value) for value in values if low <= value <= high * (1 + 1e-9)]


def _linear(title: str, low: float, high: float, text: Callable[[float], str], whole: bool = False) -> Axis:
    return Axis(title, low, high, [(value, text(value)) for value in round_values(low, high, whole=whole)])


def _short(amount: float) -> str:
    for unit, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if amount >= unit:
            return f"{amount / unit:.4g}{suffix}"
    return f"{amount:.4g}"
