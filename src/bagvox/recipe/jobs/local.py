"""The runner behind `utils/run_local.sh`: jobs on this machine, no more at once than it has cores."""

import sys
import time
from collections.abc import Callable

from bagvox.program import cores, program
from bagvox.recipe.jobs.job import Job, Main
from bagvox.recipe.jobs.submission import Submission


def run(submission: Submission, main: Main | None = None, meanwhile: Callable[[], None] = lambda: None) -> list[int]:
    """Run the jobs, calling `meanwhile` often, and return the numbers of those that failed. See `Job` for `main`."""
    limit = submission.max_jobs or cores()
    waiting = list(submission.numbers)
    running: list[Job] = []
    failed = []
    try:
        while waiting or running:
            while waiting and len(running) < limit:
                running.append(Job(submission, waiting.pop(0), main))
            time.sleep(0.002)
            meanwhile()
            ended = [job for job in running if job.process.poll() is not None]
            for job in ended:
                running.remove(job)
                if not job.finish():
                    failed.append(job.number)
    finally:
        for job in running:
            job.process.terminate()
        for job in running:
            job.finish()
    return failed


def submit(arguments: list[str]) -> int:
    """Run the jobs that a runner's arguments ask for, and return the runner's exit status."""
    submission = Submission.parse(arguments)
    failed = run(submission)
    return submission.report("run_local.sh", failed)


if __name__ == "__main__":
    with program():
        sys.exit(submit(sys.argv[1:]))
