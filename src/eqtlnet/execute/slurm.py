"""Starts and stops workers as SLURM jobs, through dask-jobqueue."""

import math
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed.core import Status

from eqtlnet.errors import InputError
from eqtlnet.options import parse_size
from eqtlnet.settings import Slurm

_CORES, _MEMORY_PER_CORE = 4, 4 << 30
_SECONDS_PER_JOB = 60  # less work than this is not worth a place in the queue
_SECONDS_BETWEEN_LOOKS = 10
_PATIENCE = 25  # seconds; Dask takes 15 to give up on a lost worker
# Dask's status pages have no TLS, so they stay on each machine's own address.
_LOOPBACK = "127.0.0.1:0"
_KEY_FILES = "ca_file", "cert", "key"


class _Job(SLURMJob):
    """Quotes the keys' paths, which dask-jobqueue would put into the shell as they are."""

    refusal = ""

    def __init__(
        self, *arguments: Any, security: Any, worker_extra_args: list[str], **options: Any
    ) -> None:
        files = security.get_tls_config_for_role("worker")
        flags = [f"--tls-{k.replace('_', '-')}={files[k]}" for k in _KEY_FILES]
        flags = [*worker_extra_args, *map(shlex.quote, flags)]
        super().__init__(*arguments, worker_extra_args=flags, **options)

    async def start(self) -> None:
        try:
            await super().start()
        except RuntimeError as error:  # raised in Dask's own thread, where it would only be logged
            self.refusal, self.status = str(error).rpartition("stderr:")[2], Status.running

    async def close(self) -> None:
        await super().close()
        self.status = Status.closed  # which Dask checks, and dask-jobqueue leaves out


def new_cluster(options: Slurm, folder: Path) -> SLURMCluster:
    """What ``options`` leave open comes from Dask's configuration. No job is submitted yet."""

    def configured(name: str) -> Any:
        return dask.config.get(f"jobqueue.slurm.{name}", None)

    if set(str(folder)) & set('\n"\\%$'):
        raise InputError(f'{folder}: for SLURM, a path cannot have any of " \\ % $')
    cores = options.cores or configured("cores") or _CORES
    memory = options.memory and parse_size(options.memory)
    directives = [f'--output="{folder}/%j.log"'] * (configured("log-directory") is None)
    return SLURMCluster(
        job_cls=_Job,
        job_name="eqtlnet",
        queue=options.partition,
        account=options.account,
        walltime=options.walltime,
        cores=cores,
        memory=memory or configured("memory") or cores * _MEMORY_PER_CORE,
        processes=1,
        nanny=False,
        # Dask's worker can hang as it closes. In place of the shell, it stays within SLURM's reach.
        python="exec " + shlex.quote(configured("python") or sys.executable),
        security=True,
        shared_temp_directory=str(folder),
        scheduler_options=(configured("scheduler-options") or {})
        | {"dashboard": False, "dashboard_address": _LOOPBACK},
        job_extra_directives=[*configured("job-extra-directives"), *directives],
        # Dask would pause a worker for the files that it has mapped, as if they took memory.
        worker_extra_args=[
            *configured("worker-extra-args"),
            *("--no-dashboard", f"--dashboard-address={_LOOPBACK}", "--memory-limit=0"),
        ],
    )


@contextmanager
def slurm_cluster(
    options: Slurm, folder: Path
) -> Iterator[tuple[SLURMCluster, Callable[[float], None]]]:
    """Yield the cluster, and what scales it to the seconds of work that are left."""
    if shutil.which("sbatch") is None:
        raise InputError("--scheduler slurm: there is no sbatch here; run it on a SLURM cluster")
    with new_cluster(options, folder) as cluster:
        try:
            yield cluster, _Supply(cluster, options.jobs, folder)
        finally:
            for name in _KEY_FILES:  # open until now, and deleted on closing
                getattr(cluster, f"_job_{name}").close()


class _Supply:
    def __init__(self, cluster: SLURMCluster, most: int, folder: Path) -> None:
        self._cluster, self._most, self._folder = cluster, most, folder
        self._n_jobs, self._last_look, self._last_alive = 0, 0.0, math.inf

    def __call__(self, seconds: float) -> None:
        cluster, now = self._cluster, time.monotonic()
        for job in list(cluster.workers.values()):
            if job.refusal:
                raise OSError(f"SLURM refused a worker's job: {job.refusal}")
        needed = seconds / cluster.new_spec["options"]["cores"] / _SECONDS_PER_JOB
        wanted = min(max(math.ceil(needed), self._n_jobs, 1), self._most)
        if wanted == self._n_jobs and now < self._last_look + _SECONDS_BETWEEN_LOOKS:
            return
        if self._has_jobs() or now > self._last_look + _PATIENCE:
            self._last_alive = now
        elif now > self._last_alive + _PATIENCE:
            logs = [path.read_text(errors="replace") for path in self._folder.glob("*.log")]
            raise OSError(f"SLURM's jobs ended before they did any work: {''.join(logs)[-300:]}")
        self._n_jobs, self._last_look = wanted, now
        cluster.scale(wanted)  # which also replaces the jobs that ran out of time

    def _has_jobs(self) -> bool:
        ids = ",".join(filter(None, (job.job_id for job in list(self._cluster.workers.values()))))
        if self._cluster.scheduler.workers or not ids:
            return True
        try:
            queued = subprocess.run(
                ["squeue", "--noheader", "--jobs", ids], capture_output=True, timeout=_PATIENCE / 2
            )
        except (OSError, subprocess.TimeoutExpired):
            return True
        # A busy controller fails to answer. It calls a job's id invalid once it has forgotten it.
        if queued.returncode:
            return b"Invalid job id" not in queued.stderr
        return bool(queued.stdout.strip())
