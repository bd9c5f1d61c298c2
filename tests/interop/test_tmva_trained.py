"""Models of every kind, trained by the real TMVA, against the real Reader."""

from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import tmva
from mvatool.errors import UserError
from mvatool.model import weightfile
from mvatool.workflows.export import export
from mvatool.workflows.load import load, model_files
from tests.interop import zoo

EFFICIENCY = 0.62
PLAIN_TREES = ("ada", "real_ada", "preselected", "cuts", "r2", "bagged_mean", "folds")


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
    events["c"][42], events["c"][43] = np.inf, -np.inf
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
    # What TMVA makes of infinity outside trees, and of NaN that it does not check, is an accident.
    rows = np.isfinite(events["c"]) | (name in PLAIN_TREES)
    if model.task != "classification" and name not in PLAIN_TREES:
        rows &= np.isfinite(events["a"] + events["n"])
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


def test_as_trained_gives_a_categorys_trees_their_own_variables(files, events, tmp_path, caplog):
    member = ElementTree.parse(files["category"]).findall("Weights/SubMethod")[1]
    member.tag = "MethodSetup"
    (tmp_path / "member.xml").write_bytes(ElementTree.tostring(member))
    inside = (np.abs(events["eta"]) > 0.5) & (events["eta"] < 1.5)
    expected = load(tmp_path / "member.xml").predict(events)["m1"][inside]
    as_trained = load(files["category"], as_trained=True).predict(events)["category"][inside]
    np.testing.assert_array_equal(as_trained, expected)
    assert not caplog.text
    assert np.mean(load(files["category"]).predict(events)["category"][inside] != expected) > 0.5
    assert "--as-trained" in caplog.text


def test_as_trained_gives_an_old_dnn_its_activations(files, events, responses, tmp_path):
    """DL and DNN store the same layers, but today's Reader gets only DL's right."""
    (tmp_path / "dnn.xml").write_text(files["dl"].read_text().replace('"DL::', '"DNN::'))
    scores = load(tmp_path / "dnn.xml", as_trained=True).predict(events)["dl"]
    np.testing.assert_allclose(scores[50:], responses["dl"][0, 50:], atol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        "preselected",
        "grad_subset",
        "grad_fisher",
        "mlp_radial",
        "dl_normalised",
        "multi_grad",
        "mlp_two",
        "cuts",
    ],
)
def test_tmvas_models_can_be_exported_in_turn(name, files, events, responses, tmp_path):
    import onnxruntime

    export(
        files[name],
        "onnx",
        tmp_path / "m.onnx",
        signal_efficiency=EFFICIENCY if name == "cuts" else None,
    )
    x = np.column_stack([events["a"], events["a"] + events["b"], events["c"], events["n"]])
    (scores,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"variables": x})
    np.testing.assert_allclose(scores.T[:, 50:], responses[name][:, 50:], atol=1e-5)
