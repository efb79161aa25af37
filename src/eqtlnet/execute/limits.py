"""The cores and memory that this process may use: the machine's, its cgroups' and SLURM's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

MEMBERSHIP = Path("/proc/self/cgroup")  # lists the cgroups to which this process belongs
CGROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Return the number of cores under the tightest limit.

    The CPU affinity is not enough: not every SLURM binds a job to the cores that it was given, and
    a container is limited by a quota of time.
    """
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [n_cores or 1]
    slurm_cores = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    if slurm_cores:
        limits.append(int(slurm_cores))
    for cgroup in _cgroup_folders("cpu"):
        quota_and_period = _read_limits(cgroup / "cpu.max")
        if not quota_and_period:  # version 1 of cgroups keeps them in two files
            quota_and_period = _read_limits(cgroup / "cpu.cfs_quota_us")
            quota_and_period += _read_limits(cgroup / "cpu.cfs_period_us")
        match quota_and_period:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def available_memory() -> int:
    """Return the bytes of memory under the tightest limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    mebibytes_per_node = int(os.environ.get("SLURM_MEM_PER_NODE", 0))
    mebibytes_per_core = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    slurm_mebibytes = mebibytes_per_node or mebibytes_per_core * available_cores()
    if slurm_mebibytes:
        limits.append(slurm_mebibytes << 20)
    for cgroup in _cgroup_folders("memory"):
        limits += _read_limits(cgroup / "memory.max")
        limits += _read_limits(cgroup / "memory.limit_in_bytes")  # version 1
    return min(limits)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """Yield the folders of the process's cgroup and of all above it, whose limits bind too."""
    for line in _read_or_empty(MEMBERSHIP).splitlines():
        _, controllers, cgroup = line.split(":", 2)
        if controllers == "":  # version 2 has a single tree, and names no controller
            trees = {""}
        elif controller in controllers.split(","):  # version 1 has a tree per controller
            trees = {controllers, controller}
        else:
            continue
        innermost = PurePosixPath(cgroup.lstrip("/"))
        for tree in trees:
            for path in (innermost, *innermost.parents):
                yield CGROUPS / tree / path


def _read_limits(path: Path) -> list[int]:
    """Return the numbers in a cgroup's file, without the "max" or -1 that mean no limit."""
    return [int(word) for word in _read_or_empty(path).split() if word.isdigit()]


def _read_or_empty(path: Path) -> str:
    """Return a file's text, or an empty string if it cannot be read."""
    with suppress(OSError):
        return path.read_text()
    return ""
