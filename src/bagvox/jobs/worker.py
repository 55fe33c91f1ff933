"""The program that a job runs: `python -m bagvox.jobs.worker TASK_FILE JOB`."""

import pickle
import sys
import time
from pathlib import Path

from bagvox.program import program, say


def main() -> None:
    with program():
        task_file, job = Path(sys.argv[1]), int(sys.argv[2])
        for task in pickle.loads(pickle.loads(task_file.read_bytes())[job - 1]):
            if not task_file.exists():  # the run was stopped, and its runner did not stop this job
                sys.exit("the run that started this job has ended")
            start = time.monotonic()
            task.run()
            say(f"wrote {task.output.name} in {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    main()
