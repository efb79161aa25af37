"""Runs Beagle, within a share of the memory and no longer than it is alive."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from eqtlnet.errors import InputError
from eqtlnet.execute.memory import MemoryPlan
from eqtlnet.io.tables.text import existing_file

_FAILURE = re.compile(r"Exception\b|Error\b|ERROR")
_HEAP_SHARE = 0.75  # of the cap; the rest is for Java itself, and for this process


def beagle_command(beagle: str | Path) -> list[str]:
    """Return the words that start a program or a .jar file."""
    is_jar = str(beagle).endswith(".jar")
    if not (program := shutil.which("java" if is_jar else beagle)):
        raise InputError(
            f"impute needs {'java' if is_jar else beagle}, which is not on the path; install the "
            "package beagle, or give its .jar in --beagle"
        )
    command = [str(Path(program).absolute())]
    return [*command, "-jar", str(existing_file(beagle).resolve())] if is_jar else command


class Beagle:
    """A command of which each thread runs one copy at a time."""

    def __init__(self, command: list[str], memory: MemoryPlan) -> None:
        self._command = command
        # The variable reaches Java through any wrapper. The user's own options come last, and win.
        heap = int(_HEAP_SHARE * memory.cap / memory.threads) >> 20
        options = f"-Xmx{heap}m {os.environ.get('JAVA_TOOL_OPTIONS', '')}"
        self._environment = os.environ | {"JAVA_TOOL_OPTIONS": options}

    def failure_of(self, arguments: list[str], folder: Path) -> str | None:
        """Run it in a folder, and return what went wrong, if anything did.

        When Beagle's main thread throws, its other threads keep Java alive for ever.
        """
        with subprocess.Popen(
            [*self._command, *arguments],
            cwd=folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                if _FAILURE.search(line) and not line.startswith("Picked up"):
                    _kill(process.pid)
                    return line.strip()[:300]
        return f"its exit status was {process.returncode}" if process.returncode else None


def _kill(pid: int) -> None:
    """End a process, and Java too if that process is a wrapper which did not exec it."""
    with suppress(psutil.NoSuchProcess):
        wrapper = psutil.Process(pid)
        for process in [*wrapper.children(recursive=True), wrapper]:
            process.kill()
