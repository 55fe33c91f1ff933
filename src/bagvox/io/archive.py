"""Kaldi's binary float matrices and vectors, in archives and in models."""

import re
import struct
from typing import BinaryIO

import kaldi_native_io
import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError

BINARY_MARK = b"\0B"


def encode(array: Floats) -> bytes:
    """A matrix or a vector as Kaldi's float32 object. Kaldi's only empty matrix is 0 by 0."""
    shape = array.shape if array.size else (0,) * array.ndim
    sizes = b"".join(struct.pack("<bi", 4, size) for size in shape)
    return (b"FM " if array.ndim == 2 else b"FV ") + sizes + array.astype("<f4").tobytes()


def append(archive: BinaryIO, key: str, array: Floats) -> int:
    """Add a record, and return the offset that an scp file gives for it."""
    archive.write(f"{key} ".encode())
    offset = archive.tell()
    archive.write(BINARY_MARK + encode(array))
    return offset


def entry_file(entry: str) -> str:
    """The file in an scp value such as `feats.ark:12[0:99]`."""
    return re.sub(r"(:\d+)?(\[[\d:,]*\])?$", "", entry)


def read_matrix(entry: str) -> Floats:
    """The matrix that an scp value names: plain or compressed, with or without a range, or a pipe."""
    return _read(kaldi_native_io.FloatMatrix, entry)


def read_vector(entry: str) -> Floats:
    return _read(kaldi_native_io.FloatVector, entry)


def _read(kind: type, entry: str) -> Floats:
    try:
        array: Floats = np.array(kind.read(entry).numpy())  # type: ignore[attr-defined]
    except (RuntimeError, MemoryError, ValueError) as error:
        reason = " ".join(str(error).rpartition("[E] ")[2].split())
        raise BagvoxError(f"{entry}: not readable as a Kaldi archive entry ({reason})") from None
    if not np.isfinite(array).all():
        raise BagvoxError(f"{entry}: holds values that are not finite numbers")
    return array
