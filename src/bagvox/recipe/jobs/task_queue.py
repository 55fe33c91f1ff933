"""The folder through which a step hands its tasks to its jobs."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.files import replacing
from bagvox.recipe.jobs.tasks import Task

TASKS = "tasks"


@dataclass(frozen=True)
class TaskQueue:
    """A temporary folder with the pickled tasks, and a claim for each one that a job has taken.

    Users' paths travel in the tasks' file, where no runner can expand them. A claim is a file that is named after the
    task's number, and holds the job's.
    """

    folder: Path

    def fill(self, tasks: Sequence[Task]) -> None:
        """Write the tasks. Each is pickled by itself, so that a job unpickles only those that it takes."""
        with replacing(self.folder / TASKS) as file:
            pickle.dump([pickle.dumps(task) for task in tasks], file)

    def take(self, job: str) -> Iterator[Task]:
        """Claim and yield, one at a time, the tasks that no other job has claimed."""
        for number, pickled in enumerate(pickle.loads((self.folder / TASKS).read_bytes())):
            try:
                with (self.folder / str(number)).open("x") as claim:
                    claim.write(job)
            except FileExistsError:
                continue
            except FileNotFoundError:  # the run was stopped, and its runner did not stop this job
                raise BagvoxError("the run that started this job has ended") from None
            yield pickle.loads(pickled)

    def claimants(self, numbers: Iterable[int]) -> list[str]:
        """Return the jobs that claimed any of the tasks with these numbers."""
        claims = [self.folder / str(number) for number in numbers]
        jobs = {claim.read_text() for claim in claims if claim.exists()}
        return sorted(jobs - {""})  # a job may have died before it could write its number
