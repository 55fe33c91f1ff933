"""Reading audio. The format is told from a file's first bytes, never from its name."""

import io
import itertools
import numbers
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile
from numpy.typing import ArrayLike, NDArray

from bagvox.arrays import Floats
from bagvox.audio import sphere
from bagvox.audio.decoding import MAX_BYTES, MAX_SAMPLES, Block, DeclinedError, by_ffmpeg, by_libsndfile, joined_files
from bagvox.audio.resample import resample
from bagvox.audio.sources import MIX, Source, split_offset
from bagvox.errors import BagvoxError

MIN_RATE, MAX_RATE = 4000, 384000
FULL_SCALE = 32768
PLAIN_WAV = re.compile(b"(?s)RIFF....WAVEfmt ....\1\0.{12}\x10\0")  # of 16-bit PCM
TOO_LONG = f"longer than the limit of {MAX_SAMPLES} samples; cut it into parts"
MAX_FLOAT = 16  # of full scale, in samples that are given as an array. More means another scale


@dataclass(frozen=True)
class Audio:
    samples: Floats  # one channel, float32, on the 16-bit scale
    rate: int
    channels: int  # in the file
    kaldi_reads: bool  # whether the file is 16-bit RIFF


# A path, an open binary file, or samples with their rate.
AnyAudio = str | os.PathLike[str] | BinaryIO | tuple[ArrayLike, int]


def read_audio(source: Source) -> Audio:
    with _blaming(source.path or source.entry()):
        if source.command:
            return _decode(io.BytesIO(_run(source.command)), source.channel)
        name, offset = split_offset(source.path)
        if not Path(name).is_file():
            raise ValueError("not a plain file" if Path(name).exists() else "no such file")
        with Path(name).open("rb") as file:
            return _decode(file if offset is None else _record(file, offset), source.channel)


def take_audio(audio: AnyAudio, channel: int = MIX) -> Audio:
    """In any form that the Python interface takes. An open file is read from its start, if it can seek."""
    if isinstance(audio, str | os.PathLike):
        return read_audio(Source(os.fspath(audio), channel))
    with _blaming(audio_name(audio)):
        if isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], numbers.Real):
            return _decode(_as_file(np.asarray(audio[0]), round(audio[1])), channel)
        if isinstance(audio, tuple | io.TextIOBase) or not hasattr(audio, "read"):
            raise ValueError("expected a path, a file opened with 'rb', or a pair (samples, rate)")
        if audio.seekable():
            audio.seek(0)
        if len(data := audio.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB; give its path")
        return _decode(io.BytesIO(data), channel)


def audio_name(audio: AnyAudio) -> str:
    """For messages."""
    return os.fspath(audio) if isinstance(audio, str | os.PathLike) else str(getattr(audio, "name", "the audio"))


def _as_file(samples: NDArray[Any], rate: int) -> BinaryIO:
    """Samples [count], or with channels along the shorter of two axes. So they get the checks that a file gets."""
    if samples.ndim not in (1, 2) or (samples.dtype not in (np.int16, np.int32) and samples.dtype.kind != "f"):
        raise ValueError(f"expected floats, int16 or int32, in one or two axes; found {samples.dtype} {samples.shape}")
    if samples.dtype.kind == "f" and np.abs(samples).max(initial=0) > MAX_FLOAT:
        raise ValueError(f"floats must run from -1 to 1, and these reach {np.abs(samples).max():g}; scale them down")
    if not samples.size or not MIN_RATE <= rate <= MAX_RATE:
        raise ValueError(f"expected some samples, and a rate from {MIN_RATE} to {MAX_RATE} Hz; the rate is {rate}")
    scale = 1 if samples.dtype.kind == "f" else -np.iinfo(samples.dtype).min
    by_time, file = samples.T if samples.shape[0] < samples.shape[-1] else samples, io.BytesIO()
    soundfile.write(file, (by_time / scale).astype(np.float32), rate, format="WAV", subtype="FLOAT")
    return file


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
        return
    except OSError as error:
        reason = error.strerror or str(error)
    except ValueError as error:
        reason = str(error)
    raise BagvoxError(f"{name}: {reason}")


def write_wav(file: BinaryIO, samples: Floats, rate: int) -> None:
    """Write samples on the 16-bit scale as 16-bit RIFF."""
    buffer = io.BytesIO()
    whole = np.clip(np.rint(samples), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
    soundfile.write(buffer, whole, rate, format="WAV", subtype="PCM_16")
    file.write(buffer.getbuffer())


def _run(command: str) -> bytes:
    arguments = ["bash", "-o", "pipefail", "-c", command]
    with tempfile.TemporaryFile() as messages:
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": messages}
        with subprocess.Popen(arguments, process_group=0, **pipes) as shell:
            try:
                assert shell.stdout
                output: bytes = shell.stdout.read(MAX_BYTES + 1)
                if len(output) <= MAX_BYTES:
                    shell.wait()
            finally:
                if shell.returncode is None:  # too much output, or this job is being stopped
                    os.killpg(shell.pid, signal.SIGKILL)
        if len(output) > MAX_BYTES:
            raise ValueError(f"the command prints more than the limit of {MAX_BYTES >> 20} MiB")
        if shell.returncode:
            messages.seek(0)
            said = " ".join(messages.read(400).decode(errors="replace").split())
            raise ValueError(f"the command failed with status {shell.returncode}" + (said and f": {said}"))
    return output


def _record(archive: BinaryIO, offset: int) -> BinaryIO:
    """The WAV at an offset in an archive, as Kaldi's `wav-copy` writes them."""
    archive.seek(offset)
    if not (head := archive.read(8)).startswith(b"RIFF"):
        raise ValueError(f"no WAV starts at byte {offset}")
    return io.BytesIO(head + archive.read(min(int.from_bytes(head[4:], "little"), MAX_BYTES)))


class _Stretch(NamedTuple):
    """One channel of a block, or their mix."""

    rate: int
    samples: Floats
    channels: int
    energies: Floats | None  # of each channel, if they were mixed


def _decode(file: BinaryIO, channel: int | None) -> Audio:
    file.seek(0)
    if not (head := file.read(36)):
        raise ValueError("empty: 0 bytes")
    stretches: list[_Stretch] = []
    parts, first = joined_files(file), sphere.read_sphere if head.startswith(sphere.MAGIC) else by_libsndfile
    plain = len(parts) == 1 and bool(PLAIN_WAV.match(head))
    for part in parts:
        room = MAX_SAMPLES - sum(len(each.samples) for each in stretches)
        try:
            stretches += _pick(first(part), channel, room)
        except DeclinedError:
            stretches, plain = stretches + _pick(by_ffmpeg(part), channel, room), False
    if not stretches:
        raise ValueError("empty: it holds no samples, or its header says so")
    if loudest := _loudest_if_cancelling(stretches):
        return _decode(file, loudest)
    # Files that were joined may differ in their rates. That of most samples is kept.
    groups = itertools.groupby(stretches, lambda each: each.rate)
    runs = [(rate, _end_to_end([each.samples for each in group])) for rate, group in groups]
    rate = max(runs, key=lambda run: len(run[1]))[0]
    if sum(len(samples) * rate / own for own, samples in runs) > MAX_SAMPLES:
        raise ValueError(TOO_LONG)
    samples = _end_to_end([resample(samples, own, rate) for own, samples in runs])
    return Audio(samples, rate, max(each.channels for each in stretches), plain)


def _pick(blocks: Iterable[Block], channel: int | None, room: int) -> list[_Stretch]:
    stretches, free = [], np.empty(0, np.float32)
    for rate, block, to_come in (each for each in blocks if len(each.samples)):
        channels, energies = block.shape[1], None
        if not MIN_RATE <= rate <= MAX_RATE:
            raise ValueError(f"its sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
        if not 0 <= (channel or 0) <= channels:
            raise ValueError(f"has {channels} channel(s), so no channel {channel}")
        if (room := room - len(block)) < 0:
            raise ValueError(TOO_LONG)
        if block.dtype.kind == "f" and not np.abs(block).max() < 2 * FULL_SCALE:
            raise ValueError("holds samples that are not numbers, or far beyond full scale")
        block = (block ^ 128).view(np.int8) if block.dtype == np.uint8 else block
        scale = FULL_SCALE / (1 if block.dtype.kind == "f" else -np.iinfo(block.dtype).min)
        if channel == MIX and channels > 1:
            mono, energies = block.mean(axis=1), np.einsum("ij,ij->j", block, block, dtype=np.float64) * scale**2
        else:
            mono = block[:, (channel or 1) - 1]
        free = free if len(free) else np.empty(len(block) + to_come, np.float32)
        samples, free = np.multiply(mono, scale, out=free[: len(block)], dtype=np.float32), free[len(block) :]
        stretches.append(_Stretch(rate, samples, channels, energies))
    return stretches


def _loudest_if_cancelling(stretches: list[_Stretch]) -> int | None:
    """Unrelated channels keep 1/N of their mean energy in a mix. With far less, one is wired the wrong way round."""
    mixed = [each.energies for each in stretches if each.energies is not None]
    if not mixed or len({each.channels for each in stretches}) > 1:
        return None
    energies = np.sum(mixed, axis=0)
    kept = sum(np.einsum("i,i", each.samples, each.samples, dtype=np.float64) for each in stretches)
    return int(energies.argmax()) + 1 if kept < energies.mean() / len(energies) / 2 else None


def _end_to_end(pieces: list[Floats]) -> Floats:
    """Without a copy, if they are the parts of one array."""
    whole = pieces[0].base
    if whole is not None and whole is pieces[-1].base and whole.shape == (sum(map(len, pieces)),):
        return whole
    return np.concatenate(pieces)
