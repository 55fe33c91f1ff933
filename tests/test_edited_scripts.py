"""run.sh is a plain script: a copy can be edited, traced and killed."""

import os
import re
import signal
import subprocess

import pytest
from running import ENVIRONMENT, QUICK, call, code_blocks, wait_for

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
IN_ITS_OWN_SESSION = {
    "env": ENVIRONMENT,
    "start_new_session": True,
    "text": True,
    "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # tests in the background would ignore it
}


def edited_copy(recipe, changes, ending=""):
    """Write mine.sh, and return a function that runs it."""
    text = (recipe.root / "run.sh").read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (recipe.root / "mine.sh").write_text(text + ending)
    return lambda *arguments, **options: call("bash", "mine.sh", *arguments, cwd=recipe.root, **options)


def on_corpus(recipe, corpus):
    return "--corpus", "kaldi", "--corpus-dir", corpus, "--config", recipe.config(QUICK), "--systems", "vq"


def probed(recipe, script):
    """The command for a corpus whose script is this."""
    (recipe.root / "local/prepare_probe.py").write_text(script)
    return [recipe.root / "run.sh", "--corpus", "probe"]


def test_a_copy_runs_its_own_options_commands_and_stages(recipe, corpus):
    option, stage = code_blocks("docs/running.md", "bash", after="## Your own copy")[:2]
    changes = {
        "\nparse_options": f"\n{option}name=Ada\nparse_options",
        "stop_stage=8": "stop_stage=9",
        "features; then\n": 'features; then\n  echo "in one, for $name"\n',
    }
    mine = edited_copy(recipe, changes, stage)
    assert re.search(r"--worst +how many .*\(default: 5\)", mine("--help").stdout)
    assert "in one, for Bo" in mine(*on_corpus(recipe, corpus), "--name", "Bo", "--worst", 2).stdout
    assert len((recipe.root / "exp/kaldi/lowest").read_text().splitlines()) == 2

    (recipe.root / "exp/kaldi/lowest").unlink()
    done = mine("--stage", 9)
    assert (done.stdout, re.findall(r"Stage \d", done.stderr)) == ("", ["Stage 9"])
    assert len((recipe.root / "exp/kaldi/lowest").read_text().splitlines()) == 2
    assert "stage 2 (VQ) is missing or out of date" in mine("--stage", 9, "--vq.codewords=3", ok=False).stderr

    assert "given --name, --worst, which this script does not have" in recipe.run("--stage", 8).stderr
    assert "in one, for Bo" in mine("--stage", 1, "--stop-stage", 1).stdout


def test_a_copy_may_change_the_defaults_and_drop_options(recipe, corpus):
    changes = {
        "\ncorpus=demo ": "\ncorpus=kaldi ",
        "\ncorpus_dir= ": f"\ncorpus_dir={corpus} ",
        "\nexp= ": "\nexp=here ",
        "\nsystems=auto ": "\nconfig=my.conf\nsystems=vq ",
        "\nscores= ": "\n# ",
        ' --scores "$scores"': "",
    }
    recipe.config(QUICK + "extra=1")
    edited_copy(recipe, changes | {"\nparse_options": "\nextra=0\nparse_options"})("--stop-stage", 2)
    mine = edited_copy(recipe, changes, "if begin_stage 9 mine; then false; fi\n")
    assert "Stage 9 (mine) is left out, since mine.sh has stop_stage=8" in mine("--stage", 3).stderr
    assert (recipe.root / "here/report.html").exists()
    call("local/run_sentences.sh", cwd=recipe.root)
    moved = edited_copy(recipe, changes | {"\ncorpus_dir= ": f"\ncorpus_dir={corpus}/enroll "})
    assert "belongs to --corpus-dir" in moved(ok=False).stderr


def test_a_step_gets_the_limits_and_the_variables_of_the_script_and_can_be_traced(recipe):
    script = "import os, resource, sys\nsys.exit(f\"{os.umask(0):o} {resource.getrlimit(7)[0]} {os.environ['MINE']}\")"
    arguments = probed(recipe, script)[1:]
    edited_copy(recipe, {"\nopen_run\n": "\nopen_run\numask 057\nulimit -n 333\nexport MINE=yes\n"})
    said = call("bash", "-x", "mine.sh", *arguments, cwd=recipe.root, ok=False).stderr
    assert "\n57 333 yes\n" in said
    assert "+ run steps/prepare_data.sh" in said


def test_a_step_that_is_killed_is_said_to_be(recipe):
    done = call(*probed(recipe, "import os\nos.kill(os.getpid(), 9)"), cwd=recipe.root, ok=False)
    assert "the step was ended by signal 9" in done.stderr
    assert done.returncode == 137


def test_after_run_sh_is_killed_the_next_run_names_what_is_left(recipe):
    command = probed(recipe, SLOW.format(seconds=100))
    with subprocess.Popen(command, cwd=recipe.root, stdout=subprocess.DEVNULL, **IN_ITS_OWN_SESSION) as run:
        wait_for((recipe.root / "began").exists)
        assert f"exp/probe: process {run.pid} (bash " in call(*command, ok=False).stderr
        run.kill()
    (step,) = re.findall(r"process (\d+) \(.*prepare_data\)", call(*command, ok=False).stderr)
    os.kill(int(step), signal.SIGTERM)
    probed(recipe, "raise SystemExit('it runs')")
    wait_for(lambda: "it runs" in call(*command, ok=False).stderr)


@pytest.mark.parametrize(
    ("start", "send", "number", "status"),
    [([], os.killpg, signal.SIGINT, 130), ([], os.kill, signal.SIGHUP, 143), (["nohup"], os.killpg, signal.SIGHUP, 1)],
)
def test_a_signal_lets_the_step_clean_up_first_and_nohup_is_heeded(recipe, start, send, number, status):
    command = [*start, *probed(recipe, SLOW.format(seconds=1 if start else 100))]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=recipe.root, **pipes, **IN_ITS_OWN_SESSION) as run:
        wait_for((recipe.root / "began").exists)
        send(run.pid, number)
        said = run.communicate(timeout=60)[0]
    assert run.returncode == status
    assert ("ended\nStage 0 (lists) failed" if start else "ended\nStopped") in said


def test_a_step_that_will_not_stop_does_not_hold_the_terminal(recipe):
    def has_ended_after_ctrl_c():
        os.killpg(run.pid, signal.SIGINT)
        return run.poll() is not None

    with subprocess.Popen(
        probed(recipe, DEAF), cwd=recipe.root, stderr=subprocess.DEVNULL, **IN_ITS_OWN_SESSION
    ) as run:
        wait_for((recipe.root / "began").exists)
        wait_for(has_ended_after_ctrl_c)
        os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode in (130, -signal.SIGINT)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"\nparse_options": "\nout=$exp/mine\nparse_options"}, "$exp is empty until open_run"),
        ({"\nparse_options": "\nout=${data}/mine\nparse_options"}, "$data is empty until open_run"),
        ({"begin_stage 0 ": "begin_stage 0.5 "}, "must be whole"),
    ],
)
def test_an_edit_that_would_go_wrong_is_named(recipe, changes, cause):
    assert cause in edited_copy(recipe, changes)(ok=False).stderr
