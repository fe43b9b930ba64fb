"""A chart as a matplotlib figure."""

from matplotlib.axes import Axes
from matplotlib.axis import Axis as FigureAxis
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from crowdcost.report import style
from crowdcost.report.chart import Axis, Callout, Chart, Rule, Series

_HALO = [withStroke(linewidth=3, foreground="white")]


def to_figure(chart: Chart) -> Figure:
    figure, [panel] = style.new_figure(size=(7.2, 4.4))
    for series in chart.series:
        _draw(panel, series)
    for rule in chart.rules:
        _rule(panel, rule)
    if chart.callout:
        _callout(panel, chart, chart.callout)
    panel.set(xscale="log" if chart.x.log else "linear")
    panel.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    _ticks(panel.xaxis, chart.x)
    _ticks(panel.yaxis, chart.y)
    style.caption(panel, title=chart.title, x=chart.x.title, y=chart.y.title)
    style.legend(figure, panel, columns=2 if len(chart.series) == 4 else 3)
    return figure


def _draw(panel: Axes, series: Series) -> None:
    line, marker = style.series(series.look), style.series(series.look, markers=True)
    marker["markersize"] = 6
    if series.band:
        places, lows, highs = zip(*series.band, strict=True)
        panel.fill_between(places, lows, highs, color=line["color"], alpha=0.15, linewidth=0)
    for x, low, high in series.whiskers:
        panel.plot([x, x], [low, high], color=line["color"], linewidth=1)
    if series.line:
        panel.plot(*zip(*series.line, strict=True), **line)
    if series.dots:
        panel.plot(*zip(*series.dots, strict=True), **marker, linestyle="none", clip_on=False, zorder=3)
    key = {**(marker if series.dots else {}), **(line if series.line else {"linestyle": "none"})}
    panel.plot([], [], label=series.name, **key)


def _rule(panel: Axes, rule: Rule) -> None:
    colour = style.MUTED if rule.faint else style.INK
    draw = panel.axvline if rule.upright else panel.axhline
    draw(rule.value, color=colour, linewidth=1.1, linestyle=":" if rule.faint else "-")
    if rule.upright:
        at, frame, shift, align = (rule.value, 1.0), ("data", "axes fraction"), (-4, -12), "right"
    elif rule.faint:
        at, frame, shift, align = (0.0, rule.value), ("axes fraction", "data"), (4, 4), "left"
    else:
        at, frame, shift, align = (1.0, rule.value), ("axes fraction", "data"), (-2, 4), "right"
    text = panel.annotate(rule.text, at, shift, xycoords=frame, textcoords="offset points", ha=align)
    text.set(color=colour, fontsize=9, parse_math=False, path_effects=_HALO)


def _callout(panel: Axes, chart: Chart, callout: Callout) -> None:
    panel.plot(callout.x, callout.y, "o", markersize=14, fillstyle="none", color=style.INK, clip_on=False, zorder=4)
    shift = (-8 if chart.x.place(callout.x) > 20 else 8, -19 if chart.y.place(callout.y) > 15 else 12)
    text = panel.annotate(
        callout.text, (callout.x, callout.y), shift, textcoords="offset points", ha="right" if shift[0] < 0 else "left"
    )
    text.set(color=style.INK, fontsize=9.5, fontweight="bold", parse_math=False, path_effects=_HALO)


def _ticks(drawn: FigureAxis, axis: Axis) -> None:
    drawn.set_ticks([value for value, _ in axis.ticks], [text for _, text in axis.ticks])
    drawn.set_ticks([], minor=True)
