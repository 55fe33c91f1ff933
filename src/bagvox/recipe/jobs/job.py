"""One running job and its log, in Kaldi's format."""

import shlex
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bagvox.recipe.jobs.forking import Fork
from bagvox.recipe.jobs.submission import Submission

type Main = Callable[[list[str]], None]


class Job:
    """A running command, with its output between a header and a footer in its log. No shell sees the command."""

    process: Fork | subprocess.Popen[bytes]

    def __init__(self, submission: Submission, number: int, main: Main | None = None) -> None:
        """Start the job with this number.

        `main`, if given, does what the command would, given its words. It is called in a fork, which starts far sooner.
        """
        self.number = number
        command = [submission.expand(word, number) for word in submission.command]
        self._log = Path(submission.expand(submission.log, number))
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._start = time.monotonic()
        with self._log.open("w", errors="surrogateescape") as log:
            print(f"# {shlex.join(command)}\n# Started at {time.ctime()}\n#", file=log, flush=True)
            if main:
                self.process = Fork(partial(main, command), log)
            else:  # through env, a missing program is a failed job with the reason in its log
                self.process = subprocess.Popen(
                    ["env", *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log, close_fds=False
                )

    def finish(self) -> bool:
        """Wait for the command, end the log, and say whether it succeeded."""
        status = self.process.wait()
        seconds = round(time.monotonic() - self._start)
        code = str(status)
        if status < 0:  # a signal ended it, which a shell reports as 128 plus its number
            code = f"{128 - status}; signal {-status}"
        with self._log.open("a") as log:
            print(f"# Accounting: time={seconds} threads=1", file=log)
            print(f"# Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds", file=log)
        return status == 0
