"""Numba's cache, across a change of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dygrace_ray

KERNEL = "from dygrace_ray.compiled import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


@pytest.mark.parametrize("cache", ["", "elsewhere"])
def test_a_change_to_a_callee_alone_compiles_again_and_leaves_no_old_files(tmp_path, cache):
    package = tmp_path / "dygrace_ray"
    shutil.copytree(Path(dygrace_ray.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(KERNEL.format("from .callee import inner", "outer", "inner()"))

    def answer_and_cache_hits(value):
        (package / "callee.py").write_text(KERNEL.format("", "inner", value))
        code = "from dygrace_ray.caller import outer; print(outer(), outer.stats.cache_hits.total())"
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        printed = subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment)
        return tuple(map(int, printed.split()))

    assert answer_and_cache_hits(1) == (1, 0)
    assert answer_and_cache_hits(1) == (1, 1)
    before = set(tmp_path.rglob("*.nb[ic]"))
    assert answer_and_cache_hits(2) == (2, 0)
    assert before and not any(file.exists() for file in before)
