"""Reading a whole recording into one array, by joining its blocks, and writing one as a WAV."""

import io
import itertools
import numbers
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile
from numpy.typing import ArrayLike, NDArray

from bagvox.arrays import Floats
from bagvox.audio.blocks import (
    FULL_SCALE,
    MAX_RATE,
    MIN_RATE,
    TOO_LONG,
    Block,
    NoSuchChannelError,
    decode_blocks,
    full_scale_of,
)
from bagvox.audio.decoding import MAX_SAMPLES
from bagvox.audio.opening import copy_stream, naming_faults, open_source
from bagvox.audio.resample import resample
from bagvox.audio.sources import MIX, Source

NAMELESS = "the audio"  # in messages, for audio that is not a named file
MAX_FLOAT = 16  # of full scale, in samples that are given as an array. More means another scale


@dataclass(frozen=True)
class Audio:
    """One channel of a whole recording, or the mix of its channels."""

    samples: Floats  # [count], float32, on the 16-bit scale
    rate: int
    channels: int  # in its sound track
    kaldi_reads: bool  # whether the file is 16-bit RIFF
    tracks: int = 1  # how many sound tracks the file has


# A path, an open binary file, the bytes of a file, or samples with their rate.
type AnyAudio = str | os.PathLike[str] | BinaryIO | bytes | bytearray | memoryview | tuple[ArrayLike, int]


def read_audio(source: Source) -> Audio:
    """Read a whole recording. It is the blocks of `read_blocks` end to end, but for two things that need all of them.

    If the channels cancel in their mix, the loudest channel is taken instead. If files of different rates were
    joined, they are resampled to one rate.
    """
    with open_source(source) as file:
        return decode_whole(file, source.channel)


def take_audio(audio: AnyAudio, channel: int = MIX) -> Audio:
    """Read audio in any form that the Python interface takes. An open file is read from its start, if it can seek."""
    with open_audio(audio) as file:
        return decode_whole(file, channel)


@contextmanager
def open_audio(audio: AnyAudio) -> Iterator[BinaryIO]:
    """Open audio as a file that can seek. A fault that is met while it is open is reported under its name."""
    if isinstance(audio, str | os.PathLike):
        with open_source(Source(os.fspath(audio))) as file:
            yield file
        return
    with naming_faults(audio_name(audio)):
        if isinstance(audio, bytes | bytearray | memoryview):
            yield copy_stream(io.BytesIO(bytes(audio)))
        elif isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], numbers.Real):
            samples, rate = audio
            yield _array_as_file(np.asarray(samples), round(rate))
        elif isinstance(audio, tuple | io.TextIOBase) or not hasattr(audio, "read"):
            raise ValueError("expected a path, a file opened with 'rb', a file's bytes, or a pair (samples, rate)")
        else:
            yield copy_stream(audio)


def audio_name(audio: AnyAudio) -> str:
    """What messages call this audio."""
    if isinstance(audio, str | os.PathLike):
        return os.fspath(audio)
    return str(getattr(audio, "name", NAMELESS))


def write_wav(file: BinaryIO, samples: Floats, rate: int) -> None:
    """Write samples on the 16-bit scale as 16-bit RIFF."""
    integers = np.clip(np.rint(samples), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
    buffer = io.BytesIO()
    soundfile.write(buffer, integers, rate, format="WAV", subtype="PCM_16")
    file.write(buffer.getbuffer())


def _array_as_file(samples: NDArray[Any], rate: int) -> BinaryIO:
    """Make a WAV of an array, so that it gets the checks that a file gets.

    `samples` is [count], or has its channels along the shorter of two axes.
    """
    is_float = samples.dtype.kind == "f"
    if samples.ndim not in (1, 2) or not (is_float or samples.dtype in (np.int16, np.int32)):
        raise ValueError(f"expected floats, int16 or int32, in one or two axes; found {samples.dtype} {samples.shape}")
    if is_float and np.abs(samples).max(initial=0) > MAX_FLOAT:
        raise ValueError(f"floats must run from -1 to 1, and these reach {np.abs(samples).max():g}; scale them down")
    if not samples.size or not MIN_RATE <= rate <= MAX_RATE:
        raise ValueError(f"expected some samples, and a rate from {MIN_RATE} to {MAX_RATE} Hz; the rate is {rate}")
    if samples.shape[0] < samples.shape[-1]:
        samples = samples.T
    floats = (samples / full_scale_of(samples.dtype)).astype(np.float32)
    file = io.BytesIO()
    soundfile.write(file, floats, rate, format="WAV", subtype="FLOAT")
    return file


def decode_whole(file: BinaryIO, channel: int | None) -> Audio:
    """Do the work of `read_audio` on an open file. The channels of each further sound track are numbered on."""
    track = 0
    earlier_channels = 0
    while True:
        try:
            return _decode_track(file, track, channel - earlier_channels if channel else channel)
        except NoSuchChannelError as error:
            track += 1
            earlier_channels += error.channels
            if track == error.tracks or not channel or channel < 0:
                raise NoSuchChannelError(channel or 0, earlier_channels) from None


def _decode_track(file: BinaryIO, track: int, channel: int | None) -> Audio:
    blocks = list(decode_blocks(file, channel, contiguous=True, track=track))
    loudest = _loudest_if_cancelling(blocks)
    if loudest is not None:
        return _decode_track(file, track, loudest)
    samples, rate = _join_at_one_rate(blocks)
    return Audio(samples, rate, max(block.channels for block in blocks), blocks[0].kaldi_reads, blocks[0].tracks)


def _loudest_if_cancelling(blocks: list[Block]) -> int | None:
    """Return the loudest channel, from 1, if these blocks are a mix in which the channels cancel.

    Unrelated channels keep 1/N of their mean energy in a mix. With far less, one is wired the wrong way round.
    """
    block_energies = [block.channel_energies for block in blocks if block.channel_energies is not None]
    if not block_energies or len({block.channels for block in blocks}) > 1:
        return None
    energies = np.sum(block_energies, axis=0)
    mix_energy = sum(np.einsum("i,i", block.samples, block.samples, dtype=np.float64) for block in blocks)
    if mix_energy < energies.mean() / len(energies) / 2:
        return int(energies.argmax()) + 1
    return None


class _Stretch(NamedTuple):
    """Consecutive samples at one rate."""

    samples: Floats
    rate: int


def _join_at_one_rate(blocks: list[Block]) -> _Stretch:
    """Files that were joined may differ in their rates. That of the stretch with most samples is kept."""
    stretches = []
    for rate, alike in itertools.groupby(blocks, lambda block: block.rate):
        stretches.append(_Stretch(_end_to_end([block.samples for block in alike]), rate))
    rate = max(stretches, key=lambda stretch: len(stretch.samples)).rate
    if sum(len(stretch.samples) * rate / stretch.rate for stretch in stretches) > MAX_SAMPLES:
        raise ValueError(TOO_LONG)
    resampled = [resample(stretch.samples, stretch.rate, rate) for stretch in stretches]
    return _Stretch(_end_to_end(resampled), rate)


def _end_to_end(pieces: list[Floats]) -> Floats:
    """Concatenate arrays, without a copy if they are the slices of one."""
    if len(pieces) == 1:
        return pieces[0]
    whole = pieces[0].base
    if whole is not None and whole is pieces[-1].base and whole.shape == (sum(map(len, pieces)),):
        return whole
    return np.concatenate(pieces)
