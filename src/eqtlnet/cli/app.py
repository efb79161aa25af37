"""The program's entry: its commands, and how their errors reach the user."""

import errno
import gc
import signal
import sys

from cyclopts import App, CycloptsError, Group, Parameter

import eqtlnet
from eqtlnet.cli.flags import shell_function
from eqtlnet.commands.declaration import COMMANDS, Topic
from eqtlnet.errors import InputError

_DISK_IS_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def _build_app() -> App:
    """Return the application, with a command for each public function."""
    application = App(
        name="eqtlnet",
        help=eqtlnet.__doc__,
        version=eqtlnet.__version__,
        default_parameter=Parameter(negative=()),
    )
    headings = {topic: Group(topic.value, sort_key=order) for order, topic in enumerate(Topic)}
    for order, command in enumerate(COMMANDS):
        application.command(shell_function(command), group=headings[command.topic], sort_key=order)
    return application


app = _build_app()


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input ends it with one line on stderr, and a status that is not 0."""
    try:
        app(arguments, print_error=False, exit_on_error=False, result_action="return_value")
    except BrokenPipeError:  # the reader of the summary, such as head, has seen enough
        sys.stdout = None
    except MemoryError:
        sys.exit("eqtlnet: error: out of memory; an input may be damaged, or --memory set too high")
    except (InputError, CycloptsError, OSError) as error:
        message = " ".join(str(error).split())
        if getattr(error, "errno", None) in _DISK_IS_FULL:
            message += " (make room, and the same command will go on)"
        print("eqtlnet: error:", message, file=sys.stderr)
        sys.exit(2 if isinstance(error, CycloptsError) else 1)


def program() -> None:
    """Run as a process of its own, which need not search its libraries' objects for garbage."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(200_000)
    # SLURM ends a job with this signal. Unwinding cancels the workers' jobs too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    main()
    gc.freeze()
