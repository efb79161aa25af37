"""How a public function is declared, so that it is also a command of the shell.

The signature and docstring are the only source of a command's flags, defaults and help. So the
modules that declare commands import no heavy library until a command is called.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

from eqtlnet.commands.docstrings import with_shared_parameters
from eqtlnet.input_types import PathLike, class_proxy
from eqtlnet.options import type_checked

if TYPE_CHECKING:
    from eqtlnet.results.results import Results
else:
    Results = class_proxy("eqtlnet.results.results", "Results")

ResultsLike: TypeAlias = PathLike | Results
Arguments: TypeAlias = Mapping[str, Any]
# Makes the text that the shell prints, from what a function returned and from its arguments.
Closing: TypeAlias = Callable[[Any, Arguments], str]

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


class Topic(Enum):
    """The headings of ``eqtlnet --help``, in their order."""

    EQTLS = "eQTLs"
    STATES = "Cell states"
    CAUSAL_VARIANTS = "Causal variants"
    NETWORKS = "Networks"
    COMPARING = "Comparing"
    SHARING = "Sharing"
    CHECKS = "Checks"
    PREPARING = "Preparing"


@dataclass(frozen=True)
class Command:
    """A public function, with what the command line needs besides its signature."""

    function: Callable[..., Any]
    topic: Topic
    closing: Closing
    positional: str


COMMANDS: list[Command] = []


def summary_of(*steps: str) -> Closing:
    """Return a closing text that is the summary of these later steps, or else of everything."""
    return lambda returned, arguments: returned.summary(*steps)


def command(
    topic: Topic,
    closing: Closing,
    *,
    positional: str = "results",
    shares_parameters_with: tuple[object, ...] = (),
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """Declare a public function, whose arguments are then checked against its annotations.

    Parameters
    ----------
    topic
        Where ``eqtlnet --help`` lists the command.
    closing
        Makes the text that the command prints.
    positional
        The parameter that takes no flag in the shell, if the function has it.
    shares_parameters_with
        Functions or classes whose docstrings describe parameters that this function's leaves out;
        the last wins. Those that many commands have are described in `docstrings`.
    """

    def declare(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        function.__doc__ = with_shared_parameters(function, shares_parameters_with)
        checked_function = type_checked(function)
        COMMANDS.append(Command(checked_function, topic, closing, positional))
        return checked_function

    return declare
