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
from typing import Concatenate, ParamSpec, TypeVar

Item = TypeVar("Item")
Arguments = ParamSpec("Arguments")

MIN_TASKS, MAX_TASKS = 8, 128


@dataclass(frozen=True)
class Task:
    output: Path
    function: Callable[..., None]
    arguments: tuple[object, ...]

    def run(self) -> None:
        self.function(self.output, *self.arguments)


def task(
    output: Path,
    function: Callable[Concatenate[Path, Arguments], None],
    *arguments: Arguments.args,
    **_: Arguments.kwargs,
) -> Task:
    """A call of `function(output, *arguments)`, which must rename `output` into place as its last act."""
    return Task(output, function, arguments)


def split(items: Sequence[Item], per_task: int, sizes: Sequence[int] | None = None) -> list[list[Item]]:
    """Consecutive items in groups whose sizes (1 each by default) sum to about `per_task`, within limits."""
    sizes = [1] * len(items) if sizes is None else sizes
    total = max(sum(sizes), 1)
    count = min(max(2 * math.ceil(total / per_task / 2), MIN_TASKS), MAX_TASKS)
    starts = list(itertools.accumulate(sizes, initial=0))[:-1]
    edges = [bisect.bisect_left(starts, -(-number * total // count)) for number in range(count + 1)]
    return [list(items[start:end]) for start, end in itertools.pairwise([*edges, len(items)]) if start < end]


def together(plans: Iterable[Sequence[Sequence[Task]]]) -> list[list[Task]]:
    """Plans of several rounds each as one: the first round of all, then the second, and so on."""
    return [list(itertools.chain(*rounds)) for rounds in itertools.zip_longest(*plans, fillvalue=())]


def in_turn(tasks: Iterable[Task]) -> Task:
    """Several tasks as one, so that the later ones find in memory what the first has worked out."""
    ordered = sorted(tasks, key=lambda each: not each.output.exists())  # the last stands for all, so it must be undone
    return task(ordered[-1].output, _run_all, ordered)


def _run_all(_: Path, tasks: Sequence[Task]) -> None:
    for each in tasks:
        if not each.output.exists():
            each.run()
