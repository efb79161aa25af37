"""The cores and memory that this process may use: the machine's, its cgroups' and SLURM's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Not every SLURM binds a job to the cores that it was given, and a container has a quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [count or 1]
    if given := os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE"):
        limits.append(int(given))
    for group in _cgroups("cpu"):
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match _numbers(group / "cpu.max") or version_1:
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min(limits)


def available_memory() -> int:
    """Return the least of the limits, in bytes."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    per_node, per_core = (int(os.environ.get(f"SLURM_MEM_PER_{k}", 0)) for k in ("NODE", "CPU"))
    if mebibytes := per_node or per_core * available_cores():
        limits.append(mebibytes << 20)
    for group in _cgroups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield the folders of the process's group and of all above it, whose limits bind too."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        # Version 2 has one tree and names no controller. Version 1 has a tree for each.
        if controllers == "" or controller in controllers.split(","):
            nested = PurePosixPath(group.lstrip("/"))
            for tree in {controllers, controllers and controller}:
                yield from (CGROUPS / tree / path for path in (nested, *nested.parents))


def _numbers(path: Path) -> list[int]:
    """No limit is written as "max" or -1, and gives no number."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
