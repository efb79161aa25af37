"""A heavy step as a list of independent parts, and what can stand behind one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

Outcome = TypeVar("Outcome")

# Computes one part's outcome. It may write only files whose names say which part it is.
Task: TypeAlias = Callable[[], Outcome]
# Yields a task for each of any of the step's parts, doing between them the work that they share.
TaskMaker: TypeAlias = Callable[[list[Any]], Iterable[Task[Outcome]]]
# Runs tasks, and yields their outcomes in order.
TaskRunner: TypeAlias = Callable[[Iterable[Task[Outcome]]], Iterator[Outcome]]


@dataclass(frozen=True)
class HeavyStep(Generic[Outcome]):
    """Work that is worth saving part by part, and that a cluster can share.

    Attributes
    ----------
    name
        What tells it from the command's other steps.
    parts
        Small values, such as slices of genes, that do not depend on the number of threads.
    make_tasks
        Makes the tasks of some of the parts.
    batch_size
        How many parts ``make_tasks`` is best given at a time, as they share work.
    feeds_later_steps
        Whether later steps need an outcome for every part, even in a dry run.
    """

    name: str
    parts: Sequence[Any]
    make_tasks: TaskMaker[Outcome]
    batch_size: int = 1
    feeds_later_steps: bool = False


class StepHandler(Protocol):
    """Decides which parts of a step run, and where: a `CheckpointStore` or a `DryRunSampler`."""

    def outcomes(self, step: HeavyStep[Outcome], run: TaskRunner[Outcome]) -> Iterator[Outcome]:
        """Yield the parts' outcomes in order."""

    def run_once(self, name: str, task: Task[Outcome]) -> Outcome:
        """Return the outcome of a step that has one part, which runs in this process."""
