"""Timing functions by the wall clock."""

import time
from collections.abc import Callable


def timed[Result](action: Callable[[], Result]) -> tuple[float, Result]:
    """Call `action` once, and return its seconds and its result."""
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def seconds_of(action: Callable[[], object]) -> float:
    """Call `action` once, and return its seconds."""
    return timed(action)[0]


def fastest(action: Callable[[], object], repeats: int = 3) -> float:
    """Return the least seconds of several calls."""
    return min(seconds_of(action) for _ in range(repeats))


def in_turns(peer: Callable[[], object], ours: Callable[[], object], repeats: int = 3) -> tuple[float, float]:
    """Return the least seconds of each side. They take turns, so that a busy spell of the machine falls on both."""
    peer_seconds = []
    our_seconds = []
    for _ in range(repeats):
        peer_seconds.append(seconds_of(peer))
        our_seconds.append(seconds_of(ours))
    return min(peer_seconds), min(our_seconds)
