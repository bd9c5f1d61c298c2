"""Normalisation, roles, objects, parameters, variations and templates, against plain loops."""

from collections import Counter

import numpy as np
import pytest
import uproot

import mvatool
from mvatool import UserError
from mvatool.workflows.templates import templates
from tests.toys import (
    REPOSITORY,
    SAMPLE_DATA,
    exact_d,
    gaussians,
    read_tree,
    signed_auc,
    two_class_job,
    write_tree,
)

SEARCH = REPOSITORY / "configs/search.yaml"
CROSS_SECTIONS = {"signal": 0.25, "ttbar": 1.2, "wjets": 1.8}


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    summary = mvatool.train(SEARCH, output=folder, plots=False, settings=["methods.bdt.trees=60"])
    same = ["variations.same.replace={Jet_pt: Jet_pt}"]
    templates(SEARCH, folder / "shapes.root", results=folder, settings=same)
    with uproot.open(folder / "shapes.root") as shapes:
        yield folder, summary, shapes["bdt"]


def events_of(sample):
    with uproot.open(SAMPLE_DATA / f"{sample}.root") as file:
        return (
            file["Events"].arrays(filter_name=["lep_pt", "Jet_pt", "Jet_eta", "*Weight"]).tolist()
        )


def is_selected(event, scale=1):
    jets = zip(event["Jet_pt"], event["Jet_eta"], strict=True)
    return event["lep_pt"] > 25 and any(pt * scale > 30 and abs(eta) < 2.4 for pt, eta in jets)


def plain_yields(sample):
    events, yields = events_of(sample), Counter()
    factor = 1000 * CROSS_SECTIONS[sample] / sum(event["genWeight"] for event in events)
    for event in events:
        for suffix, scale, pileup in (
            ("", 1, True),
            ("__jesUp", 1.03, True),
            ("__puOff", 1, False),
        ):
            if is_selected(event, scale):
                yields[suffix] += factor * event["genWeight"] * (event["puWeight"] if pileup else 1)
    return yields


@pytest.mark.parametrize("sample", CROSS_SECTIONS)
def test_yields_agree_with_a_plain_loop(search, sample):
    _, summary, shapes = search
    expected = plain_yields(sample)
    assert summary["samples"][sample]["yield"] == pytest.approx(expected[""], rel=1e-9)
    for suffix, total in expected.items():
        assert shapes[sample + suffix].values().sum() == pytest.approx(total, rel=1e-9)
    np.testing.assert_array_equal(shapes[f"{sample}__same"].values(), shapes[sample].values())


def test_templates_hold_the_unseen_scores_within_the_limits(search):
    folder, _, shapes = search
    tested, edges = read_tree(folder / "scores.root", "TestTree"), shapes["signal"].axis().edges()
    for number, sample in enumerate(CROSS_SECTIONS):
        score, weight = (tested[name][tested["sampleID"] == number] for name in ("bdt", "weight"))
        histogram = shapes[sample]
        assert histogram.classname == "TH1D"
        np.testing.assert_allclose(
            histogram.values(), np.histogram(score, edges, weights=weight)[0], atol=1e-9
        )
        np.testing.assert_allclose(
            histogram.variances(), np.histogram(score, edges, weights=weight**2)[0], atol=1e-9
        )
    background = shapes["ttbar"].values() + shapes["wjets"].values()
    assert len(background) > 3
    assert background.min() >= 3
    assert np.all(
        shapes["ttbar"].variances() + shapes["wjets"].variances() <= (0.2 * background) ** 2
    )
    assert "data" not in shapes


def test_unblinded_data_is_counted_once_and_not_varied(search, tmp_path):
    templates(SEARCH, tmp_path / "open.root", results=search[0], settings=["report.unblind=true"])
    with uproot.open(tmp_path / "open.root") as shapes:
        assert shapes["bdt/data"].values().sum() == sum(map(is_selected, events_of("data")))
        assert shapes.keys(filter_name="data__*") == []


def test_templates_refuse_a_job_whose_split_has_changed(search, tmp_path):
    with pytest.raises(UserError, match="`split` changed"):
        templates(SEARCH, tmp_path / "t.root", results=search[0], settings=["split.folds=4"])


@pytest.mark.full
def test_a_fit_finds_an_injected_signal(search):
    import pyhf

    shapes = search[2]

    def sample(name):
        shifted = {
            f"{end}_data": shapes[f"{name}__jes{way}"].values().tolist()
            for end, way in (("hi", "Up"), ("lo", "Down"))
        }
        modifiers = [{"name": "jes", "type": "histosys", "data": shifted}]
        modifiers += [{"name": "mu", "type": "normfactor", "data": None}] * (name == "signal")
        return {"name": name, "data": shapes[name].values().tolist(), "modifiers": modifiers}

    channel = {"name": "search", "samples": [sample(name) for name in CROSS_SECTIONS]}
    model = pyhf.Model({"channels": [channel]}, poi_name="mu")
    observed = 1.7 * shapes["signal"].values() + shapes["ttbar"].values() + shapes["wjets"].values()
    fitted = pyhf.infer.mle.fit([*observed, *model.config.auxdata], model)
    assert fitted[model.config.poi_index] == pytest.approx(1.7, abs=0.02)


def test_without_folds_templates_scale_the_test_events_up(tmp_path, cli):
    job = two_class_job(tmp_path, gaussians(2000, 1, 1), gaussians(3000, 0, 2), {"fisher": None})
    job["samples"]["rare"] = {
        "class": "background",
        "role": "evaluate",
        "files": write_tree(tmp_path / "rare.root", gaussians(300, 0.5, 3)),
    }
    mvatool.train(job | {"weight": "1"}, plots=False)
    templates(job | {"weight": "1"}, tmp_path / "shapes.root")
    tested = np.bincount(read_tree(tmp_path / "results/scores.root", "TestTree")["sampleID"])
    assert tested[2] == 300
    with uproot.open(tmp_path / "shapes.root") as shapes:
        for name, total, used in zip(job["samples"], (2000, 3000, 300), tested, strict=True):
            assert shapes[f"fisher/{name}"].values().sum() == pytest.approx(total)
            assert shapes[f"fisher/{name}"].variances().sum() == pytest.approx(total**2 / used)


@pytest.mark.parametrize("changed", ["signal", "background"])
@pytest.mark.parametrize("parameters", [[], ["m"]])
@pytest.mark.parametrize("kept", [slice(None, None, -1), np.arange(6000) != 5000])
def test_templates_refuse_events_that_changed_sides(tmp_path, changed, parameters, kept):
    samples = {"signal": gaussians(6000, 1, 1), "background": gaussians(6000, 0, 2)}
    for columns in samples.values():
        del columns["event"]
    samples["signal"]["m"] = np.arange(6000) % 3 * 0.1
    job = two_class_job(tmp_path, *samples.values(), {"fisher": None}, parameters=parameters)
    mvatool.train(job, report=False)
    templates(job, tmp_path / "unchanged.root")
    write_tree(tmp_path / f"{changed}.root", {n: v[kept] for n, v in samples[changed].items()})
    with pytest.raises(UserError, match="their order changed"):
        templates(job, tmp_path / "shapes.root")


def test_a_negative_sample_subtracts_from_its_class(tmp_path):
    parts = gaussians(6000, 0, 2), gaussians(2000, 1, 3)
    mixed = {name: np.append(parts[0][name], parts[1][name]) for name in parts[0]}
    job = two_class_job(tmp_path, gaussians(4000, 1, 1), mixed, {"fisher": None})
    leak = write_tree(tmp_path / "leak.root", gaussians(4000, 1, 4))
    job["samples"]["leak"] = {"class": "background", "files": leak, "scale": -0.5}
    mvatool.train(job, report=False)
    fresh = gaussians(1000, 1, 5)
    score = mvatool.load(tmp_path / "results/weights/fisher.weights.npz").predict(fresh)["fisher"]
    assert np.abs(score - exact_d(fresh)).mean() < 0.04


def test_sum_weights_counts_files_without_events_and_max_events_keeps_the_yield(tmp_path):
    job = two_class_job(tmp_path, gaussians(9, 1, 1), gaussians(500, 0, 2), {"fisher": None})
    parts = [gaussians(count, 1, 5 + k) for k, count in enumerate((800, 0, 800))]
    for k, part in enumerate(parts):
        with uproot.recreate(tmp_path / f"part{k}.root") as file:
            file.mktree("events", part | {"part": np.full(len(part["a"]), k)})
            file["counts"] = np.array([1000.0, 7.0]), np.arange(3.0)
    job["samples"]["signal"] = {
        "files": str(tmp_path / "part*.root"),
        "cut": "c > 0",
        "xsec": 6,
        "sum_weights": "counts[1]",
        "max_events": 200,
    }
    summary = mvatool.train(job | {"lumi": 50, "spectators": ["event"]}, plots=False)
    expected = 50 * 6 / 3000 * sum(part["w"][part["c"] > 0].sum() for part in parts)
    assert summary["samples"]["signal"]["yield"] == pytest.approx(expected)
    assert summary["samples"]["signal"]["events"] == 200
    trained = read_tree(tmp_path / "results/scores.root", "TrainTree")
    assert (
        0.35 < np.isin(trained["event"][trained["classID"] == 0], parts[2]["event"]).mean() < 0.65
    )
    job["samples"]["signal"]["sum_weights"] = "Runs/genEventSumw"
    with pytest.raises(UserError, match=r"part0\.root"):
        mvatool.train(job | {"lumi": 50})


def test_train_weight_changes_the_training_but_not_the_yield(tmp_path):
    job = two_class_job(tmp_path, gaussians(800, 1, 1), gaussians(800, 0, 2), {"fisher": None})
    other = {"class": "background", "files": write_tree(tmp_path / "o.root", gaussians(800, 2, 3))}
    outcomes = []
    for keys in ({"train_weight": 0.125}, {"scale": 0.125}):
        job["samples"]["other"] = other | keys
        total = mvatool.train(job, plots=False)["samples"]["other"]["yield"]
        outcomes.append((total, read_tree(tmp_path / "results/scores.root", "TestTree")["fisher"]))
    assert outcomes[0][0] == pytest.approx(8 * outcomes[1][0])
    np.testing.assert_allclose(outcomes[0][1], outcomes[1][1], atol=1e-9)


def test_an_events_objects_stay_on_one_side(tmp_path):
    settings = ["spectators=[event]", "methods.bdt.trees=20"]
    mvatool.train(
        REPOSITORY / "configs/jet_tagger.yaml", output=tmp_path, settings=settings, plots=False
    )
    trained, tested = (read_tree(tmp_path / "scores.root", n) for n in ("TrainTree", "TestTree"))
    assert not set(trained["event"]) & set(tested["event"])
    with uproot.open(SAMPLE_DATA / "ttbar.root") as file:
        jets = file["Events/nJet"].array(library="np")
    assert len(trained["event"]) + len(tested["event"]) == jets.sum()


def test_a_parameterised_classifier_learns_each_point(tmp_path):
    job = two_class_job(tmp_path, gaussians(9, 1, 1), gaussians(9000, 0, 2), {"bdt": None})
    del job["samples"]["signal"]
    for shift, count, scale in ((-1, 2000, 100), (1, 5000, 0.001)):
        path = write_tree(tmp_path / f"{shift}.root", gaussians(count, shift, 5 + shift))
        job["samples"][f"m{shift}"] = {
            "class": "signal",
            "files": path,
            "scale": scale,
            "define": {"m": str(shift)},
        }
    between = write_tree(tmp_path / "between.root", gaussians(700, 0.7, 8))
    job["samples"]["between"] = {"class": "signal", "role": "evaluate", "files": between}
    job["samples"]["between"] |= {"define": {"m": "0.7"}, "weight": "1"}
    job["parameters"] = ["m"]
    mvatool.train(job, plots=False)
    model, fresh = mvatool.load(tmp_path / "results/weights/bdt.weights.npz"), gaussians(2000, 0, 9)
    for shift in (-1, 1):
        exact = 1 / (1 + np.exp(0.9 - shift * (1.2 * fresh["a"] + 0.6 * fresh["b"])))
        score = model.predict(fresh | {"m": np.full(2000, shift)})["bdt"]
        assert np.sqrt(np.mean((score - exact) ** 2)) < 0.06

    templates(job, tmp_path / "shapes.root")
    with uproot.open(tmp_path / "shapes.root") as shapes:
        assert set(shapes["bdt_m1"].keys(cycle=False)) == {"background", "m1"}
        assert shapes["bdt_m0.7/between"].values().sum() == 700
        assert shapes["bdt_m-1/background"].values().sum() == pytest.approx(9000, rel=0.02)


def test_variables_that_use_a_parameter_are_computed_again_at_each_point(tmp_path):
    signal = gaussians(3000, 1, 1) | {"m": np.arange(3000) % 2 * 2.0}
    signal["a"] += signal["m"]
    keys = {"parameters": ["m"], "variables": ["near := abs(a - m - 1.2)", "b"]}
    keys |= {"spectators": ["a"]}
    job = two_class_job(tmp_path, signal, gaussians(3000, 0, 2), {"fisher": None}, **keys)
    points = mvatool.train(job, plots=False)["methods"]["fisher"]["parameter_points"]
    model = mvatool.load(tmp_path / "results/weights/fisher.weights.npz")
    tested = read_tree(tmp_path / "results/scores.root", "TestTree")
    for m, point in zip((0, 2), points, strict=True):
        rows = (tested["classID"] == 1) | (tested["m"] == m)
        score = model.predict(tested | {"m": np.full(len(rows), m)})["fisher"]
        expected = signed_auc(score[rows], tested["classID"][rows], tested["weight"][rows])
        assert point["auc_test"] == pytest.approx(expected, abs=1e-6)


def test_events_without_a_target_are_dropped_and_counted(tmp_path):
    columns = gaussians(500, 0, 1)
    columns["y"] = np.where(np.arange(500) < 40, -999, 3 * columns["a"])
    job = two_class_job(tmp_path, columns, columns, {"polynomial": None}, task="regression")
    job |= {
        "target": ["y", "z := b * c"],
        "missing": -999,
        "samples": {"all": job["samples"]["signal"]},
    }
    summary = mvatool.train(job, plots=False)
    assert summary["samples"]["all"]["events"] == 460
    assert "40 rows" in str(summary)
    outputs = mvatool.load(tmp_path / "results/weights/polynomial.weights.npz").predict(columns)
    np.testing.assert_allclose(outputs["polynomial_y"], 3 * columns["a"], atol=1e-5)
    np.testing.assert_allclose(outputs["polynomial_z"], columns["b"] * columns["c"], atol=1e-5)
