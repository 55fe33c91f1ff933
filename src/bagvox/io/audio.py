"""Reading audio. The format is told from a file's first bytes, never from its name."""

import io
import numbers
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import desphere
import numpy as np
import soundfile
from numpy.typing import ArrayLike, NDArray

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError
from bagvox.io.sources import MIX, Source

MAX_SAMPLES = 2**28  # a channel: 4.6 hours at 16 kHz
MAX_BYTES = 2**29  # of a SPHERE file or a pipe, which are held in memory
MIN_RATE, MAX_RATE = 4000, 384000
FULL_SCALE = 32768
MAX_FLOAT = 16  # of full scale, in samples that are given as an array. More means another scale
STREAMED_SIZE = 0x7FFFF000  # programs that write to a pipe claim at least this many bytes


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
            return _decode(io.BytesIO(_run(source.command)), source)
        if not Path(source.path).is_file():
            raise ValueError("no such file")
        with Path(source.path).open("rb") as file:
            return _decode(file, source)


def take_audio(audio: AnyAudio, channel: int = MIX) -> Audio:
    """In any form that the Python interface takes. An open file is read from its start, if it can seek."""
    if isinstance(audio, str | os.PathLike):
        return read_audio(Source(os.fspath(audio), channel))
    with _blaming(audio_name(audio)):
        if isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], numbers.Real):
            return _decode(_as_file(np.asarray(audio[0]), round(audio[1])), Source(channel=channel))
        if isinstance(audio, tuple | io.TextIOBase) or not hasattr(audio, "read"):
            raise ValueError("expected a path, a file opened with 'rb', or a pair (samples, rate)")
        if audio.seekable():
            audio.seek(0)
        if len(data := audio.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB; give its path")
        return _decode(io.BytesIO(data), Source(channel=channel))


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
    file.seek(0)
    return file


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
        return
    except soundfile.LibsndfileError as error:
        reason = f"not readable as audio ({error.error_string.rstrip('.')})"
    except OSError as error:
        reason = error.strerror or str(error)
    except (ValueError, desphere.DesphereError) as error:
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
    if output.startswith(b"RIFF") and (size := output.find(b"data\0\0\0\0", 0, 200) + 4) > 4:
        return output[:size] + b"\xff" * 4 + output[size + 4 :]  # a size of zero, too, means "read to the end"
    return output


def _decode(file: BinaryIO, source: Source) -> Audio:
    magic = file.read(7)
    if not magic:
        raise ValueError("empty: 0 bytes")
    file.seek(0)
    is_sphere = magic == b"NIST_1A"
    if is_sphere:
        file = _sphere_to_riff(file)
    with soundfile.SoundFile(_Nameless(file)) as sound:
        _check_header(sound)
        if not 0 <= (source.channel or 0) <= sound.channels:
            raise ValueError(f"has {sound.channels} channel(s), so no channel {source.channel}")
        samples = _read_channel(sound, 1 if source.channel is None else source.channel)
        kaldi_reads = not is_sphere and (sound.format, sound.subtype) == ("WAV", "PCM_16")
        return Audio(samples, sound.samplerate, sound.channels, kaldi_reads)


class _Nameless:
    """A file without its name, from whose extension soundfile would take the format."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


def _sphere_to_riff(file: BinaryIO) -> BinaryIO:
    if file.seek(0, io.SEEK_END) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB; cut it into parts")
    file.seek(0)
    data = file.read()
    if desphere.SphereHeader.parse(data).expected_data_bytes > MAX_BYTES:
        raise ValueError(f"its header claims more than the limit of {MAX_BYTES >> 20} MiB")
    return io.BytesIO(desphere.transcode_bytes(data))


def _check_header(sound: soundfile.SoundFile) -> None:
    if not MIN_RATE <= sound.samplerate <= MAX_RATE:
        raise ValueError(f"its sample rate of {sound.samplerate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if sound.frames > MAX_SAMPLES:
        raise ValueError(f"its header claims more than the limit of {MAX_SAMPLES} samples; is it cut short?")
    # libsndfile reads what there is of a file that was cut short, and says so only in its log.
    log = sound.extra_info
    mended = re.search(r"^ *(?:data|SSND|riff|Riff size|Data Size) +: (\d+) \(should be (\d+)\)", log, re.MULTILINE)
    if mended and int(mended[2]) < int(mended[1]) < STREAMED_SIZE:
        raise ValueError(f"cut short: its header claims {mended[1]} bytes and it holds {mended[2]}")
    if "lacks an end-of-stream bit" in log and "Junk after the last page" in log:
        raise ValueError("cut short in the middle of an Ogg page")


def _read_channel(sound: soundfile.SoundFile, channel: int) -> Floats:
    samples = np.empty(sound.frames, np.float32)
    filled, mixing, energies = 0, channel == MIX and sound.channels > 1, np.zeros(sound.channels)
    kind, scale = ("int16", 1) if sound.subtype == "PCM_16" else ("float32", FULL_SCALE)
    while wanted := min(2**20 // sound.channels, len(samples) - filled):
        if not len(block := sound.read(wanted, kind, always_2d=True)):
            break
        mono = block.mean(axis=1) if mixing else block[:, max(channel - 1, 0)]
        if mixing:
            energies += np.einsum("ij,ij->j", block, block, dtype=np.float64) * scale**2
        np.multiply(mono, np.float32(scale), out=samples[filled : filled + len(block)])
        filled += len(block)
    if filled < sound.frames and sound.format != "MP3":  # an MP3's length is only an estimate
        raise ValueError(f"cut short: its header claims {sound.frames} samples and it holds {filled}")
    if not filled:
        raise ValueError("empty: it holds no samples")
    samples = samples[:filled]
    if sound.subtype in ("FLOAT", "DOUBLE") and not np.abs(samples).max() < FULL_SCALE**2 * 2:
        raise ValueError("holds samples that are not numbers, or far beyond full scale")
    # Unrelated channels keep 1/N of their mean energy in a mix. With far less, one is wired the wrong way round.
    if mixing and np.einsum("i,i", samples, samples, dtype=np.float64) < energies.mean() / sound.channels / 2:
        sound.seek(0)
        return _read_channel(sound, int(energies.argmax()) + 1)
    return samples
