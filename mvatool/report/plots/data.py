"""Data over the stacked simulation."""

import numpy as np
from matplotlib.artist import Artist

from mvatool.report.numbers import Json
from mvatool.report.plots import sheet as draw
from mvatool.report.plots.sheet import GREY, Plots, Sheet, array, literal, swatch
from mvatool.report.plots.variables import leading, sheets

BLINDED = "#dcdcdc"


def comparisons(summary: Json) -> Plots:
    if not (data := summary["data"]):
        return
    for name, found in data["scores"].items():
        sheet = Sheet(legend=_legend(summary, found))
        _compare(sheet, found, f"{literal(name)} score", summary["rows"])
        yield f"data_{name}", sheet.figure
    measured = [name for name in leading(summary) if name in data["variables"]]
    for stem, names in sheets("inputs_data", measured):
        sheet = Sheet(len(names), _legend(summary, data["variables"][names[0]]), (2.9, 2.8))
        for name in names:
            label = draw.axis_label(name, summary["variables"][name])
            _compare(sheet, data["variables"][name], label, summary["rows"])
        yield stem, sheet.figure


def _legend(summary: Json, found: Json) -> dict[str, Artist]:
    legend = {"data": swatch(color="black", marker="o", linestyle="")}
    for k, name in reversed(list(enumerate(summary["data"]["stacked"]))):
        legend[literal(name)] = swatch(color=draw.colour(k), linewidth=8, solid_capstyle="butt")
    if any(found["blinded"]):
        legend["blinded background"] = swatch(color=BLINDED, linewidth=8, solid_capstyle="butt")
    if any(found["signal"]):
        legend["all signal"] = swatch(color="black", linestyle="--")
    return legend


def _compare(sheet: Sheet, found: Json, label: str, rows: str) -> None:
    axes, lower = sheet.stacked(label, rows, "data / sim.")
    edges, data, signal = (array(found[key]) for key in ("edges", "data", "signal"))
    tops = np.cumsum([np.zeros_like(data), *found["stack"], found["blinded"]], axis=0)
    inks = [*map(draw.colour, range(len(found["stack"]))), BLINDED]
    for low, high, ink in zip(tops, tops[1:], inks, strict=False):
        draw.binned_band(axes, edges, low, high, ink, 1)
    expected, error = tops[-2], array(found["stack_error"])
    draw.binned_band(axes, edges, expected - error, expected + error, "black", 0.25)
    if signal.any():
        draw.outline(axes, edges, signal, color="black", linestyle="--", linewidth=1.2)
    x, shown, data_error = (
        draw.centres(edges),
        np.where(data, data, np.nan),
        array(found["data_error"]),
    )
    draw.points(axes, x, shown, data_error, "black")
    draw.headroom(axes, edges, [tops[-1], data + data_error, signal])
    filled = np.append(tops[-1], signal)
    if (filled > 0).any() and filled.max() > 100 * (least := np.quantile(filled[filled > 0], 0.2)):
        draw.log_scale(axes, "y", least / 3, 3 * max(filled.max(), data.max()))
    relative = draw.ratio(error, expected)
    draw.binned_band(lower, edges, 1 - relative, 1 + relative, "black", 0.2)
    lower.plot(edges[[0, -1]], [1, 1], color=GREY, linewidth=0.8)
    draw.points(lower, x, draw.ratio(shown, expected), draw.ratio(data_error, expected), "black")
    lower.set(xlim=edges[[0, -1]], ylim=(0.25, 1.75), yticks=[0.5, 1, 1.5])


PLOTS = (comparisons,)
