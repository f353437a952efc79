"""The cache of compiled kernels."""

import importlib
import sys

import numba
import pytest

OUTER = """
from steadyplant.base.compiled import compiled
from cached_constant import OFFSET
from cached_inner import inner

@compiled
def outer(x):
    return inner(x) + OFFSET
"""
INNER = """
from numba import njit

@njit(inline="always")
def inner(x):
    return {factor} * x
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Writes a kernel that inlines one file and reads a constant of another, and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def install(factor=2, offset=0):
        sources = {"outer": OUTER, "inner": INNER.format(factor=factor), "constant": f"OFFSET = {offset}"}
        for name, source in sources.items():
            (tmp_path / f"cached_{name}.py").write_text(source)
            sys.modules.pop(f"cached_{name}", None)
        importlib.invalidate_caches()
        return importlib.import_module("cached_outer").outer

    return install


def test_a_kernel_is_compiled_again_only_when_something_in_it_has_changed(install):
    assert install()(1) == 2
    again = install()
    assert again(1) == 2 and again.stats.cache_hits and not again.stats.cache_misses
    assert install(factor=3)(1) == 3
    assert install(offset=10)(1) == 12


def test_a_kernel_runs_where_nothing_can_be_written(install, tmp_path):
    (tmp_path / "cache").write_text("A file, so that not even root can make the folder.")
    assert install()(1) == 2


def test_a_damaged_file_is_compiled_again(install, tmp_path):
    install()(1)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert install()(1) == 2
