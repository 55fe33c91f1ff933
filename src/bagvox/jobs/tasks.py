"""Tasks: pieces of a step, each of which leaves one file.

The data alone decide how work is cut into tasks. So results do not depend on the number of jobs, and a
task that was finished before an interruption is not run again.
"""

import itertools
import math
from collections.abc import Callable, Sequence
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
    starts = itertools.accumulate(sizes, initial=0)
    groups = itertools.groupby(zip(items, starts, strict=False), lambda pair: pair[1] * count // total)
    return [[item for item, _ in group] for _, group in groups]
