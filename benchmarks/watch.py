"""`python watch.py COMMAND...` prints the most memory, in bytes, that the command's processes held at once.

Pages that they share count once. It reads Linux's /proc, and imports nothing of ours, so that it adds little itself.
"""

import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def held(process: int | str) -> int:
    """By a process and all below it, in kB."""
    with suppress(OSError, IndexError):  # it has just ended
        own = int(Path(f"/proc/{process}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
        return own + sum(map(held, Path(f"/proc/{process}/task/{process}/children").read_text().split()))
    return 0


with subprocess.Popen(sys.argv[1:], stdout=sys.stderr) as command:
    most = 0
    while command.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            command.wait(0.5)
        most = max(most, held(command.pid))
print(1024 * max(most, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(command.returncode)
