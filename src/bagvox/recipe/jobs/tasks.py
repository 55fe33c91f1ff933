"""Tasks: pieces of a step, each of which leaves one file.

The data alone decide how work is cut into tasks. So results do not depend on the number of jobs, and a
task that was finished before an interruption is not run again.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate

MIN_TASKS = 8
MAX_TASKS = 128


@dataclass(frozen=True)
class Task:
    """A call that writes one file. It is pickled on its way to a job. `task` makes one with its types checked."""

    output: Path
    function: Callable[..., None]
    arguments: tuple[object, ...]

    def is_done(self) -> bool:
        """A task is done once its output exists."""
        return self.output.exists()

    def run(self) -> None:
        """Make the call, whether or not the task is done."""
        self.function(self.output, *self.arguments)


def task[**Arguments](
    output: Path,
    function: Callable[Concatenate[Path, Arguments], None],
    *arguments: Arguments.args,
    **_: Arguments.kwargs,
) -> Task:
    """Plan a call of `function(output, *arguments)`, which must rename `output` into place as its last act."""
    return Task(output, function, arguments)


def split[Item](items: Sequence[Item], per_task: int, sizes: Sequence[int] | None = None) -> list[list[Item]]:
    """Cut items into consecutive groups whose sizes sum to about `per_task`. By default each item has size 1.

    The number of groups aimed at is even, and from MIN_TASKS to MAX_TASKS. Empty groups are left out.
    """
    if sizes is None:
        sizes = [1] * len(items)
    total = max(sum(sizes), 1)
    group_count = 2 * math.ceil(total / per_task / 2)
    group_count = min(max(group_count, MIN_TASKS), MAX_TASKS)
    size_before = list(itertools.accumulate(sizes, initial=0))[:-1]  # for each item, that of all the earlier ones
    edges = []
    for group in range(group_count + 1):
        boundary = (group * total + group_count - 1) // group_count  # rounded up
        edges.append(bisect.bisect_left(size_before, boundary))
    edges.append(len(items))
    return [list(items[start:end]) for start, end in itertools.pairwise(edges) if start < end]


def together(plans: Iterable[Sequence[Sequence[Task]]]) -> list[list[Task]]:
    """Merge plans, each a list of rounds of tasks, into one: the first rounds of all, then the second, and so on."""
    return [list(itertools.chain(*rounds)) for rounds in itertools.zip_longest(*plans, fillvalue=())]


def in_turn(tasks: Iterable[Task]) -> Task:
    """Join several tasks into one, so that the later ones find in memory what the first has worked out."""
    # The last one's output stands for all, so those that are done come first.
    ordered = sorted(tasks, key=Task.is_done, reverse=True)
    return task(ordered[-1].output, _run_undone, ordered)


def _run_undone(_: Path, tasks: Sequence[Task]) -> None:
    for member in tasks:
        if not member.is_done():
            member.run()
