"""Whether a method can be trusted: overtraining, reliability and sculpting."""

import numpy as np
from matplotlib.artist import Artist

from mvatool.report.numbers import Json, having, percent, probability, ranked
from mvatool.report.plots import sheet as draw
from mvatool.report.plots.sheet import (
    GREY,
    MOST_BANDS,
    Plots,
    Sheet,
    array,
    legend_of,
    literal,
    swatch,
)

# Each method's plot shows the spectators that it sculpts most.
MOST_SPECTATORS = 4
CUT_COLOURS = ("black", "#3f90da", "#ffa90e", "#bd1f01")


def overtraining(summary: Json) -> Plots:
    methods = ranked(summary)
    panels = len(methods[summary["ranking"][0]]["overtraining"])
    sheet = Sheet(panels, size=draw.LARGE if panels == 1 else (3.8, 3.3))
    for name, method in methods.items():
        sheet.restart()
        for check in method["overtraining"]:
            title = literal(name, 24) + (": OVERTRAINED" if check["overtrained"] else "")
            _train_over_test(sheet, check, _score_label(summary, check["name"]), title)
        yield f"overtraining_{name}", sheet.figure


def _score_label(summary: Json, name: str) -> str:
    if summary["task"] == "regression":
        return f"estimated minus true {draw.axis_label(name, summary['targets'][name])}"
    return "log density" if summary["task"] == "density" else f"{literal(name)} score".strip()


def _train_over_test(sheet: Sheet, check: Json, label: str, title: str) -> None:
    axes, lower = sheet.stacked(label, "share of events", "train / test", title)
    edges = array(check["test"]["edges"])
    legend: dict[str, Artist] = {}
    (test, test_error), (train, train_error) = (
        array([check[side]["values"], check[side]["errors"]]) for side in ("test", "train")
    )
    for k, (group, ks) in enumerate(check["ks"].items()):
        ink, x = draw.colour(k), draw.centres(edges)
        draw.outline(axes, edges, test[k], color=ink, linewidth=1.2)
        draw.binned_band(axes, edges, test[k] - test_error[k], test[k] + test_error[k], ink, 0.25)
        draw.points(axes, x, train[k], train_error[k], ink)
        quotient = draw.ratio(train[k], test[k])
        error = draw.ratio(np.hypot(train_error[k], quotient * test_error[k]), test[k])
        draw.points(lower, x + (k - 0.5) * np.diff(edges) / 4, quotient, error, ink)
        p_value = f"p = {probability(ks['p_value'])}".replace("= <", "< ")
        legend[f"{literal(group, 16)}: KS {p_value}"] = swatch(color=ink, lw=6)
    legend["test"] = swatch(color="black", linewidth=1.2)
    legend["training"] = swatch(color="black", marker="o", linestyle="")
    axes.legend(legend.values(), legend, loc="upper center", ncols=2, columnspacing=1)
    draw.headroom(axes, edges, [*(test + test_error), *(train + train_error)], 1.3)
    draw.log_if_steep(axes, test, steep=50, room=1.3)
    lower.plot(edges[[0, -1]], [1, 1], color=GREY, linewidth=0.8)
    lower.set(xlim=edges[[0, -1]], ylim=(0, 2), yticks=[0.5, 1, 1.5])


def reliability(summary: Json) -> Plots:
    if not (methods := having(summary, "reliability")):
        return
    sheet = Sheet(legend=legend_of(summary, methods))
    axes = sheet.panel("score", "signal fraction, for equal priors", "test events")
    axes.plot([0, 1], [0, 1], color="black", linewidth=0.8)
    for name, method in reversed(methods.items()):
        x, y, error = (
            array(method["reliability"][k]) for k in ("score", "signal_fraction", "error")
        )
        axes.plot(x, y, **(style := draw.method_style(summary, name)))
        if len(methods) <= MOST_BANDS or method["rank"] == 1:
            draw.points(axes, x, y, error, style["color"])
    axes.set(xlim=(0, 1), ylim=(0, 1))
    yield "reliability", sheet.figure


def sculpting(summary: Json) -> Plots:
    for name, method in having(summary, "sculpting").items():
        found = method["sculpting"]
        worst = sorted(found, key=lambda each: -(found[each]["distortion"] or 0))[:MOST_SPECTATORS]
        kept = [f"{percent(share)} kept" for share in found[worst[0]]["kept"]]
        labels = zip(["no cut", *kept], CUT_COLOURS, strict=False)
        sheet = Sheet(len(worst), {label: swatch(color=ink) for label, ink in labels}, (3.9, 3.9))
        for spectator in worst:
            label = draw.axis_label(spectator, summary["spectators"][spectator])
            title = f"{literal(name, 20)}: {percent(found[spectator]['distortion'])} moved"
            _shapes_past_cuts(sheet, found[spectator], label, title)
        yield f"sculpting_{name}", sheet.figure


def _shapes_past_cuts(sheet: Sheet, found: Json, label: str, title: str) -> None:
    axes, lower = sheet.stacked(label, "share of background", "efficiency", title, 0.36)
    edges, shapes, errors = (array(found["shapes"][key]) for key in ("edges", "values", "errors"))
    for shape, error, ink in zip(shapes, errors, CUT_COLOURS, strict=False):
        draw.outline(axes, edges, shape, color=ink)
        draw.binned_band(axes, edges, shape - error, shape + error, ink, 0.12)
    efficiencies = array(found["efficiency"]), array(found["efficiency_error"])
    for efficiency, error, ink in zip(*efficiencies, CUT_COLOURS[1:], strict=False):
        draw.points(lower, draw.centres(edges), efficiency, error, ink)
    draw.headroom(axes, edges, shapes + errors)
    lower.set(xlim=edges[[0, -1]], ylim=(0, 1), yticks=[0, 0.4, 0.8])


PLOTS = (overtraining, reliability, sculpting)
