"""Kills, a full disk, Ctrl-C and a second run."""

import os
import signal
import subprocess
import time

import pytest
from list_files import edit
from running import ENVIRONMENT, QUICK, call, wait_for

SYSTEMS = "vq_bagging,gmm_bagging"


def start(recipe, corpus):
    arguments = ["--corpus", "kaldi", "--corpus-dir", corpus, "--config", "my.conf", "--systems", SYSTEMS, "--nj", "2"]
    options = {"cwd": recipe.root, "env": ENVIRONMENT, "start_new_session": True, "stdout": subprocess.DEVNULL}
    return subprocess.Popen(["./run.sh", *arguments], stderr=subprocess.PIPE, text=True, **options)


def alive(run):
    """The commands of the run's processes that still live."""
    rows = (row.split(None, 2) for row in call("ps", "-A", "-o", "sid=,stat=,args=").stdout.splitlines())
    return [command for session, state, command in rows if int(session) == run.pid and not state.startswith("Z")]


def assert_undisturbed(recipe, demo):
    for system in SYSTEMS.split(","):
        assert recipe.scores("kaldi", system) == demo.scores("demo", system)


def test_kills_at_many_moments_lose_nothing(recipe, corpus, rng):
    landmarks = [
        "data/kaldi/log/inspect.1.log",
        "data/kaldi/mfcc_vq/enroll/.bagvox/*/pending/*/scratch/1.json",
        "data/kaldi/mfcc_gmm/test/feats.scp",
        "exp/kaldi/vq_bagging/.bagvox/*/pending/*/scratch/0.0.npz",
        "exp/kaldi/ubm/.bagvox/*/pending/*/scratch/male.model.9.npz",
        "exp/kaldi/speakers/.bagvox/*/pending/*/staging/statistics/1.npz",
        "exp/kaldi/scoring/vq_bagging/log/score.1.log",
        "exp/kaldi/scores/vq_bagging",
    ]
    recipe.config(QUICK + "--ubm.num-iters=100")  # so many that a kill lands between the ninth and the last
    for first in range(len(landmarks)):
        ahead = landmarks[first:]  # a scratch file may come and go unseen
        with start(recipe, corpus) as run:
            wait_for(lambda ahead=ahead: any(list(recipe.root.glob(landmark)) for landmark in ahead))
            time.sleep(rng.uniform(0, 0.02))
            os.killpg(run.pid, signal.SIGKILL)
        assert run.returncode == -signal.SIGKILL  # and it had not ended by itself
        wait_for(lambda run=run: not alive(run))
    recipe.run_kaldi(corpus, "--nj", 3, systems=SYSTEMS)
    assert any("\nmale: acc.9 was done before" in log.read_text() for log in recipe.root.glob("exp/kaldi/ubm/log/*"))
    recipe.run_kaldi(corpus, "--exp", "exp/calm", "--data", "data/calm", "--stop-stage", 6, systems=SYSTEMS)
    for system in SYSTEMS.split(","):
        assert recipe.scores("kaldi", system) == recipe.scores("calm", system)


def test_finished_tasks_outlive_a_failed_job(recipe, corpus):
    # The last recording's pipe passes stage 0, and fails once in stage 1.
    (corpus / "counting").write_text(f'echo >>{corpus}/$1.count; test $(wc -l <{corpus}/$1.count) != $3 && cat "$2"')
    edit(
        corpus / "test/wav.scp",
        lambda ls: [f"{x.split()[0]} sh {corpus}/counting {x} {2 * (x == ls[-1])} 2>>{corpus}/log |" for x in ls],
    )
    recipe.run_kaldi(corpus, "--stop-stage", 1, systems="vq", ok=False)
    recipe.run_kaldi(corpus, "--stop-stage", 1, systems="vq")
    reads = sorted(path.read_text().count("\n") for path in corpus.glob("*.count"))
    assert reads == [2] * 16 + [3] * 2  # only the task that failed, of two recordings, ran again


def test_writes_that_fail_for_lack_of_room_lose_nothing(demo, recipe, corpus):
    recipe.config(QUICK)
    command = f"./run.sh --corpus kaldi --corpus-dir {corpus} --config my.conf --systems {SYSTEMS} --stop-stage 6"
    for kilobytes in (0, 2, 20, 60):
        said = call("bash", "-c", f"ulimit -f {kilobytes}; {command}", cwd=recipe.root, ok=False).stderr
        assert "File too large" in said or "cannot write" in said
    call("bash", "-c", command, cwd=recipe.root)
    assert_undisturbed(recipe, demo)


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_second_run_is_refused_and_stopping_leaves_no_job(recipe, corpus, send, number):
    recipe.config(QUICK)
    edit(corpus / "test/wav.scp", lambda lines: ["{} sleep 500; cat {} |".format(*line.split()) for line in lines])
    with start(recipe, corpus) as run:
        try:
            wait_for(lambda: alive(run).count("sleep 500"))
            assert "another run is using exp/kaldi" in recipe.run_kaldi(corpus, ok=False).stderr
            send(run.pid, number)
            said = run.communicate(timeout=60)[1]
            assert (run.returncode, alive(run)) == (128 + number, [])
            assert "Stopped" in said
            assert "Traceback" not in said
        finally:
            run.kill()
