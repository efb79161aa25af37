"""Where the repository and the stored outputs of other programs are."""

from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
STORED = REPOSITORY / "tests" / "stored"
