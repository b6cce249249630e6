"""A compile cache that is damaged or full costs a compilation, and nothing else."""

import errno
import importlib.util
import os
import sys

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: np.random.default_rng(0).bytes(len(content)),
    "zeros inside": lambda content: content[:300] + bytes(100) + content[400:],
}


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Return a function that imports a kernel anew, as another process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "doubling.py"
    source.write_text("from coquorum.core import kernel\n@kernel\ndef double(x):\n    return 2 * x\n")

    def load():
        spec = importlib.util.spec_from_file_location("doubling", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return module.double

    return load


def disk_full(*args, **kwargs):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(fresh_kernel, tmp_path, suffix, damage):
    fresh_kernel()(1)
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    for n_hits in (0, 1):
        double = fresh_kernel()
        assert double(21) == 42
        assert double.stats.cache_hits.total() == n_hits


@pytest.mark.parametrize("step", ["os.makedirs", "os.replace"])
def test_a_full_disk(fresh_kernel, tmp_path, monkeypatch, step):
    imported_before = fresh_kernel()
    monkeypatch.setattr(step, disk_full)
    assert imported_before(21) == fresh_kernel()(21) == 42
    assert not list(tmp_path.rglob("*.nb*"))


def test_an_index_that_was_saved_without_its_data_loads_no_other_code(fresh_kernel, tmp_path, monkeypatch):
    fresh_kernel()(1)
    next(tmp_path.rglob("*.nbi")).unlink()
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", disk_full)
    assert fresh_kernel()(0.25) == fresh_kernel()(0.25) == 0.5
