"""`apply` as a process: its command line, signals, a full disk and the cache of compiled loops."""

import os
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import mvatool
from mvatool.workflows.apply import apply
from tests.toys import read_tree


def imported_by(cli, *arguments):
    lines = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_apply_imports_neither_plotting_nor_validation_nor_training(cli, results, inputs):
    imported = imported_by(cli, "apply", results, "in/0.root", "-o", "out.root")
    assert "mvatool.model.scorer" in imported
    training = {f"mvatool.{name}" for name in ("methods", "compose", "job", "report", "evaluation")}
    assert not imported & {"matplotlib", "pydantic", "pandas", "dask", "rich", *training}


def test_help_imports_no_numerical_library(cli):
    assert not imported_by(cli, "--help") & {"numpy", "pydantic", "uproot", "numba"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ap", "plain,apply"),
        ("apply --sig", "plain,--signal-efficiency"),
        ("apply --score l", "plain,logr"),
        ("apply --cluster s", "plain,slurm"),
        ("apply model da", "file,da"),
    ],
)
def test_shell_completion(cli, typed, offered):
    words = {"COMP_WORDS": f"mvatool {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert cli(env={"_MVATOOL_COMPLETE": "bash_complete"} | words).stdout.split() == [offered]


@pytest.mark.parametrize("option", ["--shard=3/3", "--map=a=b", "--at=mass", "--at=mass=1,x"])
def test_a_malformed_option_is_named(cli, option):
    message = cli("apply", "model", "in.root", "-o", "out.root", option, status=2).stderr
    assert option.partition("=")[0] in message.splitlines()[-1]


def test_the_command_line_reaches_the_workflow(cli, bdt, fisher, inputs):
    options = ["--with", fisher, "--name", "x", "--map", "a := b>0 ? b : 0", "--prior", 0.5]
    options += ["--score", "logr", "--keep", "ev*", "--shard", "0/2", "--tree", "events"]
    done = cli("apply", bdt, "in/0.root", "in/3.root", "-o", "{stem}.root", *options)
    assert done.stderr.splitlines()[-1] == "wrote the scores of 300 entries to 0.root"
    events, written = inputs["in/0.root"], read_tree("0.root")
    expected = mvatool.load(bdt).predict(
        events | {"a": events["b"].clip(0)}, prior=0.5, score="logr"
    )
    assert list(written) == ["event", "x", "fisher"]
    np.testing.assert_array_equal(written["x"], expected["bdt"])


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_partial_output_and_a_rerun_tidies_up(start, fisher, large, number):
    process = start("apply", fisher, *[large] * 500, "-o", "out/scores.root", "--threads", 2)
    wait_for(lambda: list(Path("out").glob(".*/1")))
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert not os.path.exists("out/scores.root")
    assert bool(os.listdir("out")) == (number == signal.SIGKILL)
    apply(fisher, [large], "out/scores.root", resume=True)
    assert os.listdir("out") == ["scores.root"]


@pytest.mark.full
@pytest.mark.parametrize("suffix", ["root", "csv", "parquet"])
def test_running_out_of_space_loses_only_what_did_not_fit(start, fisher, large, inputs, suffix):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    files, output = [large, "in/0.root"], f"out/{{stem}}.{suffix}"
    process = start("apply", fisher, *files, "-o", output, preexec_fn=limit)
    message = process.communicate()[1]
    assert process.returncode != 0
    assert f"out/large.{suffix}" in message
    assert "Traceback" not in message
    assert all(name.startswith("0.") for name in os.listdir("out"))
    assert apply(fisher, files, output, resume=True) == [Path(f"out/large.{suffix}")]


@pytest.fixture
def score_with(start, fisher, inputs, tmp_path):
    """Run `copies` processes at once with only these variables set, and check their scores."""

    def run(copies=1, **variables):
        environment = {name: str(value) for name, value in variables.items()}
        environment |= {k: v for k, v in os.environ.items() if k == "PYTHONPYCACHEPREFIX"}
        arguments = "apply", fisher, "in/0.root", "--force", "-o"
        processes = [start(*arguments, f"{k}.root", env=environment) for k in range(copies)]
        expected = mvatool.load(fisher).predict(inputs["in/0.root"])["fisher"]
        for k, process in enumerate(processes):
            log = process.communicate()[1]
            assert process.returncode == 0, log
            np.testing.assert_array_equal(read_tree(f"{k}.root")["fisher"], expected)

    return run


def cached(folder):
    """Each file in a cache, with what tells whether it has been written again."""
    return {path: path.stat().st_ino for path in folder.rglob("*") if path.is_file()}


@pytest.mark.full
def test_twenty_first_runs_without_a_home_share_one_cache(score_with, tmp_path):
    cache = tmp_path / "cache"
    score_with(20, MVATOOL_CACHE=cache)
    warm = cached(cache)
    assert warm
    assert not list(cache.rglob(".*"))
    for path in cache.rglob("*"):
        path.chmod(0o555)
    score_with(MVATOOL_CACHE=cache)
    assert cached(cache) == warm


@pytest.mark.full
def test_a_bad_cache_costs_only_time(score_with, tmp_path):
    cache, nowhere = tmp_path / "cache", "/proc/absent"
    score_with(MVATOOL_CACHE=nowhere, HOME=nowhere, TMPDIR=tmp_path)
    (tmp_path / f"mvatool-{os.getuid()}").rename(cache)

    before = cached(cache)
    for path in before:
        os.truncate(path, path.stat().st_size // 2)
    score_with(MVATOOL_CACHE=cache)
    assert all(cached(cache)[path] != inode for path, inode in before.items())

    cache.chmod(0o777)
    score_with(MVATOOL_CACHE=cache, HOME=tmp_path)
    assert len(cached(tmp_path / ".cache")) == len(before)


@pytest.mark.full
def test_a_cache_of_other_source_code_is_not_used(cli, fisher, inputs, tmp_path):
    apply(fisher, ["in/0.root"], "before.root")
    shutil.copytree(Path(mvatool.__file__).parent, "mvatool")
    source = Path("mvatool/kernels/linear.py")
    source.write_text(source.read_text().replace("+ f", "- f").replace("+= factor", "-= factor"))
    cli("apply", fisher, "in/0.root", "-o", "after.root")
    before, after = (read_tree(name)["fisher"] for name in ("before.root", "after.root"))
    assert np.corrcoef(before, after)[0, 1] < 0
