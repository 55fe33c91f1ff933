"""What our job runners share: Kaldi's calling convention, and the log of one job."""

import re
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.program import say
from bagvox.recipe.jobs.forking import Fork

MAX_JOBS, THREADS = "--max-jobs-run", "--num-threads"
# The options of sbatch and of qsub that take no value, or take one only after "=".
FLAGS = re.compile(
    r"--(contiguous|exclusive|get-user-env|hold|ignore-pbs|nice|no-kill|no-requeue|overcommit|oversubscribe|parsable"
    r"|propagate|quiet|reboot|requeue|spread-job|test-only|use-min-nodes|verbose|wait)|-([HOQVWks]|cwd|hard|notify|soft)"
)
QSUB_NAMES = {"-tc": MAX_JOBS, "-pe": THREADS, "-sync": "-sync"}

Option = tuple[str, str | None]
Main = Callable[[list[str]], None]


@dataclass(frozen=True)
class Submission:
    """`[options] [JOB=1:N] log command...`"""

    options: list[Option]
    variable: str  # empty for a single job
    numbers: range
    log: str
    command: list[str]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Submission":
        rest, options = list(arguments), []
        while len(rest) > 1 and rest[0].startswith("-"):
            options.append(_take_option(rest))
        variable, numbers = "", range(1, 2)
        if rest and (match := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", rest[0])):
            variable, numbers = match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
            del rest[0]
        if options and not variable and _is_range(rest[1:]):
            raise BagvoxError(f"{options[-1][0]} is not known to take {rest[0]!r}; write the option as --name=value")
        if len(rest) < 2 or not numbers or numbers[0] < 1:
            raise BagvoxError("expected [options] [JOB=1:N] log-file command...")
        if len(numbers) > 1 and variable not in rest[0]:
            raise BagvoxError(f"the jobs would share a log; put {variable} in its name")
        for name, value in options:
            if name in (MAX_JOBS, THREADS) and not re.fullmatch(r"[1-9]\d*", value or ""):
                raise BagvoxError(f"{name} must be a positive whole number")
        return cls(options, variable, numbers, rest[0], rest[1:])

    @property
    def max_jobs(self) -> int:
        """0 if no limit was given."""
        return int(dict(self.options).get(MAX_JOBS) or 0)

    def expand(self, text: str, number: int) -> str:
        return text.replace(self.variable, str(number)) if self.variable else text

    def report(self, runner: str, failed: Sequence[int]) -> int:
        """Say which jobs failed, and return the runner's exit status."""
        if failed:
            log = self.expand(self.log, min(failed))
            say(f"{runner}: {len(failed)} / {len(self.numbers)} failed, log is in {log}")
        return 1 if failed else 0


def _is_range(words: list[str]) -> bool:
    """`JOB=1:4`, followed by a log with JOB in its name. `-l gpu=1` has the same shape."""
    found = re.fullmatch(r"(\w+)=\d+(:\d+)?", words[0]) if len(words) > 1 else None
    return bool(found and found[1] in words[1])


def _take_option(words: list[str]) -> Option:
    """Remove the first option, in any spelling: `--mem 4G`, `--mem=4G`, `-p short`, `-pshort` or `--exclusive`."""
    word = words.pop(0)
    if word == "-pe" and len(words) > 1:  # qsub's "-pe smp 4"
        del words[0]
    if word in QSUB_NAMES:
        return QSUB_NAMES[word], words.pop(0)
    if FLAGS.fullmatch(word):
        return word, words.pop(0) if re.fullmatch(r"\d+|user|mcs", words[0]) else None
    if not word.startswith("--"):
        return word[:2], word[2:] or (None if _is_range(words) else words.pop(0))
    name, equals, value = word.partition("=")
    if not equals and (words[0].startswith("--") or _is_range(words)):  # a flag that is not known here
        return name, None
    return name.replace("_", "-"), value if equals else words.pop(0)


class Job:
    """A running command, with its output between a header and a footer in its log. No shell sees it."""

    def __init__(self, request: Submission, number: int, main: Main | None = None) -> None:
        """`main` does what the command would, given its words. It is called in a fork, which starts far sooner."""
        self.number = number
        command = [request.expand(word, number) for word in request.command]
        self._log = Path(request.expand(request.log, number))
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._start = time.monotonic()
        with self._log.open("w", errors="surrogateescape") as log:
            print(f"# {shlex.join(command)}\n# Started at {time.ctime()}\n#", file=log, flush=True)
            if main:
                self.process: Fork | subprocess.Popen[bytes] = Fork(partial(main, command), log)
            else:  # through env, a missing program is a failed job with the reason in its log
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
