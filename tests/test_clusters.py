"""Runners' options, and file systems without flock."""

import os
import signal
import subprocess

import pytest
from list_files import edit
from running import ENVIRONMENT, QUICK, ROOT, call, wait_for

from bagvox.errors import BagvoxError
from bagvox.recipe.jobs import locks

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
    assert "Waiting" not in recipe.run_kaldi(corpus, "--stop-stage", 6, systems="vq", env=env).stderr
    assert recipe.scores("kaldi", "vq") == demo.scores("demo", "vq")
    wait_for(lambda: not list(recipe.root.rglob("*lock.*")))


def test_a_claim_from_a_crash_lapses_and_a_live_one_does_not(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(locks.NO_FLOCK[1], "No locks available")

    monkeypatch.setattr(locks.fcntl, "flock", flock)
    (tmp_path / "lock.crashed").touch()
    with monkeypatch.context() as impatient:
        impatient.setattr(locks, "DEAD_SECONDS", 1)
        held = locks.Lock(tmp_path / "lock", tmp_path)
    assert not (tmp_path / "lock.crashed").exists()
    with pytest.raises(BagvoxError, match=f"another run .*: process {os.getpid()} on"):
        locks.Lock(tmp_path / "lock", tmp_path)
    held.release()
    locks.Lock(tmp_path / "lock", tmp_path).release()


# They stand in for Slurm's commands on a site with two clusters, where the job only ever waits on the other one.
TWO_CLUSTERS = {
    "sbatch": "cat >/dev/null; echo '77;other'",
    "squeue": 'echo >>asked; case "$*" in *--clusters=other*) test -n "$SQUEUE_STATES" || echo 77;; esac',
    "scancel": 'echo "$@" >cancelled',
}


def test_jobs_on_another_cluster_are_waited_for_and_cancelled_there(tmp_path):
    for name, script in TWO_CLUSTERS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "asked").touch()
    variables = ENVIRONMENT | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SQUEUE_STATES": "running"}
    command = [ROOT / "utils/run_slurm.sh", "-M", "other", "a.log", "true"]
    with subprocess.Popen(command, cwd=tmp_path, env=variables) as runner:
        wait_for(lambda: (tmp_path / "asked").stat().st_size >= 2 or runner.poll() is not None)
        runner.terminate()
    assert runner.returncode == 143
    assert (tmp_path / "cancelled").read_text() == "--clusters=other 77\n"
