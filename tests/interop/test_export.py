"""Exported models, run by g++, ONNX Runtime and the real TMVA::Reader, against our own scores."""

import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import tmva
from mvatool.errors import UserError
from mvatool.formula import Scope, Variable
from mvatool.interop.export import tmva_bdt
from mvatool.interop.export.cpp import to_cpp
from mvatool.interop.export.tmva import STAND_IN, to_tmva
from mvatool.workflows.export import export
from mvatool.workflows.load import load
from tests.interop.exported import FOR_TMVA, NOT_FOR_TMVA, SENTINEL, forests, probes, scores, table
from tests.toys import write_tree

pytestmark = pytest.mark.full

ALL = FOR_TMVA + NOT_FOR_TMVA
STRICT = ["g++", "-std=c++11", "-Wall", "-Wextra", "-Werror", "-pedantic"]


def assert_close(found, expected):
    assert np.ptp(expected) > 0.05
    np.testing.assert_allclose(found, expected, rtol=2e-6, atol=1e-5)


def keys(model, columns):
    return np.array([columns[key] for key in model.fold_by], np.int64).reshape(
        -1, len(columns["a"])
    )


@pytest.fixture(scope="module")
def library(weight_files, tmp_path_factory):
    """All the headers in one program, which also shows that they do not clash."""
    import ctypes

    folder, lines = tmp_path_factory.mktemp("cpp"), []
    for name, path in weight_files.items():
        export(path, "cpp", folder / f"{name}.h")
        model = load(path)
        arguments = [f"x[{k}]" for k in range(len(model.variables))]
        arguments += [f"key[{k}]" for k in range(len(model.fold_by))]
        call = f"mva_{name}::score{'s' * (len(model.columns) > 1)}({', '.join(arguments)})"
        lines += [
            f'#include "{name}.h"',
            f'extern "C" void run_{name}(const float* x, const std::int64_t* key, double* y) {{',
            f"  (void)key; const auto s = {call}; std::memcpy(y, &s, sizeof s); }}",
        ]
    (folder / "all.cpp").write_text("\n".join(["#include <cstring>", *lines]))
    subprocess.run([*STRICT, "-shared", "-fPIC", "all.cpp", "-o", "all.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "all.so"))


@pytest.mark.parametrize("name", ALL)
def test_cpp(name, weight_files, library):
    model = load(weight_files[name])
    columns = probes(model)
    expected = scores(model, columns).T
    found = np.zeros(expected.shape)
    for row in zip(
        table(model, columns).T.copy(), keys(model, columns).T.copy(), found, strict=True
    ):
        getattr(library, f"run_{name}")(*(part.ctypes for part in row))
    assert_close(found, expected)


@pytest.mark.parametrize("name", ALL)
def test_onnx(name, weight_files, tmp_path):
    import onnxruntime

    model = load(weight_files[name])
    columns = probes(model)
    export(weight_files[name], "onnx", tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    inputs = {"variables": table(model, columns).T, "keys": keys(model, columns).T}
    (found,) = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
    assert_close(found.T, scores(model, columns))
    assert json.loads(session.get_modelmeta().custom_metadata_map["scores"]) == model.columns


def marked(model, columns, xml):
    """The table with missing values as the file's advice asks, and the events that it covers."""
    x = table(model, columns)
    for marker, names in re.findall(r'Pass (\S+) for a missing value of: ([^"]*)', xml):
        for row, variable in zip(x, model.variables, strict=True):
            if variable.name in names.split(", "):
                assert float(marker) == (model.definitions.missing or STAND_IN)
                row[~np.isfinite(row)] = marker
    return x, np.isfinite(x).all(axis=0)


@pytest.fixture(scope="module")
def read_by_tmva(root, weight_files, tmp_path_factory):
    folder, questions, expected = tmp_path_factory.mktemp("xml"), [], []
    for name in FOR_TMVA:
        model, xml = load(weight_files[name]), folder / f"{name}.weights.xml"
        export(weight_files[name], "tmva", xml)
        columns = probes(model)
        x, covered = marked(model, columns, xml.read_text())
        assert name == "mixed" or np.isnan(columns["b"][covered]).any()
        if model.fold_by:
            x = np.vstack([x, model.folds(Scope(columns, range(x.shape[1]), model.definitions))])
        questions.append((xml, x[:, covered]))
        as_bdt = model.task == "classification" and re.search('"BDT(::|")', xml.read_text())
        ours = scores(model, columns)[:, covered]
        expected.append(2 * ours - 1 if as_bdt else ours)
    return dict(zip(FOR_TMVA, zip(tmva.read(*questions), expected, strict=True), strict=True))


@pytest.mark.parametrize("name", FOR_TMVA)
def test_tmva(name, read_by_tmva):
    assert_close(*read_by_tmva[name])


def test_deep_trees_read_a_variable_twice_instead(root, weight_files, tmp_path, monkeypatch):
    monkeypatch.setattr(tmva_bdt, "MOST_EXTRA_NODES", 10)
    model, xml = load(weight_files["forest"]), tmp_path / "deep.xml"
    (forest,) = forests(model.members)
    first = forest.root[0]
    forest.variable[first], forest.threshold[first], forest.missing_right[first] = 0, np.inf, True
    xml.write_text(to_tmva(model, xml)[xml])
    columns = probes(model)
    script = """if True:
        import json, sys, ROOT
        file = ROOT.TFile.Open(sys.argv[1])
        tree = file.Get("events")
        formulas = [ROOT.TTreeFormula("f", text, tree) for text in sys.argv[2:]]
        print(json.dumps([[f.EvalInstance() for f in formulas] for _ in tree]))
    """
    expressions = [variable.expr for variable in load(xml).variables]
    assert len(expressions) == 8
    x = json.loads(root.python(script, write_tree(tmp_path / "e.root", columns), *expressions))
    assert_close(tmva.read((xml, np.transpose(x)))[0], 2 * scores(model, columns) - 1)


@pytest.mark.parametrize("name", NOT_FOR_TMVA)
def test_tmva_refuses_what_it_cannot_hold_and_says_what_to_do(name, weight_files, tmp_path):
    with pytest.raises(UserError, match="--to cpp") as refusal:
        export(weight_files[name], "tmva", tmp_path / "m.xml")
    assert name != "mlp" or "prepare: none" in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_the_manifest_lists_a_file_for_each_fold(weight_files, tmp_path):
    export(weight_files["folded"], "tmva", tmp_path / "m.weights.xml")
    manifest, model = (
        json.loads((tmp_path / "m.manifest.json").read_text()),
        load(weight_files["folded"]),
    )
    assert manifest["by"] == ["event"]
    columns = probes(model)
    complete = np.isfinite(table(model, columns)).all(axis=0)
    for fold, name in enumerate(manifest["files"]):
        rows = complete & (columns["event"] % 3 == fold)
        found = scores(load(tmp_path / name), columns)
        assert_close(found[:, rows], 2 * scores(model, columns)[:, rows] - 1)


def test_rdataframe_defines_a_column_with_the_header(root, weight_files, tmp_path):
    model = load(weight_files["folded"])
    columns = probes(model)
    export(weight_files["folded"], "cpp", tmp_path / "folded.h")
    script = """if True:
        import ROOT
        ROOT.gInterpreter.Declare('#include "folded.h"')
        frame = ROOT.RDataFrame("events", "e.root")
        frame = frame.Define("s", "mva_folded::score(a, b, c, d, event)")
        print(frame.AsNumpy(["s"])["s"].tolist())
    """
    write_tree(tmp_path / "e.root", columns)
    assert_close(json.loads(root.python(script, cwd=tmp_path)), scores(model, columns)[0])


def test_names_stay_text(weight_files, tmp_path):
    evil = 'x"); }\n#error injected\n*/ ??/\n\\ <a b="&amp;"> é\\'
    model = load(weight_files["bdt"])
    variables = (Variable(evil, f"`{evil}`"), Variable("int", "class"), *model.variables[2:])
    model = replace(model, name=evil, variables=variables)
    (tmp_path / "m.h").write_text(header := to_cpp(model))
    space = re.search(r"^namespace (\w+)", header, re.MULTILINE)[1]
    program = f'#include <cstdio>\n#include "m.h"\nint main() {{ std::puts({space}::outputs[0]); }}'
    (tmp_path / "m.cpp").write_text(program)
    subprocess.run([*STRICT, "m.cpp", "-o", "m"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "m").decode() == evil + "\n"

    ((path, xml),) = to_tmva(model, tmp_path / "m.xml").items()
    path.write_text(xml)
    assert '<a b="&amp;">' in load(path).variables[0].name


def test_the_command_keeps_what_exists(cli, weight_files, tmp_path):
    results = weight_files["bdt"].parent.parent
    assert "--method" in cli("export", results, "--to", "cpp", "-o", "m.h", status=2).stderr
    command = ["export", results, "--method", "bdt", "--to", "tmva", "-o"]
    assert ".xml" in cli(*command, "m.weights", status=2).stderr
    assert f"Pass {SENTINEL} for a missing value" in cli(*command, "m.xml").stderr
    assert "--force" in cli(*command, "m.xml", status=2).stderr
    again = ["export", "m.xml", "--to", "cpp", "--force", "-o"]
    assert "would overwrite" in cli(*again, "m.xml", status=2).stderr
    cli(*again, "m.h")
    assert {path.name for path in tmp_path.iterdir()} == {"m.xml", "m.h"}
