"""The program that a job runs: `python -m bagvox.recipe.jobs.worker QUEUE JOB`.

QUEUE is the folder of a `TaskQueue`. Each job takes the next task that no other has claimed, so a slow task or a late
job holds nobody up.
"""

import sys
import time
from pathlib import Path

from bagvox.program import program, say
from bagvox.recipe.jobs.task_queue import TaskQueue


def main(command: list[str]) -> None:
    """Run tasks until none is left. The last two words of the command are QUEUE and JOB."""
    with program():
        folder, job = command[-2:]
        for task in TaskQueue(Path(folder)).take(job):
            start = time.monotonic()
            task.run()
            say(f"wrote {task.output.name} in {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    main(sys.argv)
