import os
import subprocess
import sys

import pytest

import mvatool
from tests.toys import REPOSITORY, gaussians, two_class_job, write_tree


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A `train` output folder with `fisher` and `bdt`, beside signal.root and background.root."""
    folder = tmp_path_factory.mktemp("trained")
    methods = {"fisher": None, "bdt": {"trees": 30, "depth": 3}}
    job = two_class_job(folder, gaussians(3000, 1, 1), gaussians(3000, 0, 2), methods, missing=-999)
    mvatool.train(job, plots=False)
    return folder / "results"


@pytest.fixture(scope="session")
def bdt(results):
    return results / "weights" / "bdt.weights.npz"


@pytest.fixture(scope="session")
def fisher(results):
    return results / "weights" / "fisher.weights.npz"


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def inputs(tmp_path):
    """The columns of five files in/0.root to in/4.root, by name. One of them is empty."""
    (tmp_path / "in").mkdir()
    files = {
        f"in/{k}.root": gaussians(n, k % 2, 10 + k) for k, n in enumerate((300, 0, 1, 2000, 50))
    }
    for name, columns in files.items():
        write_tree(tmp_path / name, columns)
    return files


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A file of several chunks, large enough to be split between workers."""
    path = tmp_path_factory.mktemp("large") / "large.root"
    return write_tree(path, gaussians(400_000, 1, 20))


@pytest.fixture
def start(tmp_path):
    """Start the real program in `tmp_path` without waiting for it."""
    started = []

    def run(*arguments, env=None, **options):
        command = [sys.executable, "-m", "mvatool", *map(str, arguments)]
        environment = (os.environ if env is None else env) | {"PYTHONPATH": str(REPOSITORY)}
        started.append(
            subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)
        )
        return started[-1]

    yield run
    for process in started:
        with process:
            process.kill()
