"""Named arrays in NumPy's .npz format, as a file or as a blob of bytes. No other module knows that format.

An .npz file is a zip archive with one .npy member for each array. There are two ways to get the arrays back:

- `read_arrays` and `read_blob` copy them, and compare them with their checksums.
- `map_arrays` and `view_blob` give read-only views of the bytes where they lie. That is far quicker, but unchecked.
"""

import io
import math
import mmap
import struct
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bagvox.errors import BagvoxError
from bagvox.files import replacing

ALIGNMENT = 64  # bytes. Compiled loops and BLAS want aligned arrays, and an .npy header is a multiple of this long

# The parts of a zip archive, as PKWARE's APPNOTE.TXT defines them.
MEMBER_SIGNATURE = b"PK\x03\x04"
DIRECTORY_SIGNATURE = b"PK\x01\x02"
END_SIGNATURE = b"PK\x05\x06"
END_RECORD_BYTES = 22
MEMBER_HEADER = struct.Struct("<4s22xHH")  # the signature, and the lengths of the name and extra field that follow it
EXTRA_HEADER = struct.Struct("<HH")  # the id and the length of one record in an extra field
PADDING_ID = 0xB6B6  # no zip program gives this id a meaning, so they all skip the record
ZIP64_RECORD_BYTES = 20  # the record of the extra field that lets a member exceed 4 GB

NPY_PREFIX = struct.Struct("<8xH")  # a magic string and a version, and then the length of the rest of the .npy header


class DamagedArraysError(Exception):
    """Some bytes are not a whole .npz archive."""


def write_arrays(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    """Write an .npz file, which appears whole or not at all."""
    with replacing(path) as file:
        _write(file, arrays)


def write_unpadded_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write an .npz file with the very bytes of `np.savez`, for files whose digest must stay the same over releases."""
    with replacing(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: Path, *names: str) -> dict[str, Any]:
    """Read the arrays with these names from an .npz file, or all of them if no name is given."""
    with _naming_damage(path):
        return _read(path, names)


def map_arrays(path: Path, *names: str) -> dict[str, Any]:
    """Map the arrays with these names, or all of them, into memory. Only the parts that are used get read from disk.

    The file must not be compressed. It counts as one open file for as long as any of its arrays lives.
    """
    with _naming_damage(path), path.open("rb") as file:
        arrays = _view(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return {name: arrays[name] for name in names or arrays}


def array_names(path: Path) -> list[str]:
    """Return the names of the arrays in an .npz file, without reading them."""
    with _naming_damage(path), np.load(path) as archive:
        return list(archive.files)


def check_arrays(path: Path) -> None:
    """Refuse a file whose arrays do not match their checksums, which `map_arrays` does not look at."""
    with _naming_damage(path), zipfile.ZipFile(path) as archive:
        damaged_member = archive.testzip()
        if damaged_member:
            raise zipfile.BadZipFile(f"{damaged_member} does not match its checksum")


def make_blob(arrays: Mapping[str, ArrayLike]) -> bytes:
    """Return the bytes that `write_arrays` would write."""
    blob = io.BytesIO()
    _write(blob, arrays)
    return blob.getvalue()


def read_blob(blob: bytes) -> dict[str, Any]:
    """Copy all the arrays out of a blob, or raise `DamagedArraysError`."""
    try:
        return _read(io.BytesIO(blob), ())
    except _SIGNS_OF_DAMAGE as error:
        raise DamagedArraysError(error) from None


def view_blob(blob: bytes) -> dict[str, Any]:
    """Return all the arrays of a blob as read-only views of it, or raise `DamagedArraysError`."""
    try:
        return _view(blob)
    except _SIGNS_OF_DAMAGE as error:
        raise DamagedArraysError(error) from None


def write_array(path: Path, array: ArrayLike) -> None:
    """Write a single array without a name as an .npy file, which readers can map into memory."""
    with replacing(path) as file:
        np.save(file, array)


_SIGNS_OF_DAMAGE = (zipfile.BadZipFile, struct.error, EOFError, KeyError, TypeError, ValueError)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    """Turn the errors that a damaged file causes into one that names the file."""
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        raise BagvoxError(f"{path}: damaged ({error})") from None


def _write(file: BinaryIO, arrays: Mapping[str, ArrayLike]) -> None:
    """Write what `np.savez` would, but with each array at a multiple of `ALIGNMENT` from the start."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")  # its date is fixed, so equal arrays give equal bytes
            member.extra = _padding(archive.start_dir, member.filename)
            with archive.open(member, "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, np.asanyarray(array))


def _padding(header_start: int, filename: str) -> bytes:
    """Return a record for the extra field that makes a member's header end at a multiple of `ALIGNMENT`."""
    header_bytes = MEMBER_HEADER.size + len(filename.encode()) + EXTRA_HEADER.size + ZIP64_RECORD_BYTES
    missing = -(header_start + header_bytes) % ALIGNMENT
    return EXTRA_HEADER.pack(PADDING_ID, missing) + bytes(missing)


def _read(source: Path | BinaryIO, names: Sequence[str]) -> dict[str, Any]:
    with np.load(source) as archive:
        return {name: archive[name] for name in names or archive.files}


def _view(buffer: bytes | mmap.mmap) -> dict[str, Any]:
    """Walk from member to member, and make each one's array a view of the buffer.

    `identify` does this for every enrolled speaker. Going through `zipfile` would take ten times as long.
    """
    if buffer[-END_RECORD_BYTES:][:4] != END_SIGNATURE:
        raise zipfile.BadZipFile("File is not a zip file")
    arrays: dict[str, Any] = {}
    position = 0
    while buffer[position : position + 4] == MEMBER_SIGNATURE:
        _, name_bytes, extra_bytes = MEMBER_HEADER.unpack_from(buffer, position)
        name_start = position + MEMBER_HEADER.size
        npy_start = name_start + name_bytes + extra_bytes
        data_start = npy_start + NPY_PREFIX.size + NPY_PREFIX.unpack_from(buffer, npy_start)[0]
        member = _describe(buffer[name_start : name_start + name_bytes], buffer[npy_start:data_start])
        arrays[member.name] = np.ndarray(member.shape, member.dtype, buffer, data_start, None, member.order)
        position = data_start + member.data_bytes
    if buffer[position : position + 4] not in (DIRECTORY_SIGNATURE, END_SIGNATURE):
        raise zipfile.BadZipFile(f"no array starts at byte {position}")
    return arrays


class _Member(NamedTuple):
    """What a member's headers say about its array."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]
    data_bytes: int


@lru_cache(256)
def _describe(filename: bytes, npy_header: bytes) -> _Member:
    """Parse a member's .npy header. That is slow, and the templates of a store all have the same few headers."""
    stream = io.BytesIO(npy_header)
    np.lib.format.read_magic(stream)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.hasobject:
        raise ValueError("it holds Python objects")
    name = filename.decode().removesuffix(".npy")
    return _Member(name, shape, dtype, "F" if by_columns else "C", dtype.itemsize * math.prod(shape))
