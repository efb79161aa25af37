"""The command-line flags that the checks on public data have in common."""

import argparse
from pathlib import Path


def shared_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser of ``--data`` (the folder of public data), ``--work`` and ``--seed``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("build/validation"))
    parser.add_argument("--seed", type=int, default=0)
    return parser
