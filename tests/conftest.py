"""Fixtures for all tests.

Tests marked `full`, and those that use `shared` or `root`, run only with MVATOOL_FULL_TESTS=1.
Then nothing is skipped: what is absent makes them fail.
"""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.toys import REPOSITORY


def pytest_collection_modifyitems(items):
    if os.environ.get("MVATOOL_FULL_TESTS") == "1":
        return
    for item in items:
        if item.get_closest_marker("full") or {"shared", "root"} & set(item.fixturenames):
            item.add_marker(pytest.mark.skip(reason="needs MVATOOL_FULL_TESTS=1"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, jobs and TMVA weight files beside the checkout."""
    folder = REPOSITORY.parent / "shared"
    assert folder.is_dir()
    return folder


@dataclass(frozen=True)
class Root:
    """Real ROOT, in the conda environment that MVATOOL_ROOT names."""

    prefix: Path

    def run(self, program, *arguments, cwd=None):
        path = f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {
            "PATH": path,
            "CONDA_PREFIX": str(self.prefix),
            "PYTHONPATH": "",
        }
        command = [self.prefix / "bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def python(self, script, *arguments, cwd=None):
        """The standard output of a PyROOT script."""
        return self.run("python", "-c", script, *arguments, cwd=cwd)


@pytest.fixture(scope="session")
def root():
    return Root(Path(os.environ["MVATOOL_ROOT"]))


@pytest.fixture
def cli(tmp_path):
    """Run the real program in `tmp_path`, and check its exit status."""

    def run(*arguments, status=0, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "mvatool", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(REPOSITORY)} | (env or {}),
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr or status == 1
        return done

    return run
