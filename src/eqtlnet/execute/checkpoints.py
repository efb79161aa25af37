"""Keeps each finished part, so that a run that was stopped goes on where it was."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from eqtlnet.execute.outcomes import load_outcome, save_outcome

if TYPE_CHECKING:
    from eqtlnet.execute.cluster import Cluster

Outcome = TypeVar("Outcome")


def digest(*values: Any) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else repr(value)

    return hashlib.sha256(json.dumps(values, default=plain).encode()).hexdigest()[:24]


class Journal:
    """A folder of outcomes. Each is named by the run's ``stamp``, its step and its part.

    So parts of other inputs or settings, or of a step that was cut up otherwise, are never found.
    With a ``cluster``, its workers write the outcomes, and they are read as after a restart.
    """

    def __init__(self, folder: Path, stamp: str, cluster: "Cluster | None") -> None:
        self.folder, self.cluster, self._stamp = folder, cluster, stamp
        self.n_kept, self._saved = 0, set[Path]()
        folder.mkdir(parents=True, exist_ok=True)

    def stream(
        self,
        step: str,
        run: Callable[[list[Any]], Iterable[Outcome]],
        parts: Sequence[Any],
        least: int,
    ) -> Iterator[Outcome]:
        paths = [self._path(step, part) for part in parts]
        # Asking for each file would make NFS remember that it is absent.
        present = set(self.folder.iterdir())
        kept = [path in present for path in paths]
        wanted = [k for k in range(len(parts)) if not kept[k]]
        self.n_kept += sum(kept)
        if self.cluster is None:
            made: Iterator[Any] = iter(run([parts[k] for k in wanted]))
        else:
            made = self.cluster.run(run, [(parts[k], paths[k]) for k in wanted], least)
        for part, path, is_kept in zip(parts, paths, kept, strict=True):
            outcome = None if is_kept else next(made)
            if is_kept or self.cluster is not None:
                yield _kept_or_made(path, lambda part=part: next(iter(run([part]))))  # type: ignore[misc]
            else:
                if path not in self._saved:
                    save_outcome(path, outcome)
                yield outcome  # type: ignore[misc]
        next(made, None)  # so that it tidies up

    def save(self, step: str, part: Any, outcome: Outcome) -> Outcome:
        save_outcome(path := self._path(step, part), outcome)
        self._saved.add(path)
        return outcome

    def once(self, step: str, work: Callable[[], Outcome]) -> Outcome:
        path = self._path(step, None)
        self.n_kept += path.exists()
        return _kept_or_made(path, work)

    def _path(self, step: str, part: Any) -> Path:
        return self.folder / f"{digest(self._stamp, step, part)}.part"


def _kept_or_made(path: Path, work: Callable[[], Outcome]) -> Outcome:
    with suppress(FileNotFoundError, ValueError):
        return load_outcome(path)
    outcome = work()
    save_outcome(path, outcome)
    return outcome
