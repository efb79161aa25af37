"""Turns a public function's parameters into the flags of its command."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from cyclopts import Parameter

from eqtlnet.commands.declaration import Command
from eqtlnet.errors import InputError
from eqtlnet.options import union_members
from eqtlnet.settings import RESOURCE_SETTINGS, Slurm

# From Python, `scheduler` may be a `Slurm`. In the shell, its fields are flags of their own.
_SLURM_FLAGS = inspect.Parameter(
    "slurm",
    inspect.Parameter.KEYWORD_ONLY,
    default=Slurm(),
    annotation=Annotated[Slurm, Parameter(group="SLURM")],
)


def shell_function(command: Command) -> Callable[..., None]:
    """Return the function that cyclopts calls: it runs the command, and prints its closing text."""
    function = command.function
    parameters = [
        _as_flag(parameter, is_positional=name == command.positional)
        for name, parameter in inspect.signature(function).parameters.items()
    ]
    if any(parameter.name == "scheduler" for parameter in parameters):
        parameters.append(_SLURM_FLAGS)
    signature = inspect.Signature(parameters)

    def run_and_print(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        arguments = _with_slurm_as_scheduler(call.arguments)
        print(command.closing(function(**arguments), arguments))

    run_and_print.__name__ = function.__name__
    run_and_print.__doc__ = function.__doc__
    run_and_print.__annotations__ = {flag.name: flag.annotation for flag in parameters}
    run_and_print.__signature__ = signature  # type: ignore[attr-defined]
    return run_and_print


def _as_flag(parameter: inspect.Parameter, *, is_positional: bool) -> inspect.Parameter:
    """Return a parameter as the shell takes it: with a type that can be typed, and a heading."""
    default = parameter.default
    if parameter.name == "out" and default is None:
        default = parameter.empty  # the shell has no object to keep the results in
    shell_type = _shell_type(parameter)
    is_list = get_origin(shell_type) is list
    if is_positional:
        return parameter.replace(kind=parameter.POSITIONAL_ONLY, annotation=shell_type)

    if default is None:
        shell_type = shell_type | None
    options = Parameter(group=_heading(parameter), consume_multiple=is_list)
    return parameter.replace(
        kind=parameter.KEYWORD_ONLY, default=default, annotation=Annotated[shell_type, options]
    )


def _shell_type(parameter: inspect.Parameter) -> Any:
    """Narrow an annotation to what a shell can give: paths for objects, and text for names."""
    allowed_types = union_members(parameter.annotation)
    if any(map(_is_list_of_paths, allowed_types)):
        return list[Path]
    # Where the default is a word, as for --kinship, the value need not be a path.
    if Path in allowed_types and not isinstance(parameter.default, str):
        return Path
    if str in allowed_types:
        return str
    if parameter.default is None:
        return allowed_types[0]
    return parameter.annotation


def _is_list_of_paths(allowed: Any) -> bool:
    return get_origin(allowed) in (list, Sequence) and Path in union_members(get_args(allowed)[0])


def _heading(parameter: inspect.Parameter) -> str:
    """Return the heading under which a command's help lists a flag."""
    if parameter.name in RESOURCE_SETTINGS:
        return "Running"
    allowed_types = union_members(parameter.annotation)
    if Path in allowed_types or any(map(_is_list_of_paths, allowed_types)):
        return "Files"
    return "Options"


def _with_slurm_as_scheduler(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the function's arguments, with any ``--slurm.`` flags as its ``scheduler``."""
    arguments = dict(flags)
    slurm = arguments.pop("slurm", Slurm())
    if slurm != Slurm():
        if arguments["scheduler"] != "slurm":
            raise InputError("the flags that start with --slurm. are for --scheduler slurm")
        arguments["scheduler"] = slurm
    return arguments
