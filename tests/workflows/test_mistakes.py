"""Slips in a job or a command that could cost a file, or give a wrong number unnoticed."""

import os

import numpy as np
import pytest

import mvatool
from mvatool import UserError
from mvatool.workflows.export import export
from mvatool.workflows.summary.remarks import conclusion
from tests.toys import gaussians, two_class_job, write_tree


@pytest.fixture
def job(tmp_path):
    return two_class_job(tmp_path, gaussians(300, 1, 1), gaussians(300, 0, 2), {"fisher": {}})


def trained(job, name="fisher"):
    mvatool.train(job, report=False)
    return mvatool.load(f"{job['output']}/weights/{name}.weights.npz")


def test_the_depfile_replaces_no_input(job):
    with pytest.raises(UserError, match="would overwrite the input"):
        mvatool.train(job, depfile=job["samples"]["signal"]["files"])


def test_an_imported_model_must_have_the_jobs_order_of_classes(job):
    job["task"] = "multiclass"
    trained(job)
    old = {"type": "import", "file": f"{job['output']}/weights/fisher.weights.npz"}
    swapped = {"samples": dict(reversed(job["samples"].items())), "methods": {"old": old}}
    with pytest.raises(UserError, match="are signal, background, but the job has background"):
        mvatool.train(job | swapped)


def test_a_yield_that_lacks_a_skipped_file_says_so(job, tmp_path):
    os.truncate(write_tree(tmp_path / "background2.root", gaussians(300, 0, 3)), 500)
    job["samples"]["background"]["files"] = str(tmp_path / "background*.root")
    summary = mvatool.train(job, skip_bad_files=True, plots=False)
    assert any("background lacks 1 of its 2 files" in text for text in summary["warnings"])


@pytest.mark.parametrize("weight", ["w / 1000", "(2 * w)", "w/abs(w)", "`w`"])
def test_a_glob_takes_neither_the_weight_nor_the_target(job, weight):
    job |= {"weight": weight, "variables": ["*"], "task": "regression", "target": "`c`"}
    job |= {"spectators": ["event"], "methods": {"tree": {}}}
    assert [variable.name for variable in trained(job, "tree").variables] == ["a", "b"]


def test_root_can_draw_the_column_of_any_target(job):
    job |= {"task": "regression", "target": ["exp(a)", "a/2"], "methods": {"tree": {}}}
    assert trained(job, "tree").columns == ["tree_exp_a", "tree_a_over_2"]


def test_an_export_does_not_ignore_a_working_point(job, tmp_path):
    trained(job)
    weights = tmp_path / "results/weights/fisher.weights.npz"
    with pytest.raises(UserError, match="exported as a score"):
        export(weights, "cpp", tmp_path / "m.h", signal_efficiency=0.8)


def test_the_mean_of_folds_makes_up_no_cluster(job):
    job |= {"task": "density", "split": {"folds": 3, "by": "event"}}
    model = trained(job | {"methods": {"mixture": {"components": 3}}}, "mixture")
    component = model.predict(gaussians(500, 0, 5), folds="mean")["mixture_component"]
    assert set(np.unique(component)) == {0, 1, 2}


def test_no_test_is_claimed_that_could_not_be_made():
    summary = {"ranking": ["a", "b"], "methods": {"a": {"versus": {"b": {"p_value": None}}}}}
    assert "no paired test is possible with b" in conclusion(summary)
