"""Figures with fixed margins, which cost a fraction of a computed layout, and what goes on them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from mvatool.events import Array
from mvatool.report.numbers import Json, fixed

Plots = Iterator[tuple[str, Figure]]  # each with its file's stem, and valid until the next

# Petroff's colours, which stay distinct with colour blindness.
COLOURS = (
    "#3f90da", "#bd1f01", "#ffa90e", "#832db6", "#94a4a2",
    "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd",
)  # fmt: skip
GREY = "#777777"
LOOK = {"xtick.direction": "in", "ytick.direction": "in"}
SIZES = {
    "figure.dpi": 110,
    "figure.autolayout": False,
    "savefig.bbox": "standard",
    "font.size": 11,
    "text.hinting": "no_hinting",
    "axes.labelsize": 12,
    "axes.titlesize": 12,
    "axes.labelpad": 4,
    "axes.autolimit_mode": "data",
    "axes.xmargin": 0.05,
    "axes.linewidth": 1,
    "axes.titley": 1,  # given, so that it is not worked out
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.use_mathtext": False,
    "legend.fontsize": 10,
    "legend.frameon": False,
    "legend.handlelength": 1.8,
    "legend.labelspacing": 0.4,
    "legend.borderpad": 0.4,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    "lines.markeredgewidth": 1,
    "patch.linewidth": 1,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "labelsize": 10.5,
            "major.size": 4.5,
            "minor.size": 2.5,
            "major.width": 0.9,
            "minor.width": 0.6,
            "major.pad": 4,
        }.items()
    },
}
# In inches.
LARGE, MEDIUM, SMALL = (4.9, 3.9), (3.6, 3.0), (2.9, 2.1)
LEFT, BELOW, ABOVE, RIGHT, HEADER = 0.85, 0.58, 0.3, 0.15, 0.22
CHARACTER = 0.085
LONGEST_NAME = 34
WRITTEN_ROWS = 12
MOST_BANDS = 4  # With more curves, their error bands would hide them.


def shortened(text: str, longest: int = LONGEST_NAME) -> str:
    half = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def literal(text: str, longest: int = LONGEST_NAME) -> str:
    """A name, drawn as it is written, `$` and all."""
    return shortened(text, longest).replace("$", r"\$")


@cache
def mathematics(label: str) -> str:
    """A label whose `$...$` is mathematics, or if that cannot be, the label as it is written."""
    try:
        if "$" in label:
            MathTextParser("path").parse(label)
    except ValueError, RecursionError:
        return literal(label, 60)
    return label if "$" in label else shortened(label, 60)


def name_of(name: str, variable: Json) -> str:
    return mathematics(variable["label"]) if variable["label"] else literal(name)


def axis_label(name: str, variable: Json) -> str:
    unit = f" [{mathematics(variable['unit'])}]" if variable["unit"] else ""
    return name_of(name, variable) + unit


def width_of(texts: Iterable[str]) -> float:
    return CHARACTER * max(map(len, texts), default=0)


def array(values: Any) -> Array:
    """A summary's list, with NaN for its nulls."""
    return np.array(values, float)


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def line_style(number: int) -> Json:
    return {
        "color": colour(number),
        "linestyle": ("-", "--", ":", "-.")[number // len(COLOURS) % 4],
    }


def method_style(summary: Json, name: str) -> Json:
    """The same in every plot of a job. If the colours run out, the best get the solid lines."""
    names = summary["ranking" if len(summary["methods"]) > len(COLOURS) else "methods"]
    return line_style(list(names).index(name))


def swatch(**style: Any) -> Artist:
    """For a legend."""
    return Line2D([], [], **style)


def legend_of(summary: Json, methods: dict[str, Json], figure: str = "") -> dict[str, Artist]:
    """With the value of a figure, if one is named."""
    legend = {}
    for name, method in methods.items():
        value = f"  {fixed(method[figure], 4)}" if figure else ""
        legend[literal(name) + value] = swatch(**method_style(summary, name))
    return legend


@dataclass
class Sheet:
    """A figure of equal panels, filled row by row, with room for a legend on the right."""

    panels: int = 1
    legend: Mapping[str, Artist] = field(default_factory=dict)
    size: tuple[float, float] | None = None
    columns: int | None = None
    left: float = LEFT
    below: float = BELOW
    right: float = RIGHT

    def __post_init__(self) -> None:
        self._size = self.size or (LARGE if self.panels == 1 else SMALL)
        self._columns = self.columns or (
            self.panels if self.panels < 4 else math.ceil(math.sqrt(self.panels))
        )
        self._cell = self.left + self._size[0] + self.right, self.below + self._size[1] + ABOVE
        width = self._columns * self._cell[0]
        height = HEADER + math.ceil(self.panels / self._columns) * self._cell[1]
        legend_columns = math.ceil(len(self.legend) * 0.21 / (height - HEADER - ABOVE))
        self._inches = width + legend_columns * (0.55 + width_of(self.legend)), height
        self.figure, self._used = Figure(self._inches), 0
        self._spare: list[Axes] = []
        if self.legend:
            corner = (width - 0.1) / self._inches[0], 1 - (HEADER + ABOVE - 0.1) / height
            # A label that starts with an underscore would be left out.
            labels = [f" {label}" if label.startswith("_") else label for label in self.legend]
            self.figure.legend(
                self.legend.values(),
                labels,
                loc="upper left",
                bbox_to_anchor=corner,
                ncols=legend_columns,
            )

    def restart(self) -> None:
        """Empty the panels for a plot of the same kind: new axes cost more than all the rest."""
        self._used, self._spare = 0, self.figure.axes[::-1]
        for axes in self._spare:
            for artist in (*axes.lines, *axes.collections):
                artist.remove()
            axes.set_yscale("linear")
        self.figure.texts.clear()

    def panel(self, x: str = "", y: str = "", title: str = "") -> Axes:
        self._used += 1
        return self._axes(0, 1, x, y, title)

    def stacked(
        self, x: str, y: str, lower_y: str, title: str = "", share: float = 0.27
    ) -> list[Axes]:
        """A panel in two parts, the lower for a ratio. The caller gives both the same x range."""
        self._used += 1
        upper = self._axes(share + 0.02, 1, "", y, title)
        upper.tick_params(labelbottom=False)
        return [upper, self._axes(0, share, x, lower_y, "")]

    def _axes(self, bottom: float, top: float, x: str, y: str, title: str) -> Axes:
        row, column = divmod(self._used - 1, self._columns)
        width, height = self._size[0], self._size[1] * (top - bottom)
        left = column * self._cell[0] + self.left
        base = self._inches[1] - HEADER - (row + 1) * self._cell[1] + self.below
        box = np.array([left, base + bottom * self._size[1], width, height]) / (self._inches * 2)
        axes = self._spare.pop() if self._spare else self.figure.add_axes(tuple(box))
        axes.xaxis.set_major_locator(MaxNLocator(round(width * 1.2) + 1, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(round(height) + 2, steps=[1, 2, 5, 10]))
        # Labels at given places spare the measuring of every tick label.
        for axis, label, place in ((axes.xaxis, x, -0.27 / height), (axes.yaxis, y, -0.6 / width)):
            room = (width if axis is axes.xaxis else height) + 0.3
            axis.set_label_text(label, size=np.clip(11 * room / width_of([label + " "]), 8, 12))
            along = {"center": 0.5, "right": 1, "left": 0}[axis.label.get_horizontalalignment()]
            axis.set_label_coords(*((along, place) if axis is axes.xaxis else (place, along)))
        axes.set_title(title, loc="right")
        return axes


def log_scale(axes: Axes, which: str, low: float, high: float) -> None:
    """With plain tick labels: mathematical ones are slow to lay out."""
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis = axes.xaxis if which == "x" else axes.yaxis
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    ticks = np.outer(decades, [1, 2, 5]).ravel() if high < 100 * low else decades
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axis.set_ticks(ticks[:: len(ticks) // 8 + 1])
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}".replace("e+0", "e")))
    axis.set_minor_locator(NullLocator())


def steps(edges: Array, values: Array) -> tuple[Array, Array]:
    """The outline of a histogram, as the points of a line."""
    return np.repeat(edges, 2)[1:-1], np.repeat(values, 2)


def outline(axes: Axes, edges: Array, values: Array, **style: Any) -> None:
    axes.plot(*steps(edges, values), **style)


def band(
    axes: Axes, x: Array, low: Array | float, high: Array, color: str, alpha: float = 0.2
) -> None:
    axes.fill_between(x, low, high, color=color, alpha=alpha, linewidth=0)


def binned_band(
    axes: Axes, edges: Array, low: Array, high: Array, color: str, alpha: float = 0.2
) -> None:
    band(axes, *steps(edges, low), np.repeat(high, 2), color, alpha)


def points(
    axes: Axes, x: Array, y: Array, error: Array, color: str, *, across: bool = False
) -> None:
    """Markers with error bars, as two lines: `errorbar` takes several times as long."""
    gaps = np.full(len(x), np.nan)
    bars = np.repeat(x, 3), np.column_stack([y - error, y + error, gaps]).ravel()
    order = slice(None, None, -1 if across else 1)
    axes.plot(*bars[order], color=color, linewidth=1)
    axes.plot(*(x, y)[order], "o", color=color)


def centres(edges: Array) -> Array:
    return np.asarray((edges[1:] + edges[:-1]) / 2)


def headroom(axes: Axes, edges: Array, values: Iterable[Array], factor: float = 1.1) -> None:
    """Limits that fit these histograms."""
    finite = np.nan_to_num(np.hstack([*values, 0]))
    axes.set(xlim=edges[[0, -1]], ylim=(finite.min(), factor * finite.max() or 1))


def log_if_steep(axes: Axes, values: Array, steep: float, room: float) -> None:
    """A logarithmic scale where the highest bin is `steep` times a fifth of the filled ones."""
    filled = values[values > 0]
    if len(filled) and filled.max() > steep * (least := np.quantile(filled, 0.2)):
        log_scale(axes, "y", least / 5, filled.max() * (5 * filled.max() / least) ** (room - 1))


def ratio(numerator: Array, denominator: Array) -> Array:
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def matrix(axes: Axes, values: Array, columns: list[str], rows: list[str], **colours: Any) -> None:
    """Cells in per cent, which are written out while they fit."""
    axes.pcolormesh(np.ma.masked_invalid(values), **colours)
    size = min(10.5, 0.8 * 72 * axes.bbox.height / axes.figure.dpi / len(rows))
    slanted: Json = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, fontsize=size, **slanted)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, fontsize=size)
    axes.tick_params(which="both", length=0)
    axes.set_ylim(len(rows), 0)
    for (row, column), value in np.ndenumerate(values if len(rows) <= WRITTEN_ROWS else []):
        if np.isfinite(value):
            ink = "white" if abs(value) > 0.6 else "black"
            text = f"{100 * value:z.0f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink, size=9)
