"""One small adapter per peer: the command that runs it, and the files that it needs."""

from pathlib import Path

# The R scripts and l0learn_rule.py run under the peers' own interpreters.
SCRIPT_FOLDER = Path(__file__).parent
