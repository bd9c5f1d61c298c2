"""What an export tells its caller about each input."""

import numpy as np
import pytest

import mvatool
from mvatool.interop.export.inputs import inputs_of
from tests.toys import gaussians, two_class_job


def exported(folder, variable, **keys):
    samples = gaussians(200, 1, 1), gaussians(200, 0, 2)
    for columns in samples:
        columns["b-tag"] = columns["b"]
    job = two_class_job(folder, *samples, {"fisher": {}}, variables=[variable], **keys)
    mvatool.train(job, report=False)
    return inputs_of(mvatool.load(folder / "results/weights/fisher.weights.npz"))[0]


@pytest.mark.parametrize("variable", ["b", "b-tag", "`b-tag`"])
def test_a_branch_keeps_the_sentinel_however_it_is_spelled(variable, tmp_path):
    given = exported(tmp_path, variable, missing=-999)
    assert (given.sentinel, given.present_if) == (-999, "")


def test_a_difference_has_a_condition_instead(tmp_path):
    given = exported(tmp_path, "b-a", missing=-999)
    assert np.isnan(given.sentinel)
    assert given.present_if == "b != -999 && a != -999"


def test_nan_has_a_condition_without_a_sentinel(tmp_path):
    assert exported(tmp_path, "a > 0").present_if == "abs(a) < 1e308"


def test_only_what_root_lacks_is_written_out(tmp_path):
    assert exported(tmp_path, "a+b").expression == "a+b"
    assert exported(tmp_path, "deltaPhi(a, b)").expression.startswith("TVector2::Phi_mpi_pi")
