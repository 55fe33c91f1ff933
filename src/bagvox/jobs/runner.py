"""What our job runners share: Kaldi's calling convention, and the log of one job."""

import re
import shlex
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.program import say


@dataclass(frozen=True)
class Submission:
    """`[--option value]... [JOB=1:N] log command...`"""

    options: dict[str, str]
    variable: str  # empty for a single job
    numbers: range
    log: str
    command: list[str]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Submission":
        rest, options = list(arguments), {}
        while len(rest) > 1 and rest[0].startswith("--"):
            options[rest[0][2:]] = rest[1]
            del rest[:2]
        variable, numbers = "", range(1, 2)
        if rest and (match := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", rest[0])):
            variable, numbers = match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
            del rest[0]
        if len(rest) < 2 or not numbers or numbers[0] < 1:
            raise BagvoxError("expected [options] [JOB=1:N] log-file command...")
        if len(numbers) > 1 and variable not in rest[0]:
            raise BagvoxError(f"the jobs would share a log; put {variable} in its name")
        for name in ("max-jobs-run", "num-threads"):
            if not re.fullmatch(r"[1-9]\d*", options.get(name, "1")):
                raise BagvoxError(f"--{name} must be a positive whole number")
        return cls(options, variable, numbers, rest[0], rest[1:])

    def expand(self, text: str, number: int) -> str:
        return text.replace(self.variable, str(number)) if self.variable else text

    def report(self, runner: str, failed: Sequence[int]) -> int:
        """Say which jobs failed, and return the runner's exit status."""
        if failed:
            log = self.expand(self.log, min(failed))
            say(f"{runner}: {len(failed)} / {len(self.numbers)} failed, log is in {log}")
        return 1 if failed else 0


class Job:
    """A running command, with its output between a header and a footer in its log. No shell sees it."""

    def __init__(self, request: Submission, number: int) -> None:
        self.number = number
        command = [request.expand(word, number) for word in request.command]
        self._log = Path(request.expand(request.log, number))
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._start = time.monotonic()
        with self._log.open("w", errors="surrogateescape") as log:
            print(f"# {shlex.join(command)}\n# Started at {time.ctime()}\n#", file=log, flush=True)
            # Through env, a missing program is a failed job with the reason in its log.
            self.process = subprocess.Popen(
                ["env", *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log, close_fds=False
            )

    def finish(self) -> bool:
        """Wait for the command, end the log, and say whether it succeeded."""
        status = self.process.wait()
        seconds = round(time.monotonic() - self._start)
        code = f"{128 - status}; signal {-status}" if status < 0 else status
        with self._log.open("a") as log:
            print(f"# Accounting: time={seconds} threads=1", file=log)
            print(f"# Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds", file=log)
        return status == 0
