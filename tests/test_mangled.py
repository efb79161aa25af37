import re
import subprocess
import sys
from pathlib import Path


def test_damaged_files_end_in_a_result_or_one_line(tmp_path):
    command = [sys.executable, Path(__file__).with_name("mangling.py"), tmp_path, "30", "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.fullmatch(r"\d\d files\n", done.stdout), done.stdout + done.stderr[-2000:]
