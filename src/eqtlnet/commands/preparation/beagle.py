"""Runs Beagle within its part of the memory cap, and ends it as soon as it fails."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from eqtlnet.errors import InputError
from eqtlnet.execute.memory import MemoryPlan
from eqtlnet.input_types import PathLike
from eqtlnet.io.text_files import existing_file

_FAILURE_LINE = re.compile(r"Exception\b|Error\b|ERROR")
# Java echoes JAVA_TOOL_OPTIONS after these words, and an option's name may contain "Error".
_OPTIONS_ECHO = "Picked up"
_MAX_MESSAGE_LENGTH = 300
_HEAP_FRACTION = 0.75  # of the cap; the rest is for Java itself, and for this process


def beagle_command(beagle: PathLike) -> list[str]:
    """Return the command line that starts Beagle, which is a program or a .jar file."""
    is_jar = str(beagle).endswith(".jar")
    program = "java" if is_jar else beagle
    program_path = shutil.which(program)
    if not program_path:
        raise InputError(
            f"impute needs {program}, which is not on the path; install the "
            "package beagle, or give its .jar in --beagle"
        )
    # Paths are absolute, since Beagle runs in another folder.
    command = [str(Path(program_path).absolute())]
    if is_jar:
        command += ["-jar", str(existing_file(beagle).resolve())]
    return command


class Beagle:
    """Beagle's command line. Each thread runs one copy at a time, with an equal Java heap."""

    def __init__(self, command: list[str], memory: MemoryPlan) -> None:
        self._command = command
        heap_mebibytes = int(_HEAP_FRACTION * memory.cap / memory.threads) // 2**20
        # The variable reaches Java through any wrapper. The user's own options come last, and win.
        user_options = os.environ.get("JAVA_TOOL_OPTIONS", "")
        java_options = f"-Xmx{heap_mebibytes}m {user_options}"
        self._environment = os.environ | {"JAVA_TOOL_OPTIONS": java_options}

    def run_for_error(self, arguments: list[str], folder: Path) -> str | None:
        """Run Beagle in a folder, and return what went wrong, or None if nothing did.

        When Beagle's main thread throws, its other threads keep Java alive for ever. So its output
        is watched, and it is killed at the first error.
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
                if _FAILURE_LINE.search(line) and not line.startswith(_OPTIONS_ECHO):
                    _kill_with_children(process.pid)
                    return line.strip()[:_MAX_MESSAGE_LENGTH]
        if process.returncode != 0:
            return f"its exit status was {process.returncode}"
        return None


def _kill_with_children(pid: int) -> None:
    """End a process, and Java too if that process is a wrapper which did not exec it."""
    with suppress(psutil.NoSuchProcess):
        wrapper = psutil.Process(pid)
        for process in [*wrapper.children(recursive=True), wrapper]:
            process.kill()
