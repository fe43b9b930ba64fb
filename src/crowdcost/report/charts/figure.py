"""A chart as a matplotlib figure."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis as FigureAxis
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from crowdcost.report.charts import style
from crowdcost.report.charts.chart import Axis, Callout, Chart, Point, Rule, Series

_HALO = [withStroke(linewidth=3, foreground="white")]


def to_figure(chart: Chart) -> Figure:
    figure, [panel] = style.new_figure(size=(7.2, 4.4))
    for series in chart.series:
        _draw(panel, series)
    for rule in chart.rules:
        _rule(panel, chart, rule)
    if chart.callout:
        _callout(panel, chart, chart.callout)
    panel.set(xscale="log" if chart.x.log else "linear")
    panel.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    _ticks(panel.xaxis, chart.x)
    _ticks(panel.yaxis, chart.y)
    style.caption(panel, title=chart.title, x=chart.x.title, y=chart.y.title)
    style.legend(figure, panel, columns=2 if any(len(series.name) > 24 for series in chart.series) else 3)
    return figure


def _draw(panel: Axes, series: Series) -> None:
    line, marker = style.series(series.look), _marker(series.look)
    if series.band:
        places, lows, highs = zip(*series.band, strict=True)
        panel.fill_between(places, lows, highs, color=line["color"], alpha=0.15, linewidth=0)
    for x, low, high in series.whiskers:
        panel.plot([x, x], [low, high], color=line["color"], linewidth=1)
    for y, low, high in series.spans:
        panel.plot([low, high], [y, y], color=line["color"], alpha=0.15, linewidth=8, solid_capstyle="butt")
    if series.line:
        panel.plot(*zip(*series.line, strict=True), **line)
    if series.dots:
        _dots(panel, series.dots, series.look)
    key = {**(marker if series.dots else {}), **(line if series.line else {"linestyle": "none"})}
    panel.plot([], [], label=series.name, **key)


def _marker(look: int) -> dict[str, Any]:
    marker = style.series(look, markers=True)
    return marker | {"markersize": 9 if marker["marker"] == "*" else 6}  # A star has less ink for its size.


def _dots(panel: Axes, points: Sequence[Point], look: int) -> None:
    panel.plot(*zip(*points, strict=True), **_marker(look), linestyle="none", clip_on=False, zorder=3)


def _rule(panel: Axes, chart: Chart, rule: Rule) -> None:
    colour = style.MUTED if rule.faint else style.INK
    draw = panel.axvline if rule.upright else panel.axhline
    draw(rule.value, color=colour, linewidth=1.1, linestyle=":" if rule.faint else "-")
    if rule.upright:
        at, frame, shift, align = (rule.value, 1.0), ("data", "axes fraction"), (-4, -12), "right"
    elif rule.faint:
        rise = -11 if chart.y.place(rule.value) > 6 else 4
        at, frame, shift, align = (1.0, rule.value), ("axes fraction", "data"), (-4, rise), "right"
    else:
        at, frame, shift, align = (0.0, rule.value), ("axes fraction", "data"), (4, 4), "left"
    text = panel.annotate(rule.text, at, shift, xycoords=frame, textcoords="offset points", ha=align)
    text.set(color=colour, fontsize=9, parse_math=False, path_effects=_HALO)


def _callout(panel: Axes, chart: Chart, callout: Callout) -> None:
    _dots(panel, [(callout.x, callout.y)], callout.look)
    panel.plot(callout.x, callout.y, "o", markersize=14, fillstyle="none", color=style.INK, clip_on=False, zorder=4)
    below = chart.y.place(callout.y) > 12
    shift = (-8 if chart.x.place(callout.x) > (20 if below else 75) else 8, -19 if below else 12)
    text = panel.annotate(
        callout.text, (callout.x, callout.y), shift, textcoords="offset points", ha="right" if shift[0] < 0 else "left"
    )
    text.set(color=style.INK, fontsize=9.5, fontweight="bold", parse_math=False, path_effects=_HALO)


def _ticks(drawn: FigureAxis, axis: Axis) -> None:
    drawn.set_ticks([value for value, _ in axis.ticks], [text for _, text in axis.ticks])
    drawn.set_ticks([], minor=True)
