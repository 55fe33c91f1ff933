"""The runner behind `utils/run_slurm.sh`: one sbatch array, watched until every job has ended.

Each job runs this module again on its node, and leaves a file `<number>.status` in a folder that all of them share.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import write_lines
from bagvox.program import ERROR_PREFIX, program
from bagvox.recipe.jobs.job import Job
from bagvox.recipe.jobs.submission import MAX_JOBS, THREADS, Option, Submission

ON_NODE = "--on-node"
SBATCH_NAMES = {THREADS: "--cpus-per-task", "--gpu": "--gpus"}
# Kaldi's and qsub's words for what happens here anyway.
NEEDLESS = (Option("--gpu", "0"), Option("-V"), Option("-cwd"), Option("-sync", "y"))
# The seconds between questions to the controller, which grow from the first to the second as the jobs go on.
SHORTEST_PAUSE = 1
LONGEST_PAUSE = 30


@dataclass(frozen=True)
class JobArray:
    """A job array that Slurm has taken."""

    id: str
    cluster: str  # empty for the local one

    def has_ended(self) -> bool:
        """Ask the controller whether none of the jobs is left."""
        listing = self._call("squeue", "--all", "--noheader", "--format=%F", f"--jobs={self.id}")
        if listing.returncode:  # any other failure is a busy controller, which is asked again
            return "Invalid job id" in listing.stderr
        return self.id not in listing.stdout.split()

    def cancel(self) -> None:
        """Stop the jobs that are running, and withdraw those that are waiting."""
        self._call("scancel", self.id)

    def _call(self, tool: str, *options: str) -> subprocess.CompletedProcess[str]:
        """Run squeue or scancel on the array's cluster, without the user's own filters such as SQUEUE_STATES."""
        command = [tool]
        if self.cluster:
            command.append(f"--clusters={self.cluster}")
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
        return subprocess.run([*command, *options], env=variables, capture_output=True, text=True, check=False)


def submit(arguments: list[str]) -> int:
    """Run the jobs that a runner's arguments ask for, and return the runner's exit status."""
    submission = Submission.parse(arguments)
    if not shutil.which("sbatch"):
        raise BagvoxError("run_slurm.sh needs Slurm's sbatch on PATH")
    logs = {number: Path(submission.expand(submission.log, number)).absolute() for number in submission.numbers}
    for log in logs.values():
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)
    log_folder = logs[submission.numbers[-1]].parent  # where every node can write
    with tempfile.TemporaryDirectory(prefix=".slurm", dir=log_folder, ignore_cleanup_errors=True) as temporary:
        status_folder = Path(temporary)
        array = _sbatch(submission, status_folder, arguments)
        try:
            _wait(array, status_folder, len(logs))
        except BaseException:
            array.cancel()
            raise
        failed = _failed_jobs(array, status_folder, logs)
    return submission.report("run_slurm.sh", failed)


def _sbatch_options(options: list[Option]) -> list[str]:
    """Spell a runner's options as sbatch takes them."""
    words = []
    for option in options:
        if option in NEEDLESS or option.name == MAX_JOBS:  # that limit goes into --array
            continue
        if option.name == "--config":
            raise BagvoxError("run_slurm.sh reads no --config; give sbatch's options, or use Kaldi's slurm.pl")
        name = SBATCH_NAMES.get(option.name, option.name)
        if option.value is None:
            words.append(name)
        elif name.startswith("--"):
            words.append(f"{name}={option.value}")
        else:
            words += [name, option.value]
    return words


def _sbatch(submission: Submission, status_folder: Path, arguments: list[str]) -> JobArray:
    """Hand the jobs to Slurm as one array."""
    indices = f"{submission.numbers[0]}-{submission.numbers[-1]}"
    if submission.max_jobs:
        indices += f"%{submission.max_jobs}"
    command = ["sbatch", "--job-name=bagvox", *_sbatch_options(submission.options)]
    # These come after the user's options, since the last of two that clash is the one that counts.
    command += ["--parsable", f"--array={indices}", f"--chdir={status_folder}", "--output=%a.out"]
    on_node = [sys.executable, "-P", "-m", "bagvox.recipe.jobs.slurm", ON_NODE, str(status_folder), *arguments]
    script = f"#!/bin/sh\ncd {shlex.quote(str(Path.cwd()))} && exec {shlex.join(on_node)}\n"
    reply = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if reply.returncode:
        raise BagvoxError(f"Slurm refused the jobs: {' '.join(reply.stderr.split())}")
    array_id, _, cluster = reply.stdout.split()[-1].partition(";")
    return JobArray(array_id, cluster)


def _wait(array: JobArray, status_folder: Path, job_count: int) -> None:
    """Wait until all the jobs have left a status, or Slurm has none of them left."""
    start = time.monotonic()
    last_asked = start
    while len(list(status_folder.glob("*.status"))) < job_count:
        time.sleep(0.1)
        pause = min(max((last_asked - start) / 10, SHORTEST_PAUSE), LONGEST_PAUSE)
        if time.monotonic() - last_asked > pause:
            if array.has_ended():
                os.utime(status_folder)  # makes an NFS client list the folder afresh
                return
            last_asked = time.monotonic()


def _failed_jobs(array: JobArray, status_folder: Path, logs: dict[int, Path]) -> list[int]:
    """Return the numbers of the jobs that failed. One that left no status gets the reason added to its log."""
    failed = []
    for number, log in logs.items():
        status = status_folder / f"{number}.status"
        if not status.exists():
            _record_loss(log, f"{array.id}_{number}", status_folder / f"{number}.out")
            failed.append(number)
        elif status.read_text().strip() != "ok":
            failed.append(number)
    return failed


def _record_loss(log: Path, job_id: str, slurm_output: Path) -> None:
    """Add to a job's log that Slurm ended it, with the last words of what Slurm said."""
    words = slurm_output.read_text(errors="replace").split() if slurm_output.exists() else []
    said = " ".join(words[-60:])
    with log.open("a") as file:
        print(f"{ERROR_PREFIX}Slurm job {job_id} was cancelled, or ran out of time or memory. {said}", file=file)


def run_on_node(status_folder: Path, arguments: list[str]) -> int:
    """Run the one job of the array that Slurm has given to this node, and leave its status."""
    number = int(os.environ["SLURM_ARRAY_TASK_ID"])
    job = Job(Submission.parse(arguments), number)
    succeeded = job.finish()
    was_cancelled = job.process.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    if not was_cancelled:  # the lack of a status is what tells of a cancelled job
        write_lines(status_folder / f"{number}.status", ["ok" if succeeded else "failed"])
    return 0 if succeeded else 1


if __name__ == "__main__":
    with program():
        if sys.argv[1] == ON_NODE:
            sys.exit(run_on_node(Path(sys.argv[2]), sys.argv[3:]))
        sys.exit(submit(sys.argv[1:]))
