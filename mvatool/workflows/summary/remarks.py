"""The sentences that say what a summary's numbers mean for the user."""

from collections.abc import Iterator

from mvatool.report.numbers import Json, quoted_cuts

# Methods whose paired difference has a larger p-value than this do not really differ.
SAME_P_VALUE = 0.05
CLOSURE_TOLERANCE = 0.05
FEW_EFFECTIVE_POINTS = 1000

REMEDIES = {
    "bdt": "Leave `trees` out, so that it stops by itself, or lower `depth` or `learning_rate`",
    "forest": "Raise `min_leaf` or lower `depth`",
    "tree": "Raise `min_leaf` or lower `depth`",
    "mlp": "Keep `early_stopping` on, raise `weight_decay` or `dropout`, or shrink `hidden`",
    "bnn": "Shrink `hidden`",
    "knn": "Raise `k`",
    "kde": "Leave `bandwidth` out, or raise it",
    "svm": "Lower `C`, or leave it out",
    "mixture": "Lower `components`, or leave it out",
    "pders": "Raise `events` or `width`",
    "rulefit": "Leave `penalty` out, or raise it",
    "qda": "Raise `shrinkage`",
    "logistic": "Raise `weight_decay`",
    "likelihood": "Lower `bins` or raise `smoothing`",
    "polynomial": "Lower `degree`",
}
GENERAL_REMEDY = "Use fewer `variables` or more training events"


def conclusion(summary: Json) -> str:
    best, *others = summary["ranking"]
    if not others:
        return ""
    versus = summary["methods"][best]["versus"]
    alike = [name for name in others if (versus[name]["p_value"] or 0) > SAME_P_VALUE]
    if untested := [name for name in others if versus[name]["p_value"] is None]:
        return f"{best} ranks first, but no paired test is possible with {', '.join(untested)}."
    if alike:
        return f"{best} ranks first, but the test events cannot tell it from {', '.join(alike)}."
    return f"{best} ranks first, and a paired test sets it apart from every other method."


def warnings(summary: Json) -> Iterator[str]:
    for name, sample in summary["samples"].items():
        if abs((sample["closure"] or 1) - 1) > CLOSURE_TOLERANCE and _closure_matters(sample):
            yield (
                f"Sample {name}: its training weights add up to {sample['closure']:.2f} times its "
                "signed weights, so the scores may be biased where it dominates."
            )
        if sample["role"] != "data" and sample["events"] and not sample["test_events"]:
            yield f"Sample {name} has no test events, so the yields and curves lack it."
    for name, method in summary["methods"].items():
        found = [*method["warnings"], *_about_method(method)]
        yield from (f"{name}: {text}" for text in found)
    yield from _unseen_backgrounds(summary)
    yield from _sculpted_spectators(summary)


def _unseen_backgrounds(summary: Json) -> Iterator[str]:
    """A sample of heavy events can be absent past a cut by luck, and no error shows that."""
    cuts = quoted_cuts(summary)
    for sample, described in summary["samples"].items():
        names = [
            name
            for name, cut in cuts.items()
            if described["class"] == "background"
            and not cut["samples"][sample]["events"]
            and (cut["samples"][sample]["yield_per_event"] or described["yield"])
            > cut["background"] / 2
        ]
        if names:
            yield (
                f"No simulated event of {sample} passes the cut on {', '.join(names)}, but just "
                "one would raise the background by over half. The significance may be too high."
            )


def _sculpted_spectators(summary: Json) -> Iterator[str]:
    for spectator in summary["spectators"]:
        shapes = {n: m.get("sculpting", {}).get(spectator) for n, m in summary["methods"].items()}
        sculpting = [
            f"{n} ({s['distortion']:.0%})" for n, s in shapes.items() if s and s["sculpted"]
        ]
        if sculpting:
            yield (
                f"The background is sculpted in {spectator}: this much of it is moved into or out "
                f"of one window by cuts on {', '.join(sculpting)}. Before fitting {spectator}, "
                "drop the variables that are correlated with it, or use the option `flat`."
            )


def _closure_matters(sample: Json) -> bool:
    """Not where the signed sum itself is less certain than the difference."""
    return bool(abs(sample["closure"] - 1) * abs(sample["yield"]) > 3 * sample["yield_error"])


def _about_method(method: Json) -> Iterator[str]:
    if method["overtrained"]:
        check = next(check for check in method["overtraining"] if check["overtrained"])
        harm = "its validation loss has turned up"
        if check["overconfident"]:
            slope = check["slope"]["value"]
            harm = f"it is overconfident on test events (slope {slope:.2f}, where 1 is right)"
        remedy = REMEDIES.get(method["type"], GENERAL_REMEDY)
        yield f"overtrained. Its training events score too well, and {harm}. {remedy}."
    if method.get("constant"):
        yield "it gives every test event the same score, so it has learned nothing."
    elif "auc_test" in method and method["auc_test"] < 0.5 + 2 * method["auc_test_error"]:
        yield "on the test events it separates the classes no better than chance."
    if method.get("unscored"):
        yield f"it gives {method['unscored']:,} test events no score. They are ranked lowest."
    if "cut" in method and method["cut"] is None:
        yield "no cut is quoted, since the test events hold too little simulated background."
    if method.get("integral_effective_points", FEW_EFFECTIVE_POINTS) < FEW_EFFECTIVE_POINTS:
        yield "in this many variables, its integral and projections are only rough."


def notes(summary: Json) -> Iterator[str]:
    methods = summary["methods"]

    def those(*keys: str) -> str:
        values = dict(methods)
        for key in keys:
            values = {name: (value or {}).get(key) for name, value in values.items()}
        return ", ".join(name for name, value in values.items() if value)

    if names := those("training_scores_too_well"):
        advice = "those events must stay out of the analysis, or else use folds"
        if summary["folds"]:
            advice = "with folds, every event is scored by a model that never saw it"
        yield f"Training events score too well with {names}. In itself that is normal: {advice}."
    if names := those("cut", "at_limit"):
        yield (
            f"With {names}, the cut is the tightest that the simulated background supports. More "
            "simulation, or folds, might allow a better one."
        )
    if names := those("imported"):
        yield f"The figures of {names} are too good if any test event was in its own training."
    if names := those("outside_box"):
        yield f"Test events outside the box of {names} are counted, and left out of the likelihood."
    if any(sample["blinded"] for sample in summary["samples"].values()):
        yield (
            "Data is blinded: events that any method may find signal-like are left out of every "
            "count, plot and file. `report: {unblind: true}` shows them."
        )
    for name, method in methods.items():
        yield from (f"{name}: {text}" for text in method["notes"])
