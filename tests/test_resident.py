"""A step that run.sh's resident Python runs behaves as if it had a Python of its own."""

import os
import signal
import subprocess
import sys
import time

import pytest
from running import ENVIRONMENT, call, wait_for

from bagvox.jobs.forking import CAN_FORK

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="only Linux has a resident")

STEP = '--trials "$trials" --seed "$seed" "$corpus" "$data"\n'  # the end of stage 0's line in run.sh
# It says what it finds, and whether the process that runs it was started for the step.
PROBE = """import atexit, os, sys
atexit.register(print, "cleaned up", file=sys.stderr)
print(f"in {os.path.basename(os.getcwd())} with {os.environ.get('GREETING')!r} and input {sys.stdin.read()!r}")
sys.exit("resident" if "settle" in sys.orig_argv else "its own Python")
"""
SLOW = """import pathlib, sys, time
try:
    pathlib.Path("began").touch()
    time.sleep({seconds})
finally:
    time.sleep(0.3)
    print("ended")
sys.exit(1)
"""
DEAF = """import pathlib, signal, time
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN)
pathlib.Path("began").touch()
time.sleep(100)
"""
NO_FORKS = "import bagvox.jobs.forking\nbagvox.jobs.forking.CAN_FORK = False\n"


def probed(recipe, script, before="", after=""):
    """The command for a corpus of that script, in a run.sh with some words before and after stage 0's step."""
    (recipe.root / "local/prepare_probe.py").write_text(script)
    text = (recipe.root / "run.sh").read_text()
    assert STEP in text
    text = text.replace("run steps/prepare_data.sh", f"{before}\nrun steps/prepare_data.sh")
    (recipe.root / "run.sh").write_text(text.replace(STEP, f"{STEP.strip()} {after}\n"))
    return [recipe.root / "run.sh", "--corpus", "probe"]


def test_a_step_gets_the_directory_and_the_variables_that_run_sh_has_by_then(recipe):
    command = probed(recipe, PROBE, before="cd conf; export GREETING=$'a=b\\n'")
    done = call("bash", "-c", 'echo "for the next command" | "$@"', "-", *command, cwd=recipe.root, ok=False)
    assert done.stdout == "in conf with 'a=b\\n' and input ''\n"
    assert "resident\ncleaned up\nStage 0 (lists) failed" in done.stderr
    assert done.returncode == 1


@pytest.mark.parametrize("after", ["2>log", "2>&1 | cat >log", "2>log & wait $!"])
def test_a_step_that_is_redirected_writes_where_it_is_told_to(recipe, after):
    done = call(*probed(recipe, PROBE, after=after), cwd=recipe.root, ok=False)
    assert "its own Python\ncleaned up" in (recipe.root / "log").read_text()
    assert "cleaned up" not in done.stderr


@pytest.mark.parametrize("after", ["& wait $!", ">/dev/null"])
def test_a_step_in_the_background_or_with_other_output_has_its_own_python(recipe, after):
    assert "its own Python" in call(*probed(recipe, PROBE, after=after), cwd=recipe.root, ok=False).stderr


def test_a_step_may_have_another_python(recipe):
    (python := recipe.root / "python").write_text(f'#!/bin/sh\nGREETING=other exec "{sys.executable}" "$@"')
    python.chmod(0o755)
    assert "with 'other'" in call(*probed(recipe, PROBE, before=f"BAGVOX_PYTHON={python}"), ok=False).stdout


def test_a_wrapper_around_a_step_has_its_effect(recipe):
    step = recipe.root / "steps/prepare_data.sh"
    (recipe.root / "wrapped").mkdir()
    wrapped = step.rename(recipe.root / "wrapped" / step.name)
    step.write_text(f'#!/bin/sh\numask 057\nexec {wrapped} "$@"')
    step.chmod(0o755)
    assert "0o57\n" in call(*probed(recipe, "import os, sys\nsys.exit(oct(os.umask(0)))"), ok=False).stderr


def test_a_log_that_run_sh_opens_for_itself_is_whole(recipe):
    command = probed(recipe, PROBE)
    (recipe.root / "run.sh").write_text(command[0].read_text().replace("\nset -euo", "\nexec >log 2>&1\nset -euo"))
    call(*command, cwd=recipe.root, ok=False)
    log = (recipe.root / "log").read_text()
    for words in ("Stage 0: lists\n", "in recipe with None", "cleaned up\nStage 0 (lists) failed"):
        assert words in log


def test_the_working_directory_may_be_renamed(recipe, tmp_path):
    (tmp_path / "here").mkdir()
    done = call(*probed(recipe, PROBE, before="mv ../here ../there"), cwd=tmp_path / "here", ok=False)
    assert done.stdout.startswith("in there ")


def test_a_system_that_cannot_fork_has_no_resident(recipe, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_FORKS)
    done = call(*probed(recipe, PROBE), cwd=recipe.root, env=ENVIRONMENT | {"PYTHONPATH": str(tmp_path)}, ok=False)
    assert "its own Python\ncleaned up\nStage 0 (lists) failed" in done.stderr


def test_a_step_that_is_killed_is_said_to_be(recipe):
    done = call(*probed(recipe, "import os\nos.kill(os.getpid(), 9)"), cwd=recipe.root, ok=False)
    assert "the step was ended by signal 9" in done.stderr
    assert done.returncode == 137


def test_a_run_that_is_killed_between_steps_goes_no_further(recipe):
    kill = "kill -KILL $BAGVOX_RESIDENT_PID; while [[ -e /proc/$BAGVOX_RESIDENT_PID/fd/1 ]]; do sleep 0.01; done"
    done = call(*probed(recipe, PROBE, before=kill), cwd=recipe.root, ok=False)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "")


@pytest.mark.parametrize(
    ("start", "send", "number", "status"),
    [([], os.killpg, signal.SIGINT, 130), ([], os.kill, signal.SIGHUP, 143), (["nohup"], os.killpg, signal.SIGHUP, 1)],
)
def test_a_signal_lets_the_step_clean_up_first_and_nohup_is_heeded(recipe, start, send, number, status):
    command = [*start, *probed(recipe, SLOW.format(seconds=1 if start else 100))]
    options = {"cwd": recipe.root, "env": ENVIRONMENT, "start_new_session": True, "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as run:
        wait_for((recipe.root / "began").exists)
        send(run.pid, number)
        said = run.communicate(timeout=60)[0]
    assert run.returncode == status
    assert ("ended\nStage 0 (lists) failed" if start else "ended\nStopped") in said


def test_a_step_that_will_not_stop_does_not_hold_the_terminal(recipe):
    options = {"cwd": recipe.root, "env": ENVIRONMENT, "start_new_session": True, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(probed(recipe, DEAF), **options) as run:
        wait_for((recipe.root / "began").exists)
        for _ in range(100):
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGINT)
                time.sleep(0.3)
        os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode == 130
