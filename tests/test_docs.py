"""The manual's examples run, its links lead somewhere, and its reference pages are current.

A page's `sh` and `python` blocks run in order, in a folder like a fresh clone with the quickstart
trained. A `yaml` block with `samples:` is a job: it is saved as job.yaml and trained.
"""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit

import mvatool
from docs import generate
from mvatool.compose import registry
from mvatool.events import Events
from tests.toys import REPOSITORY, exact_d, fit, gaussians

PAGES = sorted(str(p.relative_to(REPOSITORY)) for p in (REPOSITORY / "docs").rglob("*.md"))
PAGES += ["README.md", "CHANGELOG.md"]
# Installing and testing are what .ci/run does.
SETUP = re.compile(r"^(pip|make (demo|test|bench)|git) ?.*$", re.MULTILINE)


def blocks(page):
    text = (REPOSITORY / page).read_text()
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in ("configs", "sample_data", "tests/model/released"):
        shutil.copytree(REPOSITORY / name, folder / name)
    mvatool.train(folder / "configs/quickstart.yaml", output=folder / "results/quickstart")
    return folder


@pytest.mark.full
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, clone, tmp_path):
    shutil.copytree(clone, tmp_path, dirs_exist_ok=True)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for language, code in blocks(page):
        command = [sys.executable, "-c", code]
        if language == "sh":
            command = ["bash", "-ec", SETUP.sub("", code)]
        elif language == "yaml":
            if not re.search("^samples:", code, re.MULTILINE):
                continue
            (tmp_path / "job.yaml").write_text(code)
            command = [sys.executable, "-m", "mvatool", "train", "job.yaml", "--no-plots"]
        environment = os.environ | {"PATH": path, "PYTHONPATH": str(REPOSITORY)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, code + done.stderr


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    here = REPOSITORY / page
    text = re.sub(r"```.*?```|`[^`\n]*`", "", here.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = here.parent / file if file else here
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", generate.FILES)
def test_the_generated_files_are_current(name):
    assert (REPOSITORY / name).read_text() == generate.FILES[name](), "run `make docs`"


def test_the_design_pages_new_method_works(monkeypatch):
    module = type(sys)("mvatool.methods.centroid")
    exec(blocks("docs/design.md")[0][1], module.__dict__)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(registry.MODULES, "centroid", "methods.centroid")
    signal, background = gaussians(3000, 1, 1), gaussians(3000, 0, 2)
    x = np.hstack([[columns[name] for name in "abc"] for columns in (signal, background)])
    log_odds = fit("centroid", Events.of(x, np.repeat([0, 1], 3000))).predictor.predict(x)[0]
    assert np.abs(expit(log_odds) - exact_d(dict(zip("abc", x, strict=True)))).mean() < 0.03
