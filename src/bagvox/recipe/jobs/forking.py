"""A job as a copy of this process, which has already loaded all that a new Python would have to."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterable
from typing import IO, NoReturn

from bagvox.program import STOPPING

CAN_FORK = sys.platform == "linux"  # the system libraries of macOS do not survive it


class Fork:
    """A child process that calls a function, with its output in a log.

    It has those methods of `subprocess.Popen` that a job needs.
    """

    def __init__(self, main: Callable[[], None], log: IO[str]) -> None:
        self.returncode: int | None = None
        sys.stdout.flush()
        gc.freeze()  # or collecting would touch, and so copy, all that the two share
        # A signal must not make the child unwind into its parent's code.
        usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
        try:
            self._pid = os.fork()
            if self._pid == 0:
                _run_child(main, log, usual_mask)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)

    def poll(self) -> int | None:
        """Return the exit status, or None if the child is still running."""
        return self._reap(os.WNOHANG)

    def wait(self) -> int:
        """Wait for the child to end, and return its exit status."""
        return self._reap(0) or 0

    def terminate(self) -> None:
        """Ask the child to stop, unless it has ended."""
        if self.poll() is None:
            os.kill(self._pid, signal.SIGTERM)

    def _reap(self, options: int) -> int | None:
        if self.returncode is None:
            ended_pid, wait_status = os.waitpid(self._pid, options)
            if ended_pid:
                self.returncode = os.waitstatus_to_exitcode(wait_status)
        return self.returncode


def _run_child(main: Callable[[], None], log: IO[str], signal_mask: Iterable[int]) -> NoReturn:
    """Call `main` with no input and with its output in the log, and end the process whatever happens."""
    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        main()
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    finally:
        os._exit(status)
