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


def held(process: int | str) -> int:
    """By a process and all below it, in kB."""
    with suppress(OSError, IndexError):  # it has just ended
        own = int(Path(f"/proc/{process}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
        return own + sum(map(held, Path(f"/proc/{process}/task/{process}/children").read_text().split()))
    return 0


start, most = time.perf_counter(), 0
with subprocess.Popen(sys.argv[1:]) as command:
    while not select.select([ending := os.pidfd_open(command.pid)], [], [], 1)[0]:
        os.close(ending)
        most = max(most, held(command.pid))
print(time.perf_counter() - start, 1024 * max(most, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(command.returncode)
