"""Kaldi's calling convention for job runners, which ours share: `[options] [JOB=1:N] log command...`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bagvox.errors import BagvoxError
from bagvox.program import say

MAX_JOBS = "--max-jobs-run"
THREADS = "--num-threads"
# The options of sbatch and of qsub that take no value, or take one only after "=".
FLAGS = re.compile(
    r"--(contiguous|exclusive|get-user-env|hold|ignore-pbs|nice|no-kill|no-requeue|overcommit|oversubscribe|parsable"
    r"|propagate|quiet|reboot|requeue|spread-job|test-only|use-min-nodes|verbose|wait)|-([HOQVWks]|cwd|hard|notify|soft)"
)
FLAG_VALUES = re.compile(r"\d+|user|mcs")  # a word like this after a flag is its value, as in "--nice 10"
QSUB_NAMES = {"-tc": MAX_JOBS, "-pe": THREADS, "-sync": "-sync"}
JOB_RANGE = re.compile(r"(?P<variable>\w+)=(?P<first>\d+)(?::(?P<last>\d+))?")


class Option(NamedTuple):
    """One of a runner's options. A flag has no value."""

    name: str
    value: str | None = None


@dataclass(frozen=True)
class Submission:
    """The jobs that a runner is asked for. In the log and the command, `variable` stands for each job's number."""

    options: list[Option]
    variable: str  # empty for a single job
    numbers: range
    log: str
    command: list[str]

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Submission:
        """Read a runner's arguments, and refuse those that make no sense."""
        words = list(arguments)
        options = []
        while len(words) > 1 and words[0].startswith("-"):
            options.append(_take_option(words))
        variable, numbers = _take_range(words)
        if options and not variable and _starts_with_range(words[1:]):
            raise BagvoxError(f"{options[-1].name} is not known to take {words[0]!r}; write the option as --name=value")
        if len(words) < 2 or not numbers or numbers[0] < 1:
            raise BagvoxError("expected [options] [JOB=1:N] log-file command...")
        log, *command = words
        if len(numbers) > 1 and variable not in log:
            raise BagvoxError(f"the jobs would share a log; put {variable} in its name")
        for option in options:
            if option.name in (MAX_JOBS, THREADS) and not re.fullmatch(r"[1-9]\d*", option.value or ""):
                raise BagvoxError(f"{option.name} must be a positive whole number")
        return cls(options, variable, numbers, log, command)

    @property
    def max_jobs(self) -> int:
        """The most jobs that may run at once, or 0 if no limit was given."""
        values = {option.name: option.value for option in self.options}
        return int(values.get(MAX_JOBS) or 0)

    def expand(self, text: str, number: int) -> str:
        """Put a job's number in place of the variable."""
        return text.replace(self.variable, str(number)) if self.variable else text

    def report(self, runner: str, failed: Sequence[int]) -> int:
        """Say which jobs failed, and return the runner's exit status."""
        if not failed:
            return 0
        log = self.expand(self.log, min(failed))
        say(f"{runner}: {len(failed)} / {len(self.numbers)} failed, log is in {log}")
        return 1


def _starts_with_range(words: list[str]) -> bool:
    """Tell `JOB=1:4` from the value in `-l gpu=1`, which has the same shape, by the log with JOB in its name."""
    if len(words) < 2:
        return False
    match = JOB_RANGE.fullmatch(words[0])
    return match is not None and match["variable"] in words[1]


def _take_range(words: list[str]) -> tuple[str, range]:
    """Remove a leading `JOB=1:N`, and return its variable and the jobs' numbers. Without one, there is a single job."""
    match = JOB_RANGE.fullmatch(words[0]) if words else None
    if not match:
        return "", range(1, 2)
    del words[0]
    first = int(match["first"])
    last = int(match["last"] or first)
    return match["variable"], range(first, last + 1)


def _take_option(words: list[str]) -> Option:
    """Remove the first option, in any spelling: `--mem 4G`, `--mem=4G`, `-p short`, `-pshort` or `--exclusive`."""
    word = words.pop(0)
    if word == "-pe" and len(words) > 1:  # qsub's "-pe smp 4"
        del words[0]
    if word in QSUB_NAMES:
        return Option(QSUB_NAMES[word], words.pop(0))
    if FLAGS.fullmatch(word):
        if FLAG_VALUES.fullmatch(words[0]):
            return Option(word, words.pop(0))
        return Option(word)
    if word.startswith("--"):
        return _take_long_option(word, words)
    return _take_short_option(word, words)


def _take_long_option(word: str, following: list[str]) -> Option:
    name, equals, value = word.partition("=")
    if not equals:
        if following[0].startswith("--") or _starts_with_range(following):  # a flag that is not known here
            return Option(name)
        value = following.pop(0)
    return Option(name.replace("_", "-"), value)


def _take_short_option(word: str, following: list[str]) -> Option:
    name = word[:2]
    attached_value = word[2:]
    if attached_value:
        return Option(name, attached_value)
    if _starts_with_range(following):  # a flag that is not known here
        return Option(name)
    return Option(name, following.pop(0))
