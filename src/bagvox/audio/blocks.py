"""Reading a recording block by block. The format is told from a file's first bytes, never from its name."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bagvox.arrays import Floats
from bagvox.audio import sphere
from bagvox.audio.containers import OGG, joined_files, read_at
from bagvox.audio.decoding import MAX_SAMPLES, DeclinedError, RawBlock, decode_with_ffmpeg, decode_with_libsndfile
from bagvox.audio.opening import open_source
from bagvox.audio.sources import MIX, Source

MIN_RATE = 4000
MAX_RATE = 384000
FULL_SCALE = 32768
PLAIN_WAV = re.compile(b"(?s)RIFF....WAVEfmt ....\1\0.{12}\x10\0")  # of 16-bit PCM
TOO_LONG = f"longer than the limit of {MAX_SAMPLES} samples; cut it into parts"


class Block(NamedTuple):
    """Some consecutive samples of one channel of a recording, or of the mix of its channels."""

    samples: Floats  # [count], float32, on the 16-bit scale; never empty
    rate: int
    channels: int  # in the file
    kaldi_reads: bool  # whether the file is 16-bit RIFF
    channel_energies: Floats | None  # [channels], the sums of their squares, if several were mixed
    tracks: int = 1  # how many sound tracks the file has


class NoSuchChannelError(ValueError):
    def __init__(self, wanted: int, channels: int, tracks: int = 1) -> None:
        super().__init__(f"has {channels} channel(s), so no channel {wanted}")
        self.channels = channels
        self.tracks = tracks


def read_blocks(source: Source) -> Iterator[Block]:
    """Yield a recording's samples in order, a block at a time. The blocks vary in length, and are the caller's to keep.

    The checks and the errors are those of `read_audio`, but a fault late in a file is raised after the blocks before
    it have been given.

    Two things need the whole recording, so only `read_audio` does them. It takes the loudest channel in place of a
    mix in which the channels cancel, and it resamples joined files of different rates to one. Here the mix stays a
    mix, and the rate may change from one block to the next.

    Memory does not grow with the length of most files. These are held whole: the bytes of a command's output, of a
    WAV inside an archive and of joined files; SPHERE, which its libraries read at once; and each link of an Ogg.
    """
    with open_source(source) as file:
        yield from decode_blocks(file, source.channel)


def decode_blocks(file: BinaryIO, channel: int | None, contiguous: bool = False, track: int = 0) -> Iterator[Block]:
    """Do the work of `read_blocks` on an open file. A fault in it is a ValueError that says what is wrong.

    With `contiguous`, the blocks of a file that states its length are slices of one array, so that they can be joined
    without a copy. `track` counts the file's sound tracks from 0.
    """
    head = read_at(file, 0, 36)
    if not head:
        raise ValueError("empty: 0 bytes")
    parts = joined_files(file)
    decode = sphere.decode_sphere if head.startswith(sphere.MAGIC) else decode_with_libsndfile
    kaldi_reads = len(parts) == 1 and bool(PLAIN_WAV.match(head))

    def blocks_of(part: BinaryIO, room: int) -> Iterator[Block]:
        try:
            blocks = _to_mono(decode(part), channel, room, kaldi_reads, contiguous)
            # libsndfile may decline an Ogg at its very end. FFmpeg then starts again, so no block may be out by then.
            yield from list(blocks) if head.startswith(OGG) else blocks
            return
        except DeclinedError:
            pass  # leaving the handler frees what libsndfile had decoded
        yield from _to_mono(decode_with_ffmpeg(part, track), channel, room, kaldi_reads=False, contiguous=contiguous)

    sample_count = 0
    for part in parts:
        for block in blocks_of(part, MAX_SAMPLES - sample_count):
            sample_count += len(block.samples)
            yield block
    if not sample_count:
        raise ValueError("empty: it holds no samples, or its header says so")


def _to_mono(
    raw_blocks: Iterable[RawBlock], channel: int | None, room: int, kaldi_reads: bool, contiguous: bool
) -> Iterator[Block]:
    """Check a decoder's blocks, and bring one channel or the mix to the 16-bit scale. `room` limits the samples."""
    unfilled = np.empty(0, np.float32)
    for raw in raw_blocks:
        count, channels = raw.samples.shape
        if not count:
            continue
        _check_block(raw, channel, room)
        room -= count

        samples = raw.samples
        if samples.dtype == np.uint8:  # 8-bit audio has its zero at 128
            samples = (samples ^ 128).view(np.int8)
        scale = FULL_SCALE / full_scale_of(samples.dtype)
        if channel == MIX and channels > 1:
            mono = samples.mean(axis=1)
            energies = np.einsum("ij,ij->j", samples, samples, dtype=np.float64) * scale**2
        else:
            mono = samples[:, (channel or 1) - 1]
            energies = None

        if not len(unfilled):
            unfilled = np.empty(count + raw.to_come if contiguous else count, np.float32)
        scaled = np.multiply(mono, scale, out=unfilled[:count], dtype=np.float32)
        unfilled = unfilled[count:]
        yield Block(scaled, raw.rate, channels, kaldi_reads, energies, raw.tracks)


def _check_block(raw: RawBlock, channel: int | None, room: int) -> None:
    count, channels = raw.samples.shape
    if not MIN_RATE <= raw.rate <= MAX_RATE:
        raise ValueError(f"its sample rate of {raw.rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not 0 <= (channel or 0) <= channels:
        raise NoSuchChannelError(channel or 0, channels, raw.tracks)
    if count > room:
        raise ValueError(TOO_LONG)
    if raw.samples.dtype.kind == "f" and not np.abs(raw.samples).max() < 2 * FULL_SCALE:
        raise ValueError("holds samples that are not numbers, or far beyond full scale")


def full_scale_of(dtype: np.dtype[Any]) -> int:
    """The size of the loudest sample of a type: 1 for floats, and 32768 for int16."""
    return 1 if dtype.kind == "f" else -np.iinfo(dtype).min
