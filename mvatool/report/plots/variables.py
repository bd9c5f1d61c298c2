"""The variables: their distributions, correlations and importance."""

from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps

from mvatool.report.numbers import FIGURES, Json, having, percent
from mvatool.report.plots import sheet as draw
from mvatool.report.plots.sheet import GREY, Plots, Sheet, array, legend_of, literal, swatch

PANELS_PER_SHEET = 16
# Beyond this many, the plots keep to the variables that matter most; the tables have them all.
MOST_VARIABLES = 48
MOST_RANKED_METHODS = 4


def leading(summary: Json, most: int = MOST_VARIABLES) -> list[str]:
    """The variables to plot, in the job's order."""
    best: Json = next(iter(having(summary, "importance").values()), {}).get("importance", {})
    names = list(summary["variables"])
    kept = sorted(names, key=lambda name: -(best.get(name, {}).get("value") or 0))[:most]
    return sorted(kept, key=names.index)


def sheets(stem: str, names: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The names in groups that each fill a slide, with the stems of their files."""
    for number, start in enumerate(range(0, len(names), PANELS_PER_SHEET), 1):
        yield f"{stem}_{number}" if start else stem, names[start : start + PANELS_PER_SHEET]


def distributions(summary: Json) -> Plots:
    classes = summary["classes"]
    legend = {literal(each): swatch(**draw.line_style(k)) for k, each in enumerate(classes) if each}
    for stem, names in sheets("inputs", leading(summary)):
        sheet = Sheet(len(names), dict(legend), left=0.3)
        for name in names:
            variable = summary["variables"][name]
            missing = variable["missing_fraction"]
            axes = sheet.panel(draw.axis_label(name, variable))
            if any(missing):
                axes.set_title(literal("missing: " + " / ".join(map(percent, missing))), size=10)
            edges, shapes = array(variable["shapes"]["edges"]), array(variable["shapes"]["values"])
            for k, shape in enumerate(shapes):
                draw.outline(axes, edges, shape, **draw.line_style(k))
            draw.headroom(axes, edges, shapes)
            axes.set_yticks([])
        yield stem, sheet.figure


def correlations(summary: Json) -> Plots:
    described, found = summary["variables"] | summary["targets"], summary["correlations"]
    names = [*leading(summary), *summary["targets"]]
    if len(names) < 2:
        return
    kept = [found["names"].index(name) for name in names]
    labels = [draw.name_of(name, described[name]) for name in names]
    side, margin = float(np.clip(0.38 * len(names), 2.6, 6.5)), 0.25 + draw.width_of(labels)
    shades = colormaps["RdBu_r"]
    scale = {
        f"{value:+.0%}": swatch(color=shades((1 + value) / 2), linewidth=10, solid_capstyle="butt")
        for value in (1, 0.5, 0.25, -0.25, -0.5, -1)
    }
    margins: Json = {"left": margin, "below": 0.15 + 0.75 * margin}
    sheet = Sheet(len(summary["classes"]), scale, (side, side), **margins)
    for name, values in zip(summary["classes"], found["matrices"], strict=True):
        axes = sheet.panel(title=f"{literal(name, 16)} correlations, %".strip())
        pairs = np.where(np.tri(len(kept), k=-1), array(values)[np.ix_(kept, kept)], np.nan)
        draw.matrix(axes, pairs[1:, :-1], labels[:-1], labels[1:], cmap=shades, vmin=-1, vmax=1)
    yield "correlations", sheet.figure


def importance(summary: Json) -> Plots:
    methods = dict(list(having(summary, "importance").items())[:MOST_RANKED_METHODS])
    if not methods:
        return
    best = next(iter(methods.values()))["importance"]
    names = sorted(leading(summary), key=lambda name: best.get(name, {}).get("value") or 0)
    labels = [draw.name_of(name, summary["variables"][name]) for name in names]
    legend = legend_of(summary, methods)
    size = 4.4, max(2.5, min(0.42, 8 / len(names)) * len(names))
    sheet = Sheet(legend=legend, size=size, left=0.25 + draw.width_of(labels))
    axes = sheet.panel(f"{FIGURES[summary['figure']]} worse by, if the variable is shuffled")
    axes.axvline(0, color=GREY, linewidth=0.8)
    for k, (name, method) in enumerate(methods.items()):
        lost = [method["importance"].get(each, {}) for each in names]
        value, error = array([[each.get("value"), each.get("error")] for each in lost]).T
        row = np.arange(len(names)) + 0.17 * ((len(methods) - 1) / 2 - k)
        draw.points(axes, row, value, error, draw.method_style(summary, name)["color"], across=True)
    axes.hlines(np.arange(len(names) - 1) + 0.5, *axes.get_xlim(), color="#e4e4e4", linewidth=0.8)
    axes.set_yticks(range(len(names)), labels)
    axes.tick_params(axis="y", which="both", length=0)
    axes.set_ylim(-0.5, len(names) - 0.5)
    axes.margins(x=0)
    yield "importance", sheet.figure


PLOTS = (importance, distributions, correlations)
