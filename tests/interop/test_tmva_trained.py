"""Models of every kind, trained by the real TMVA, against the real Reader."""

import numpy as np
import pytest

from benchmarks import tmva
from mvatool.errors import UserError
from mvatool.model import weightfile
from mvatool.workflows.load import load, model_files
from tests.interop import zoo

EFFICIENCY = 0.62


@pytest.fixture(scope="module")
def files(root, tmp_path_factory):
    return zoo.train(tmp_path_factory.mktemp("zoo"))


@pytest.fixture(scope="module")
def events():
    """Also some far outside the training range, and event numbers that float32 cannot hold."""
    events = zoo.events(600, 0.3, seed=7)
    events["a"][:20] *= 5
    events["c"][20:40] *= 6
    events["a"][40] = events["n"][41] = np.nan
    events["event"] = np.arange(600) + np.repeat([0, 2**24, 2**25 + 77, 2**30], 150)
    return events


@pytest.fixture(scope="module")
def responses(files, events):
    table = [events["a"], events["a"].astype(float) + events["b"], events["c"], events["n"]]
    spectators = {"category": [events["eta"]], "folds": [events["event"]]}
    questions = [(files[name], table + spectators.get(name, [])) for name in zoo.NAMES]
    return dict(zip(zoo.NAMES, tmva.read(*questions, signal_efficiency=EFFICIENCY), strict=True))


@pytest.mark.parametrize("name", zoo.NAMES)
def test_matches_the_reader(name, files, events, responses, tmp_path):
    weightfile.save(load(files[name], EFFICIENCY), tmp_path / "copy.npz")
    model = load(tmp_path / "copy.npz")
    scores, expected = np.array(list(model.predict(events).values())), responses[name]
    # Where a NaN reaches a transform or a network unchecked, TMVA's answer is an accident.
    defined = model.task == "classification" or name.startswith(("r2", "bagged"))
    rows = slice(None) if defined else np.isfinite(events["a"] + events["n"])
    assert np.ptp(expected[:, 50:]) > 1e-4
    tolerance = 5e-4 if "gauss" in name else 1e-5
    np.testing.assert_allclose(scores[:, rows], expected[:, rows], rtol=0, atol=tolerance)


def test_outputs_are_named_after_classes_and_targets(files):
    assert load(files["multi_mlp"]).columns == [
        f"multi_mlp_{name}" for name in ("Signal", "Background", "Other")
    ]
    assert load(files["mlp_two"]).columns == ["mlp_two_y", "mlp_two_z"]
    assert load(files["r2"]).columns == ["r2"]


def test_cuts_can_be_described_but_not_applied_without_an_efficiency(files, events):
    model = load(files["cuts"])
    assert [variable.name for variable in model.variables] == ["a", "total", "c", "n"]
    with pytest.raises(UserError, match="--signal-efficiency"):
        model.predict(events)


def test_cross_validation_needs_its_folds_beside_it(files, tmp_path):
    assert len(model_files(files["folds"])) == 4
    alone = tmp_path / "alone.xml"
    alone.write_bytes(files["folds"].read_bytes())
    with pytest.raises(UserError, match=r"job_folds_fold1\.weights\.xml"):
        load(alone)
