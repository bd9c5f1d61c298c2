import os

import pytest

from mvatool import threads
from mvatool.threads import available_threads, cgroup_quotas


@pytest.fixture
def node(monkeypatch):
    """A machine with 64 cores, outside any batch system."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(threads, "cgroup_quotas", tuple)
    for name in threads.SLOT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return monkeypatch


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, 8),
        ({"SLURM_CPUS_ON_NODE": "1"}, 1),
        ({"SLURM_CPUS_ON_NODE": "32", "SLURM_CPUS_PER_TASK": "16"}, 16),
        ({"OMP_THREAD_LIMIT": "3", "PYTHON_CPU_COUNT": "3"}, 3),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "many", "NSLOTS": "0"}, 8),
        ({"SLURM_CPUS_PER_TASK": "128"}, 64),
    ],
)
def test_threads_stay_within_the_slot(node, environment, expected):
    for name, value in environment.items():
        node.setenv(name, value)
    assert available_threads() == expected
    assert available_threads(5) == 5


def test_a_quota_limits_threads(node):
    node.setattr(threads, "cgroup_quotas", lambda: (6, 3))
    assert available_threads() == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux has affinity")
def test_affinity_limits_threads():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert available_threads() == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ()),
        ({"": "0::/jobs/7", "jobs/7/cpu.max": "max 100000", "jobs/cpu.max": "400000 100000"}, (4,)),
        ({"": "0::/not/visible/in/a/container", "cpu.max": "20000 100000"}, (1,)),
        (
            {
                "": "5:memory:/a\n3:cpu,cpuacct:/a",
                "cpu,cpuacct/a/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/a/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            (2,),
        ),
    ],
)
def test_quotas_of_both_cgroup_versions(tmp_path, files, expected):
    for name, text in files.items():
        path = tmp_path / (f"sys/fs/cgroup/{name}" if name else "proc/self/cgroup")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert cgroup_quotas(tmp_path) == expected
