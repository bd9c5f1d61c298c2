"""The significance against the cut."""

import numpy as np

from mvatool.report.numbers import METRICS, Json, evenly, having, measured, quoted_cuts
from mvatool.report.plots import sheet as draw
from mvatool.report.plots.sheet import Plots, Sheet, array, literal, swatch

MOST_CURVES = 20


def _shown(summary: Json) -> dict[str, Json]:
    """The cuts of the best methods, or at some points of the best parameterised one."""
    if parameterised := list(having(summary, "parameter_points")):
        points = list(quoted_cuts(summary | {"ranking": parameterised[:1]}).items())
        return dict(points[evenly(len(points), len(draw.COLOURS))])
    return dict(list(quoted_cuts(summary).items())[:MOST_CURVES])


def significance(summary: Json) -> Plots:
    if not (cuts := _shown(summary)):
        return
    styles = {
        name: draw.method_style(summary, name) if name in summary["methods"] else draw.line_style(k)
        for k, name in enumerate(cuts)
    }
    legend = {
        f"{literal(name)}: {measured(cut)}": swatch(**styles[name]) for name, cut in cuts.items()
    }
    sheet = Sheet(
        legend=legend | {"chosen on other events": swatch(color="black", marker="o", ls="")}
    )
    metric = summary["job"]["significance"]["metric"]
    # Efficiency is the one axis on which all methods' cuts compare, whatever their scores' scales.
    axes = sheet.panel("signal efficiency of the cut", METRICS[metric])
    for order, (name, cut) in reversed(list(enumerate(cuts.items()))):
        scan, ink = cut["scan"], styles[name]["color"]
        x, error = array(scan["efficiencies"][0]), array(scan["errors"][metric])
        y = np.where(scan["supported"], array(scan["figures"][metric]), np.nan)
        axes.plot(x, y, **styles[name])
        axes.plot(
            cut["signal_efficiency"], cut["value"], "o", color=ink, mec="black", ms=7, zorder=3
        )
        if not order:
            draw.band(axes, x, y - error, y + error, ink)
    axes.set(xlim=(0, 1.02), ylim=(0, None))
    yield "significance", sheet.figure


PLOTS = (significance,)
