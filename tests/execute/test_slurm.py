"""Slurm's job scripts and sockets, and the reading of its queue."""

import os
import shlex
from types import SimpleNamespace

import dask
import psutil
import pytest

import eqtlnet
from eqtlnet.execute import slurm
from eqtlnet.execute.slurm import new_cluster
from tests.helpers.shell import write_script


def test_slurms_job_script_and_sockets(tmp_path):
    (folder := tmp_path / "a b; c").mkdir()
    options = eqtlnet.Slurm(partition="short", cores=3, memory="6G", walltime="01:00:00")
    earlier_addresses = {connection.laddr for connection in psutil.Process().net_connections()}
    with (
        dask.config.set({"jobqueue.slurm.account": "lab", "jobqueue.slurm.interface": "lo"}),
        new_cluster(options, folder) as cluster,
    ):
        script = cluster.job_script()
        connections = psutil.Process().net_connections()
        assert {
            connection.laddr.ip
            for connection in connections
            if connection.laddr not in earlier_addresses and connection.status == "LISTEN"
        } == {"127.0.0.1"}
        assert (
            cluster.scheduler_address.startswith("tls://") and cluster.security.require_encryption
        )
        words = shlex.split(script.splitlines()[-1])
        assert words[0] == "exec"
        (key,) = (
            word.removeprefix("--tls-key=") for word in words if word.startswith("--tls-key=")
        )
        assert key.startswith(str(folder)) and os.stat(key).st_mode & 0o077 == 0  # noqa: PTH116
    for directive in ("-p short", "-A lab", "--cpus-per-task=3", "--mem=6G", "-t 01:00:00"):
        assert f"#SBATCH {directive}\n" in script
    with pytest.raises(eqtlnet.InputError, match="partition"):
        eqtlnet.Slurm(partition="a\nrm x")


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
    write_script(tmp_path / "squeue", squeue)
    monkeypatch.setenv("PATH", str(tmp_path))
    jobs = {0: SimpleNamespace(job_id="7")}
    cluster = SimpleNamespace(workers=jobs, scheduler=SimpleNamespace(workers={}))
    assert slurm._JobScaler(cluster, 1, tmp_path)._has_jobs() == has_jobs
