"""Data over the stacked simulation."""

import numpy as np
from matplotlib.artist import Artist

from mvatool.report.numbers import Json
from mvatool.report.plots import sheet as draw
from mvatool.report.plots.sheet import GREY, Plots, Sheet, array, literal, swatch
from mvatool.report.plots.variables import leading, sheets

BLINDED = "#dcdcdc"

Layers = dict[str, list[int]]  # by label: positions among the stacked samples


def comparisons(summary: Json) -> Plots:
    if not (data := summary["data"]):
        return
    layers = _layers(data)
    for name, found in data["scores"].items():
        sheet = Sheet(legend=_legend(layers, found))
        _compare(sheet, layers, found, f"{literal(name)} score", summary["rows"])
        yield f"data_{name}", sheet.figure
    measured = [name for name in leading(summary) if name in data["variables"]]
    for stem, names in sheets("inputs_data", measured):
        legend = _legend(layers, data["variables"][names[0]])
        if legend.pop("blinded background", None):
            legend["(without blinded scores)"] = swatch(linestyle="")
        sheet = Sheet(len(names), legend, (2.9, 2.8))
        for name in names:
            # On top of the stack, the blinded background would look like a deficit in the data.
            found = data["variables"][name]
            found = found | {"blinded": np.zeros(len(found["data"]))}
            label = draw.axis_label(name, summary["variables"][name])
            _compare(sheet, layers, found, label, summary["rows"])
        yield stem, sheet.figure


def _layers(data: Json) -> Layers:
    """One per colour at most. The smallest lies lowest, where a logarithmic scale shows it."""
    order = np.argsort(array(next(iter(data["scores"].values()))["stack"]).sum(axis=1)).tolist()
    merged = len(order) - len(draw.COLOURS) + 1 if len(order) > len(draw.COLOURS) else 0
    others = {f"{merged} other samples": order[:merged]} if merged else {}
    return others | {literal(data["stacked"][k]): [k] for k in order[merged:]}


def _legend(layers: Layers, found: Json) -> dict[str, Artist]:
    block: Json = {"linewidth": 8, "solid_capstyle": "butt"}
    legend = {"data": swatch(color="black", marker="o", linestyle="")}
    for k, label in enumerate(reversed(layers)):
        legend[label] = swatch(color=draw.colour(k), **block)
    legend["statistical error"] = swatch(color="black", alpha=0.3, **block)
    if any(found["blinded"]):
        legend["blinded background"] = swatch(color=BLINDED, **block)
    if any(found["signal"]):
        legend["all signal"] = swatch(color="black", linestyle="--")
    return legend


def _compare(sheet: Sheet, layers: Layers, found: Json, label: str, rows: str) -> None:
    axes, lower = sheet.stacked(label, rows, "data / sim.")
    edges, data, signal = (array(found[key]) for key in ("edges", "data", "signal"))
    stack = (array(found["stack"])[samples].sum(axis=0) for samples in layers.values())
    tops = np.cumsum([np.zeros_like(data), *stack, found["blinded"]], axis=0)
    inks = [*map(draw.colour, reversed(range(len(layers)))), BLINDED]
    for low, high, ink in zip(tops, tops[1:], inks, strict=False):
        draw.binned_band(axes, edges, low, high, ink, 1)
    expected, error = tops[-2], array(found["stack_error"])
    draw.binned_band(axes, edges, expected - error, expected + error, "black", 0.25)
    if signal.any():
        draw.outline(axes, edges, signal, color="black", linestyle="--", linewidth=1.2)
    x, shown = draw.centres(edges), np.where(data, data, np.nan)
    data_error = array(found["data_error"])
    draw.points(axes, x, shown, data_error, "black")
    draw.headroom(axes, edges, [tops[-1], data + data_error, signal])
    draw.log_if_steep(axes, np.hstack([tops[-1], signal, data]), steep=100, room=1.1)
    relative = draw.ratio(error, expected)
    draw.binned_band(lower, edges, 1 - relative, 1 + relative, "black", 0.2)
    lower.plot(edges[[0, -1]], [1, 1], color=GREY, linewidth=0.8)
    draw.points(lower, x, draw.ratio(shown, expected), draw.ratio(data_error, expected), "black")
    lower.set(xlim=edges[[0, -1]], ylim=(0.25, 1.75), yticks=[0.5, 1, 1.5])


PLOTS = (comparisons,)
