"""The shell commands that stand in an scp file in place of a file's name."""

import os
import re
import shlex
from pathlib import PurePath

from bagvox.files import stamp


def words_of(command: str) -> list[str]:
    if not re.search(r"[^\w ./,:=+@%-]", command):  # the usual case, for which shlex takes fifty times as long
        return command.split()
    try:
        return shlex.split(command)
    except ValueError:  # unbalanced quotes, which the shell will report
        return command.split()


def possible_files(command: str) -> list[str]:
    """Its words, and their parts.

    A file may be quoted, follow "=" or "<", stand in a command within a command, or be written as in `ark:file:12`.
    """
    words = words_of(re.sub(r"\s\d?>+\s*[^\s|;&]+", " ", command))  # a log that it writes is no input
    words += [inner for word in words for inner in words_of(word)]
    parts = (re.split(pattern, word) for word in words for pattern in (r"[|&;<>()`]", r"[|&;<>()`=]", r"[|:\[]"))
    return sorted({*words, *(part for group in parts for part in group)})


def command_state(command: str) -> list[list[int]]:
    """What changes when the files that a command names do."""
    names = possible_files(command)
    words = words_of(command)
    if words[:1] == ["cd"] and words[2:3] == ["&&"]:
        names = [str(PurePath(words[1], name)) for name in names]
    return [stamp(name) for name in names if os.path.isfile(name)]  # noqa: PTH113 - for speed
