import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

import mvatool
from mvatool.job.report import Report
from mvatool.report.plots import SECTIONS, draw_plots, performance
from mvatool.report.plots.sheet import literal
from tests.toys import REPOSITORY, gaussians, two_class_job, write_tree


def stems(summary):
    return {path.removeprefix("plots/").removesuffix(".png") for path in summary["plots"]}


def test_a_classification_gets_all_its_plots(reported):
    summary, folder = reported
    shared = "roc rejection significance reliability importance inputs inputs_data correlations"
    own = ("overtraining", "sculpting", "boundary", "data")
    expected = {*shared.split(), "learning"} | {f"{p}_{m}" for p in own for m in summary["methods"]}
    assert stems(summary) == expected == {path.stem for path in (folder / "plots").iterdir()}
    for path in summary["plots"]:
        assert np.asarray(Image.open(folder / path)).std() > 10


def test_the_roc_plot_shows_the_summarys_numbers(reported):
    summary, _ = reported
    figure = dict(performance.roc(summary))["roc"]
    best = summary["methods"][summary["ranking"][0]]
    assert figure.legends[0].get_texts()[0].get_text().endswith(f"{best['auc_test']:.4f}")
    assert list(figure.axes[0].lines[-1].get_xdata()[1:]) == best["roc"]["signal_efficiency"]


@pytest.mark.full
def test_no_label_runs_off_its_figure(reported):
    summary, _ = reported
    for name, figure in (e for plots in SECTIONS.values() for plot in plots for e in plot(summary)):
        figure.draw_without_rendering()
        labels = [text for legend in figure.legends for text in legend.findobj(Text)]
        for axes in figure.axes:
            labels += [axes.xaxis.label, axes.yaxis.label]
        for box in (text.get_window_extent() for text in labels if text.get_text()):
            assert figure.bbox.contains(*box.min), name
            assert figure.bbox.contains(*box.max), name


def test_dollars_in_names_are_not_mathematics():
    assert literal("Sum$(x)/Length$(x)") == r"Sum\$(x)/Length\$(x)"


@pytest.mark.full
def test_other_formats_and_an_experiments_style(reported, tmp_path):
    summary, _ = reported
    settings = Report(formats=("pdf", "svg"), style="CMS", label="CMS Simulation")
    pictures = draw_plots(summary, settings, tmp_path)
    assert len(list(tmp_path.iterdir())) == 2 * len(pictures)
    assert (tmp_path / "roc.pdf").read_bytes().startswith(b"%PDF")
    drawing = (tmp_path / "roc.svg").read_text()
    assert "CMS Simulation" in drawing
    assert "TeXGyreHeros" in drawing


def test_without_plots_matplotlib_is_not_loaded_and_only_our_old_plots_go(reported, tmp_path):
    shutil.copytree(reported[1] / "plots", plots := tmp_path / "results/plots")
    shutil.copy(plots / "roc.png", plots / "roc_for_my_talk.png")
    job = two_class_job(tmp_path, gaussians(200, 1, 1), gaussians(200, 0, 2), ["fisher"])
    script = f"import sys, mvatool; mvatool.train({job}, plots=False)\n"
    script += "assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=REPOSITORY)
    assert [path.name for path in plots.iterdir()] == ["roc_for_my_talk.png"]
    assert "<img" not in (tmp_path / "results/report.html").read_text()


@pytest.mark.full
@pytest.mark.parametrize(
    ("keys", "method", "expected"),
    [
        ({"task": "multiclass"}, {"type": "fisher"}, "roc pairs_m confusion_m"),
        (
            {"task": "regression", "target": ["c", "w"], "variables": ["a", "b"]},
            {"type": "polynomial", "scan": {"degree": [1, 2]}},
            "residuals response_m scan_m",
        ),
        ({"task": "density"}, {"type": "mixture"}, "projections"),
        ({}, {"type": "bnn", "samples": 10, "warmup": 20, "thin": 1}, "networks_m"),
    ],
)
def test_other_tasks_and_methods_get_their_plots(tmp_path, keys, method, expected):
    job = two_class_job(tmp_path, gaussians(500, 1, 1), gaussians(500, 0, 2), {"m": method}, **keys)
    assert stems(mvatool.train(job)) >= {
        *expected.split(),
        "overtraining_m",
        "inputs",
        "importance",
    }


def awkward_samples(case):
    count = 10 if case == "ten events" else 400
    signal, background = gaussians(count, case != "identical", 1), gaussians(count, 0, 2)
    if case == "separated":
        signal["a"] += 100
    if case == "always missing":
        signal["c"][:] = background["c"][:] = np.nan
    if case == "twelve decades":
        background["w"] *= np.geomspace(1e-6, 1e6, count)
    if case == "imbalanced":
        signal, background = gaussians(8, 1, 1), gaussians(80_000, 0, 2)
    return signal, background


@pytest.mark.full
@pytest.mark.parametrize(
    "case",
    ["ten events", "identical", "separated", "always missing", "twelve decades", "imbalanced"],
)
def test_awkward_samples_are_reported_soundly(tmp_path, case):
    job = two_class_job(
        tmp_path, *awkward_samples(case), ["fisher"], spectators=["c", "k := 0 * a"]
    )
    data = write_tree(tmp_path / "data.root", gaussians(20, 0, 3))
    job["samples"]["data"] = {"files": data, "role": "data"}
    summary = mvatool.train(job | {"split": {"test": "Entry$ % 2"}})
    fisher, warnings = summary["methods"]["fisher"], " ".join(summary["warnings"])
    assert 0 <= fisher["auc_test"] <= 1
    assert (fisher["cut"] is None) == ("no cut is quoted" in warnings)
    assert case != "identical" or "no better than chance" in warnings
    assert case != "ten events" or fisher["cut"] is None
    assert case != "separated" or fisher["auc_test"] == pytest.approx(1)
