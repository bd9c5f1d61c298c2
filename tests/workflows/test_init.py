import numpy as np
import pytest
import uproot
import yaml

import mvatool
from mvatool.errors import UserError
from mvatool.workflows.starter import starter_job
from mvatool.workflows.starter.kinds import why_unfit
from tests.toys import REPOSITORY

SAMPLES = REPOSITORY / "sample_data"


def write_table(path, **columns):
    rows = zip(*(np.asarray(values).tolist() for values in columns.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")
    return str(path)


def normal(seed, shift=0.0):
    return np.random.default_rng(seed).normal(shift, size=300)


def trained(text, folder, method="fisher"):
    (folder / "job.yaml").write_text(text)
    summary = mvatool.train(
        folder / "job.yaml", methods=[method], output=folder / "out", plots=False
    )
    return summary["methods"][method]


def test_the_job_trains_wherever_it_is_saved(cli, tmp_path):
    for name in ("signal", "ttbar", "data"):
        (tmp_path / f"{name}.root").symlink_to(SAMPLES / f"{name}.root")
    text = cli("init", "ttbar.root", "data.root", "sig*.root").stdout
    job = yaml.safe_load(text)
    roles = {name: s.get("class", s.get("role")) for name, s in job["samples"].items()}
    assert roles == {"ttbar": "background", "data": "data", "sig": "signal"}
    assert {"met", "nJet", "Jet_pt[0]"} <= set(job["variables"])
    assert not {"event", "run", "genWeight", "puWeight", "Jet_genPt[0]"} & set(job["variables"])
    (tmp_path / "configs").mkdir()
    assert trained(text, tmp_path / "configs")["auc_test"] > 0.7


def test_what_must_not_be_trained_on_is_left_out(tmp_path):
    paths = []
    for label, name in enumerate("ab"):
        x = normal(label, label)
        columns = {"x": x, "twin": x, "gap": np.where(x > 0, -999, normal(5)), "flat": x * 0}
        columns |= {"leak": normal(3) + 20 * label, "EventWeight": np.abs(normal(4)), "Type": x > 9}
        paths.append(write_table(tmp_path / f"{name}.csv", serial=range(300), **columns))
    text = starter_job(paths, signal=["b"])
    job = yaml.safe_load(text)
    assert (job["variables"], job["missing"]) == (["x", "gap"], -999)
    assert job["samples"]["b"] == {"class": "signal", "files": paths[1], "weight": "EventWeight"}
    assert "perfectly, and so may hold the answer: leak" in text


@pytest.mark.parametrize(
    ("name", "values", "cut"),
    [
        ("label", [0, 1], "label == 1"),
        ("classID", [1, 0, 2], "classID == 0"),
        ("process", ["bkg", "sig"], 'process == "sig"'),
        ("is_signal", [False, True], "is_signal == 1"),
    ],
)
def test_a_label_column_makes_two_samples(tmp_path, name, values, cut):
    labels = np.resize(values, 300)
    path = write_table(tmp_path / "all.csv", **{name: labels}, x=normal(0) + (labels == values[1]))
    text = starter_job([path])
    job = yaml.safe_load(text)
    assert (job["samples"]["signal"]["cut"], job["variables"]) == (cut, ["x"])
    assert trained(text, tmp_path)["auc_test"] > 0.6


def test_odd_names_stay_text(tmp_path):
    names = ["no", "pt [GeV]", "a: #b", "null.", "x*"]
    paths = [
        write_table(tmp_path / file, **{name: normal(k, shift) for k, name in enumerate(names)})
        for shift, file in enumerate(["$HOME: '#\"[1].csv", "a\nmethods: 5 \U0001f600.csv"])
    ]
    text = starter_job(paths)
    job = yaml.safe_load(text)
    assert [sample["files"] for sample in job["samples"].values()] == paths
    assert [v if isinstance(v, str) else v["name"] for v in job["variables"]] == names
    assert trained(text, tmp_path)["auc_test"] > 0.8


def test_the_nominal_tree_is_chosen_among_variations(tmp_path):
    for shift, name in enumerate("ab"):
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            for tree in ("JES_up", "nominal"):
                file.mktree(tree, {"x": normal(shift, shift)})
    job = yaml.safe_load(starter_job([f"{tmp_path}/a.root", f"{tmp_path}/b.root"]))
    assert [sample["tree"] for sample in job["samples"].values()] == ["nominal", "nominal"]


def test_among_many_samples_each_ones_branches_and_weight_count(tmp_path):
    paths = []
    for number in range(12):
        columns = {"x": normal(number), "extra": normal(20 + number), "weight": np.ones(300)}
        if number == 5:  # not one of those whose values are read
            columns = {"x": columns["x"]}
        paths.append(write_table(tmp_path / f"m+{number}.csv", **columns))
    text = starter_job(paths, signal=["m+1?.csv"])
    job = yaml.safe_load(text)
    assert [n for n, s in job["samples"].items() if s["class"] == "signal"] == ["m_10", "m_11"]
    assert job["variables"] == ["x"]
    assert "no usable weight was found in m_5." in text
    assert "values seen were in m_0, m_3, m_6, m_9, m_10, m_11." in text


@pytest.mark.parametrize(
    ("name", "is_truth"),
    [
        *((n, True) for n in ("MET_fiducialGenPt", "Generator_x1", "Pileup_nTrueInt", "B_MC_ID")),
        *((n, False) for n in ("GeneralTracks", "hydrogen", "mcorr", "Jet_pt", "B_MCORR")),
    ],
)
def test_generator_truth_is_known_by_name(name, is_truth):
    assert bool(why_unfit(name, normal(0))) == is_truth


def test_what_cannot_make_a_job_is_refused(tmp_path):
    one = write_table(tmp_path / "one.csv", x=normal(0))
    for files, signal, message in [
        ([one], [], "holds one class"),
        ([one, write_table(tmp_path / "other.csv", z=normal(1))], [], "some samples lack them"),
        ([one, write_table(tmp_path / "empty.csv", x=[])], [], "empty.csv has no entries"),
        ([one, one], ["on"], "Did you mean 'one'"),
    ]:
        with pytest.raises(UserError, match=message):
            starter_job(files, signal=signal)


@pytest.mark.parametrize(
    ("pattern", "absent", "least_auc"),
    [
        ("atlas-dm/*", ["totalWeight"], 0.7),
        ("cms-tutorial/*", ["EventWeight", "MClepton_px"], 0.5),
        ("dalitz/*", ["labels"], 0.5),
        ("higgsml/*", ["EventId", "Weight", "KaggleWeight", "Label"], 0.8),
        ("magic/magic04.data", ["label"], 0.8),
        ("magic/*headerless*", ["column11"], 0.8),
        ("rgs/*.root", ["psKD", "gravKD", "weight"], 0.7),
        ("rgs/*.txt", [], 0.8),
        ("tmva-tutorial/Higgs*", ["Type"], 0.65),
        ("tmva-tutorial/tmva_class*", ["weight"], 0.9),
        ("tmva-tutorial/tmva_multiclass*", [], 0.6),
    ],
)
def test_real_files_train_as_they_are(shared, tmp_path, pattern, absent, least_auc):
    text = starter_job([str(path) for path in sorted((shared / "data").glob(pattern))])
    assert not [v for v in yaml.safe_load(text)["variables"] if v in absent]
    assert least_auc < trained(text, tmp_path)["auc_test"] < 0.999


def test_one_sample_without_a_label_is_a_regression(tmp_path):
    text = starter_job([write_table(tmp_path / "a.csv", x=normal(0), energy=2 * normal(0))])
    assert yaml.safe_load(text)["target"] == "energy"
    assert trained(text, tmp_path, "bdt")["rmse_test"] < 1
