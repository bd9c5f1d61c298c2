"""The main job, its refusals, and reusing what has not changed."""

import json

import numpy as np
import pytest
import uproot
import yaml
from sklearn.metrics import roc_auc_score

import mvatool
from mvatool import UserError
from sample_data import generate
from tests.toys import REPOSITORY, SAMPLE_DATA, gaussians, read_tree, two_class_job, write_tree


@pytest.fixture
def job(tmp_path):
    return two_class_job(tmp_path, gaussians(600, 1, 1), gaussians(600, 0, 2), {"fisher": None})


def saved(job, folder):
    (folder / "job.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
    return folder / "job.yaml"


def sides(folder, column):
    trees = (read_tree(folder / "results/scores.root", name) for name in ("TrainTree", "TestTree"))
    return [set(tree[column].tolist()) for tree in trees]


def test_the_quickstart_comes_close_to_the_bayes_limit(cli, tmp_path):
    done = cli("train", REPOSITORY / "configs/quickstart.yaml")
    results = tmp_path / "results/quickstart"
    summary = json.loads((results / "summary.json").read_text())
    assert all(name in done.stdout for name in summary["methods"])
    assert all((results / f"plots/overtraining_{name}.png").exists() for name in summary["methods"])

    rng = np.random.default_rng(1)
    counts = {"signal": 10_000, "ttbar": 4000, "wjets": 6000}
    parts = {name: generate.PROCESSES[name].generate(count, rng) for name, count in counts.items()}
    for name, events in parts.items():
        generate.write_root(tmp_path / f"{name}.root", events)
    cli("apply", results, *(f"{name}.root" for name in parts), "--tree", "Events", "-o", "s.root")
    score = read_tree(tmp_path / "s.root")["bdt"]
    exact = np.concatenate([generate.exact_discriminant(events) for events in parts.values()])
    is_signal = np.arange(len(exact)) < counts["signal"]
    assert 0 < roc_auc_score(is_signal, exact) - roc_auc_score(is_signal, score) < 0.015
    assert np.sqrt(np.mean((score - exact) ** 2)) < 0.08


def test_the_sample_data_are_what_the_generator_makes(tmp_path):
    generate.main(tmp_path)
    assert sum(path.stat().st_size for path in SAMPLE_DATA.glob("*.*")) < 3e6
    for made in tmp_path.glob("*.root"):
        with uproot.open(made) as new, uproot.open(SAMPLE_DATA / made.name) as old:
            for branch in ("event", "met", "nJet"):
                arrays = (file["Events"][branch].array(library="np") for file in (new, old))
                np.testing.assert_allclose(*arrays, rtol=1e-3)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("varaibles=[a]", ["varaibles", "'variables'"]),
        ("methods.fisher.type=fischer", ["fischer", "'fisher'"]),
        ("samples.signal.files=signall.root", ["signall.root", "signal.root"]),
        ("samples.signal.tree=event", ["'event'", "'events'"]),
        ("variables=[a, evnt]", ["evnt", "'event'"]),
        ("samples.signal.cut=a > 100", ["no signal event", "a > 100"]),
        ("weight=w * TMath::Log(a)", ["weight", "entry"]),
        ("weight=-w", ["positive sum"]),
        ("split.test=a < 100", ["no signal event in the training sample"]),
        ("split={folds: 2, by: 2 * event}", ["lopsided", "600, 0"]),
        ("split={folds: 2, by: LocalEntry$ + 1}", ["cannot follow Entry$", "measured values"]),
        ("samples.signal.files=[signal.root, sig*.root]", ["listed 2 times"]),
        ("samples.background.files=signal.root", ["both read", "signal.root"]),
        ("methods.fisher={type: bdt, scan: {flat: [{in: a}]}}", ["scan.flat"]),
        ("task=density", ["'fisher' cannot do density", "mlp"]),
        ("variations.up.replace={d: 2 * d}", ["'up' replaces 'd'"]),
    ],
)
def test_a_fault_gets_one_message_and_leaves_nothing(job, tmp_path, setting, expected):
    with pytest.raises(UserError) as refusal:
        mvatool.train(saved(job, tmp_path), settings=[setting])
    assert all(text in str(refusal.value) for text in expected), refusal.value
    assert not (tmp_path / "results").exists()


def test_a_variable_means_the_same_in_every_sample(job):
    job["samples"]["signal"]["define"] = {"v": "a + 2"}
    with pytest.raises(UserError, match="defines 'v' anew"):
        mvatool.train(job | {"define": {"v": "a"}, "variables": ["v"]})


def test_a_fault_exits_with_status_2(job, tmp_path, cli):
    done = cli("train", saved(job | {"variables": ["aa"]}, tmp_path), status=2)
    assert done.stderr.count("Error") == 1
    assert not done.stdout


@pytest.mark.parametrize("candidates", [3, 100])
def test_an_events_candidates_stay_on_one_side(tmp_path, candidates):
    samples = [gaussians(900, signal, signal) for signal in (1, 0)]
    for columns in samples:
        columns["event"] = np.repeat(columns["event"][::candidates], candidates)
    job = two_class_job(tmp_path, *samples, {"fisher": None}, spectators=["event"])
    summary = mvatool.train(job, plots=False)
    trained, tested = sides(tmp_path, "event")
    assert len(trained) + len(tested) == len(trained | tested) == 1800 // candidates
    assert "'event'" in json.dumps(summary)
    with pytest.raises(UserError, match="both sides"):
        mvatool.train(job | {"split": {"test": "Entry$ % 2 == 1"}})


def test_a_row_that_serves_several_samples_stays_on_one_side(job, tmp_path):
    columns = gaussians(1000, 0, 3)
    del columns["event"]
    columns["sw"] = np.tanh(columns["a"]) + 0.5
    path = write_tree(tmp_path / "data.root", columns)
    job["samples"] = {
        "signal": {"files": path, "weight": "sw"},
        "background": {"files": path, "weight": "1 - sw"},
        "also": {"class": "background", "files": path, "role": "evaluate"},
    }
    mvatool.train(job | {"spectators": ["row := Entry$"]}, plots=False)
    trained, tested = sides(tmp_path, "row")
    assert len(trained) + len(tested) == len(trained | tested) == 1000


def test_suspicious_variables_and_samples_are_reported(job, tmp_path, caplog):
    heavy = gaussians(200, 0, 5)
    heavy["w"][:2] = 1e4
    job["samples"]["qcd"] = {"class": "background", "files": write_tree(tmp_path / "q.root", heavy)}
    for name, sample in job["samples"].items():
        sample["define"] = {"truth": str(int(name == "signal"))}
    job["variables"] += ["truth", "same := a", "zero := 0 * a", "w", "rare := TMath::Sqrt(a - 2.5)"]
    mvatool.train(job, plots=False)
    for expected in ("'truth' separates", "'same' is a duplicate of 'a'", "'zero' is constant"):
        assert expected in caplog.text
    assert "'w' is part of the weight" in caplog.text
    assert "'rare' is missing" in caplog.text
    assert "'qcd' has 2.0 effective" in caplog.text
    assert "'b'" not in caplog.text


def test_a_skipped_file_leaves_the_sum_of_weights_too(job, tmp_path):
    good = tmp_path / "part1.root"
    with uproot.recreate(good) as file:
        file.mktree("events", gaussians(500, 1, 4))
        file.mktree("Runs", {"sumw": np.array([250.0])})
    (tmp_path / "part0.root").write_bytes(good.read_bytes()[:4000])
    job["lumi"] = 10
    job["samples"]["signal"] = {
        "files": str(tmp_path / "part*.root"),
        "tree": "events",
        "weight": "1",
        "xsec": 3,
        "sum_weights": "Runs/sumw",
    }
    with pytest.raises(UserError, match=r"part0\.root"):
        mvatool.train(job, plots=False)
    summary = mvatool.train(job, plots=False, skip_bad_files=True)
    assert summary["samples"]["signal"]["yield"] == pytest.approx(60)
    assert "part0.root" in json.dumps(summary)


def test_only_what_changed_is_trained_again(job, tmp_path):
    def trained(**keywords):
        methods = mvatool.train(job, plots=False, **keywords)["methods"]
        return [name for name in methods if methods[name]["train_seconds"]]

    assert trained() == ["fisher"]
    path = tmp_path / "results/weights/fisher.weights.npz"
    before = path.stat()
    job["methods"]["qda"] = None
    write_tree(tmp_path / "signal.root", gaussians(600, 1, 1))
    assert trained() == ["qda"]
    assert path.stat().st_ino == before.st_ino
    assert path.stat().st_mtime_ns > before.st_mtime_ns
    assert trained(settings=["methods.qda.shrinkage=0.1"]) == ["qda"]
    assert trained(retrain=True, methods=["fisher"]) == ["fisher"]
    assert trained(settings=["samples.signal.cut=c < 2"]) == ["fisher", "qda"]
    path.write_bytes(b"damaged")
    assert trained(settings=["samples.signal.cut=c < 2"]) == ["fisher"]


def test_methods_trained_one_by_one_give_the_same_files(job, tmp_path):
    job["methods"] = {"qda": None, "bdt": {"trees": 20}}
    together = mvatool.train(job, output=tmp_path / "together", plots=False)["methods"]
    for name in job["methods"]:
        mvatool.train(job, methods=[name], report=False)
    written = sorted(path.name for path in (tmp_path / "results").rglob("*.*"))
    assert written == ["bdt.weights.npz", "qda.weights.npz"]
    for name, method in mvatool.train(job, plots=False)["methods"].items():
        assert (method["sha256"], method["train_seconds"]) == (together[name]["sha256"], None)


def test_a_dry_run_checks_every_file_and_writes_nothing(job, tmp_path, cli):
    assert "fisher.weights.npz" in cli("train", saved(job, tmp_path), "--dry-run").stdout
    other = write_tree(tmp_path / "other.root", {"a": np.zeros(3), "w": np.ones(3)})
    job["samples"]["signal"]["files"] = [job["samples"]["signal"]["files"], other]
    with pytest.raises(UserError, match=r"other\.root.*'b'"):
        mvatool.train(job, dry_run=True)
    assert not (tmp_path / "results").exists()


@pytest.mark.full
def test_a_cluster_gives_the_same_weight_files(job, tmp_path, cli):
    job["methods"]["bdt"] = {"trees": 20, "scan": {"depth": [2, 3]}}
    saved(job | {"split": {"folds": 2, "by": "event"}}, tmp_path)
    cli("train", "job.yaml", "--output", "one", "--no-report")
    cli(
        "train", "job.yaml", "--output", "many", "--no-report", "--cluster", "local", "--workers", 2
    )
    for name in job["methods"]:
        files = (tmp_path / each / f"weights/{name}.weights.npz" for each in ("one", "many"))
        assert len({path.read_bytes() for path in files}) == 1
