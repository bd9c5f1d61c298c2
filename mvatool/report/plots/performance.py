"""How well the methods do: ROC curves, confusion, residuals and projections."""

import numpy as np
from matplotlib.axes import Axes

from mvatool.events import Array
from mvatool.report.numbers import Json, having, point_name
from mvatool.report.plots import sheet as draw
from mvatool.report.plots.sheet import (
    GREY,
    MEDIUM,
    MOST_BANDS,
    Plots,
    Sheet,
    array,
    legend_of,
    literal,
    method_style,
    swatch,
)
from mvatool.report.plots.variables import PANELS_PER_SHEET, leading

SIGNAL_STEPS = np.linspace(0.05, 0.99, 48)


def _curve(axes: Axes, curve: Json, style: Json, *, banded: bool, inverse: bool = False) -> None:
    signal, background = array(curve["signal_efficiency"]), array(curve["background_efficiency"])
    y = 1 / background if inverse else 1 - background
    axes.plot(np.append(0, signal), np.append(np.nan if inverse else 1, y), **style)
    if banded:
        error = array(curve["error"])
        axes.fill_betweenx(y, signal - error, signal + error, color=style["color"], alpha=0.2, lw=0)
    axes.set_xlim(0, 1)
    if not inverse:
        axes.set_ylim(0, 1.02)


def roc(summary: Json) -> Plots:
    if not (methods := having(summary, "roc")):
        return
    legend, clouds = legend_of(summary, methods, "auc_test"), having(summary, "tried_cuts")
    cloud: Json = {"color": "silver", "marker": ".", "linestyle": ""}
    sheet = Sheet(legend=legend | ({"cuts tried in training": swatch(**cloud)} if clouds else {}))
    axes = sheet.panel("signal efficiency", "background rejection", "test events, with AUC")
    for signal, background in (array(method["tried_cuts"]) for method in clouds.values()):
        axes.plot(signal, 1 - background, markersize=2, rasterized=True, **cloud)
    _all_curves(axes, summary, inverse=False)
    yield "roc", sheet.figure

    sheet, labels = Sheet(legend=legend), ("signal efficiency", "1 / background efficiency")
    best = next(iter(methods.values()))["roc"]
    if len(methods) == 1:
        axes = sheet.panel(*labels, "test events, with AUC")
    else:
        axes, lower = sheet.stacked(*labels, "ratio to best", "test events, with AUC")
        for name, method in reversed(methods.items()):
            relative = _background_at_steps(best) / _background_at_steps(method["roc"])
            lower.plot(SIGNAL_STEPS, relative, linewidth=1.1, **method_style(summary, name))
        lower.set(xlim=(0, 1), ylim=(0.3, 1.3), yticks=[0.5, 0.75, 1])
    _all_curves(axes, summary, inverse=True)
    draw.log_scale(axes, "y", 1, 1 / best["background_efficiency"][0])
    yield "rejection", sheet.figure


def _background_at_steps(curve: Json) -> Array:
    reached = np.maximum.accumulate(array(curve["signal_efficiency"]))
    return array(np.interp(SIGNAL_STEPS, reached, curve["background_efficiency"], left=np.nan))


def _all_curves(axes: Axes, summary: Json, *, inverse: bool) -> None:
    methods = having(summary, "roc")
    for name, method in reversed(methods.items()):
        banded = len(methods) <= MOST_BANDS or method["rank"] == 1
        _curve(axes, method["roc"], method_style(summary, name), banded=banded, inverse=inverse)
    axes.grid(color="#e4e4e4")


def points(summary: Json) -> Plots:
    if not (methods := having(summary, "parameter_points")):
        return
    tested = next(iter(methods.values()))["parameter_points"]
    parameter, *others = tested[0]["at"]
    sheet = Sheet(legend=legend_of(summary, methods), below=1.6 if others else draw.BELOW)
    label = "" if others else draw.axis_label(parameter, summary["variables"][parameter])
    axes = sheet.panel(label, "test AUC")
    x = np.arange(len(tested)) if others else array([point["at"][parameter] for point in tested])
    for name, method in methods.items():
        value, error = array(
            [[p["auc_test"], p["auc_test_error"]] for p in method["parameter_points"]]
        ).T
        axes.plot(x, value, **(style := method_style(summary, name)))
        draw.points(axes, x, value, error, style["color"])
    if others:
        axes.set_xticks(
            x, [literal(point_name(p)) for p in tested], rotation=45, ha="right", size=8
        )
    yield "points", sheet.figure


def classes(summary: Json) -> Plots:
    if not (methods := having(summary, "confusion")):
        return
    names = summary["classes"]
    sheet = Sheet(len(names), legend_of(summary, methods, "auc_test"), MEDIUM)
    for each in names:
        axes = sheet.panel(f"{literal(each)} efficiency", "rejection of the rest")
        for name, method in reversed(methods.items()):
            curve, style = method["classes"][each]["roc"], method_style(summary, name)
            _curve(axes, curve, style, banded=len(methods) <= MOST_BANDS)
    yield "roc", sheet.figure

    styles = {each: draw.line_style(number) for number, each in enumerate(names)}
    labels = [literal(each) for each in names]
    for name, method in methods.items():
        legend = {f"against {literal(each)}": swatch(**style) for each, style in styles.items()}
        sheet = Sheet(len(names), legend)
        for each in names:
            axes = sheet.panel(f"{literal(each)} efficiency", "rejection", literal(name))
            for other, pair in method["classes"][each]["against"].items():
                _curve(axes, pair["roc"], styles[other], banded=True)
        yield f"pairs_{name}", sheet.figure

        margin = 0.3 + draw.width_of(labels)
        sheet = Sheet(size=(3.6, 3.6), left=margin, below=0.2 + 0.75 * margin)
        axes = sheet.panel(title=f"{literal(name, 16)}: % of each row's class")
        draw.matrix(axes, array(method["confusion"]), labels, labels, cmap="Blues", vmin=0, vmax=1)
        yield f"confusion_{name}", sheet.figure


def residuals(summary: Json) -> Plots:
    if not (methods := having(summary, "targets")):
        return
    labels = {name: draw.axis_label(name, target) for name, target in summary["targets"].items()}
    sheet = Sheet(2 * len(labels), legend_of(summary, methods), MEDIUM, columns=2)
    for target, label in labels.items():
        for figure in ("bias", "resolution"):
            axes = sheet.panel(f"true {label}", figure)
            axes.axhline(0, color=GREY, linewidth=0.8)
            for name, method in reversed(methods.items()):
                profile = method["targets"][target]["profile"]
                x, y, error = (array(profile[key]) for key in ("target", figure, f"{figure}_error"))
                axes.plot(x, y, **(style := method_style(summary, name)))
                draw.points(axes, x, y, error, style["color"])
    yield "residuals", sheet.figure

    for name, method in methods.items():
        sheet = Sheet(len(labels), size=MEDIUM)
        for target, label in labels.items():
            edges, values = map(array, method["targets"][target]["map"].values())
            axes = sheet.panel(f"true {label}", "estimate", literal(name))
            shown = np.ma.masked_less_equal(values, 0)
            axes.pcolormesh(edges, edges, shown, cmap="viridis_r", rasterized=True)
            axes.plot(edges, edges, color="black", linewidth=0.8)
        yield f"response_{name}", sheet.figure


def projections(summary: Json) -> Plots:
    if not (methods := having(summary, "projections")):
        return
    legend = {"test events": swatch(color="black", marker="o", linestyle="")}
    tested = {v: p["test"] for m in methods.values() for v, p in m["projections"].items()}
    names = [name for name in leading(summary, PANELS_PER_SHEET) if name in tested]
    sheet = Sheet(len(names) or 1, legend | legend_of(summary, methods))
    for variable in names:
        test = tested[variable]
        axes = sheet.panel(draw.axis_label(variable, summary["variables"][variable]), "density")
        edges = array(test["edges"])
        for name, method in reversed(methods.items()):
            if variable not in method["projections"]:
                continue
            model, style = method["projections"][variable]["model"], method_style(summary, name)
            value, error = array([model["values"][0], model["errors"][0]]) / np.diff(edges)
            draw.outline(axes, edges, value, **style)
            draw.binned_band(axes, edges, value - error, value + error, style["color"])
        value, error = array([test["values"][0], test["errors"][0]]) / np.diff(edges)
        draw.points(axes, draw.centres(edges), value, error, "black")
        axes.set(xlim=edges[[0, -1]], ylim=(0, None))
    yield "projections", sheet.figure


def boundaries(summary: Json) -> Plots:
    for name, method in having(summary, "boundary").items():
        legend = {
            each: swatch(color=draw.colour(k), marker=".", linestyle="")
            for k, each in enumerate(summary["classes"])
        }
        legend["score 0.5"] = swatch(color="black")
        legend["0.1 and 0.9"] = swatch(color="black", linestyle=":", linewidth=1)
        sheet = Sheet(legend=legend)
        x_label, y_label, *_ = (draw.axis_label(*each) for each in summary["variables"].items())
        axes = sheet.panel(x_label, y_label, literal(name))
        x, y, score = (array(method["boundary"][key]) for key in ("x", "y", "score"))
        axes.contourf(x, y, score, np.linspace(0, 1, 11), cmap="RdBu", alpha=0.3)
        for k, events in enumerate(summary["scatter"]):
            axes.plot(*array(events), ".", color=draw.colour(k), markersize=3)
        styles: Json = {"colors": "black", "linestyles": [":", "-", ":"], "linewidths": [1, 1.6, 1]}
        axes.contour(x, y, score, [0.1, 0.5, 0.9], **styles)
        axes.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
        yield f"boundary_{name}", sheet.figure


PLOTS = (roc, points, classes, residuals, projections, boundaries)
