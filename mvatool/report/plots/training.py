"""How the training went: learning curves, scans, and a Bayesian network's single networks."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from mvatool.report.numbers import Json, having
from mvatool.report.plots import sheet as draw
from mvatool.report.plots.sheet import GREY, MEDIUM, Plots, Sheet, array, literal, swatch

SIDES = {"training": draw.colour(0), "validation": draw.colour(1)}


def _legend() -> dict[str, Artist]:
    chosen = {"chosen": swatch(color=GREY, linestyle="--", linewidth=1)}
    return {side: swatch(color=ink) for side, ink in SIDES.items()} | chosen


def learning_curves(summary: Json) -> Plots:
    if not (methods := having(summary, "learning_curves")):
        return
    sheet = Sheet(len(methods), _legend(), MEDIUM)
    for name, method in methods.items():
        curves = method["learning_curves"]
        axes = sheet.panel(curves[0]["step_name"], "loss", literal(name))
        for curve in curves:
            look: Json = {
                "linewidth": 1.6 if len(curves) == 1 else 0.9,
                "marker": "." if len(curve["steps"]) <= 20 else "",
            }
            for side, ink in SIDES.items():
                axes.plot(curve["steps"], array(curve[side]), color=ink, **look)
            axes.axvline(curve["chosen"], color=GREY, linestyle="--", linewidth=1)
    yield "learning", sheet.figure


def scans(summary: Json) -> Plots:
    for name, method in having(summary, "scan").items():
        scan = method["scan"]
        sheet = Sheet(len(scan["points"][0]), _legend(), MEDIUM)
        for option in scan["points"][0]:
            _capacity_curve(
                sheet.panel(literal(option), scan["measure"], literal(name)), scan, option
            )
        yield f"scan_{name}", sheet.figure


def _capacity_curve(axes: Axes, scan: Json, option: str) -> None:
    """Every point, and a line through the best point at each value of the option."""
    values = [point[option] for point in scan["points"]]
    numeric = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(str, values)))
    x = array(values if numeric else [names.index(str(value)) for value in values])
    errors = array([scan[side] for side in SIDES])
    order = np.lexsort((errors[1], x))
    best = order[np.unique(x[order], return_index=True)[1]]
    for error, ink in zip(errors, SIDES.values(), strict=True):
        axes.plot(x, error, "o", color=ink, alpha=0.35, markeredgewidth=0)
        axes.plot(x[best], error[best], "o-", color=ink)
    axes.axvline(float(x[scan["chosen"]]), color=GREY, linestyle="--", linewidth=1)
    if not numeric:
        axes.set_xticks(
            range(len(names)), [literal(name, 48 // len(names) + 4) for name in names], size=9
        )
    elif x.min() > 0 and x.max() > 20 * x.min():
        draw.log_scale(axes, "x", x.min() / 1.3, x.max() * 1.3)
    elif all(type(value) is int for value in values):
        axes.locator_params("x", integer=True)
    low, high = np.nanmin(errors), np.nanmax(errors)
    if low > 0 and high > 20 * low:
        draw.log_scale(axes, "y", max(low, np.nanmin(errors[1]) / 100) / 1.3, high * 1.3)


def single_networks(summary: Json) -> Plots:
    target = next(iter(summary["targets"].items()), None)
    y = f"mean {draw.axis_label(*target)}" if target else "mean score"
    for name, method in having(summary, "single_networks").items():
        legend = {
            "test events": swatch(color="black", marker="o", linestyle=""),
            "single networks": swatch(color=draw.colour(0), linewidth=0.6),
            "their mean": swatch(color=draw.colour(1), linewidth=2),
        }
        sheet = Sheet(len(method["single_networks"]), legend, MEDIUM)
        for variable, found in method["single_networks"].items():
            axes = sheet.panel(
                draw.axis_label(variable, summary["variables"][variable]), y, literal(name)
            )
            x = array(found["x"])
            axes.plot(x, array(found["networks"]).T, color=draw.colour(0), linewidth=0.6, alpha=0.5)
            axes.plot(x, array(found["mean"]), color=draw.colour(1), linewidth=2)
            draw.points(axes, x, array(found["observed"]), array(found["error"]), "black")
        yield f"networks_{name}", sheet.figure


PLOTS = (learning_curves, scans, single_networks)
