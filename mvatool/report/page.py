"""report.html: one file that needs nothing else."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path

import jinja2
import yaml

from mvatool.files import atomic
from mvatool.report import tables
from mvatool.report.numbers import METRICS, Json, number, quoted_cuts, with_error
from mvatool.report.pictures import Picture

# After the ranking. Each shows its plots and then these tables.
SECTIONS = {
    "Performance": tables.performance,
    "Where to cut": tables.cuts,
    "Checks": tables.checks,
    "Variables": tables.variables,
    "Training": tables.training,
    "Data": tables.data,
    "Samples": tables.samples,
}


def write_page(path: Path, summary: Json, pictures: list[Picture]) -> None:
    source = files("mvatool.report").joinpath("page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    sections = {
        title: {
            "pictures": {p.name: b64encode(p.png).decode() for p in pictures if p.section == title},
            "tables": [table for table in tables_of(summary) if table.rows],
        }
        for title, tables_of in SECTIONS.items()
    }
    page = template.render(
        summary=summary,
        ranking=next(tables.ranking(summary)),
        sections={title: each for title, each in sections.items() if any(each.values())},
        sliders=[_slider(name, cut) for name, cut in quoted_cuts(summary).items()],
        job=yaml.safe_dump(summary["job"], sort_keys=False, allow_unicode=True),
    )
    with atomic(path) as temporary:
        temporary.write_text(page, "utf-8")


def _slider(name: str, cut: Json) -> Json:
    """Every reading as finished text, so that the page's script computes and rounds nothing."""
    scan = cut["scan"]
    readings = {"score ≥": list(map(str, scan["cuts"]))}
    for label, values, errors in zip("SB", scan["yields"], scan["yield_errors"], strict=True):
        readings[label] = list(map(with_error, values, errors, strict=True))
    for label, values in zip(("signal eff.", "backgr. eff."), scan["efficiencies"], strict=True):
        readings[label] = [number(value, 3) for value in values]
    for metric, label in METRICS.items():
        readings[label] = list(
            map(with_error, scan["figures"][metric], scan["errors"][metric], strict=True)
        )
    return {
        "name": name,
        "readings": list(readings.items()),
        "metric": METRICS[cut["metric"]],
        "curve": scan["figures"][cut["metric"]],
        "supported": scan["supported"],
        "chosen": cut["position"],
    }
