"""Runners' options, file systems without flock, and installations that cannot be written to."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import ENVIRONMENT, QUICK, ROOT, call, edit, wait_for

from bagvox.errors import BagvoxError
from bagvox.jobs import locks

NO_FLOCK = """import errno, fcntl
def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock = flock
"""


@pytest.mark.parametrize(
    "options",
    [
        "--mem=4G",
        "--exclusive",
        "-q all.q",
        "-pshort",
        "-l gpu=1 -V",
        "-pe smp 2 -tc 1",
        "--gpu 0 --new-flag",
        "-sync y",
        "-v",
    ],
)
def test_the_local_runner_passes_over_a_queues_options(tmp_path, options):
    call(ROOT / "utils/run_local.sh", *options.split(), "JOB=1:2", "JOB.log", "touch", "ran.JOB", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.log", "2.log", "ran.1", "ran.2"]


def test_an_option_that_cannot_be_understood_runs_nothing(tmp_path):
    done = call(ROOT / "utils/run_local.sh", "-hold_jid", "x", "JOB=1:2", "JOB.log", "true", cwd=tmp_path, ok=False)
    assert "is not known to take 'x'" in done.stderr
    assert not list(tmp_path.iterdir())


def test_runs_are_kept_apart_without_flock(demo, recipe, corpus, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_FLOCK)
    env, scp = ENVIRONMENT | {"PYTHONPATH": str(tmp_path)}, corpus / "test/wav.scp"
    pipe = f"{{}} if mkdir {corpus}/slept; then sleep 500 & echo $$ >{corpus}/slept/pid; wait; fi; cat {{}} |"
    edit(scp, lambda lines: [pipe.format(*lines[0].split()), *lines[1:]])
    command = ["./run.sh", "--corpus", "kaldi", "--corpus-dir", corpus, "--config", recipe.config(QUICK)]
    with subprocess.Popen(command, cwd=recipe.root, env=env, start_new_session=True, stderr=subprocess.DEVNULL) as run:
        try:
            wait_for((corpus / "slept/pid").exists)
            assert list(recipe.root.glob("exp/kaldi/.bagvox/exp.lock.*"))
            assert "another run is using exp/kaldi" in recipe.run_kaldi(corpus, env=env, ok=False).stderr
        finally:
            os.killpg(run.pid, signal.SIGKILL)
            os.killpg(int((corpus / "slept/pid").read_text()), signal.SIGKILL)
    assert "Waiting" not in recipe.run_kaldi(corpus, systems="vq", env=env).stderr
    assert recipe.scores("kaldi", "vq") == demo.scores("demo", "vq")
    wait_for(lambda: not list(recipe.root.rglob("*lock.*")))


def test_a_claim_from_a_crash_lapses_and_a_live_one_does_not(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(locks.NO_FLOCK[1], "No locks available")

    monkeypatch.setattr(locks.fcntl, "flock", flock)
    monkeypatch.setattr(locks, "DEAD_SECONDS", 4)
    (tmp_path / "lock.crashed").touch()
    held = locks.hold_lock(tmp_path / "lock", tmp_path)
    assert not (tmp_path / "lock.crashed").exists()
    with pytest.raises(BagvoxError, match="another run"):
        locks.hold_lock(tmp_path / "lock", tmp_path)
    os.close(held)
    os.close(locks.hold_lock(tmp_path / "lock", tmp_path))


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
