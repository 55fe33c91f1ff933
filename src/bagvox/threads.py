"""Work on many items in threads. That pays where the work leaves Python free, as a network and a decoder do."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from bagvox.program import cores

AHEAD_PER_THREAD = 2  # items


def side_by_side[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Yield the function's result for each item, in order. By default there is a thread for each core.

    Items are taken in the caller's thread, only a few ahead of the results, so memory does not grow with their number.
    An error is raised in its item's turn, and ends the work.
    """
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(function, items, buffersize=AHEAD_PER_THREAD * threads)
    finally:
        pool.shutdown(cancel_futures=True)
