"""Starts and stops Dask's workers as SLURM jobs, through dask-jobqueue."""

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

_DEFAULT_CORES = 4
_DEFAULT_BYTES_PER_CORE = 4 << 30
_MIN_SECONDS_PER_JOB = 60  # less work than this is not worth a place in the queue
_SECONDS_BETWEEN_POLLS = 10
_TIMEOUT_SECONDS = 25  # Dask takes 15 to give up on a lost worker
# Dask's status pages have no TLS, so they are served only on each machine's loopback address.
_LOOPBACK = "127.0.0.1:0"
_TLS_FILES = ("ca_file", "cert", "key")


class _WorkerJob(SLURMJob):
    """A job that quotes the paths of its TLS files, and remembers if SLURM refused it."""

    refusal = ""  # what sbatch said, if it failed

    def __init__(
        self, *arguments: Any, security: Any, worker_extra_args: list[str], **options: Any
    ) -> None:
        # Given ``security``, dask-jobqueue would put these paths into the shell unquoted.
        paths = security.get_tls_config_for_role("worker")
        tls_flags = [
            shlex.quote(f"--tls-{name.replace('_', '-')}={paths[name]}") for name in _TLS_FILES
        ]
        super().__init__(*arguments, worker_extra_args=[*worker_extra_args, *tls_flags], **options)

    async def start(self) -> None:
        """Submit the job. A refusal is stored, as in Dask's thread it would only be logged."""
        try:
            await super().start()
        except RuntimeError as error:
            self.refusal = str(error).rpartition("stderr:")[2]
            self.status = Status.running

    async def close(self) -> None:
        """Cancel the job, and set the status that Dask checks and dask-jobqueue leaves out."""
        await super().close()
        self.status = Status.closed


def new_cluster(options: Slurm, folder: Path) -> SLURMCluster:
    """Return a cluster with no jobs yet, whose logs and TLS files go in ``folder``.

    What ``options`` leave open comes from Dask's configuration.
    """
    if set(str(folder)) & set('\n"\\%$'):
        raise InputError(f'{folder}: for SLURM, a path cannot have any of " \\ % $')
    cores = options.cores or _dask_setting("cores") or _DEFAULT_CORES
    requested_memory = parse_size(options.memory) if options.memory else None
    memory = requested_memory or _dask_setting("memory") or cores * _DEFAULT_BYTES_PER_CORE
    directives = list(_dask_setting("job-extra-directives"))
    if _dask_setting("log-directory") is None:
        directives.append(f'--output="{folder}/%j.log"')
    scheduler_options = dict(_dask_setting("scheduler-options") or {})
    scheduler_options.update(dashboard=False, dashboard_address=_LOOPBACK)
    worker_flags = [
        *_dask_setting("worker-extra-args"),
        "--no-dashboard",
        f"--dashboard-address={_LOOPBACK}",
        # Dask would pause a worker for the files that it has mapped, as if they took memory.
        "--memory-limit=0",
    ]
    return SLURMCluster(
        job_cls=_WorkerJob,
        job_name="eqtlnet",
        queue=options.partition,
        account=options.account,
        walltime=options.walltime,
        cores=cores,
        memory=memory,
        processes=1,
        nanny=False,
        # Dask's worker can hang as it closes. If it replaces the shell, SLURM can still kill it.
        python="exec " + shlex.quote(_dask_setting("python") or sys.executable),
        security=True,
        shared_temp_directory=str(folder),
        scheduler_options=scheduler_options,
        job_extra_directives=directives,
        worker_extra_args=worker_flags,
    )


def _dask_setting(name: str) -> Any:
    return dask.config.get(f"jobqueue.slurm.{name}", None)


@contextmanager
def slurm_cluster(
    options: Slurm, folder: Path
) -> Iterator[tuple[SLURMCluster, Callable[[float], None]]]:
    """Yield a cluster, and the function that scales it to the seconds of work that remain."""
    if shutil.which("sbatch") is None:
        raise InputError("--scheduler slurm: there is no sbatch here; run it on a SLURM cluster")
    with new_cluster(options, folder) as cluster:
        try:
            yield cluster, _JobScaler(cluster, options.jobs, folder)
        finally:
            for name in _TLS_FILES:  # dask-jobqueue holds these open; closing deletes them
                getattr(cluster, f"_job_{name}").close()


class _JobScaler:
    """Submits more jobs as the work calls for them, and notices when they fail to start."""

    def __init__(self, cluster: SLURMCluster, max_jobs: int, log_folder: Path) -> None:
        self._cluster = cluster
        self._max_jobs = max_jobs
        self._log_folder = log_folder
        self._n_jobs = 0
        self._last_poll_time = 0.0
        self._last_alive_time = math.inf  # when some job was last known to be queued or running

    def __call__(self, seconds_remaining: float) -> None:
        """Scale up, never down, for work that would take one core this long."""
        poll_time = time.monotonic()
        for job in self._jobs():
            if job.refusal:
                raise OSError(f"SLURM refused a worker's job: {job.refusal}")
        cores_per_job = self._cluster.new_spec["options"]["cores"]
        n_useful_jobs = math.ceil(seconds_remaining / cores_per_job / _MIN_SECONDS_PER_JOB)
        n_jobs = min(max(n_useful_jobs, self._n_jobs, 1), self._max_jobs)
        is_poll_due = poll_time >= self._last_poll_time + _SECONDS_BETWEEN_POLLS
        if n_jobs == self._n_jobs and not is_poll_due:
            return
        self._require_live_jobs(poll_time)
        self._n_jobs = n_jobs
        self._last_poll_time = poll_time
        self._cluster.scale(n_jobs)  # which also replaces the jobs that ran out of time

    def _jobs(self) -> list[_WorkerJob]:
        """Return a copy of the list of jobs, which Dask's thread can change."""
        return list(self._cluster.workers.values())

    def _require_live_jobs(self, poll_time: float) -> None:
        """Raise, with the end of the jobs' logs, if polls have found no job for too long."""
        # After a long gap between polls, jobs may simply have run out of time.
        is_after_gap = poll_time > self._last_poll_time + _TIMEOUT_SECONDS
        if self._has_jobs() or is_after_gap:
            self._last_alive_time = poll_time
        elif poll_time > self._last_alive_time + _TIMEOUT_SECONDS:
            logs = [path.read_text(errors="replace") for path in self._log_folder.glob("*.log")]
            raise OSError(f"SLURM's jobs ended before they did any work: {''.join(logs)[-300:]}")

    def _has_jobs(self) -> bool:
        """Tell whether a job may be queued or running. In doubt, the answer is yes."""
        job_ids = [job.job_id for job in self._jobs() if job.job_id]
        if self._cluster.scheduler.workers or not job_ids:
            return True
        command = ["squeue", "--noheader", "--jobs", ",".join(job_ids)]
        try:
            answer = subprocess.run(command, capture_output=True, timeout=_TIMEOUT_SECONDS / 2)
        except (OSError, subprocess.TimeoutExpired):
            return True
        # A busy controller fails to answer. It calls a job's id invalid once it has forgotten it.
        if answer.returncode:
            return b"Invalid job id" not in answer.stderr
        return bool(answer.stdout.strip())
