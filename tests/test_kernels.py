"""The kernels that no one system owns, and the cache of their machine code."""

import inspect
import operator
import os
import re
import shutil
import sys

import numpy as np
import pytest
from running import ENVIRONMENT, ROOT, call

from bagvox.kernels import caching, halves, lanes
from bagvox.kernels.calling import kernel
from bagvox.kernels.lanes import LANES
from bagvox.kernels.panels import Linear


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 1, 1), (50, 24, 16), (97, 512, 200)])
def test_a_linear_map_matches_the_formula_whatever_its_company(rng, rows, inputs, outputs):
    given, matrix, centre = (rng.normal(size=shape) for shape in ((rows, inputs), (outputs, inputs), inputs))
    found = Linear(matrix, centre)(given)
    np.testing.assert_allclose(found, (given - centre) @ matrix.T, atol=3e-4)
    assert np.array_equal(Linear(matrix, centre)(given[-1:]), found[-1:])


def test_products_of_halves_are_those_of_their_values(rng):
    few = rng.normal(size=(2, 70))
    many = (rng.normal(size=(37, 70)) * np.geomspace(1e-7, 100, 70)).astype(np.float16)
    assert np.array_equal(halves.widened(many), many.astype(float))
    np.testing.assert_allclose(halves.products(many, few), many.astype(float) @ few.T, rtol=1e-12)


def every_operation(numbers, results, transposed):
    """Store in `results` what each operation of `lanes` gives. This runs both as plain Python and as a kernel."""
    a = lanes.load(numbers, 0)
    b = lanes.load(numbers, 19)
    c = lanes.load(numbers, 41)
    lanes.prefetch(numbers, 10**6)
    lanes.transpose(numbers, 21, transposed)
    vectors = (
        lanes.fma(a, b, c),
        lanes.exp(lanes.splat(0.0) - a * a),
        a,
        operator.add(a, b),
        operator.sub(a, b),
        operator.mul(a, b),
        lanes.splat(0.1),
        lanes.splat_at(numbers, 77),
        lanes.where_less(a, b, c, a * c),
        lanes.minimum(a, b),
        lanes.maximum(a, b),
        lanes.splat(lanes.highest(c)),
        lanes.root(a * a + b * b),
        lanes.rounded(b),
        lanes.power_of_two(lanes.rounded(c * lanes.splat(4.0))),
    )
    for row, vector in enumerate(vectors):
        lanes.store(results, row * LANES + 1, vector)


def test_every_operation_on_lanes_is_compared():
    functions = inspect.getmembers(lanes, inspect.isfunction)
    operations = {name for name, function in functions if function.__module__ == lanes.__name__}
    assert operations - set(every_operation.__code__.co_names) == {"aligned"}  # which kernels cannot call


def test_compiled_operations_on_lanes_do_what_their_numpy_bodies_say():
    rng = np.random.default_rng(0)
    compiled = kernel(every_operation)
    for attempt in range(100):
        numbers = rng.normal(0, 4, (22, LANES)).astype(np.float32)
        if attempt % 2:
            numbers = np.rint(2 * numbers) / 2  # for ties, in comparing and in rounding
        outputs = []
        for run in (every_operation, compiled):
            results = np.zeros(16 * LANES, np.float32)
            transposed = np.zeros((LANES, LANES), np.float32)
            run(numbers, results, transposed)
            outputs.append((*np.split(results, [LANES + 1, 2 * LANES + 1]), transposed))
        fma, exp, rest, transposed = outputs[0]
        compiled_fma, compiled_exp, compiled_rest, compiled_transposed = outputs[1]
        # The first two may differ by rounding, since a fused multiply-add rounds once where NumPy rounds twice.
        np.testing.assert_allclose(compiled_fma, fma, rtol=1e-6, atol=1e-5)
        np.testing.assert_allclose(compiled_exp, exp, rtol=1e-5)
        np.testing.assert_array_equal(compiled_rest, rest)
        np.testing.assert_array_equal(compiled_transposed, transposed)


def test_the_cache_knows_every_file_that_kernels_are_made_with():
    """A kernel's own file is in its key. What it takes from any other file must be in the key of the whole cache."""
    sources = {path.name: path.read_text() for path in (ROOT / "src/bagvox/kernels").glob("*.py")}
    imported = set(re.findall(r"from bagvox\.kernels(?:\.| import )(\w+)", "\n".join(sources.values())))
    assert {f"{module}.py" for module in imported} == set(caching.TOOLS)


def test_damaged_machine_code_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "cache_folder", lambda: tmp_path)
    assert [caching.kept_code("a", 1, code.encode) for code in ("first", "second")] == [b"first"] * 2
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
