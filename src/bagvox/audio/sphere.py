"""NIST SPHERE. sphfile reads plain PCM rightly but returns other codings as noise, so desphere takes those."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import desphere
from sphfile import SPHFile

from bagvox.audio.decoding import MAX_BYTES, Block, by_libsndfile

MAGIC = b"NIST_1A"


def read_sphere(file: BinaryIO) -> Iterator[Block]:
    if file.seek(0, io.SEEK_END) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES >> 20} MiB; cut it into parts")
    file.seek(0)
    try:
        header = desphere.SphereHeader.parse(data := file.read())
        if header.expected_data_bytes > MAX_BYTES:
            raise ValueError(f"its header claims more than the limit of {MAX_BYTES >> 20} MiB")
        layout = header.header_size, header.sample_coding, header.get("sample_n_bytes"), header.sample_byte_format
        if isinstance(file, io.BytesIO) or layout not in ((1024, "pcm", 2, "01"), (1024, "pcm", 2, "10")):
            if header.sample_count:
                yield from by_libsndfile(io.BytesIO(desphere.transcode_bytes(data)))
            return
    except desphere.DesphereError as error:
        raise ValueError(str(error)) from None
    samples, count = SPHFile(file.name).content, header.sample_count * header.channel_count
    if len(samples) < count:
        raise ValueError(f"cut short: its header claims {count} samples and it holds {len(samples)}")
    yield Block(header.sample_rate, samples[:count].reshape(-1, header.channel_count))
