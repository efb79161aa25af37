"""The program's entry."""

import errno
import gc
import signal
import sys

from cyclopts import CycloptsError

# Importing these registers their commands.
from eqtlnet.cli import checks, finemapping, interactions, networks, scans, sharing  # noqa: F401
from eqtlnet.cli.flags import app
from eqtlnet.errors import InputError


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, print_error=False, exit_on_error=False, result_action="return_value")
    except BrokenPipeError:  # the reader of the summary, such as head, has seen enough
        sys.stdout = None
    except MemoryError:
        sys.exit("eqtlnet: error: out of memory; an input may be damaged, or --memory set too high")
    except (InputError, CycloptsError, OSError) as error:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = ["(make room, and the same command will go on)"] * is_full
        print("eqtlnet: error:", *str(error).split(), *advice, file=sys.stderr)
        sys.exit(2 if isinstance(error, CycloptsError) else 1)


def program() -> None:
    """Run as a process of its own, which need not search its libraries' objects for garbage."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(200_000)
    # SLURM ends a job with this. Unwinding cancels the workers' jobs too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    main()
    gc.freeze()
