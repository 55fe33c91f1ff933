"""How far long work has come, and the time left: as a bar on a terminal, and as a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from bagvox.program import say

BAR_SECONDS, LINE_SECONDS = 0.5, 30  # before the first, and from one to the next


@contextmanager
def progress(name: str, total: int, unit: str, done: Callable[[], int]) -> Iterator[Callable[[], None]]:
    """Gives a function to call often. It asks `done` only when there is something to show."""
    start = shown = monotonic()
    first, bar, pause = done(), None, BAR_SECONDS if sys.stderr.isatty() else LINE_SECONDS

    def update() -> None:
        nonlocal shown, bar
        if (now := monotonic()) - shown < pause:
            return
        shown, count = now, done()
        if sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # a process with threads must not fork
            if bar is None:
                bar = stack.enter_context(tqdm(desc=f"  {name}", total=total, initial=count, unit=unit, leave=False))
            bar.update(count - bar.n)
        else:
            line = f"    {name}: {count} of {total} {unit}s"
            if count > first:
                line += f", about {_in_words((now - start) * (total - count) / (count - first))} left"
            say(line)

    with ExitStack() as stack:
        yield update


def _in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
