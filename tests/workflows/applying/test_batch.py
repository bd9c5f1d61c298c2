"""Real Make, Slurm and Dask. The Slurm tests need a running Slurm, named by SLURM_CONF."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from mvatool import UserError
from mvatool.ntuple import read_provenance
from mvatool.workflows.apply import apply
from mvatool.workflows.cluster import open_cluster
from tests.toys import REPOSITORY, SAMPLE_DATA, read_tree

pytestmark = pytest.mark.full

EXAMPLES = REPOSITORY / "configs" / "batch"


@pytest.fixture(autouse=True)
def _program(tmp_path, monkeypatch):
    script = tmp_path / "mvatool.sh"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m mvatool "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("MVATOOL", str(script))
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))


@pytest.fixture
def _slurm():
    assert os.environ.get("SLURM_CONF"), "start a Slurm for the tests, as .ci/run does"


def assert_same(one, other):
    np.testing.assert_equal(read_tree(one), read_tree(other))
    assert read_provenance(Path(one)) == read_provenance(Path(other))


def test_make_redoes_only_what_depends_on_a_changed_input():
    shutil.copytree(EXAMPLES, "configs/batch", ignore=shutil.ignore_patterns("results"))
    shutil.copy(REPOSITORY / "configs" / "quickstart.yaml", "configs")
    shutil.copytree(SAMPLE_DATA, "sample_data")
    os.mkdir("ntuples")
    for name in "ab":
        shutil.copy(SAMPLE_DATA / "data.root", f"ntuples/{name}.root")

    def make(*options):
        settings = ["METHODS=fisher qda", "NTUPLES=../../ntuples"]
        command = ["make", "-j2", "-C", "configs/batch", *settings, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return sorted(line.split()[1] for line in done.stdout.splitlines() if "mvatool.sh" in line)

    everything = ["apply"] * 2 + ["train"] * 3
    assert make() == everything
    assert list(read_tree("configs/batch/results/friends/a.root")) == ["fisher", "qda"]
    assert make() == []
    Path("ntuples/b.root").touch()
    assert make() == ["apply"]
    assert make() == []
    Path("sample_data/ttbar.root").touch()
    assert make("--just-print") == everything


@pytest.mark.usefixtures("_slurm")
def test_a_slurm_job_array_equals_one_run(bdt, inputs):
    Path("files.txt").write_text("\n".join(inputs))
    command = [
        "sbatch",
        "--wait",
        "--array=0-1",
        EXAMPLES / "apply.sbatch",
        bdt,
        "files.txt",
        "array",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, [log.read_text() for log in Path().glob("*.log")]
    for path in apply(bdt, list(inputs), "one/{stem}.root"):
        assert_same(path, f"array/in/{path.name}")


@pytest.mark.usefixtures("_slurm")
def test_dask_on_slurm_equals_one_process(cli, bdt, inputs, large):
    options = ["--cluster", "slurm", "--workers", 2, "--keep", "event"]
    loopback = {"DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": "{'host': '127.0.0.1'}"}
    done = cli("apply", bdt, "in/*.root", large, "-o", "dask/{stem}.root", *options, env=loopback)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("scoring: ")]
    assert lines == ["wrote the scores of 402,351 entries to 6 files"]
    for path in apply(bdt, [*inputs, large], "one/{stem}.root", keep=["event"], threads=1):
        assert_same(path, f"dask/{path.name}")
    assert not list(Path().rglob(".*"))


def test_an_existing_scheduler_is_used_by_its_address(bdt, inputs, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as Dask would, but only for this test
    loopback = {"dashboard_address": "127.0.0.1:0"}
    settings = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": loopback}
    with LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        os.chdir("in")  # The worker stays where it is.
        apply(bdt, ["*.root"], "../dask.root", cluster=cluster.scheduler_address)
    apply(bdt, ["*.root"], "../one.root")
    assert_same("../one.root", "../dask.root")


def test_local_workers_equal_one_process(cli, bdt, inputs, large):
    Path("in/2.root").write_bytes(b"junk")
    files = ["in/*.root", large]
    cli("apply", bdt, *files, "-o", "dask.root", "--workers", 2, "--skip-bad-files")
    apply(bdt, files, "one.root", threads=1, skip_bad_files=True)
    assert_same("one.root", "dask.root")


@pytest.mark.parametrize("where", ["local", "slurm"])
def test_a_cluster_is_ordered_sturdy_and_closed_to_others(where, tmp_path, request):
    import dask
    import psutil

    if where == "slurm":
        request.getfixturevalue("_slurm")

    def look_up(table, marker, k):
        table["calls"] += 1
        if k == 3 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if k < 0:
            raise UserError("negative")
        return table["values"][k], os.getpid(), table["calls"]

    def listening(on_a_worker=False):
        processes = [psutil.Process(), *([psutil.Process().parent()] if on_a_worker else [])]
        return {
            c.laddr for each in processes for c in each.net_connections() if c.status == "LISTEN"
        }

    shared, before = ({"values": np.arange(10**6), "calls": 0}, tmp_path / "killed"), listening()
    loopback = dask.config.set({"jobqueue.slurm.scheduler-options": {"host": "127.0.0.1"}})
    slot = os.environ.get("OMP_NUM_THREADS")
    with loopback, open_cluster(where, 2) as cluster:
        assert os.environ.get("OMP_NUM_THREADS") == slot
        assert [value for value, *_ in cluster.map(look_up, range(12), shared)] == list(range(12))
        assert (tmp_path / "killed").exists()
        # A worker that got the table again would count from 1 again.
        calls = [tuple(rest) for _ in "ab" for _, *rest in cluster.map(look_up, range(12), shared)]
        assert len(set(calls)) == 24
        with pytest.raises(UserError, match=r"^negative$"):
            list(cluster.map(look_up, [-1], shared))
        ports = listening().union(*cluster.map(listening, [True] * 4)) - before
        assert {address.ip for address in ports} == {"127.0.0.1"}
        assert {answer_to_a_stranger(*address) for address in ports} == {
            "404",
            "certificate required",
        }


def answer_to_a_stranger(host, port):
    try:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://{host}:{port}/health", timeout=60).status
    except urllib.error.HTTPError as error:
        return str(error.code)
    except OSError:
        pass
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with context.wrap_socket(socket.create_connection((host, port), 60)) as connection:
            return connection.recv(100) or "certificate required"
    except ssl.SSLError, ConnectionError:
        return "certificate required"


@pytest.mark.usefixtures("_slurm")
def test_a_refused_worker_job_is_an_error_and_no_wait(bdt, inputs):
    import dask

    settings = {"queue": "absent", "scheduler-options": {"host": "127.0.0.1"}}
    with (
        dask.config.set({f"jobqueue.slurm.{key}": value for key, value in settings.items()}),
        pytest.raises(UserError, match=r"(?s)refused.*partition"),
    ):
        apply(bdt, ["in/0.root"], "out.root", cluster="slurm", workers=2)
    assert not list(Path().glob(".*"))
