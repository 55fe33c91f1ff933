"""Getting at the bytes of audio: in a file, inside an archive, from a command, or from an open stream."""

import io
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bagvox.audio.containers import MAX_BYTES, RIFF, read_at
from bagvox.audio.sources import Source, split_offset
from bagvox.errors import AudioError


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    """Turn a decoder's ValueError, or an OSError, into a message for the user that starts with the audio's name."""
    try:
        yield
    except OSError as error:
        raise AudioError(f"{name}: {error.strerror or error}") from None
    except ValueError as error:
        raise AudioError(f"{name}: {error}") from None


@contextmanager
def open_source(source: Source) -> Iterator[BinaryIO]:
    """Open a source as a file that can seek. A fault that is met while it is open is reported under its name."""
    with naming_faults(source.path or source.entry()):
        if source.command:
            yield io.BytesIO(_command_output(source.command))
            return
        name, offset = split_offset(source.path)
        path = Path(name)
        if not path.is_file():
            raise ValueError("not a plain file" if path.exists() else "no such file")
        with path.open("rb") as file:
            yield file if offset is None else _wav_in_archive(file, offset)


def copy_stream(stream: BinaryIO) -> BinaryIO:
    """Read an open file into memory, from its start if it can seek."""
    if stream.seekable():
        stream.seek(0)
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB; give its path")
    return io.BytesIO(data)


def _command_output(command: str) -> bytes:
    """Run a shell command, and return what it prints."""
    with tempfile.TemporaryFile() as messages:
        with subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=messages,
            process_group=0,
        ) as shell:
            try:
                assert shell.stdout
                output = shell.stdout.read(MAX_BYTES + 1)
                if len(output) <= MAX_BYTES:
                    shell.wait()
            finally:
                if shell.returncode is None:  # too much output, or this job is being stopped
                    os.killpg(shell.pid, signal.SIGKILL)
        if len(output) > MAX_BYTES:
            raise ValueError(f"the command prints more than the limit of {MAX_BYTES >> 20} MiB")
        if shell.returncode:
            failure = f"the command failed with status {shell.returncode}"
            messages.seek(0)
            complaint = " ".join(messages.read(400).decode(errors="replace").split())
            raise ValueError(f"{failure}: {complaint}" if complaint else failure)
    return output


def _wav_in_archive(archive: BinaryIO, offset: int) -> BinaryIO:
    """Read the WAV at an offset in an archive, as Kaldi's `wav-copy` writes them."""
    head = read_at(archive, offset, 8)
    if not head.startswith(RIFF):
        raise ValueError(f"no WAV starts at byte {offset}")
    size = int.from_bytes(head[4:], "little")
    return io.BytesIO(head + archive.read(min(size, MAX_BYTES)))
