"""The runner behind `utils/run_local.sh`: jobs on this machine, no more at once than it has cores."""

import sys
import time
from collections.abc import Callable

from bagvox.program import cores, program
from bagvox.recipe.jobs.runner import Job, Main, Submission


def run(request: Submission, main: Main | None = None, meanwhile: Callable[[], None] = lambda: None) -> list[int]:
    """Return the numbers of the jobs that failed."""
    limit = request.max_jobs or cores()
    waiting = list(request.numbers)
    running: list[Job] = []
    failed = []
    try:
        while waiting or running:
            while waiting and len(running) < limit:
                running.append(Job(request, waiting.pop(0), main))
            time.sleep(0.002)
            meanwhile()
            for job in [job for job in running if job.process.poll() is not None]:
                running.remove(job)
                if not job.finish():
                    failed.append(job.number)
    finally:
        for job in running:
            job.process.terminate()
        for job in running:
            job.finish()
    return failed


if __name__ == "__main__":
    with program():
        submission = Submission.parse(sys.argv[1:])
        sys.exit(submission.report("run_local.sh", run(submission)))
