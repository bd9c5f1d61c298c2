"""The examples in the help run as they are written, and bash completes a command."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from mvatool.cli import COMMANDS, main
from tests.toys import REPOSITORY, SAMPLE_DATA

FILES = {"wjets_1": "wjets", "mc/a": "signal"} | {n: n for n in ("signal", "ttbar", "data")}


def examples(*command):
    text = CliRunner().invoke(main, [*command, "--help"]).output
    return re.findall(r"^ +(mvatool .*)", text, re.MULTILINE)


@pytest.fixture(scope="module")
def bash(tmp_path_factory):
    """Runs a script in which `mvatool` is this checkout's."""
    program = tmp_path_factory.mktemp("bin") / "mvatool"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m mvatool "$@"\n')
    program.chmod(0o755)
    path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(REPOSITORY)}
    return lambda script, folder: subprocess.check_output(
        ["bash", "-ec", script], cwd=folder, env=environment, text=True
    )


@pytest.fixture(scope="module")
def analysis(bash, tmp_path_factory):
    """A folder with the files that the examples name."""
    folder = tmp_path_factory.mktemp("analysis")
    (folder / "mc").mkdir()
    for name, original in FILES.items():
        shutil.copy(SAMPLE_DATA / f"{original}.root", folder / f"{name}.root")
    bash(f"{examples('init')[0]}; mvatool train job.yaml --no-plots", folder)
    return folder


@pytest.mark.full
@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_the_examples_in_the_help_run(command, bash, analysis, tmp_path):
    assert examples(*command)
    shutil.copytree(analysis, tmp_path, dirs_exist_ok=True)
    bash("\n".join(examples(*command)), tmp_path)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("t", "train templates"),
        ("apply --sh", "--shard"),
        ("export m --to c", "cpp"),
        ("methods k", "kde knn"),
        ("train job.yaml --cluster s", "slurm"),
        ("init s", "-o default"),  # which leaves it to bash to list the files
        ("inspect s", "-o default"),
    ],
)
def test_bash_completes(typed, offered, bash, tmp_path):
    script = f"""
        eval "$(_MVATOOL_COMPLETE=bash_source mvatool)"
        compopt() {{ COMPREPLY+=("$@"); }}
        COMP_WORDS=(mvatool {typed}) COMP_CWORD={len(typed.split())}
        _mvatool_completion mvatool
        echo "${{COMPREPLY[@]}}"
    """
    assert bash(script, tmp_path).strip() == offered
