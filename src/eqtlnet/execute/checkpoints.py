"""Saves each finished part, so that a run that was stopped goes on where it was."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from eqtlnet.execute.outcomes import load_outcome, save_outcome
from eqtlnet.execute.steps import HeavyStep, Outcome, Task, TaskMaker, TaskRunner

# A part, and the path of its checkpoint.
SavedPart = tuple[Any, Path]


def digest(*values: Any) -> str:
    """Return a short hash of plain values and arrays, for a name that tells them from others."""

    def as_plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return hashlib.sha256(json.dumps(values, default=as_plain).encode()).hexdigest()[:24]


class RemoteWorkers(Protocol):
    """Other machines, which see the folder of checkpoints under the same path."""

    folder: Path

    def run(
        self, make_tasks: TaskMaker[Any], parts: list[SavedPart], batch_size: int
    ) -> Iterator[None]:
        """Have the parts' checkpoints written, and yield as each is there, in order."""


class CheckpointStore:
    """A folder of parts' outcomes, each named by the run's ``stamp``, its step and its part.

    So parts of other inputs or settings, or of a step that was cut up otherwise, are never reused.
    With a ``cluster``, its workers write the checkpoints, which are then read as after a restart.
    """

    def __init__(self, folder: Path, stamp: str, cluster: RemoteWorkers | None) -> None:
        self._folder = folder
        self._stamp = stamp
        self.cluster = cluster
        self.n_resumed = 0  # the parts that an earlier attempt had finished
        folder.mkdir(parents=True, exist_ok=True)

    def outcomes(self, step: HeavyStep[Outcome], run: TaskRunner[Outcome]) -> Iterator[Outcome]:
        """Yield the parts' outcomes in order, running only those that have no checkpoint."""
        parts = [(part, self._path(step.name, part)) for part in step.parts]
        # Asking for each file would make NFS remember that it is absent.
        saved_paths = set(self._folder.iterdir())
        pending = [(part, path) for part, path in parts if path not in saved_paths]
        self.n_resumed += len(parts) - len(pending)

        finishing: Iterator[Any]
        if self.cluster is None:
            finishing = run(saving_tasks(step.make_tasks, pending))
        else:
            finishing = self.cluster.run(step.make_tasks, pending, step.batch_size)
        for part, path in parts:
            if path not in saved_paths:
                outcome: Any = next(finishing)
                if self.cluster is None:
                    yield outcome
                    continue
            yield _load_or_run(path, partial(_run_alone, step.make_tasks, part))
        list(finishing)  # nothing is left, but it tidies up as it ends

    def run_once(self, name: str, task: Task[Outcome]) -> Outcome:
        """Return a task's outcome, from its checkpoint if an earlier attempt left one."""
        path = self._path(name, None)
        if path.exists():
            self.n_resumed += 1
        return _load_or_run(path, task)

    def _path(self, step_name: str, part: Any) -> Path:
        return self._folder / f"{digest(self._stamp, step_name, part)}.part"


def saving_tasks(make_tasks: TaskMaker[Outcome], parts: list[SavedPart]) -> Iterator[Task[Outcome]]:
    """Yield the parts' tasks, each of which writes its checkpoint as soon as it has finished."""
    tasks = make_tasks([part for part, _ in parts])
    for task, (_, path) in zip(tasks, parts, strict=True):
        yield partial(_run_and_save, task, path)


def _run_and_save(task: Task[Outcome], path: Path) -> Outcome:
    """Run a task and write its checkpoint. Every part is saved here, on any machine."""
    outcome = task()
    save_outcome(path, outcome)
    return outcome


def _load_or_run(path: Path, task: Task[Outcome]) -> Outcome:
    """Return a checkpoint's outcome. One that is missing or damaged is made again."""
    with suppress(FileNotFoundError, ValueError):
        return load_outcome(path)
    return _run_and_save(task, path)


def _run_alone(make_tasks: TaskMaker[Outcome], part: Any) -> Outcome:
    """Run a single part in this thread."""
    (task,) = make_tasks([part])
    return task()
