"""The program that a job runs: `python -m bagvox.jobs.worker QUEUE JOB`.

QUEUE is a directory with a file `tasks`. Each job takes the next task that no other has claimed, so a slow task
or a late job holds nobody up.
"""

import pickle
import sys
import time
from pathlib import Path

from bagvox.program import program, say


def main() -> None:
    with program():
        queue, job = Path(sys.argv[1]), sys.argv[2]
        for number, pickled in enumerate(pickle.loads((queue / "tasks").read_bytes())):
            try:
                with (queue / str(number)).open("x") as claim:
                    claim.write(job)
            except FileExistsError:
                continue
            except FileNotFoundError:  # the run was stopped, and its runner did not stop this job
                sys.exit("the run that started this job has ended")
            task, start = pickle.loads(pickled), time.monotonic()
            task.run()
            say(f"wrote {task.output.name} in {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    main()
