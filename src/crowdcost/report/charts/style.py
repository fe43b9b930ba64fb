"""The look of every chart. Each setting goes on the figure itself: no pyplot, and no change to `rcParams`."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from crowdcost.core.phrases import share

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness. Their yellow is too pale.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
INK, MUTED, GRID = "#222222", "#666666", "#E6E6E6"
_MARKERS = ("o", "s", "^", "D", "v", "P", "*")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2)), "-")


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (6.4, 3.8), share_y: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure of `size` inches, and its panels row by row."""
    figure = Figure(figsize=size, dpi=100, layout="constrained", facecolor="white")
    panels = list(figure.subplots(rows, columns, sharey="row" if share_y else False, squeeze=False).flat)
    for panel in panels:
        panel.set_prop_cycle(color=PALETTE)
        panel.set_axisbelow(True)
        panel.grid(color=GRID, linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(MUTED)
        panel.tick_params(which="both", color=MUTED, labelcolor=INK, labelsize=9)
    return figure, panels


def series(index: int, *, markers: bool = False) -> dict[str, Any]:
    """Keywords for `plot`. Markers or dashes tell the lines apart where colour cannot."""
    index %= len(PALETTE)
    shape = {"marker": _MARKERS[index], "markersize": 4.5} if markers else {"linestyle": _DASHES[index]}
    return {"color": PALETTE[index], "linewidth": 1.8, **shape}


def caption(panel: Axes, *, title: str = "", x: str = "", y: str = "") -> None:
    """Name a panel and its axes. Dollar signs stay text, and do not start a formula."""
    panel.set_title(title, loc="left", fontsize=10.5, color=INK, parse_math=False)
    panel.set_xlabel(x, fontsize=9.5, color=INK, parse_math=False)
    panel.set_ylabel(y, fontsize=9.5, color=INK, parse_math=False)


def legend(figure: Figure, panel: Axes, *, columns: int = 5) -> None:
    """The labelled lines of `panel`, below the figure, where they hide no data."""
    box = figure.legend(
        *panel.get_legend_handles_labels(), loc="outside lower center", ncols=columns, frameon=False, fontsize=9
    )
    for text in box.get_texts():
        text.set(color=INK, parse_math=False)


def percent_ticks() -> FuncFormatter:
    """For `axis.set_major_formatter`, on an axis of rates."""
    return FuncFormatter(lambda rate, _position: share(rate))
