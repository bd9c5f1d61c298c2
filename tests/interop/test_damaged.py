"""Hand-made models with known answers, and what becomes of them when they are damaged."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

import mvatool
from mvatool.errors import UserError
from mvatool.workflows.load import load, load_models, model_files
from tests.interop.handmade import BDT, DENSE, FISHER, LIGHTGBM, LIKELIHOOD, MLP, XGBOOST, xml
from tests.toys import REPOSITORY, gaussians, two_class_job

EVENTS = {"a": np.array([0.25, 0.5, 1.5, np.nan]), "b": np.ones(4)}
ANSWERS = {
    BDT: [-1, 1, 1, -999],
    MLP: [3.25, 3.5, 4.5, -999],
    LIKELIHOOD: [0.75, 0.75, 0.5, -999],
    FISHER: [3.5, 4, 6, -999],
    DENSE: [1, 1, 3, -999],
    XGBOOST: [-0.5, 1.5, 1.5, 1.5],
    LIGHTGBM: [-1, -1, 1, 1],
}


def scores(text, folder):
    (folder / "m").write_bytes(text if isinstance(text, bytes) else text.encode(errors="replace"))
    return next(iter(load(folder / "m").predict(EVENTS).values()))


@pytest.mark.parametrize("text", ANSWERS, ids=range(len(ANSWERS)))
def test_known_answers_gzipped_or_not(text, tmp_path):
    np.testing.assert_allclose(scores(text, tmp_path), ANSWERS[text])
    np.testing.assert_allclose(scores(gzip.compress(text.encode()), tmp_path), ANSWERS[text])


DAMAGE = {
    "cut short": BDT[:-30],
    "no TMVA weight file": "<html/>",
    "variable that does not exist": BDT.replace('IVar="0"', 'IVar="2"'),
    "cuts on a variable": BDT.replace('IVar="0"', 'IVar="-1"'),
    "lacks a child": BDT.replace('pos="r"', 'pos="l"'),
    "lacks 'Cut'": BDT.replace('Cut="0.5"', ""),
    "not a number": BDT.replace('Cut="0.5"', 'Cut="nan"'),
    "method 'SVM'": BDT.replace("BDT::", "SVM::"),
    "transform 'Rearrange'": MLP.replace("Normalize", "Rearrange"),
    "wrong type or shape": MLP.replace("<Neuron>3</Neuron>", ""),
    "ConvLayer": xml("DL", "<Weights><ConvLayer/></Weights>"),
    "out of its folder": xml(
        "CrossValidation", '<Weights JobName="../a" EncapsulatedMethodName="b"/>'
    ),
    "reached twice": XGBOOST.replace("[1, -1, -1]", "[0, -1, -1]"),
    "child does not exist": XGBOOST.replace("[2, -1, -1]", "[3, -1, -1]"),
    "has no output": XGBOOST.replace('"tree_info": [0]', '"tree_info": [1]'),
    "rank:ndcg": XGBOOST.replace("reg:squarederror", "rank:ndcg"),
    "no XGBoost model": "{}",
    "do not form trees": LIGHTGBM.replace("left_child=-1", "left_child=0"),
    "end of trees": LIGHTGBM[:-10],
    "no pickles": b"\x80\x04cos\nsystem\n.",
    "not a model": "",
    "cannot read": gzip.compress(BDT.encode())[:-20],
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_refused_by_name(message, tmp_path):
    with pytest.raises(UserError, match=message):
        scores(DAMAGE[message], tmp_path)


def test_a_results_folder_is_checked_against_its_summary(tmp_path):
    job = two_class_job(
        tmp_path, gaussians(300, True, 1), gaussians(300, False, 2), ["fisher", "qda"]
    )
    results = tmp_path / "results"
    with pytest.raises(UserError, match="cannot read the model"):
        load_models(results)
    with pytest.raises(UserError, match=r"no summary\.json"):
        load_models(tmp_path)
    mvatool.train(job, plots=False)
    assert [model.name for model in load_models(results)] == ["fisher", "qda"]
    summary, fisher, qda = model_files(results)
    with pytest.raises(UserError, match="Name one of its weight files"):
        load(results)

    script = f"import sys, mvatool; mvatool.load({str(qda)!r}); print(*sys.modules)"
    assert b"interop" not in subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY)

    fisher.write_bytes(qda.read_bytes())
    with pytest.raises(UserError, match=r"fisher\.weights\.npz' has changed"):
        load_models(results)
    fisher.unlink()
    with pytest.raises(UserError, match="not there"):
        load_models(results)
    summary.write_text("[]")
    with pytest.raises(UserError, match="not a summary"):
        load_models(results)
