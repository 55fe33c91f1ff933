"""Help, option parsing and the local job runner."""

import re

import pytest
from running import ROOT, call

SCRIPTS = sorted(path for path in [ROOT / "run.sh", *ROOT.glob("*/*.sh")] if path.stat().st_mode & 0o100)
COMMON_OPTIONS = ("nj", "cmd", "config", "set", "sweep", "pretrained", "force")


def common_options_in(help_text):
    listed = re.findall(r"^  --(\S+)", help_text.partition("\nOptions:\n")[2], re.MULTILINE)
    return [name for name in listed if name in COMMON_OPTIONS]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: str(path.relative_to(ROOT)))
def test_every_script_has_help(script, tmp_path):
    text = call(script, "--help", cwd=tmp_path).stdout
    assert f"{script.name}" in text
    assert "Usage:" in text
    if script.parent.name in ("steps", "local"):
        (used,) = re.findall(r"^uses_common_options (.*)", script.read_text(), re.MULTILINE)
        assert common_options_in(text) == used.split()


@pytest.mark.parametrize(
    ("script", "used"),
    [
        ("run.sh", "nj cmd config set sweep pretrained force"),
        ("steps/prepare_data.sh", "nj cmd config set force"),
        ("steps/train_vq.sh", "nj cmd config set sweep force"),
        ("steps/combine_scores.sh", "config set sweep pretrained force"),
        ("steps/make_report.sh", "force"),
        ("local/run_seeds.sh", "nj cmd config pretrained force"),
    ],
)
def test_help_lists_only_the_common_options_that_a_script_uses(script, used, tmp_path):
    assert common_options_in(call(ROOT / script, "--help", cwd=tmp_path).stdout) == used.split()


def test_a_step_accepts_the_common_options_that_it_does_not_list(tmp_path):
    options = [f"--{name}=1" for name in COMMON_OPTIONS]
    refusal = call(ROOT / "steps/make_report.sh", *options, cwd=tmp_path, ok=False).stderr
    assert "expected 1 arguments besides options, and got 0" in refusal


def test_help_shows_the_real_default(recipe):
    script = recipe.root / "run.sh"
    script.write_text(script.read_text().replace("\nseed=0 ", "\nseed=$((6 * 7)) "))
    assert re.search(r"--seed .*\(default: 42\)", recipe.run("--help").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stages", "1"], "unknown option --stages"),
        (["--recipe", "x"], "unknown option"),
        (["--stage"], "needs a value"),
        (["timit"], "expected 0 arguments"),
        (["--stage", "nine"], "a whole number"),
        (["--stage", "5", "--stop-stage", "4"], "in order"),
        (["--nj", "0"], "at least 1"),
        (["--force", "maybe"], "true or false"),
        (["--corpus", "timmit"], "did you mean timit"),
        (["--corpus", "timit"], "needs --corpus-dir"),
        (["--corpus-dir", "/"], "inside the corpus"),
        (["--key", "cmd.sh"], "no use for --key"),
        (["--systems", "vq,gmm"], "no system 'gmm'"),
        (["--cmd", "no_such.pl"], "no program no_such.pl"),
        (["--cmd", ""], "must name a job runner"),
        (["--config", "absent.conf"], "absent.conf"),
        (["--seed", "$(touch run)"], "a whole number"),
    ],
)
def test_misuse(recipe, arguments, message):
    done = recipe.run(*arguments, ok=False)
    assert message in done.stderr
    assert done.returncode == 2
    assert not (recipe.root / "run").exists()


def test_the_runner_keeps_a_log_for_each_job_and_names_a_failure(tmp_path):
    command = ["sh", "-c", 'echo "job $0"; test "$0" != 2', "JOB"]
    done = call(ROOT / "utils/run_local.sh", "--mem", "4G", "JOB=1:3", tmp_path / "a b/x.JOB.log", *command, ok=False)
    assert f"1 / 3 failed, log is in {tmp_path}/a b/x.2.log" in done.stderr
    for job, code in ((1, 0), (2, 1), (3, 0)):
        assert re.search(rf"^job {job}\n.*\n# Ended \(code {code}\)", (tmp_path / f"a b/x.{job}.log").read_text(), re.M)


def test_the_runner_runs_jobs_together_up_to_its_limit(tmp_path):
    meet = "touch here.JOB; for i in $(seq 600); do test -e here.1 -a -e here.2 && exit; sleep 0.05; done; false"
    call(ROOT / "utils/run_local.sh", "--max-jobs-run", 2, "JOB=1:2", "JOB.log", "sh", "-c", meet, cwd=tmp_path)
    alone = "mkdir busy && sleep 0.2 && rmdir busy"
    call(ROOT / "utils/run_local.sh", "--max-jobs-run", 1, "JOB=1:3", "JOB.log", "sh", "-c", alone, cwd=tmp_path)
    assert len(list(tmp_path.glob("*.log"))) == 3
