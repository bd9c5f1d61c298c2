import numpy as np
import pytest

import mvatool
from mvatool.errors import UserError
from mvatool.ntuple import open_writer
from mvatool.workflows.inspecting import describe
from tests.toys import REPOSITORY

SIGNAL = str(REPOSITORY / "sample_data/signal.root")


def rows(lines):
    return {line.split()[0]: line.split()[1:] for line in lines if line.startswith("  ")}


def test_types_ranges_and_gaps(cli, tmp_path):
    (tmp_path / "a.csv").write_text(
        f"event,x,kind,\x1b[2J\n{2**63 + 1},1.5,s,1\n7,,s,1\n8,-0.5,b,1\n"
    )
    shown = cli("inspect", "a.csv").stdout
    assert shown.startswith("a.csv: 3 entries, 4 branches\n")
    table = rows(shown.splitlines())
    assert table["event"][:3] == ["uint64", "7", str(2**63 + 1)]
    assert table["x"] == ["float64", "-0.5", "1.5", "0.5", "1"]
    assert table["kind"] == ["text", "'s'", "(2),", "'b'", "(1)"]
    assert "\\x1b[2J" in table


def test_trees_and_patterns():
    assert {"Jet_pt", "genEventSumw"} <= rows(describe(SIGNAL)).keys()
    lines = list(describe(SIGNAL, patterns=["Jet_p*"], entries=10))
    assert list(rows(lines)) == ["branch", "Jet_pt", "Jet_phi"]
    assert rows(lines)["Jet_pt"][0] == "float[nJet]"
    assert "the first 10 entries" in lines[1]
    with pytest.raises(UserError, match="Did you mean 'Jet_pt'"):
        list(describe(SIGNAL, patterns=["jet_pt"]))


def test_an_output_shows_what_made_it(tmp_path):
    with open_writer(tmp_path / "out.root", {"model": "bdt.weights.npz"}) as writer:
        writer.write({"bdt": np.zeros(2)})
    assert "  model: bdt.weights.npz" in describe(str(tmp_path / "out.root"))


def test_a_model_and_its_folder(tmp_path):
    job = {
        "samples": {
            "signal": {"files": SIGNAL, "tree": "Events"},
            "background": {"files": SIGNAL.replace("signal.root", "wjets.root"), "tree": "Events"},
        },
        "variables": ["met", "pt1 := Jet_pt[0]"],
        "split": {"folds": 2, "by": ["run", "event"]},
        "methods": {"small": {"type": "tree", "depth": 2}},
    }
    mvatool.train(job, output=tmp_path, plots=False)
    lines = list(describe(str(tmp_path)))
    assert lines == list(describe(str(tmp_path / "weights/small.weights.npz")))
    assert lines[:3] == ["small: classification", "Outputs: small", "Folds: 2, by run, event"]
    assert {"  pt1  := Jet_pt[0]", "  depth: 2", "  inputs: [signal.root, wjets.root]"} <= {*lines}
    listing = mvatool.load(tmp_path / "weights/small.weights.npz").members[1].findings.listing
    assert lines[-1].strip() == listing.splitlines()[-1].strip()


def test_the_public_files(shared):
    for path in (shared / "data/uproot-samples").iterdir():
        assert len(rows(describe(str(path)))) > 3
    model = min((shared / "tmva-weights").rglob("*.xml*"))
    assert "Inputs" in describe(str(model))
