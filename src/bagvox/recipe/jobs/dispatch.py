"""Handing tasks to a Kaldi-style job runner: `$cmd JOB=1:N log command...`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.program import ERROR_PREFIX, shown
from bagvox.recipe.jobs import local, worker
from bagvox.recipe.jobs.forking import CAN_FORK
from bagvox.recipe.jobs.progress import progress
from bagvox.recipe.jobs.submission import Submission
from bagvox.recipe.jobs.task_queue import TaskQueue
from bagvox.recipe.jobs.tasks import Task
from bagvox.recipe.work import Work

LOCAL_RUNNER = "run_local.sh"
OWN_RUNNERS = (LOCAL_RUNNER, "run_slurm.sh")
FULL_DISK_BYTES = 2**20  # a disk with less free space than this is taken to be why a job failed


class Jobs:
    """Runs tasks in up to `count` parallel jobs, through the runner that `cmd` names with its options."""

    def __init__(self, cmd: str, count: int, recipe: Path) -> None:
        try:
            runner, *options = shlex.split(cmd)
        except ValueError:
            raise BagvoxError(f"--cmd must name a job runner, such as {LOCAL_RUNNER}; got {cmd!r}") from None
        if count < 1:
            raise BagvoxError(f"--nj must be at least 1, not {count}")
        self.cmd = cmd
        self.count = count
        self._runner = str(recipe / "utils" / runner) if runner in OWN_RUNNERS else runner
        self._options = options
        self._forks = CAN_FORK and runner == LOCAL_RUNNER  # then this process is the runner

    def check(self, directory: Path) -> None:
        """Refuse a runner that is missing, or whose shell would mangle the path of this directory or of Python."""
        if not shutil.which(self._runner):
            raise BagvoxError(f"--cmd: there is no program {self._runner}; put it on PATH, or give its path")
        runner_name = Path(self._runner).name
        if runner_name in OWN_RUNNERS:
            return
        for path in (str(directory.absolute()), sys.executable):
            unsafe = re.search(r"[^\w./+,:@%=-]", path)
            if unsafe:
                raise BagvoxError(
                    f"{runner_name} would mangle the {unsafe[0]!r} in {path}; "
                    f"choose a plainer path, or --cmd {LOCAL_RUNNER}"
                )

    def run(self, work: Work, name: str, tasks: Sequence[Task]) -> None:
        """Run the tasks that are not yet done. Job N logs to `<directory>/log/<name>.N.log`."""
        waiting = [task for task in tasks if not task.is_done()]
        if not waiting:
            return
        self.check(work.directory)
        job_count = min(self.count, len(waiting))
        logs = work.directory / "log"
        _remove_old_logs(logs, name)
        with tempfile.TemporaryDirectory(dir=work.scratch, ignore_cleanup_errors=True) as folder:
            queue = TaskQueue(Path(folder))
            queue.fill(waiting)
            arguments = self._runner_arguments(queue, job_count, logs, name)
            with progress(name, len(tasks), "task", lambda: sum(task.is_done() for task in tasks)) as show_progress:
                runner_message = self._submit(arguments, show_progress)
            _refresh_folders(waiting)
            undone = [number for number, task in enumerate(waiting) if not task.is_done()]
            if not undone:
                return
            failed_jobs = queue.claimants(undone)

        log = logs / f"{name}.{failed_jobs[0] if failed_jobs else 1}.log"
        cause = _cause_in_log(log) or runner_message or "a job ended early"
        if shutil.disk_usage(work.directory).free < FULL_DISK_BYTES:  # then the log may be empty
            cause = f"the disk that holds {shown(work.directory)} is full"
        failures = len(failed_jobs) or job_count
        raise BagvoxError(f"{cause}\n  {failures} of {job_count} jobs failed; see the log {shown(log)}")

    def _runner_arguments(self, queue: TaskQueue, job_count: int, logs: Path, name: str) -> list[str]:
        """Return `[options] JOB=1:N log command...` for jobs that work through the queue."""
        variable = "JOB"
        while variable in f"{queue.folder} {sys.executable}":  # runners replace it wherever it occurs
            variable += "X"
        log = logs / f"{name}.{variable}.log"
        command = [sys.executable, "-P", "-m", "bagvox.recipe.jobs.worker", str(queue.folder), variable]
        return [*self._options, f"{variable}=1:{job_count}", str(log), *command]

    def _submit(self, arguments: list[str], meanwhile: Callable[[], None]) -> str:
        """Run the jobs to their end, and return what the runner said."""
        if self._forks:
            local.run(Submission.parse(arguments), worker.main, meanwhile)
            return ""
        return _supervise([self._runner, *arguments], meanwhile)


def _remove_old_logs(logs: Path, name: str) -> None:
    for log in logs.glob(f"{name}.*.log"):
        if log.stem.removeprefix(f"{name}.").isdecimal():  # a job's, and not somebody's notes
            log.unlink()


def _supervise(command: list[str], meanwhile: Callable[[], None]) -> str:
    """Run a runner's program, calling `meanwhile` often, and return what it said."""
    with tempfile.TemporaryFile() as messages:
        # Descriptors stay open so that the jobs hold the run's lock for as long as any of them lives.
        runner = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=messages, stderr=messages, close_fds=False)
        try:
            while runner.poll() is None:
                time.sleep(0.01)
                meanwhile()
        finally:
            runner.terminate()
            runner.wait()
        messages.seek(0)
        said = messages.read().decode(errors="replace").strip()
    return said or f"{command[0]} ended with status {runner.returncode}"


def _refresh_folders(tasks: Sequence[Task]) -> None:
    """Touch the folders of these tasks' outputs, which makes an NFS client forget that the outputs were absent."""
    for folder in {task.output.parent for task in tasks}:
        if folder.exists():
            os.utime(folder)


def _cause_in_log(log: Path) -> str:
    """Return a job's own error message, or else the end of its log. It is empty if the job logged nothing."""
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    if not lines:
        return ""
    errors = [line.removeprefix(ERROR_PREFIX) for line in lines if line.startswith(ERROR_PREFIX)]
    if errors:
        return errors[-1]
    after_command = lines[1:]
    return "\n  ".join(["a job ended early:", *after_command[-4:]])
