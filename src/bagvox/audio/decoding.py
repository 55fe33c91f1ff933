"""From a file's bytes to blocks of samples. A fault in the file is a ValueError that says what is wrong.

libsndfile takes what it reads rightly, which is fast and exact. FFmpeg, through PyAV, takes the rest.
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

MAX_SAMPLES = 2**28  # a channel: 4.6 hours at 16 kHz
MAX_BYTES = 2**29  # of a SPHERE file or a pipe, which are held in memory
STREAMED_SIZE = 0x7E000000  # programs that write to a pipe claim at least this many bytes
UNKNOWN_LENGTH = 2**63 - 1  # as libsndfile gives it
# How each file starts, where several can follow one another. For Ogg, that is a stream's first page.
STARTS = (
    *(b"OggS\0\2", b'fLaC[\0\x80]\0\0"', b"(?s)RIFF....WAVE", b"(?s)\0\0\0.ftyp"),
    *(b"(?s)FORM....AIF[FC]", b"caff\0\1\0\0", b"[.]snd\0\0\0"),
)
# No playlist is among these, so a file can never name another to be opened.
CONTAINERS = "aac,ac3,aiff,amr,ape,asf,au,caf,flac,matroska,mov,mp3,ogg,w64,wav,wv"
STATE_THEIR_LENGTH = ("ape", "asf", "caf", "matroska", "mov", "wv")  # others' lengths are estimates
SLACK = 0.2  # seconds by which a whole file may fall short of that length


class Block(NamedTuple):
    rate: int
    samples: NDArray[Any]  # [count, channels], at the full scale of their type
    to_come: int = 0  # how many more are known to follow


class DeclinedError(Exception):
    """libsndfile cannot read this file, or would lose part of it."""


class _Nameless:
    """A file without its name, from whose extension a library would take the format."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        self.read, self._seek, self.tell = file.read, file.seek, file.tell

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """A header's dummy size can lead to a place that cannot be, and a library's callback must not raise."""
        with suppress(OSError, OverflowError, ValueError):
            self._seek(offset, whence)
        return self.tell()


def joined_files(file: BinaryIO) -> list[BinaryIO]:
    """The links of a chained Ogg, or files that were joined with `cat`. Each may have its own rate and channels."""
    size, head = file.seek(0, io.SEEK_END), _read_at(file, 0, 12)
    pattern = next((each for each in STARTS if re.match(each, head)), None)
    if not pattern or size > MAX_BYTES or (head[:4] == b"RIFF" and _number(head[4:8]) + 8 >= size):
        return [file]
    data, is_ogg = _read_at(file, 0, size), head.startswith(b"OggS")
    alone = head.startswith(b"fLaC") and data.find(b"fLaC", 1) < 0  # the usual case, told at a tenth of the cost
    starts = {0} if alone else {found.start() for found in re.finditer(pattern, data)}
    # First pages in a row are those of streams that run side by side.
    edges = sorted(start for start in starts if not is_ogg or data.rfind(b"OggS", 0, start) not in starts)
    parts = [data[start:end] for start, end in itertools.pairwise([*edges, size])]
    for page in (part[part.rfind(b"OggS") :] for part in parts if is_ogg):
        if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise ValueError("cut short in the middle of an Ogg page")
    return list(map(io.BytesIO, parts))


def by_libsndfile(file: BinaryIO) -> Iterator[Block]:
    # It stops early in an MP3 without a word, and prints warnings of its own.
    if re.match(b"ID3|\xff[\xe0-\xff]", _read_at(file, 0, 3)) or _is_unfinished(file):
        raise DeclinedError
    try:
        sound = soundfile.SoundFile(_Nameless(file))
    except soundfile.LibsndfileError:
        raise DeclinedError from None
    with sound:
        # It reads what there is of a file that was cut short, and says so only in its log.
        mended = re.search(r"(?m)^ *(?:SSND|riff|Riff size|Data Size) +: (\d+) \(should be (\d+)\)", sound.extra_info)
        if mended and int(mended[2]) < int(mended[1]) < STREAMED_SIZE:
            raise ValueError(f"cut short: its header claims {mended[1]} bytes and it holds {mended[2]}")
        if sound.frames in (0, UNKNOWN_LENGTH) or sound.subtype.startswith("MPEG"):
            raise DeclinedError
        if (left := sound.frames) > MAX_SAMPLES:
            raise ValueError(f"its header claims more than the limit of {MAX_SAMPLES} samples; cut it into parts")
        kind = "int16" if sound.subtype == "PCM_16" else "float32"
        with suppress(soundfile.LibsndfileError):
            while left and len(block := sound.read(min(2**20 // sound.channels, left), kind, always_2d=True)):
                left -= len(block)
                yield Block(sound.samplerate, block, left)
        if left and sound.format == "OGG":  # it is strict about the times that pages give
            raise DeclinedError
        if left:
            raise ValueError(f"cut short or damaged: its header claims {sound.frames} samples, and it holds fewer")


def _is_unfinished(file: BinaryIO) -> bool:
    """Whether it is a WAV whose recorder never put the sizes right. A WAV or a CAF that was cut short is refused."""
    size, head = file.seek(0, io.SEEK_END), _read_at(file, 0, 8)
    is_wav, place, chunk = head.startswith(b"RIFF"), 12 if head.startswith(b"RIFF") else 8, b""
    while head[:4] in (b"RIFF", b"caff") and place < size and not chunk.startswith(b"data"):
        chunk = _read_at(file, place, 8 if is_wav else 12)
        claimed = _number(chunk[4:]) if is_wav else int.from_bytes(chunk[4:])
        start, place = place + len(chunk), place + len(chunk) + claimed + (is_wav and claimed % 2)
    if not chunk.startswith(b"data"):
        return False
    if start + claimed > size and claimed < STREAMED_SIZE and claimed not in (size, size - 8):  # or the whole file's
        raise ValueError(f"cut short: its header claims {claimed} bytes and it holds {size - start}")
    if not is_wav or not claimed or size - place <= 4096:
        return is_wav and not claimed
    # What follows the samples is more of them, unless it is a tag, a chunk or padding.
    rest = _read_at(file, place - claimed % 2, MAX_BYTES)
    following = re.match(b"(?s)\0?(?:ID3|TAG|APETAG|[ -~]{4}(....))", rest)
    return not (following and _number(following[1] or b"") < len(rest)) and rest.count(0) < len(rest)


def by_ffmpeg(file: BinaryIO) -> Iterator[Block]:
    import av

    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    if _is_unfinished(file):
        options["ignore_length"] = "1"
    try:
        with av.open(_Nameless(file), "r", container_options=options) as container:
            if not container.streams.audio:
                raise ValueError("it has no sound track")
            runs = itertools.groupby(
                _frames(container, file), lambda f: (f.sample_rate, f.layout.nb_channels, f.format.name)
            )
            for (rate, channels, kind), frames in runs:
                while arrays := [frame.to_ndarray() for frame in itertools.islice(frames, 256)]:
                    joined = np.concatenate(arrays, axis=1)
                    yield Block(rate, joined.T if kind.endswith("p") else joined.reshape(-1, channels))
    except av.FFmpegError as error:
        if _read_at(file, 4, 4) == b"ftyp":
            raise ValueError(
                "cut short or damaged: this MP4 or m4a file lacks its index, or part of its sound"
            ) from None
        raise ValueError(f"not readable as audio ({error.strerror})") from None


def _frames(container: Any, file: BinaryIO) -> Iterator[Any]:
    """Of the first sound track. FFmpeg ends a file that was cut short without a word, so that is checked here."""
    import av

    track, kind = container.streams.audio[0], container.format.name.partition(",")[0]
    first, packets, bad, reached = None, 0, 0, 0.0
    for packet in container.demux(track) if track.duration else container.demux():
        if packet.pts is not None:
            reached = max(reached, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream.index == track.index:
            first, packets = packet.pos if first is None else first, packets + 1
            try:
                yield from packet.decode()
            except av.FFmpegError:
                bad += 1
    # Where MP3s were joined, tags lie between the frames. An unfinished WAV may end within a sample.
    if bad > {"mp3": packets // 10, "aac": packets // 10, "wav": 1}.get(kind, 0):
        raise ValueError(f"cut short or damaged: {bad} of its {packets} packets cannot be decoded")
    stated = float(track.duration * track.time_base) if track.duration else (container.duration or 0) / av.time_base
    if kind in STATE_THEIR_LENGTH and reached + SLACK < stated:
        raise ValueError(f"cut short: its header claims {stated:.1f} s and it holds {reached:.1f}")
    if kind == "mp3" and first:
        tag = re.search(b"(?s)(?:Xing|Info)\0\0\0[\1\3\7\x0f](....)", _read_at(file, max(first - 1500, 0), 1500))
        if tag and packets < (claimed := int.from_bytes(tag[1])):
            raise ValueError(f"cut short: its header claims {claimed} frames and it holds {packets}")


def _read_at(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


def _number(little_endian: bytes) -> int:
    return int.from_bytes(little_endian, "little")
