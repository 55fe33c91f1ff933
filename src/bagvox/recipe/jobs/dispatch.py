"""Handing tasks to a Kaldi-style job runner: `$cmd JOB=1:N log command...`."""

import os
import pickle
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
from bagvox.files import replacing
from bagvox.program import ERROR_PREFIX, shown
from bagvox.recipe.jobs import local, worker
from bagvox.recipe.jobs.forking import CAN_FORK
from bagvox.recipe.jobs.progress import progress
from bagvox.recipe.jobs.runner import Submission
from bagvox.recipe.jobs.tasks import Task
from bagvox.recipe.work import Work

OWN_RUNNERS = ("run_local.sh", "run_slurm.sh")


class Jobs:
    def __init__(self, cmd: str, count: int, recipe: Path) -> None:
        try:
            runner, *self._options = shlex.split(cmd)
        except ValueError:
            raise BagvoxError(f"--cmd must name a job runner, such as {OWN_RUNNERS[0]}; got {cmd!r}") from None
        self._runner = str(recipe / "utils" / runner) if runner in OWN_RUNNERS else runner
        self._forks = CAN_FORK and runner == OWN_RUNNERS[0]  # then this process is the runner
        if count < 1:
            raise BagvoxError(f"--nj must be at least 1, not {count}")
        self.cmd, self.count = cmd, count

    def check(self, directory: Path) -> None:
        """Refuse a runner that is missing, or that would pass these paths through a shell."""
        if not shutil.which(self._runner):
            raise BagvoxError(f"--cmd: there is no program {self._runner}; put it on PATH, or give its path")
        if Path(self._runner).name not in OWN_RUNNERS:
            for path in (str(directory.absolute()), sys.executable):
                if unsafe := re.search(r"[^\w./+,:@%=-]", path):
                    raise BagvoxError(
                        f"{Path(self._runner).name} would mangle the {unsafe[0]!r} in {path}; "
                        f"choose a plainer path, or --cmd {OWN_RUNNERS[0]}"
                    )

    def run(self, work: Work, name: str, tasks: Sequence[Task]) -> None:
        """Run the tasks that are not yet done. Job N logs to `<directory>/log/<name>.N.log`."""
        if not (waiting := [task for task in tasks if not task.output.exists()]):
            return
        self.check(work.directory)
        count = min(self.count, len(waiting))
        logs = work.directory / "log"
        for old in logs.glob(f"{name}.*.log"):
            if old.stem.removeprefix(f"{name}.").isdecimal():  # a job's, and not somebody's notes
                old.unlink()
        with tempfile.TemporaryDirectory(dir=work.scratch, ignore_cleanup_errors=True) as folder:
            # Users' paths travel in this file, where no runner can expand them. It lasts only for this call.
            queue = Path(folder)
            with replacing(queue / "tasks") as file:
                pickle.dump([pickle.dumps(task) for task in waiting], file)
            variable = "JOB"
            while variable in f"{queue} {sys.executable}":  # runners replace it wherever it occurs
                variable += "X"
            words = [*self._options, f"{variable}=1:{count}", str(logs / f"{name}.{variable}.log")]
            words += [sys.executable, "-P", "-m", "bagvox.recipe.jobs.worker", str(queue), variable]
            with progress(name, len(tasks), "task", lambda: sum(task.output.exists() for task in tasks)) as update:
                if self._forks:
                    local.run(Submission.parse(words), worker.main, update)
                    said = ""
                else:
                    said = _supervise([self._runner, *words], update)

            for directory in {task.output.parent for task in waiting if task.output.parent.exists()}:
                os.utime(directory)  # makes an NFS client forget that the outputs were absent
            if not (undone := [queue / str(number) for number, task in enumerate(waiting) if not task.output.exists()]):
                return
            failed = sorted({claim.read_text() for claim in undone if claim.exists()} - {""})
        log = logs / f"{name}.{failed[0] if failed else 1}.log"
        cause = _cause(log) or said or "a job ended early"
        if shutil.disk_usage(work.directory).free < 2**20:  # then the log may be empty
            cause = f"the disk that holds {shown(work.directory)} is full"
        raise BagvoxError(f"{cause}\n  {len(failed) or count} of {count} jobs failed; see the log {shown(log)}")


def _supervise(command: list[str], meanwhile: Callable[[], None]) -> str:
    """Run the runner, and return what it said."""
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
        return messages.read().decode(errors="replace").strip() or f"{command[0]} ended with status {runner.returncode}"


def _cause(log: Path) -> str:
    """A job's own error, or else the end of its log."""
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    errors = [line.removeprefix(ERROR_PREFIX) for line in lines if line.startswith(ERROR_PREFIX)]
    if errors:
        return errors[-1]
    return "\n  ".join(["a job ended early:", *lines[1:][-4:]]) if lines else ""
