"""The shell commands that stand in an scp file in place of a file's name."""

import os
import re
import shlex
from pathlib import PurePath

from bagvox.files import stamp


def words_of(command: str) -> list[str]:
    """Split a command into words, as the shell would."""
    if not re.search(r"[^\w ./,:=+@%-]", command):  # the usual case, for which shlex takes fifty times as long
        return command.split()
    try:
        return shlex.split(command)
    except ValueError:  # unbalanced quotes, which the shell will report
        return command.split()


def possible_files(command: str) -> list[str]:
    """List everything in a command that could be a file's name: its words, and their parts.

    A file may be quoted, follow "=" or "<", stand in a command within a command, or be written as in `ark:file:12`.
    """
    without_logs = re.sub(r"\s\d?>+\s*[^\s|;&]+", " ", command)  # a log that it writes is no input
    words = set()
    for word in words_of(without_logs):
        words.add(word)
        words.update(words_of(word))
    names = set(words)
    for word in words:
        for separators in (r"[|&;<>()`]", r"[|&;<>()`=]", r"[|:\[]"):
            names.update(re.split(separators, word))
    return sorted(names)


def command_state(command: str) -> list[list[int]]:
    """A value for fingerprints, which changes when the files that a command names do."""
    names = possible_files(command)
    match words_of(command):
        case ["cd", folder, "&&", *_]:
            names = [str(PurePath(folder, name)) for name in names]
    return [stamp(name) for name in names if os.path.isfile(name)]  # noqa: PTH113 - for speed
