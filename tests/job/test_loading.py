import json
from pathlib import Path

import pytest
import yaml

from mvatool.errors import UserError
from mvatool.job import editor
from mvatool.job.loading import load_job
from tests.job.texts import JOB, SHORT_FORMS
from tests.toys import REPOSITORY


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, *settings):
        Path("job.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_job("job.yaml", settings)

    return load


def refusal(load, *arguments):
    with pytest.raises(UserError) as caught:
        load(*arguments)
    return str(caught.value)


def test_the_schema_decides_the_types(load):
    job = load(JOB + "lumi: 1e-3\nseed: 010\ncut: no\nweight: 1e3\nreport: {unblind: off}\n")
    assert (job.lumi, job.seed, job.cut, job.weight) == (0.001, 10, "no", "1e3")
    assert job.report.unblind is False
    assert load(JOB + "seed: 1.5e3").seed == 1500


def test_short_forms_anchors_and_merges(load):
    merged = load(SHORT_FORMS).samples["m2.5"]
    assert (merged.files, merged.scale, merged.class_) == (("a.root", "b.root"), 0.5, "background")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(load, encoding):
    assert load(JOB.replace("\n", "\r\n").encode(encoding)) == load(JOB)


def test_a_mapping_may_hold_paths():
    content = yaml.safe_load(JOB) | {"output": Path("out")}
    assert load_job(content).output == "out"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cut: ! (x>1)", 'in quotes: "! (x>1)"'),
        ("cut: !(x>1)", 'in quotes: "!(x>1)"'),
        ("cut: !pass && x>1  # note", 'in quotes: "!pass && x>1"'),
        ("cut: &x", 'in quotes: "&x"'),
        ("cut: a ? 1 : 2", 'in quotes: "a ? 1 : 2"'),
        ("output: *.root", 'in quotes: "*.root"'),
        ("output: {dir}/x", 'in quotes: "{dir}/x"'),
        ("spectators: [max(a,b), c]", 'in quotes: "max(a, b)"'),
        ("define: {h: max(a,b,c)}", 'in quotes: "max(a, b, c)"'),
        ("spectators: [c, x[0]]", 'in quotes: "x[0]"'),
        ("spectators: [a", "brackets and quotes are closed"),
        ('spectators: [{name: a, label: "$\\eta$"}]', "single quotes"),
        ('spectators: [{name: a, label: "$\\tau$"}]', "single quotes"),
        ('spectators: [{name: a, label: "$\\phi$"}]', "single quotes"),
        ("seed: !!python/object/apply:os.getpid []", "no YAML tags"),
        ("variables: [c]", "'variables' appears twice, first on line 4"),
        ("\tcut: a", "no tabs"),
        ("cut a>1", "ends in a colon"),
        ("split: {test:0.3}", "write `test: 0.3`"),
        ("split: {test: 0,3}", "a comma ends the value"),
        ("lumi: 1,5", "lumi: expected a number, but got '1,5'. Write a number with a decimal"),
        ("seed: 1.5", "seed: expected a whole number, but got '1.5'"),
        ("seed: -1", "greater than or equal to 0, but got '-1'"),
        ("task: regresion", "Did you mean 'regression'?"),
        ("wieght:", "wieght: unknown key. Did you mean 'weight'?"),
        ("split: {test: [1]}", "split.test: expected a number or text, but got [1]"),
        ("split: {test: a &&}", "split.test: syntax error at column 5"),
        ("spectators: [a, {nam: b}]", "spectators.1.nam: unknown key. Did you mean 'name'?"),
        ("objects: {Good: {cut: a}}", "objects.Good: `from` is missing"),
        ("    depht: 3", "methods.bdt.depht: unknown key. Did you mean 'depth'?"),
        ("  bdtt:", "methods.bdtt: unknown method type 'bdtt'. Did you mean 'bdt'?"),
    ],
)
def test_faults_have_a_line_and_a_remedy(load, line, message):
    found = refusal(load, f"{JOB}{line}\n")
    assert found.startswith("job.yaml, line 7: ")
    assert message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("# only a comment\n", "is empty"),
        ("- a\n", "no `key: value` lines"),
        (JOB.replace("variables: [a, b]\n", ""), "`variables` is missing"),
        (JOB + "spectators:\n  - a ? 1 : 2\n", 'in quotes: "a ? 1 : 2"'),
        (JOB + "---\n" + JOB, "holds one job"),
        (b"root\0\0\xf6\x01", "not text"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_whole_files_that_are_refused(load, text, message):
    assert message in refusal(load, text)


def test_settings(load):
    settings = ["methods.bdt.depth=4", "variables.0=max(a,b)", "variables[3]=c", "cut=!pass"]
    settings += ["samples.m2.5.scale=2", "split={test: 0.5}", "samples.signal.weight="]
    job = load(SHORT_FORMS, *settings, "samples.signal.files=*.root", "spectators.1=x")
    assert job.methods["bdt"].options.depth == 4
    assert [v.text for v in job.variables] == ["max(a,b)", "log(b)", "angle_*", "c"]
    assert (job.cut, job.split.test, len(job.spectators)) == ("!pass", 0.5, 2)
    samples = [(s.scale, s.weight, s.files[0]) for s in job.samples.values()]
    assert samples == [(0.5, None, "*.root"), (2, "1", "a.root")]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("methods.bdt.depth=x", "expected a whole number, but got 'x'"),
        ("methods.bdt.depht=2", "Did you mean 'depth'?"),
        ("samples.signl.scale=2", "has no 'signl' under `samples`, but has 'signal'"),
        ("variables.5=x", "the list has 2 items"),
        ("variables[1]=log(", "syntax error"),
        ("variables.0.label=x", "'a' is a single value"),
        ("cut", "write KEY=VALUE"),
    ],
)
def test_faulty_settings(load, setting, message):
    found = refusal(load, JOB, setting)
    assert found.startswith(f"--set {setting.partition('=')[0]}: ")
    assert message in found


@pytest.mark.full
def test_the_schema_agrees_with_the_program():
    import jsonschema

    schema = json.loads(editor.schema_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    shipped = [path.read_text() for path in (REPOSITORY / "configs").glob("*.yaml")]
    shipped += [f"{JOB}  old: {{type: import, file: a.xml}}", f"{JOB}    scan: {{depth: [2, 3]}}"]
    for text in [JOB, SHORT_FORMS, JOB.replace("\n  bdt:", " [bdt, qda]"), *shipped]:
        validator.validate(yaml.safe_load(text))
    faults = ["    depht: 3", "    depth: deep", "  x:", "  x: {type: qda, depth: 3}", "sed: 1"]
    for line in [*faults, "spectators: [{nam: a}]", "task: regresion"]:
        assert not validator.is_valid(yaml.safe_load(JOB + line)), line
