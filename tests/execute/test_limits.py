"""The limits of cgroups and of a Slurm job are read rightly."""

import pytest

from eqtlnet.execute import limits
from eqtlnet.execute.limits import available_cores
from eqtlnet.execute.memory import MemoryPlan


@pytest.mark.parametrize(
    "files",
    [
        {
            "membership": "0::/jobs/7/step\n",
            "jobs/memory.max": "1073741824\n",
            "jobs/7/step/memory.max": "max\n",
            "jobs/7/cpu.max": "50000 100000\n",
            "jobs/7/step/cpu.max": "max 100000\n",
        },
        {
            "membership": "5:memory:/jobs/7\n3:cpu,cpuacct:/not/mounted\n",
            "memory/memory.limit_in_bytes": "9223372036854771712\n",
            "memory/jobs/7/memory.limit_in_bytes": "1073741824\n",
            "cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
            "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        },
    ],
    ids=["version 2", "version 1"],
)
def test_the_limits_of_nested_cgroups_bind(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    assert (limits.available_cores(), limits.available_memory()) == (1, 1 << 30)


def test_a_slurm_job_keeps_to_its_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "2048")
    assert available_cores() == 1 and MemoryPlan.from_cap(None, 1).cap == 1536 << 20
