"""The tables of what went into the methods: variables, options and samples."""

from collections.abc import Iterator
from dataclasses import replace

from mvatool.report.numbers import FIGURES, Json, fixed, having, measured, number, percent
from mvatool.report.tables.table import Table, without_columns

LEADING = slice(30)  # the variables that the terminal shows


def variables(summary: Json) -> Iterator[Table]:
    methods, figure = having(summary, "importance"), FIGURES[summary["figure"]]
    idle = ["separation"] if len(summary["classes"]) == 1 else []
    if not any(any(each["missing_fraction"]) for each in summary["variables"].values()):
        idle.append("missing")
    for order, (name, method) in enumerate(methods.items()):
        lost, own = method["importance"], method.get("own_importance", {})
        rows = [
            [
                variable,
                measured(lost[variable]),
                percent(own.get(variable)),
                fixed(summary["variables"][variable]["separation"], 3),
                " / ".join(map(percent, summary["variables"][variable]["missing_fraction"])),
            ]
            for variable in sorted(lost, key=lambda variable: -(lost[variable]["value"] or 0))
        ]
        header = "variable", f"{figure} worse if shuffled", "own ranking", "separation", "missing"
        caption = f"Shuffled among {method['importance_events']:,} test {summary['rows']}."
        table = Table(f"Variables of {name}", header, rows, caption, (0,), not order, LEADING)
        yield without_columns(table, *idle, *([] if own else ["own ranking"]))


def training(summary: Json) -> Iterator[Table]:
    described = {
        name: ", ".join(
            f"{key} {number(value) if isinstance(value, float) else value}"
            for key, value in method["details"].items()
            if not isinstance(value, list | dict)
        )
        for name, method in summary["methods"].items()
    }
    rows = [[name, text] for name, text in described.items() if text]
    yield Table("What the training chose", ("method", "settings"), rows, words=(0, 1))
    for name, method in having(summary, "scan").items():
        scan = method["scan"]
        tried = enumerate(zip(scan["points"], scan["training"], scan["validation"], strict=True))
        rows = [
            [number(v) if isinstance(v, float) else str(v) for v in point.values()]
            + [number(train, 5), number(validation, 5), "chosen" * (k == scan["chosen"])]
            for k, (point, train, validation) in tried
        ]
        header = (*scan["points"][0], f"training {scan['measure']}", "validation", "")
        yield Table(f"Scan of {name}", header, rows, words=())


def samples(summary: Json) -> Iterator[Table]:
    rows = [
        [
            name,
            _part_of(sample),
            f"{sample['events']:,}",
            number(sample["yield"]),
            f"{sample['effective_events']:,.0f}",
            percent(sample["negative_fraction"]),
            percent(sample["missing_fraction"]),
            fixed(sample["closure"], 3),
        ]
        for name, sample in summary["samples"].items()
    ]
    header = "sample", "class", summary["rows"], "yield", "effective", "negative", "missing"
    table = Table("Samples", (*header, "closure"), rows, words=(0, 1))
    if any(sample["negative_fraction"] for sample in summary["samples"].values()):
        caption = "Closure is the sum of the training weights over that of the signed weights."
        yield replace(table, caption=caption)
    else:
        yield without_columns(table, "negative", "closure")
    flows = {
        name: s["cut_flow"] for name, s in summary["samples"].items() if len(s["cut_flow"]) > 1
    }
    rows = [
        [
            name * (not k),
            step["cut"],
            f"{step['rows']:,}",
            number(step["total_weight"]),
            percent(step["total_weight"] / total if (total := flow[0]["total_weight"]) else None),
        ]
        for name, flow in flows.items()
        for k, step in enumerate(flow)
    ]
    yield Table("Cut flow", ("sample", "cut", summary["rows"], "yield", "kept"), rows, words=(0, 1))


def _part_of(sample: Json) -> str:
    if sample["role"] == "data":
        return "data, blinded" if sample["blinded"] else "data"
    return ", ".join(filter(None, [sample["class"], "not trained" * (sample["role"] != "train")]))


def data(summary: Json) -> Iterator[Table]:
    if found := summary["data"]:
        row = [measured(found, "observed"), measured(found, "expected")]
        title = "Data against simulation"
        if any(sample["blinded"] for sample in summary["samples"].values()):
            title += ", outside the blinded region"
        yield Table(title, ("data", "stacked samples"), [row], words=())
