"""What the machine offers is read rightly, and what fails in it is said early."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import eqtlnet
from eqtlnet.commands.preparation.beagle import Beagle
from eqtlnet.execute import limits, slurm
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


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("squeue", "has_jobs"),
    [
        ("echo 7 PD", True),
        ("true", False),
        ("echo 'slurm_load_jobs error: Socket timed out' >&2; exit 1", True),
        ("echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1", False),
    ],
)
def test_a_queue_that_does_not_answer_is_not_empty(squeue, has_jobs, tmp_path, monkeypatch):
    script(tmp_path / "squeue", squeue)
    monkeypatch.setenv("PATH", str(tmp_path))
    jobs = {0: SimpleNamespace(job_id="7")}
    cluster = SimpleNamespace(workers=jobs, scheduler=SimpleNamespace(workers={}))
    assert slurm._Supply(cluster, 1, tmp_path)._has_jobs() == has_jobs


def test_beagle_gets_a_share_of_the_memory_and_is_ended_when_it_throws(tmp_path):
    hangs = 'echo "Exception in thread main, with $JAVA_TOOL_OPTIONS" >&2; sleep 600'
    beagle = Beagle([str(script(tmp_path / "beagle", hangs))], MemoryPlan(8 << 30, 4))
    assert beagle.failure_of([], tmp_path).startswith("Exception in thread main, with -Xmx1536m")


@pytest.mark.parametrize("fault", ["cannot use this GPU", "wrong product"])
def test_a_gpu_is_tried_before_any_work(samples, fault, monkeypatch):
    torch = pytest.importorskip("torch")
    from eqtlnet.scan.backends import gpu

    tile = gpu.TorchBackend("cpu")
    assert tile.multiplies_correctly()

    def product(left, right):
        if fault == "wrong product":
            return torch.zeros(len(left), right.shape[1])
        raise RuntimeError("CUDA driver version is insufficient")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "_int_mm", product)
    monkeypatch.setattr(gpu, "TorchBackend", lambda device: tile)
    monkeypatch.setattr("eqtlnet.commands.eqtl.analysis.EqtlAnalysis.run", pytest.fail)
    with pytest.raises(eqtlnet.InputError, match=fault):
        samples.map(device="cuda")


def test_compiled_code_is_neither_stale_nor_another_processors(tmp_path):
    package = tmp_path / "eqtlnet"
    package.mkdir()
    for name in ("compiled.py", "kernel_cache.py"):
        shutil.copy(Path(eqtlnet.__file__).with_name(name), package)
    (package / "__init__.py").touch()
    (package / "user.py").write_text(
        "from eqtlnet.compiled import kernel\nfrom eqtlnet.helper import STEP\n"
        "@kernel\ndef add(x):\n    return x + STEP\n"
    )

    def run(step, **variables):
        """Return 1 + the step, and whether the code came from the cache."""
        (package / "helper.py").write_text(f"STEP = {step}\n")
        program = "from eqtlnet.user import add; print(add(1), len(add.stats.cache_hits))"
        return subprocess.check_output(
            [sys.executable, "-Bc", program], cwd=tmp_path, env=os.environ | variables, text=True
        ).split()

    assert [run(1), run(5)] == [["2", "0"], ["6", "0"]]
    assert [run(5, NUMBA_CPU_NAME="generic"), run(5)] == [["6", "0"], ["6", "1"]]
