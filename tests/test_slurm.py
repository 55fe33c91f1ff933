"""Our Slurm runner, on a private one-node Slurm that listens only on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from running import AWKWARD, ENVIRONMENT, ROOT, call, wait_for

RUNNER = ROOT / "utils/run_slurm.sh"
CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=all Nodes=node Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def slurm():
    """The environment in which Slurm's commands reach the private cluster."""
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("needs munged, slurmctld, slurmd and sbatch on PATH")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        host, ports = socket.gethostname().split(".")[0], (free_port(), free_port())
        (home / "slurm.conf").write_text(CONF.format(home=home, host=host, ports=ports, user=getpass.getuser()))
        (home / "key").write_bytes(os.urandom(64))
        (home / "key").chmod(0o600)
        env = ENVIRONMENT | {"SLURM_CONF": str(home / "slurm.conf")}

        def serve(*command):
            log = stack.enter_context((home / f"{command[0]}.log").open("w"))
            stack.callback(stack.enter_context(subprocess.Popen(command, env=env, stdout=log, stderr=log)).terminate)

        files = (f"--{name}-file={home}/{name}" for name in ("key", "pid", "seed"))
        serve("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        wait_for((home / "munge.socket").exists)
        serve("slurmctld", "-D")
        serve("slurmd", "-D", "-N", "node")
        wait_for(lambda: "idle" in call("sinfo", env=env, ok=None).stdout)
        yield env


def test_the_recipe_through_slurm_gives_the_local_scores(demo, recipe, corpus, slurm):
    options = ["--cmd", "run_slurm.sh --mem 1G --num-threads 1", "--nj", 3, "--exp", f"exp/{AWKWARD}"]
    recipe.run_kaldi(corpus, *options, env=slurm)
    for system in ("vq", "gmm_bagging"):
        assert recipe.scores(AWKWARD, system) == demo.scores("demo", system)
    assert "JobName=bagvox" in call("scontrol", "show", "job", env=slurm).stdout


def test_a_failing_job_is_named(slurm, tmp_path):
    command = ["sh", "-c", "echo job JOB of $SLURM_ARRAY_TASK_COUNT; test JOB != 2"]
    done = call(RUNNER, "--max-jobs-run", 2, "JOB=1:3", "log/JOB.log", *command, cwd=tmp_path, env=slurm, ok=False)
    assert "1 / 3 failed, log is in log/2.log" in done.stderr
    assert "job 2 of 3" in (tmp_path / "log/2.log").read_text()
    assert (
        "Slurm refused"
        in call(RUNNER, "--partition", "none", "a.log", "true", cwd=tmp_path, env=slurm, ok=False).stderr
    )


@pytest.mark.parametrize(
    "options", ["--mem=1G --exclusive -p all -J mine -c 2", "--exclusive -pall --mem 1G --job-name=mine -pe smp 2 -V"]
)
def test_sbatchs_spellings_and_kaldis_reach_slurm(slurm, tmp_path, options):
    command = ["sh", "-c", "scontrol show job $SLURM_JOB_ID"]
    call(RUNNER, *options.split(), "JOB=1:2", "JOB.log", *command, cwd=tmp_path, env=slurm)
    for job in (1, 2):
        said = (tmp_path / f"{job}.log").read_text().split()
        assert {"JobName=mine", "Partition=all", "CPUs/Task=2", "MinMemoryNode=1G", "OverSubscribe=NO"} <= set(said)


def test_a_cancelled_job_fails_the_stage_and_the_run_resumes(recipe, corpus, slurm):
    scp = corpus / "test/wav.scp"
    name, path = (lines := scp.read_text().splitlines())[0].split()
    scp.write_text("\n".join([f"{name} if mkdir {corpus}/slept; then sleep 500; fi; cat {path} |", *lines[1:]]))
    command = ["./run.sh", "--corpus", "kaldi", "--corpus-dir", corpus, "--cmd", "run_slurm.sh", "--stop-stage", "0"]
    with subprocess.Popen(command, cwd=recipe.root, env=slurm, stderr=subprocess.PIPE, text=True) as run:
        wait_for((corpus / "slept").exists)
        call("scancel", "--name=bagvox", env=slurm)
        assert "was cancelled" in run.communicate(timeout=120)[1]
    assert run.returncode
    call(*command, cwd=recipe.root, env=slurm)


def test_stopping_the_runner_cancels_its_jobs(slurm, tmp_path):
    command = [RUNNER, "JOB=1:6", "JOB.log", "sleep", "500"]
    with subprocess.Popen(command, cwd=tmp_path, env=slurm) as runner:
        wait_for((tmp_path / "1.log").exists)
        runner.terminate()
    assert runner.returncode == 143
    wait_for(lambda: not call("squeue", "--noheader", env=slurm).stdout)
