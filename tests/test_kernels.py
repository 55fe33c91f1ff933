"""The kernels that no one system owns, and the cache of their machine code."""

import os
import shutil
import sys

import numpy as np
import pytest
from running import ENVIRONMENT, ROOT, call

from bagvox.kernels import caching, halves
from bagvox.kernels.panels import Linear


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 1, 1), (50, 24, 16), (97, 512, 200)])
def test_a_linear_map_matches_the_formula_whatever_its_company(rng, rows, inputs, outputs):
    given, matrix, centre = (rng.normal(size=shape) for shape in ((rows, inputs), (outputs, inputs), inputs))
    found = Linear(matrix, centre)(given)
    np.testing.assert_allclose(found, (given - centre) @ matrix.T, atol=3e-4)
    assert np.array_equal(Linear(matrix, centre)(given[-1:]), found[-1:])


def test_products_of_halves_are_those_of_their_values(rng):
    few, many = rng.normal(size=(2, 70)), (rng.normal(size=(37, 70)) * np.geomspace(1e-7, 100, 70)).astype(np.float16)
    assert np.array_equal(halves.widened(many), many.astype(float))
    np.testing.assert_allclose(halves.products(many, few), many.astype(float) @ few.T, rtol=1e-12)


def test_damaged_machine_code_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "cache_folder", lambda: tmp_path)
    assert [caching.kept_code("a", 1, each.encode) for each in ("first", "second")] == [b"first"] * 2
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert caching.kept_code("a", 1, "third".encode) == b"third"


@pytest.fixture
def locked_down(tmp_path):
    """Runs a kernel from a copy of the package in which even root can make no cache, and without a home."""
    shutil.copytree(ROOT / "src/bagvox", tmp_path / "bagvox", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(tmp_path.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (tmp_path / "tmp").mkdir()
    places = {"HOME": os.devnull, "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": "", "TMPDIR": str(tmp_path / "tmp")}
    script = "import bagvox.api as api; print(api.__file__, api.eer([2, 4, 1, 3], [1, 1, 0, 0]))"

    def run(**more):
        done = call(sys.executable, "-c", script, cwd=tmp_path, env=ENVIRONMENT | places | more)
        assert done.stdout.split() == [str(tmp_path / "bagvox/api/__init__.py"), "25.0"]
        return {path.parent for path in (tmp_path / "tmp").rglob("kernel_*")}

    return run


def test_kernels_run_from_a_read_only_install_and_each_processor_has_its_own(locked_down):
    assert len(locked_down()) == 1
    assert len(locked_down(NUMBA_CPU_NAME="generic")) == 2


def test_compiled_code_is_not_kept_where_others_can_write(locked_down, tmp_path):
    (shared := tmp_path / f"tmp/bagvox-{os.getuid()}").mkdir()
    shared.chmod(0o777)
    assert not locked_down()


def test_kernels_are_compiled_even_where_numba_is_switched_off(locked_down):
    assert len(locked_down(NUMBA_DISABLE_JIT="1")) == 1


def test_a_processor_that_llvm_cannot_name_keeps_its_instructions(monkeypatch):
    for variable in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(caching.binding, "get_host_cpu_name", lambda: "generic")
    assert caching.processor.__wrapped__().features == caching.host_features() != ""
