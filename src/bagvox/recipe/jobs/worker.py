"""The program that a job runs: `python -m bagvox.recipe.jobs.worker QUEUE JOB`.

QUEUE is a directory with a file `tasks`. Each job takes the next task that no other has claimed, so a slow task
or a late job holds nobody up.
"""

import pickle
import sys
import time
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.program import program, say


def main(command: list[str]) -> None:
    with program():
        queue, job = Path(command[-2]), command[-1]
        for number, pickled in enumerate(pickle.loads((queue / "tasks").read_bytes())):
            try:
                with (queue / str(number)).open("x") as claim:
                    claim.write(job)
            except FileExistsError:
                continue
            except FileNotFoundError:  # the run was stopped, and its runner did not stop this job
                raise BagvoxError("the run that started this job has ended") from None
            task, start = pickle.loads(pickled), time.monotonic()
            task.run()
            say(f"wrote {task.output.name} in {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    main(sys.argv)
