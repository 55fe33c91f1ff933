"""What a `wav.scp` entry names: a file, one channel of a file, or a command."""

import getopt
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import PurePath

from bagvox.audio.pipes import command_state, words_of
from bagvox.files import stamp

MIX = 0  # as a channel: the mean of all channels
STDIN = "-"  # as the audio of `bagvox wav`
OWN_COMMAND = ["-P", "-m", "bagvox", "wav"]


@dataclass(frozen=True)
class Source:
    path: str = ""
    channel: int | None = None  # from 1; None takes the first, as Kaldi does
    command: str = ""  # a shell command that prints the audio, if there is no path

    def entry(self) -> str:
        """The `wav.scp` value. A channel makes it a pipe, from which Kaldi can read any format."""
        if self.channel is None and self.command:
            return f"{self.command} |"
        if self.channel is None and self.path == self.path.strip() and not self.path.endswith("|"):
            return self.path
        channel = 1 if self.channel is None else self.channel
        own = shlex.join([sys.executable, *OWN_COMMAND, "--channel", str(channel), self.path or STDIN])
        return f"( {self.command} ) | {own} |" if self.command else f"{own} |"

    def state(self) -> object:
        """What changes when the audio does."""
        files = stamp(split_offset(self.path)[0]) if self.path else command_state(self.command)
        return self.path, self.channel, self.command, files


def split_offset(path: str) -> tuple[str, int | None]:
    """Kaldi's `file:offset` names a WAV inside an archive."""
    name, _, offset = path.rpartition(":")
    inside = name and offset.isdecimal() and not os.path.exists(path)  # noqa: PTH110 - for speed
    return (name, int(offset)) if inside else (path, None)


def parse_source(entry: str) -> Source:
    """Plain `sph2pipe` pipes and our own become files, which are read without running anything."""
    if not entry.endswith("|"):
        return Source(entry)
    command = entry[:-1].strip()
    if piped := re.fullmatch(r"\( (.*) \) \| (.*)", command):
        last = parse_source(f"{piped[2]} |")
        if last.path == STDIN:
            return Source(channel=last.channel, command=piped[1])
    unquoted = re.sub(r"""'[^']*'|"[^"$`\\]*"|\\.""", "", command)
    words = [] if re.search(r"[|&;<>()$`*?~\[{]", unquoted) else words_of(command)
    if words[1:6] == [*OWN_COMMAND, "--channel"] and len(words) == 8 and words[6].isdecimal():
        return Source(words[7], int(words[6]))
    if words and PurePath(words[0]).name == "sph2pipe":
        try:
            options, files = getopt.gnu_getopt(words[1:], "f:pc:")
        except getopt.GetoptError:
            return Source(command=command)
        channel = dict(options).get("-c")
        if len(files) == 1 and channel in (None, "1", "2"):
            return Source(files[0], int(channel) if channel else None)
    return Source(command=command)
