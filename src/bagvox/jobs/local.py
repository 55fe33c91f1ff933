"""The runner behind `utils/run_local.sh`: jobs on this machine, no more at once than it has cores."""

import os
import sys
import time

from bagvox.jobs.runner import Job, Submission
from bagvox.program import program


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(request: Submission) -> int:
    limit = request.max_jobs or cores()
    waiting = list(request.numbers)
    running: list[Job] = []
    failed = []
    try:
        while waiting or running:
            while waiting and len(running) < limit:
                running.append(Job(request, waiting.pop(0)))
            time.sleep(0.005)
            for job in [job for job in running if job.process.poll() is not None]:
                running.remove(job)
                if not job.finish():
                    failed.append(job.number)
    finally:
        for job in running:
            job.process.terminate()
        for job in running:
            job.finish()
    return request.report("run_local.sh", failed)


if __name__ == "__main__":
    with program():
        sys.exit(run(Submission.parse(sys.argv[1:])))
