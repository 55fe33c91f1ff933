"""The runner behind `utils/run_slurm.sh`: one sbatch array, watched until every job has ended."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import write_lines
from bagvox.program import ERROR_PREFIX, program
from bagvox.recipe.jobs.runner import MAX_JOBS, THREADS, Job, Submission

ON_NODE = "--on-node"
RENAMED = {THREADS: "--cpus-per-task", "--gpu": "--gpus"}
NEEDLESS = (("--gpu", "0"), ("-V", None), ("-cwd", None), ("-sync", "y"))  # Kaldi's and qsub's words for our defaults
FIRST_QUERY, LAST_QUERY = 1, 30  # seconds between questions to the controller, which grow from one to the other


@dataclass(frozen=True)
class Array:
    """A job array that Slurm has taken."""

    id: str
    cluster: str  # empty for the local one

    def call(self, program: str, *options: str) -> subprocess.CompletedProcess[str]:
        """Run squeue or scancel on its cluster, without the user's own filters such as SQUEUE_STATES."""
        command = [program, *([f"--clusters={self.cluster}"] if self.cluster else []), *options]
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)

    def has_ended(self) -> bool:
        listing = self.call("squeue", "--all", "--noheader", "--format=%F", f"--jobs={self.id}")
        if listing.returncode:  # any other failure is a busy controller, which is asked again
            return "Invalid job id" in listing.stderr
        return self.id not in listing.stdout.split()


def submit(arguments: list[str]) -> int:
    request = Submission.parse(arguments)
    if not shutil.which("sbatch"):
        raise BagvoxError("run_slurm.sh needs Slurm's sbatch on PATH")
    logs = {number: Path(request.expand(request.log, number)).absolute() for number in request.numbers}
    for log in logs.values():
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)
    # Jobs leave their status here, beside the logs, where every node can write.
    with tempfile.TemporaryDirectory(prefix=".slurm", dir=log.parent, ignore_cleanup_errors=True) as folder:
        queue = Path(folder)
        job = _sbatch(request, queue, arguments)
        try:
            _wait(job, queue, len(logs))
        except BaseException:
            job.call("scancel", job.id)
            raise
        failed = []
        for number, log in logs.items():
            if not (status := queue / f"{number}.status").exists():
                _record_loss(log, f"{job.id}_{number}", queue / f"{number}.out")
            if not status.exists() or status.read_text().strip() != "ok":
                failed.append(number)
    return request.report("run_slurm.sh", failed)


def _sbatch(request: Submission, queue: Path, arguments: list[str]) -> Array:
    command = ["sbatch", "--job-name=bagvox"]
    for name, value in (each for each in request.options if each not in NEEDLESS and each[0] != MAX_JOBS):
        if name == "--config":
            raise BagvoxError("run_slurm.sh reads no --config; give sbatch's options, or use Kaldi's slurm.pl")
        spelt = RENAMED.get(name, name)
        command += [spelt] if value is None else [f"{spelt}={value}"] if spelt.startswith("--") else [spelt, value]
    array = f"{request.numbers[0]}-{request.numbers[-1]}" + (f"%{request.max_jobs}" if request.max_jobs else "")
    command += ["--parsable", f"--array={array}", f"--chdir={queue}", "--output=%a.out"]  # the last word counts
    on_node = [sys.executable, "-P", "-m", "bagvox.recipe.jobs.slurm", ON_NODE, str(queue), *arguments]
    script = f"#!/bin/sh\ncd {shlex.quote(str(Path.cwd()))} && exec {shlex.join(on_node)}\n"
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BagvoxError(f"Slurm refused the jobs: {' '.join(done.stderr.split())}")
    job, _, cluster = done.stdout.split()[-1].partition(";")
    return Array(job, cluster)


def _wait(job: Array, queue: Path, count: int) -> None:
    """Until all jobs have left a status, or Slurm has none of them left."""
    start = asked = time.monotonic()
    while len(list(queue.glob("*.status"))) < count:
        time.sleep(0.1)
        if time.monotonic() - asked > min(max((asked - start) / 10, FIRST_QUERY), LAST_QUERY):
            if job.has_ended():
                os.utime(queue)  # makes an NFS client list the folder afresh
                return
            asked = time.monotonic()


def _record_loss(log: Path, job: str, output: Path) -> None:
    said = " ".join(output.read_text(errors="replace").split()[-60:]) if output.exists() else ""
    with log.open("a") as file:
        print(f"{ERROR_PREFIX}Slurm job {job} was cancelled, or ran out of time or memory. {said}", file=file)


def run_on_node(queue: Path, arguments: list[str]) -> int:
    number = int(os.environ["SLURM_ARRAY_TASK_ID"])
    job = Job(Submission.parse(arguments), number)
    succeeded = job.finish()
    if job.process.returncode not in (-15, 128 + 15):  # else it was cancelled, which the lack of a status tells
        write_lines(queue / f"{number}.status", ["ok" if succeeded else "failed"])
    return 0 if succeeded else 1


if __name__ == "__main__":
    with program():
        sys.exit(run_on_node(Path(sys.argv[2]), sys.argv[3:]) if sys.argv[1] == ON_NODE else submit(sys.argv[1:]))
