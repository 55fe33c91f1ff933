"""NIST SPHERE. sphfile reads plain PCM rightly but returns other codings as noise, so desphere takes those."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import desphere
from sphfile import SPHFile

from bagvox.audio.containers import MAX_BYTES
from bagvox.audio.decoding import RawBlock, decode_with_libsndfile

MAGIC = b"NIST_1A"


def decode_sphere(file: BinaryIO) -> Iterator[RawBlock]:
    """Decode a SPHERE file. Both libraries need all of it in memory."""
    if file.seek(0, io.SEEK_END) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB; cut it into parts")
    file.seek(0)
    data = file.read()
    try:
        header = desphere.SphereHeader.parse(data)
        if header.expected_data_bytes > MAX_BYTES:
            raise ValueError(f"its header claims more than the limit of {MAX_BYTES >> 20} MiB")
        if _is_plain_pcm(header) and not isinstance(file, io.BytesIO):  # sphfile takes only a file's name
            yield _read_plain_pcm(file.name, header)
        elif header.sample_count:
            yield from decode_with_libsndfile(io.BytesIO(desphere.transcode_bytes(data)))
    except desphere.DesphereError as error:
        raise ValueError(str(error)) from None


def _is_plain_pcm(header: desphere.SphereHeader) -> bool:
    """Say whether 16-bit samples, in either byte order, follow a header of the usual size."""
    layout = (header.header_size, header.sample_coding, header.get("sample_n_bytes"), header.sample_byte_format)
    return layout in ((1024, "pcm", 2, "01"), (1024, "pcm", 2, "10"))


def _read_plain_pcm(path: str, header: desphere.SphereHeader) -> RawBlock:
    samples = SPHFile(path).content
    claimed = header.sample_count * header.channel_count
    if len(samples) < claimed:
        raise ValueError(f"cut short: its header claims {claimed} samples and it holds {len(samples)}")
    return RawBlock(header.sample_rate, samples[:claimed].reshape(-1, header.channel_count))
