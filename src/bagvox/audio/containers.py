"""Looking at a file's bytes before they are decoded: is it several files in one, or was it left unfinished?

A fault in the file is a ValueError that says what is wrong.
"""

import io
import itertools
import re
from typing import BinaryIO, NamedTuple

MAX_BYTES = 2**29  # of a SPHERE file, a pipe or joined files, which are held in memory
SEARCH_BYTES = 2**23  # a larger file is searched for joins in pieces of this size
STREAMED_SIZE = 0x7E000000  # programs that write to a pipe claim at least this many bytes
OGG = b"OggS"  # starts every page of an Ogg file
FLAC = b"fLaC"
RIFF = b"RIFF"
CAF = b"caff"
# How each file starts, where several can follow one another. For Ogg, that is a stream's first page.
STARTS = (
    b"OggS\0\2",
    b'fLaC[\0\x80]\0\0"',
    b"(?s)RIFF....WAVE",
    b"(?s)\0\0\0.ftyp",
    b"(?s)FORM....AIF[FC]",
    b"caff\0\1\0\0",
    b"[.]snd\0\0\0",
)
START_BYTES = 12  # the longest of those
OGG_HEADER_BYTES = 27  # of a page. The last of them counts the lengths of segments, which follow


def read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    """Read up to `count` bytes from an offset."""
    file.seek(offset)
    return file.read(count)


def joined_files(file: BinaryIO) -> list[BinaryIO]:
    """Split a chained Ogg into its links, or files that were joined with `cat` into those files.

    Each part may have its own rate and channels. An ordinary file has one part.
    """
    size = file.seek(0, io.SEEK_END)
    head = read_at(file, 0, START_BYTES)
    pattern = next((start for start in STARTS if re.match(start, head)), None)
    is_one_wav = head.startswith(RIFF) and _little_endian(head[4:8]) + 8 >= size
    if not pattern or size > MAX_BYTES or is_one_wav:
        return [file]
    is_ogg = head.startswith(OGG)
    if size > SEARCH_BYTES and not is_ogg and not _starts_again(file, size, pattern):
        return [file]

    data = read_at(file, 0, size)
    starts = _find_starts(data, pattern)
    if is_ogg:
        # First pages in a row are those of streams that run side by side.
        starts = {start for start in starts if data.rfind(OGG, 0, start) not in starts}
    parts = [data[start:end] for start, end in itertools.pairwise([*sorted(starts), size])]
    if is_ogg:
        for part in parts:
            _check_last_ogg_page(part)
    return [io.BytesIO(part) for part in parts]


def _find_starts(data: bytes, pattern: bytes) -> set[int]:
    """Find the offsets at which a file of this kind starts."""
    if pattern.startswith(FLAC) and data.find(FLAC, 1) < 0:  # the usual case, told at a tenth of the cost
        return {0} if re.match(pattern, data) else set()
    return {match.start() for match in re.finditer(pattern, data)}


def _starts_again(file: BinaryIO, size: int, pattern: bytes) -> bool:
    """Say whether a second file starts within this one, without holding all of it in memory."""
    offsets = range(1, size, SEARCH_BYTES)
    return any(_find_starts(read_at(file, offset, SEARCH_BYTES + START_BYTES), pattern) for offset in offsets)


def _check_last_ogg_page(link: bytes) -> None:
    page = link[link.rfind(OGG) :]
    needed = OGG_HEADER_BYTES
    if len(page) >= OGG_HEADER_BYTES:
        segment_count = page[OGG_HEADER_BYTES - 1]
        segment_lengths = page[OGG_HEADER_BYTES : OGG_HEADER_BYTES + segment_count]
        needed += segment_count + sum(segment_lengths)
    if len(page) < needed:
        raise ValueError("cut short in the middle of an Ogg page")


class _DataChunk(NamedTuple):
    """Where the header of a WAV or a CAF says that its samples lie."""

    start: int
    claimed_bytes: int


def is_unfinished_wav(file: BinaryIO) -> bool:
    """Say whether this is a WAV whose recorder never put the sizes right.

    A WAV or a CAF that was cut short is refused.
    """
    size = file.seek(0, io.SEEK_END)
    magic = read_at(file, 0, 4)
    if magic not in (RIFF, CAF):
        return False
    is_wav = magic == RIFF
    chunk = _find_data_chunk(file, size, is_wav)
    if chunk is None:
        return False

    claimed = chunk.claimed_bytes
    end = chunk.start + claimed
    is_dummy_size = claimed >= STREAMED_SIZE or claimed in (size, size - 8)  # some give that of the whole file
    if end > size and not is_dummy_size:
        raise ValueError(f"cut short: its header claims {claimed} bytes and it holds {size - chunk.start}")
    if not is_wav:
        return False
    if not claimed:
        return True
    bytes_after = size - end - claimed % 2
    return bytes_after > 4096 and _is_more_samples(read_at(file, end, MAX_BYTES))


def _find_data_chunk(file: BinaryIO, size: int, is_wav: bool) -> _DataChunk | None:
    """Step through the chunks of a WAV or a CAF, up to the one that holds the samples."""
    offset = 12 if is_wav else 8
    while offset < size:
        header = read_at(file, offset, 8 if is_wav else 12)
        claimed = int.from_bytes(header[4:], "little" if is_wav else "big")
        offset += len(header)
        if header.startswith(b"data"):
            return _DataChunk(offset, claimed)
        offset += claimed
        if is_wav:
            offset += claimed % 2  # a WAV pads its chunks to even lengths
    return None


def _is_more_samples(rest: bytes) -> bool:
    """What follows a WAV's samples is more of them, unless it is a tag, a chunk or padding."""
    tag_or_chunk = re.match(b"(?s)\0?(?:ID3|TAG|APETAG|[ -~]{4}(....))", rest)
    if tag_or_chunk and _little_endian(tag_or_chunk[1] or b"") < len(rest):
        return False
    return rest.count(0) < len(rest)


def _little_endian(data: bytes) -> int:
    return int.from_bytes(data, "little")
