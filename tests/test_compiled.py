import os
import subprocess
import sys

SOURCE = """
from spanwatch.compiled import kernel

@kernel
def double(number):
    return 2 * number

print(double(21))
"""


def test_a_kernel_says_that_it_compiles_once_even_where_its_folder_cannot_hold_a_cache(tmp_path):
    (tmp_path / "doubling.py").write_text(SOURCE)
    (tmp_path / "__pycache__").touch()  # Unlike permissions, a file in the way also stops root.
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    first, second = (
        subprocess.run(
            [sys.executable, "-m", "doubling"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "42\n"
    assert "Compiling" in first.stderr
    assert second.stderr == ""
