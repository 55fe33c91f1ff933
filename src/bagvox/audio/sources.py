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
BAGVOX_WAV = ["-P", "-m", "bagvox", "wav", "--channel"]  # Python's arguments, before the channel and the audio


@dataclass(frozen=True)
class Source:
    """Where a recording's audio comes from, and which channel of it is meant."""

    path: str = ""
    channel: int | None = None  # from 1; None takes the first, as Kaldi does
    command: str = ""  # a shell command that prints the audio, if there is no path

    def entry(self) -> str:
        """The `wav.scp` value. A channel makes it a pipe, from which Kaldi can read any format."""
        if self.channel is None:
            if self.command:
                return f"{self.command} |"
            if self.path == self.path.strip() and not self.path.endswith("|"):  # other paths need quoting
                return self.path
        channel = 1 if self.channel is None else self.channel
        converter = shlex.join([sys.executable, *BAGVOX_WAV, str(channel), self.path or STDIN])
        if self.command:
            return f"( {self.command} ) | {converter} |"
        return f"{converter} |"

    def state(self) -> object:
        """A value for fingerprints, which changes when the audio does."""
        stamps = stamp(split_offset(self.path)[0]) if self.path else command_state(self.command)
        return self.path, self.channel, self.command, stamps


def split_offset(path: str) -> tuple[str, int | None]:
    """Split Kaldi's `file:offset`, which names a WAV inside an archive. The offset of any other path is None."""
    name, _, offset = path.rpartition(":")
    if name and offset.isdecimal() and not os.path.exists(path):  # noqa: PTH110 - for speed
        return name, int(offset)
    return path, None


def parse_source(entry: str) -> Source:
    """Parse a `wav.scp` value.

    Plain `sph2pipe` pipes and those of `Source.entry` become files, which are read without running anything.
    """
    if not entry.endswith("|"):
        return Source(entry)
    command = entry[:-1].strip()
    piped = re.fullmatch(r"\( (.*) \) \| (.*)", command)
    if piped:
        producer, converter = piped.groups()
        converted = parse_source(f"{converter} |")
        if converted.path == STDIN:
            return Source(channel=converted.channel, command=producer)
    words = [] if _needs_shell(command) else words_of(command)
    return _parse_bagvox_wav(words) or _parse_sph2pipe(words) or Source(command=command)


def _needs_shell(command: str) -> bool:
    """Say whether a command has pipes, variables, patterns or the like outside its quotes."""
    unquoted = re.sub(r"""'[^']*'|"[^"$`\\]*"|\\.""", "", command)
    return bool(re.search(r"[|&;<>()$`*?~\[{]", unquoted))


def _parse_bagvox_wav(words: list[str]) -> Source | None:
    if words[1:-2] != BAGVOX_WAV:
        return None
    channel, path = words[-2:]
    return Source(path, int(channel)) if channel.isdecimal() else None


def _parse_sph2pipe(words: list[str]) -> Source | None:
    if not words or PurePath(words[0]).name != "sph2pipe":
        return None
    try:
        options, files = getopt.gnu_getopt(words[1:], "f:pc:")
    except getopt.GetoptError:
        return None
    channel = dict(options).get("-c")
    if len(files) != 1 or channel not in (None, "1", "2"):
        return None
    return Source(files[0], int(channel) if channel else None)
