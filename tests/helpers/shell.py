"""Command lines, and stand-ins for other programs."""

import subprocess
import sys


def flags(options):
    """Return the command-line flags for some keyword arguments."""
    words = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        words.append(flag if value is True else f"{flag}={value}")
    return words


def write_script(path, text):
    """Write an executable shell script that stands in for a program."""
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


# Runs a command, and is killed when it first has donors' data on disk, or has drawn a table.
KILLED = """
import os, sys, numpy
from eqtlnet.cli.app import main
from eqtlnet.io import cohort_writer
from eqtlnet.io.export.files import ExportFolder

def then_die(function):
    return lambda *arguments, **options: (function(*arguments, **options), os.kill(os.getpid(), 9))

numpy.savez, ExportFolder.write = then_die(numpy.savez), then_die(ExportFolder.write)
cohort_writer.write_plink = then_die(cohort_writer.write_plink)
main(sys.argv[1:])
"""


def run_until_killed(*words):
    """Run a command in a process that is killed once it has written data."""
    process = subprocess.run([sys.executable, "-c", KILLED, *map(str, words)], capture_output=True)
    assert process.returncode == -9, process.stderr
