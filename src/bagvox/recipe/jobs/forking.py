"""A job as a copy of this process, which has already loaded all that a new Python would have to."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import IO

from bagvox.program import STOPPING

CAN_FORK = sys.platform == "linux"  # the system libraries of macOS do not survive it


class Fork:
    """Calls a function with its output in a log. It has the methods of `subprocess.Popen` that a job needs."""

    def __init__(self, main: Callable[[], None], log: IO[str]) -> None:
        self.returncode: int | None = None
        sys.stdout.flush()
        gc.freeze()  # or collecting would touch, and so copy, all that the two share
        # A signal must not make the copy unwind into its parent's code.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
        try:
            self._pid = os.fork()
            if not self._pid:
                status = 1
                try:
                    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (log.fileno(), 1), (log.fileno(), 2)):
                        os.dup2(source, target)
                    signal.pthread_sigmask(signal.SIG_SETMASK, before)
                    main()
                    status = 0
                except SystemExit as stop:
                    status = stop.code if isinstance(stop.code, int) else 1
                finally:
                    os._exit(status)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int:
        return self._reap(0) or 0

    def terminate(self) -> None:
        if self.poll() is None:
            os.kill(self._pid, signal.SIGTERM)

    def _reap(self, options: int) -> int | None:
        if self.returncode is None and (ended := os.waitpid(self._pid, options))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode
