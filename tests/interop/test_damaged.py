"""Hand-made models with known answers, and what becomes of them when they are damaged."""

import gzip
import json
import re
import resource
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mvatool
from mvatool.errors import UserError
from mvatool.workflows.load import load, load_models, model_files
from tests.toys import REPOSITORY, gaussians, two_class_job

VARIABLES = """<Variables NVar="2">
<Variable VarIndex="0" Expression="a" Label="a"/>
<Variable VarIndex="1" Expression="2*b" Label="b2"/>
</Variables>"""
NORMALISE = """<Transformations><Transform Name="Normalize"><Class><Ranges>
<Range Min="-1" Max="1"/><Range Min="0" Max="4"/></Ranges></Class></Transform></Transformations>"""
PDF = """<PDFDescriptor><PDF MinNSmooth="0" MaxNSmooth="0" InterpolMethod="0" KDE_iter="1"
KDE_border="1"><Histogram NBins="3" XMin="0" XMax="3" HasEquidistantBins="1">{}</Histogram></PDF>
</PDFDescriptor>"""


def xml(method, body):
    return (
        f'  <?xml version="1.0"?><MethodSetup Method="{method}::m">{VARIABLES}{body}</MethodSetup>'
    )


BDT = xml(
    "BDT",
    """<Weights NTrees="1" AnalysisType="0"><BinaryTree boostWeight="2">
    <Node pos="s" IVar="0" Cut="0.5" cType="0" nType="0">
    <Node pos="l" nType="1"/><Node pos="r" nType="-1"/></Node></BinaryTree></Weights>""",
)
MLP = xml(
    "MLP",
    f"""{NORMALISE}<Weights><Layout><Layer><Neuron>1</Neuron><Neuron>2</Neuron><Neuron>3</Neuron>
    </Layer><Layer><Neuron/></Layer></Layout></Weights>""",
)
HISTOGRAMS = "".join(map(PDF.format, ("3 1 0", "1 1 2", "1 1 1", "1 1 1")))
LIKELIHOOD = xml("Likelihood", f"<Weights>{HISTOGRAMS}</Weights>")
XGBOOST = json.dumps(
    {
        "learner": {
            "feature_names": ["a", "b"],
            "learner_model_param": {"base_score": "5E-1", "num_class": "0", "num_feature": "2"},
            "objective": {"name": "reg:squarederror"},
            "gradient_booster": {
                "name": "gbtree",
                "model": {
                    "gbtree_model_param": {},
                    "tree_info": [0],
                    "trees": [
                        {
                            "tree_param": {},
                            "left_children": [1, -1, -1],
                            "right_children": [2, -1, -1],
                            "split_indices": [0, 0, 0],
                            "split_conditions": [0.5, -1, 1],
                            "default_left": [0, 0, 0],
                        }
                    ],
                },
            },
        }
    }
)
LIGHTGBM = """tree
num_tree_per_iteration=1
objective=regression
feature_names=a b

Tree=0
split_feature=0
threshold=0.5
decision_type=8
left_child=-1
right_child=-2
leaf_value=-1 1

end of trees
"""
EVENTS = {"a": np.array([0.25, 0.5, 1.5, np.nan]), "b": np.ones(4)}
ANSWERS = {
    BDT: [-1, 1, 1, -999],
    MLP: [3.25, 3.5, 4.5, -999],
    LIKELIHOOD: [0.75, 0.75, 0.5, -999],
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


LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(12))
DAMAGE = {
    "DOCTYPE": f'<!DOCTYPE m [<!ENTITY e0 "ha">{LAUGHS}]><MethodSetup Method="&e12;"/>',
    "cut short": BDT[:-30],
    "no TMVA weight file": "<html/>",
    "variable that does not exist": BDT.replace('IVar="0"', 'IVar="2"'),
    "cuts on a variable": BDT.replace('IVar="0"', 'IVar="-1"'),
    "lacks a child": BDT.replace('pos="r"', 'pos="l"'),
    "lacks 'Cut'": BDT.replace('Cut="0.5"', ""),
    "not a number": BDT.replace('Cut="0.5"', 'Cut="nan"'),
    "NVar": BDT.replace('NVar="2"', 'NVar="2000000000"'),
    "method 'SVM'": BDT.replace("BDT::", "SVM::"),
    "transform 'Rearrange'": MLP.replace("Normalize", "Rearrange"),
    "wrong type or shape": MLP.replace("<Neuron>3</Neuron>", ""),
    "ConvLayer": xml("DL", "<Weights><ConvLayer/></Weights>"),
    "bins in a histogram": LIKELIHOOD.replace('NBins="3"', 'NBins="2000000000"'),
    "smoothing passes": LIKELIHOOD.replace('Smooth="0"', 'Smooth="2000000000"'),
    "out of its folder": xml(
        "CrossValidation", '<Weights JobName="../a" EncapsulatedMethodName="b"/>'
    ),
    "reached twice": XGBOOST.replace("[1, -1, -1]", "[0, -1, -1]"),
    "child does not exist": XGBOOST.replace("[2, -1, -1]", "[3, -1, -1]"),
    "has no output": XGBOOST.replace('"tree_info": [0]', '"tree_info": [1]'),
    "2,000 variables": XGBOOST.replace('"2"', '"2000000000"'),
    "rank:ndcg": XGBOOST.replace("reg:squarederror", "rank:ndcg"),
    "no XGBoost model": "{}",
    "damaged": '{"a":' * 100_000,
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


@pytest.mark.full
@pytest.mark.parametrize(("piece", "copies"), [(b" ", 4000), (b"<a/>", 10)])
def test_a_gzip_bomb_is_refused_within_caps_on_memory_and_time(piece, copies, tmp_path):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(piece * 10**6) * copies)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [sys.executable, "-m", "mvatool", "export", tmp_path / "bomb.gz", "--to", "cpp"]
    settings = {"cwd": REPOSITORY, "capture_output": True, "text": True, "preexec_fn": cap}
    done = subprocess.run([*command, "-o", tmp_path / "m.h"], **settings)
    assert done.returncode == 2
    assert "which is the limit" in done.stderr


ODD = [
    "",
    "0",
    "-1",
    "1",
    "2",
    "3",
    "4",
    "5",
    "99999999999999999999",
    "1e39",
    "nan",
    "null",
    "[]",
    "x",
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(ANSWERS)), st.data())
def test_any_mutation_gives_scores_or_a_refusal(tmp_path_factory, text, data):
    pieces = re.split(r"(-?\b[\d.]+\b|<\w+[^<>]*/>)", text)
    for _ in range(data.draw(st.integers(1, 3))):
        place = 2 * data.draw(st.integers(0, len(pieces) // 2 - 1)) + 1
        pieces[place] = data.draw(st.sampled_from([*ODD, pieces[place] * 2]))
    with suppress(UserError):
        assert scores("".join(pieces), tmp_path_factory.getbasetemp()).shape == (4,)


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
