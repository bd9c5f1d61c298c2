"""The tables that judge the methods."""

import re
from collections.abc import Iterator

from mvatool.report.numbers import (
    FIGURES,
    METRICS,
    Json,
    evenly,
    fixed,
    having,
    measured,
    number,
    percent,
    point_name,
    probability,
    quoted_cuts,
    ranked,
    with_error,
)
from mvatool.report.tables.table import Table


def ranking(summary: Json) -> Iterator[Table]:
    figure, methods = summary["figure"], ranked(summary)
    name, rows = FIGURES[figure], []
    for method_name, method in methods.items():
        versus = method["versus"].get(summary["ranking"][0], {})
        rows.append(
            [
                method_name,
                measured(method, f"{figure}_test"),
                with_error(versus.get("difference"), versus.get("error")),
                probability(versus.get("p_value")),
                measured(method, f"{figure}_train"),
                "yes" if method["overtrained"] else "no",
                fixed(method["train_seconds"], 2),
            ]
        )
    header = "method", f"test {name}", "minus best", "p", f"train {name}", "overtrained", "seconds"
    caption = "The difference from the best and its p-value are paired."
    if any(sample["role"] == "evaluate" for sample in summary["samples"].values()):
        caption += (
            f" The test {name} includes the samples that are not trained on; the train {name} and "
            "the gap between training and test events do not."
        )
    yield Table("Ranking", header, rows, caption)


def performance(summary: Json) -> Iterator[Table]:
    yield Table(
        "Signal efficiency",
        ("method", "at 1% background", "at 10%", "at 30%", "separation"),
        [
            [name, *map(measured, method["signal_efficiency"]), fixed(method["separation"], 3)]
            for name, method in having(summary, "signal_efficiency").items()
        ],
    )
    yield Table(
        "Parameter points",
        ("method", "point", "test AUC"),
        [
            [name, point_name(point), measured(point, "auc_test")]
            for name, method in having(summary, "parameter_points").items()
            for point in method["parameter_points"]
        ],
        "Each point's signal against all the background, scored at that point.",
        words=(0, 1),
    )
    yield from _classes(summary)
    figures = "rmse_test", "bias", "resolution"
    yield Table(
        "Targets",
        ("method", "target", "test RMSE", "bias", "resolution", "above target"),
        [
            [name, target, *(measured(row, f) for f in figures), percent(row["above_target"])]
            for name, method in having(summary, "targets").items()
            for target, row in method["targets"].items()
        ],
        "Bias and resolution are the mean and the spread of the estimate minus the target.",
        words=(0, 1),
    )
    yield Table(
        "Densities",
        ("method", "test events outside the box", "integral"),
        [
            [name, f"{method['outside_box']:,}", measured(method, "integral")]
            for name, method in ranked(summary).items()
            if "outside_box" in method
        ],
        "The methods are ranked on the test events that lie inside every method's box.",
    )
    key, folded = f"{summary['figure']}_test", having(summary, "folds")
    yield Table(
        f"Test {FIGURES[summary['figure']]} of each fold",
        ("method", *(f"fold {k}" for k in range(summary["folds"] or 0)), "spread"),
        [
            [
                name,
                *(measured(fold, key) for fold in method["folds"]),
                number(method["fold_spread"], 2),
            ]
            for name, method in folded.items()
        ],
    )


def _classes(summary: Json) -> Iterator[Table]:
    methods, classes = having(summary, "confusion"), summary["classes"]
    rows = [
        [
            name,
            *(measured(method["classes"][each], "auc_test") for each in classes),
            measured(method, "accuracy"),
            measured(method, "log_loss"),
        ]
        for name, method in methods.items()
    ]
    caption = "Accuracy and log loss are for equal priors."
    yield Table("AUC against the rest", ("method", *classes, "accuracy", "log loss"), rows, caption)
    for name, method in methods.items():
        shares = zip(classes, method["confusion"], strict=True)
        rows = [[true, *map(percent, row)] for true, row in shares]
        header = ("true class", *(f"as {each}" for each in classes))
        yield Table(f"Confusion of {name}", header, rows, printed=method["rank"] == 1)
        rows = [
            [one, *(measured(row["against"].get(other), "auc_test") for other in classes)]
            for one, row in method["classes"].items()
        ]
        yield Table(f"Pairwise AUC of {name}", ("class", *classes), rows, printed=False)


def cuts(summary: Json) -> Iterator[Table]:
    quoted, settings = quoted_cuts(summary), summary["job"]["significance"]
    header = "score >=", "S", "B", "signal eff.", "backgr. eff."
    error = settings["background_error"]
    yield Table(
        "The chosen cuts",
        ("method", *header, METRICS[settings["metric"]]),
        [[name, *_cut_cells(cut)] for name, cut in quoted.items()],
        "Chosen on one half of the test events and quoted on the other, at the full yields. "
        "A significance means something only if the weights are expected events."
        + (f" Asimov Z allows for a background error of {error:.1%}." if error else ""),
    )
    for order, (name, cut) in enumerate(quoted.items()):
        rows = [
            [sample, measured(row | {"value": row["yield"]}), f"{row['events']:,}"]
            for sample, row in cut["samples"].items()
        ]
        title = f"Yields with {name} >= {cut['threshold']}"
        yield Table(title, ("sample", "yield", "simulated events"), rows, printed=not order)
        rows = [[METRICS[metric], *_cut_cells(each)] for metric, each in cut["by_metric"].items()]
        title = f"The best cut on {name} by each figure"
        caption = f"The cost is for p(S)/p(B) = {number(cut['prior'], 3)}"
        if threshold := cut["least_cost_threshold"]:
            caption += f", which puts its minimum at a score of {number(threshold)}"
        yield Table(title, ("figure", *header, "value"), rows, caption + ".", printed=not order)
    yield from _working_points(summary)


def _working_points(summary: Json) -> Iterator[Table]:
    header = "signal eff.", "backgr. eff.", "cut"
    caption = "On the test events" + (
        " of fold 0, whose cuts these are." if summary["folds"] else "."
    )
    for name, method in having(summary, "working_points").items():
        exact = [
            [measured(p, "signal_efficiency"), measured(p, "background_efficiency"), p["cut"]]
            for p in method["working_points"]
        ]
        rows = [[*cells, _readable(cut)] for *cells, cut in exact]
        rounded = f"{caption} The bounds are rounded: copy exact ones from the page or the summary."
        some = evenly(len(rows), 10)
        yield Table(f"Working points of {name}", header, rows, rounded, (2,), printed_rows=some)
        yield Table(f"Exact cut strings of {name}", header, exact, caption, (2,), printed=False)


def _readable(cut: str) -> str:
    """Without the bounds that only keep infinities out, and with the others in six digits."""
    bounds = [each for each in cut.split(" && ") if not each.endswith("3.4028235e38")]
    long_bound = r"(?<=[<>=] )-?\d+\.\d{7,}(e[-+]?\d+)?"
    return re.sub(long_bound, lambda found: f"{float(found[0]):.6g}", " && ".join(bounds) or cut)


def _cut_cells(cut: Json) -> list[str]:
    return [
        str(cut["threshold"]),
        measured(cut, "signal"),
        measured(cut, "background"),
        number(cut["signal_efficiency"], 3),
        number(cut["background_efficiency"], 3),
        measured(cut),
    ]


def checks(summary: Json) -> Iterator[Table]:
    groups = {"classification": summary["classes"], "multiclass": ["class", "rest"]}
    rows = [
        [
            f"{name} {check['name']}".strip(),
            measured(check, "gap"),
            "yes" if check["training_scores_too_well"] else "no",
            measured(check["slope"]),
            *(
                f"{fixed(k['distance'], 3)} ({probability(k['p_value'])})"
                for k in check["ks"].values()
            ),
        ]
        for name, method in ranked(summary).items()
        for check in method["overtraining"]
    ]
    ks = [f"KS {group} (p)" for group in groups.get(summary["task"], [])] or ["KS (p)"]
    yield Table(
        "Training against test events",
        ("method", f"{FIGURES[summary['figure']]} gap", "over 3 errors", "slope", *ks),
        rows,
        "A gap only does harm with a slope well below 1, or a validation loss that has turned up.",
    )
    figures = "brier", "brier_excess", "eta_prime", "eta"
    yield Table(
        "Distance from the Bayes limit",
        ("method", "Brier score", "minus the least", "eta'", "eta"),
        [
            [name, *(measured(method, figure) for figure in figures)]
            for name, method in having(summary, "reliability").items()
        ],
        "A Brier score's excess is a lower bound on the mean squared distance from the true D(x). "
        "Prosper's eta' and eta only check calibration: even a calibrated constant has them 0.",
    )
    sculpting = {name: method["sculpting"] for name, method in having(summary, "sculpting").items()}
    yield Table(
        "Sculpting of the background",
        ("method", *next(iter(sculpting.values()), ())),
        [
            [name, *(percent(s["distortion"]) + " (!)" * s["sculpted"] for s in found.values())]
            for name, found in sculpting.items()
        ],
        "The largest share of it that a cut moves into or out of one window of the spectator. "
        "(!) marks one that is both large and beyond chance.",
    )
