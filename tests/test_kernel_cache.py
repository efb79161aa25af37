"""Cached kernels are those of the present source and processor."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import eqtlnet


def test_compiled_code_is_neither_stale_nor_another_processors(tmp_path):
    package = tmp_path / "eqtlnet"
    package.mkdir()
    for name in ("compiled.py", "kernel_cache.py"):
        shutil.copy(Path(eqtlnet.__file__).with_name(name), package)
    (package / "__init__.py").touch()
    (package / "user.py").write_text(
        "from eqtlnet.compiled import kernel\nfrom eqtlnet.helper import STEP\n"
        "@kernel\ndef add(x):\n    return x + STEP\n"
    )

    def run(step, **variables):
        """Return 1 + the step, and whether the code came from the cache."""
        (package / "helper.py").write_text(f"STEP = {step}\n")
        program = "from eqtlnet.user import add; print(add(1), len(add.stats.cache_hits))"
        return subprocess.check_output(
            [sys.executable, "-Bc", program], cwd=tmp_path, env=os.environ | variables, text=True
        ).split()

    assert [run(1), run(5)] == [["2", "0"], ["6", "0"]]
    assert [run(5, NUMBA_CPU_NAME="generic"), run(5)] == [["6", "0"], ["6", "1"]]
