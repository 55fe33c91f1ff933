"""How far long work has come, and the time left: as a bar on a terminal, and as a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from bagvox.program import say

# The seconds before progress is first shown, and from one showing to the next.
BAR_SECONDS = 0.5
LINE_SECONDS = 30


@contextmanager
def progress(name: str, total: int, unit: str, done: Callable[[], int]) -> Iterator[Callable[[], None]]:
    """Give a function to call often during some work. It asks `done` for the count only when it is time to show it."""
    display = _Display(name, total, unit, done)
    try:
        yield display.update
    finally:
        display.close()


@contextmanager
def above_bar() -> Iterator[None]:
    """Take a bar off the terminal while something is printed, and then draw it again."""
    if "tqdm" not in sys.modules:  # then there has been no bar
        yield
        return
    from tqdm import tqdm

    with tqdm.external_write_mode():
        yield


class _Display:
    def __init__(self, name: str, total: int, unit: str, done: Callable[[], int]) -> None:
        self._name = name
        self._total = total
        self._unit = unit
        self._done = done
        self._start = monotonic()
        self._last_shown = self._start
        self._done_at_start = done()
        self._on_terminal = sys.stderr.isatty()
        self._bar: Any = None  # tqdm is loaded only if the work lasts long enough to need it

    def update(self) -> None:
        now = monotonic()
        pause = BAR_SECONDS if self._on_terminal else LINE_SECONDS
        if now - self._last_shown < pause:
            return
        self._last_shown = now
        if self._on_terminal:
            self._show_bar(self._done())
        else:
            self._show_line(self._done(), now - self._start)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _show_bar(self, count: int) -> None:
        if self._bar is None:
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # a process with threads must not fork
            self._bar = tqdm(desc=f"  {self._name}", total=self._total, initial=count, unit=self._unit, leave=False)
        self._bar.update(count - self._bar.n)

    def _show_line(self, count: int, elapsed: float) -> None:
        line = f"    {self._name}: {count} of {self._total} {self._unit}s"
        if count > self._done_at_start:
            seconds_left = elapsed * (self._total - count) / (count - self._done_at_start)
            line += f", about {_in_words(seconds_left)} left"
        say(line)


def _in_words(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
