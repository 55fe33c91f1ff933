"""`python watch.py COMMAND...` runs a command, and then prints its seconds and the most bytes that it held at once.

Pages that its processes share count once. It reads Linux's /proc, and imports little, since its own size would count.
"""

import os
import resource
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def kilobytes_held(process: int | str) -> int:
    """Return the memory of a process and all its descendants, with each shared page split among its users."""
    with suppress(OSError, IndexError):  # it has just ended
        rollup = Path(f"/proc/{process}/smaps_rollup").read_text()
        kilobytes = int(rollup.partition("Pss:")[2].split()[0])
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        return kilobytes + sum(map(kilobytes_held, children))
    return 0


def ends_within(process: int, seconds: float) -> bool:
    """Wait for a process to end. This wakes at once when it does, where polling would add to its time."""
    handle = os.pidfd_open(process)
    ready, _, _ = select.select([handle], [], [], seconds)
    os.close(handle)
    return bool(ready)


def main() -> int:
    """Run the command, and return its status."""
    start = time.perf_counter()
    most_kilobytes = 0
    with subprocess.Popen(sys.argv[1:]) as command:
        while not ends_within(command.pid, seconds=1):
            most_kilobytes = max(most_kilobytes, kilobytes_held(command.pid))
    seconds = time.perf_counter() - start
    # The peak of the largest process covers a command that ends before the first look.
    largest_process = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(seconds, 1024 * max(most_kilobytes, largest_process))
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
