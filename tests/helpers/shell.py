"""Command lines, and stand-ins for other programs."""

import subprocess
import sys


def flags(options):
    return [f"--{k.replace('_', '-')}" + f"={v}" * (v is not True) for k, v in options.items()]


def script(path, text):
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


def killed(*words):
    done = subprocess.run([sys.executable, "-c", KILLED, *map(str, words)], capture_output=True)
    assert done.returncode == -9, done.stderr
