"""The two general decoders, which turn a file's bytes into blocks of samples with all their channels.

libsndfile takes what it reads rightly, which is fast and exact. FFmpeg, through PyAV, takes the rest. A fault in the
file is a ValueError that says what is wrong.
"""

import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from bagvox.audio.containers import STREAMED_SIZE, is_unfinished_wav, read_at

MAX_SAMPLES = 2**28  # a channel: 4.6 hours at 16 kHz
VALUES_PER_BLOCK = 2**20  # from libsndfile, over all channels
FRAMES_PER_BLOCK = 256  # from FFmpeg, whose frames hold about a thousand samples
UNKNOWN_LENGTH = 2**63 - 1  # as libsndfile gives it
# No playlist is among these, so a file can never name another to be opened.
CONTAINERS = "aac,ac3,aiff,amr,ape,asf,au,caf,flac,matroska,mov,mp3,ogg,w64,wav,wv"
STATE_THEIR_LENGTH = ("ape", "asf", "caf", "matroska", "mov", "wv")  # others' lengths are estimates
SLACK = 0.2  # seconds by which a whole file may fall short of that length


class RawBlock(NamedTuple):
    """Some consecutive samples of every channel, as a decoder gives them."""

    rate: int
    samples: NDArray[Any]  # [count, channels], at the full scale of their type
    to_come: int = 0  # how many more are known to follow
    tracks: int = 1  # how many sound tracks the file has


class DeclinedError(Exception):
    """libsndfile cannot read this file, or would lose part of it."""


class _NamelessFile:
    """A file without its name, from whose extension a library would take the format."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        self.read = file.read
        self.tell = file.tell
        self._seek = file.seek

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """A header's dummy size can lead to a place that cannot be, and a library's callback must not raise."""
        with suppress(OSError, OverflowError, ValueError):
            self._seek(offset, whence)
        return self.tell()


def decode_with_libsndfile(file: BinaryIO) -> Iterator[RawBlock]:
    """Decode a file, or raise DeclinedError. Only an Ogg can be declined after blocks of it have been given."""
    # libsndfile stops early in an MP3 without a word, and prints warnings of its own.
    is_mp3 = re.match(b"ID3|\xff[\xe0-\xff]", read_at(file, 0, 3))
    if is_mp3 or is_unfinished_wav(file):
        raise DeclinedError
    try:
        sound = soundfile.SoundFile(_NamelessFile(file))
    except soundfile.LibsndfileError:
        raise DeclinedError from None
    with sound:
        _check_header(sound)
        dtype = "int16" if sound.subtype == "PCM_16" else "float32"
        remaining = sound.frames
        with suppress(soundfile.LibsndfileError):
            while remaining:
                samples = sound.read(min(VALUES_PER_BLOCK // sound.channels, remaining), dtype, always_2d=True)
                if not len(samples):
                    break
                remaining -= len(samples)
                yield RawBlock(sound.samplerate, samples, remaining)
        if remaining and sound.format == "OGG":  # libsndfile is strict about the times that pages give
            raise DeclinedError
        if remaining:
            raise ValueError(f"cut short or damaged: its header claims {sound.frames} samples, and it holds fewer")


def _check_header(sound: soundfile.SoundFile) -> None:
    # libsndfile reads what there is of a file that was cut short, and says so only in its log.
    mended = re.search(r"(?m)^ *(?:SSND|riff|Riff size|Data Size) +: (\d+) \(should be (\d+)\)", sound.extra_info)
    if mended:
        claimed, held = mended.groups()
        if int(held) < int(claimed) < STREAMED_SIZE:
            raise ValueError(f"cut short: its header claims {claimed} bytes and it holds {held}")
    if sound.frames in (0, UNKNOWN_LENGTH) or sound.subtype.startswith("MPEG"):
        raise DeclinedError
    if sound.frames > MAX_SAMPLES:
        raise ValueError(f"its header claims more than the limit of {MAX_SAMPLES} samples; cut it into parts")


def decode_with_ffmpeg(file: BinaryIO, track: int = 0) -> Iterator[RawBlock]:
    """Decode one of a file's sound tracks, counting from 0."""
    import av

    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    if is_unfinished_wav(file):
        options["ignore_length"] = "1"
    try:
        with av.open(_NamelessFile(file), "r", container_options=options) as container:
            if not container.streams.audio:
                raise ValueError("it has no sound track")
            tracks = container.streams.audio
            for block in _gather_frames(_decode_frames(container, tracks[track], file)):
                yield block._replace(tracks=len(tracks))
    except av.FFmpegError as error:
        if read_at(file, 4, 4) == b"ftyp":
            raise ValueError(
                "cut short or damaged: this MP4 or m4a file lacks its index, or part of its sound"
            ) from None
        raise ValueError(f"not readable as audio ({error.strerror})") from None


def _gather_frames(frames: Iterator[Any]) -> Iterator[RawBlock]:
    """Join FFmpeg's short frames into blocks. A new block starts wherever their format changes."""

    def format_of(frame: Any) -> tuple[int, int, str]:
        return frame.sample_rate, frame.layout.nb_channels, frame.format.name

    for (rate, channels, sample_format), alike in itertools.groupby(frames, format_of):
        is_planar = sample_format.endswith("p")  # a row for each channel; otherwise one row, interleaved
        while arrays := [frame.to_ndarray() for frame in itertools.islice(alike, FRAMES_PER_BLOCK)]:
            samples = np.concatenate(arrays, axis=1)
            yield RawBlock(rate, samples.T if is_planar else samples.reshape(-1, channels))


def _decode_frames(container: Any, track: Any, file: BinaryIO) -> Iterator[Any]:
    """Decode a sound track. FFmpeg ends a file that was cut short without a word, so that is checked here."""
    import av

    first_offset = None
    packet_count = 0
    bad_count = 0
    seconds_reached = 0.0
    # A track without a duration is compared with the container's, which the packets of all tracks make up.
    packets = container.demux(track) if track.duration else container.demux()
    for packet in packets:
        if packet.pts is not None:
            end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
            seconds_reached = max(seconds_reached, end)
        if packet.stream.index != track.index:
            continue
        if first_offset is None:
            first_offset = packet.pos
        packet_count += 1
        try:
            yield from packet.decode()
        except av.FFmpegError:
            bad_count += 1

    kind = container.format.name.partition(",")[0]
    if bad_count > _bad_packets_allowed(kind, packet_count):
        raise ValueError(f"cut short or damaged: {bad_count} of its {packet_count} packets cannot be decoded")
    if track.duration:
        seconds_stated = float(track.duration * track.time_base)
    else:
        seconds_stated = (container.duration or 0) / av.time_base
    if kind in STATE_THEIR_LENGTH and seconds_reached + SLACK < seconds_stated:
        raise ValueError(f"cut short: its header claims {seconds_stated:.1f} s and it holds {seconds_reached:.1f}")
    if kind == "mp3" and first_offset:
        _check_mp3_length(file, first_offset, packet_count)


def _bad_packets_allowed(kind: str, packet_count: int) -> int:
    if kind in ("mp3", "aac"):  # where such files were joined, tags lie between the frames
        return packet_count // 10
    if kind == "wav":  # an unfinished one may end within a sample
        return 1
    return 0


def _check_mp3_length(file: BinaryIO, first_offset: int, packet_count: int) -> None:
    """An MP3 may state its number of frames in a tag just before the first of them."""
    before_first = read_at(file, max(first_offset - 1500, 0), 1500)
    tag = re.search(b"(?s)(?:Xing|Info)\0\0\0[\1\3\7\x0f](....)", before_first)
    claimed = int.from_bytes(tag[1]) if tag else 0
    if packet_count < claimed:
        raise ValueError(f"cut short: its header claims {claimed} frames and it holds {packet_count}")
