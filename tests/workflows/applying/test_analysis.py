"""`apply --job` and `--sample`, against a plain loop."""

import json
import os
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from scipy.special import expit

from mvatool import UserError
from mvatool.formula import Collection, Definitions, Variable
from mvatool.model import weightfile
from mvatool.model.linear import Affine
from mvatool.model.model import Member, Model
from mvatool.workflows.apply import apply

COUNT = 200
JOB = {
    "lumi": 1000,
    "weight": "w",
    "cut": "nGood >= 1",
    "objects": {"Good": {"from": "Jet", "cut": "Jet_pt > 1", "sort": "-Jet_pt"}},
    "samples": {
        "signal": {"files": "mc.root", "tree": "Events", "xsec": 2, "sum_weights": "Runs/sumw"},
        "background": {"files": "elsewhere.root"},
        "data": {"files": "data.root", "tree": "Events", "role": "data"},
    },
    "variables": ["Good_pt[0]", "met"],
    "split": {"folds": 2, "by": "event"},
    "methods": {"fisher": None},
    "variations": {
        "jesUp": {"replace": {"Jet_pt": "Jet_pt * 1.5"}},
        "same": {"replace": {"met": "met"}},
        "heavy": {"weight": "2 * w"},
    },
}


@pytest.fixture
def events():
    rng = np.random.default_rng(1)
    counts = rng.integers(0, 4, COUNT)
    jets = ak.unflatten(rng.integers(1, 16, counts.sum()) / 8, counts)
    flat = {"met": rng.integers(0, 9, COUNT) / 8, "w": rng.normal(1, 1, COUNT)}
    flat["event"] = rng.integers(0, 2**62, COUNT)
    for name in ("mc.root", "data.root"):
        with uproot.recreate(name) as file:
            file.mktree("Events", {"Jet": ak.zip({"pt": jets})} | flat)
            file.mktree("Runs", {"sumw": np.array([150.0, 250.0])})
    return ak.Array({"Jet_pt": jets} | flat).tolist()


def run(variable, per=None, job=JOB, inputs=("mc.root",), **options):
    """Apply a model whose fold k gives the log-odds `variable + met + k`."""
    variables = Variable(variable, variable), Variable("met", "met")
    definitions = Definitions(objects={"Good": Collection("Jet", "Jet_pt > 1", "-Jet_pt")}, per=per)
    members = tuple(Member(Affine(np.ones((1, 2)), np.array([k], float))) for k in range(2))
    model = Model(
        "m", "classification", variables, definitions, members, "logistic", fold_by=("event",)
    )
    weightfile.save(model, Path("m.weights.npz"))
    Path("job.yaml").write_text(json.dumps(job | {"per": per} if per else job))
    apply("m.weights.npz", inputs, "out.root", job=Path("job.yaml"), force=True, **options)
    with uproot.open("out.root") as file:
        return {name: file["mva"][name].array().tolist() for name in file["mva"].keys()}  # noqa: SIM118


def test_variations_redo_objects_cuts_and_weights_but_keep_the_fold(events):
    written = run("Sum$(Good_pt)", sample="signal")
    for suffix, scale, factor in (("", 1, 1), ("__jesUp", 1.5, 1), ("__heavy", 1, 2)):
        for k, event in enumerate(events):
            good = [pt * scale for pt in event["Jet_pt"] if pt * scale > 1]
            assert written[f"m{suffix}"][k] == pytest.approx(
                expit(sum(good) + event["met"] + event["event"] % 2)
            )
            assert written[f"pass{suffix}"][k] is bool(good)
            assert written[f"weight{suffix}"][k] == pytest.approx(
                factor * event["w"] * 1000 * 2 / 400
            )
    assert written["m__same"] == written["m"]


def test_scores_per_object_line_up_with_the_input_in_every_variation(events):
    written = run("Good_pt", per="Good", sample="signal", keep=["Jet_pt"])
    assert written["Jet_pt"] == [event["Jet_pt"] for event in events]
    assert [name for name in written if name.startswith("n")] == ["nJet"]
    for suffix, scale in (("", 1), ("__jesUp", 1.5)):
        for k, event in enumerate(events):
            pt = scale * np.array(event["Jet_pt"])
            score = np.where(pt > 1, expit(pt + event["met"] + event["event"] % 2), np.nan)
            np.testing.assert_allclose(written[f"m{suffix}"][k], score)
            np.testing.assert_allclose(written[f"weight{suffix}"][k], (pt > 1) * event["w"] * 5)
            assert written[f"pass{suffix}"][k] == list(pt > 1)


def test_data_is_neither_varied_nor_weighted(events):
    written = run("nGood", inputs=["data.root"], sample="data")
    assert list(written) == ["m", "weight", "pass"]
    assert set(written["weight"]) == {1}
    assert list(run("nGood", inputs=["data.root"], tree="Events")) == ["m"]
    assert list(run("nGood", tree="Events")) == ["m", "m__jesUp", "m__same", "m__heavy"]


def test_a_copy_of_a_file_is_known_by_its_name(events, caplog):
    os.mkdir("scratch")
    for name in ("mc.root", "data.root"):
        shutil.copy(name, "scratch")
    assert run("nGood", sample="signal", inputs=["scratch/mc.root"]) == run(
        "nGood", sample="signal"
    )
    assert caplog.text.count("the job does not list") == 1
    with pytest.raises(UserError, match="of the sample 'data'"):
        run("nGood", sample="signal", inputs=["scratch/data.root"])


def test_resume_notices_another_normalisation(events):
    first = run("nGood", sample="signal")["weight"]
    written = os.stat("out.root").st_mtime_ns
    run("nGood", sample="signal", resume=True, job=JOB | {"seed": 5})
    assert os.stat("out.root").st_mtime_ns == written
    doubled = run("nGood", sample="signal", resume=True, job=JOB | {"lumi": 2000})["weight"]
    np.testing.assert_allclose(doubled, 2 * np.array(first))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": "signl"}, "Did you mean 'signal'"),
        ({"sample": "signal", "skip_bad_files": True}, "too low"),
        ({"sample": "signal", "names": ["weight"]}, "two columns"),
        ({"sample": "signal", "inputs": ["mc.root", "data.root"]}, "of the sample 'data'"),
        ({"sample": "background"}, "of the sample 'signal'"),
        ({"sample": "signal", "keep": ["Good_*"]}, "is not in the file"),
        ({"tree": "Events", "keep": ["nGood"]}, "is not in the file"),
        ({"inputs": ["mc.root", "data.root"]}, "mix data"),
        (
            {"job": JOB | {"variations": {"up": {"replace": {"Jet_pT": "2"}}}}},
            "Did you mean 'Jet_pt'",
        ),
    ],
)
def test_refusals(events, options, message):
    with pytest.raises(UserError, match=message):
        run("nGood", **options)
    assert not os.path.exists("out.root")
