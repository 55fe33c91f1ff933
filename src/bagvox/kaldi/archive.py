"""Kaldi's binary float matrices and vectors, in archives and in models.

An archive is a row of records, each a key and an array. An scp file lists where they lie: its value for a key is an
*entry*, such as `feats.ark:12`, with a range `feats.ark:12[0:99]`, or a command that ends in "|".
"""

import math
import os
import re
import struct
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from bagvox.arrays import Floats
from bagvox.audio.pipes import command_state
from bagvox.errors import BagvoxError
from bagvox.files import stamp

BINARY_MARK = b"\0B"
# How a plain record starts: one of binary floats, which lie as NumPy holds them.
MATRIX = BINARY_MARK + b"FM"
VECTOR = BINARY_MARK + b"FV"


class _Layout(NamedTuple):
    """How one kind of array is stored after its token."""

    header: struct.Struct  # unpacks to the array's shape
    value_bytes: int


# By token: Float, Double or Compressed, and Matrix or Vector.
LAYOUTS = {
    b"FM": _Layout(struct.Struct("<xixi"), 4),
    b"DM": _Layout(struct.Struct("<xixi"), 8),
    b"FV": _Layout(struct.Struct("<xi"), 4),
    b"DV": _Layout(struct.Struct("<xi"), 8),
    b"CM": _Layout(struct.Struct("<8xii"), 1),
    b"CM2": _Layout(struct.Struct("<8xii"), 2),
    b"CM3": _Layout(struct.Struct("<8xii"), 1),
}


def encode(array: Floats, double: bool = False) -> bytes:
    """Encode a matrix or a vector as it stands in a binary model."""
    precision = b"D" if double else b"F"
    kind = b"M " if array.ndim == 2 else b"V "
    sizes = b"".join(struct.pack("<bi", 4, size) for size in array.shape)
    values = array.astype("<f8" if double else "<f4")
    return precision + kind + sizes + values.tobytes()


def decode(model: bytes) -> list[tuple[bytes, Floats]]:
    """List the matrices and vectors in a binary or a text model: the token before each, if any, and its flat values."""
    if model.startswith(BINARY_MARK):
        return _decode_binary(model)
    bracketed = re.findall(rb"(?:<(\w+)>)?\s*\[([^]]*)]", model)
    return [(token, np.array(numbers.split(), float)) for token, numbers in bracketed]


def _decode_binary(model: bytes) -> list[tuple[bytes, Floats]]:
    array_start = re.compile(rb"(?:<(\w+)> )*([FD][MV]) ")
    arrays: list[tuple[bytes, Floats]] = []
    position = len(BINARY_MARK)
    while match := array_start.match(model, position):
        token, kind = match.groups()
        layout = LAYOUTS[kind]
        count = math.prod(layout.header.unpack_from(model, match.end()))
        values_start = match.end() + layout.header.size
        values = np.frombuffer(model, f"<f{layout.value_bytes}", count, values_start)
        arrays.append((token, values.astype(np.float64)))
        position = values_start + values.nbytes
    return arrays


def append(archive: BinaryIO, key: str, array: Floats) -> int:
    """Add a matrix or a vector to an archive, and return the offset that an scp file gives for it."""
    offset = archive.tell() + len(key.encode()) + 1
    if not array.size:  # Kaldi's only empty matrix is 0 by 0
        array = np.empty((0,) * array.ndim)
    write = _kaldi_io().write_mat if array.ndim == 2 else _kaldi_io().write_vec_flt
    latin1_key = key.encode().decode("latin1")  # the library writes keys as Latin-1, and Kaldi's are UTF-8
    write(archive, np.asarray(array, np.float32), latin1_key)
    return offset


def append_compressed(archive: BinaryIO, key: str, matrix: Floats) -> int:
    """Add a matrix with a byte for each value, in Kaldi's form CM, and return its offset.

    Each column's range is divided evenly. A matrix of a few rows is stored plainly.
    """
    if len(matrix) <= 8:
        return append(archive, key, matrix)
    columns = np.ascontiguousarray(matrix.T)
    lows = columns.min(axis=1)
    highs = columns.max(axis=1)
    least = float(lows.min())
    step = max(float(highs.max() - lows.min()), 1) / 65000
    # These count steps above the least. Kaldi draws straight lines between the bytes 0, 64, 192 and 255.
    starts = np.floor((lows - least) / step)
    spacings = np.maximum(np.ceil((highs - least) / step - starts), 255) / 255
    column_headers = np.rint(starts[:, None] + spacings[:, None] * [0, 64, 192, 255]).astype("<u2")

    above_start = columns - (least + step * starts)[:, None]
    codes = np.rint(above_start / (step * spacings)[:, None]).clip(0, 255).astype(np.uint8)
    header = BINARY_MARK + b"CM " + struct.pack("<ffii", least, 65535 * step, *matrix.shape)
    return append_record(archive, key, header + column_headers.tobytes() + codes.tobytes())


def append_record(archive: BinaryIO, key: str, record: bytes) -> int:
    """Add an array that is already encoded, and return its offset. `record` does not include the key."""
    archive.write(f"{key} ".encode())
    offset = archive.tell()
    archive.write(record)
    return offset


@cache
def _kaldi_io() -> Any:
    """Import kaldi_io in an environment of its own.

    Its import adds to PATH, and prints a warning unless KALDI_ROOT is a folder.
    """
    before = dict(os.environ)
    os.environ.update(KALDI_ROOT="/", PATH=before.get("PATH", ""))
    try:
        import kaldi_io
    finally:
        for name in ("KALDI_ROOT", "PATH"):
            del os.environ[name]
        os.environ.update(before)
    return kaldi_io


def entry_file(entry: str) -> str:
    """Return the file in an entry such as `feats.ark:12[0:99]`."""
    file, _, offset = entry.rpartition(":")
    if file and offset.isdecimal():  # the usual case, which needs no pattern
        return file
    return re.sub(r"(:\d+)?(\[[\d:,]*\])?$", "", entry)


def locate(name: str, directory: Path) -> str:
    """Find the absolute path of a file that a list in `directory` names.

    Kaldi's relative paths start at the recipe's directory, which lies above its data and experiments. So the folders
    from the list's own upwards are tried, and then the working directory.
    """
    if Path(name).is_absolute():
        return name
    for base in (directory, *directory.parents):
        if (base / name).exists():
            return str(base / name)
    return str(Path(name).absolute())


def make_absolute(scp: dict[str, str], directory: Path) -> None:
    """Give the entries of a list that lies in `directory` absolute paths, in place. Commands stay as they are."""
    relative_files = {key: entry_file(entry) for key, entry in scp.items() if entry[0] != "/" and entry[-1] != "|"}
    absolute = {file: locate(file, directory) for file in set(relative_files.values())}
    for key, file in relative_files.items():
        scp[key] = absolute[file] + scp[key][len(file) :]


def entries_state(entries: Iterable[str]) -> dict[str, object]:
    """A value for fingerprints, which changes when the files behind these entries do."""
    # An archive's entries differ only in their offsets, so one at offset 0 stands for all.
    distinct = set()
    for entry in entries:
        stem = entry.rstrip("0123456789")
        distinct.add(stem + "0" if stem.endswith(":") else entry)
    return {file: command_state(file) if file.endswith("|") else stamp(file) for file in map(entry_file, distinct)}


def read_matrix(entry: str) -> Floats:
    """Read the matrix that an entry names: plain or compressed, with or without a range, or from a pipe."""
    return _read_array(MATRIX, entry)


def read_vector(entry: str) -> Floats:
    """Read the vector that an entry names.

    As for a matrix, a range includes its end, which may lie a little beyond the last row.
    """
    ranged = re.fullmatch(r"(.*)\[(?:(\d+):(\d+)|:)(?:,[\d:]+)?]", entry)
    if not ranged:
        return _read_array(VECTOR, entry)
    vector = _read_array(VECTOR, ranged[1])
    if not ranged[2]:  # the range ":" is all of it
        return vector
    first = int(ranged[2])
    last = int(ranged[3])
    if not (first <= last <= len(vector) + 2 and first < len(vector)):
        raise BagvoxError(f"{entry}: that range is not within its {len(vector)} values")
    return vector[first : last + 1]


def _read_array(kind: bytes, entry: str) -> Floats:
    """Read a MATRIX or a VECTOR, and report any fault under the entry's name."""
    try:
        array = _read_with_library(kind, entry) if entry.endswith("|") else _read_from_file(kind, entry)
    except OSError as error:
        raise BagvoxError(f"{entry}: {error.strerror}") from None
    except (RuntimeError, MemoryError, ValueError, struct.error) as error:
        reason = " ".join(str(error).rpartition("[E] ")[2].split())
        raise BagvoxError(f"{entry}: not readable as a Kaldi archive entry ({reason})") from None
    if not np.isfinite(array).all():
        raise BagvoxError(f"{entry}: holds values that are not finite numbers")
    return array


def _read_from_file(kind: bytes, entry: str) -> Floats:
    name = entry_file(entry)
    offset_and_range = entry[len(name) :]
    offset = int(offset_and_range.partition("[")[0][1:] or 0)
    with open(name, "rb", buffering=0) as file:  # noqa: PTH123 - called for each of a million vectors
        token, shape = _read_header(file, offset)
        if token != kind or entry.endswith("]"):
            # By descriptor, since the library would take a "|" in the name for a pipe.
            return _read_with_library(kind, f"/dev/fd/{file.fileno()}{offset_and_range}")
        array = np.empty(shape, "<f4")
        if array.size and file.readinto(array.data) != array.nbytes:
            raise ValueError("the file ends within it")
        return array


def _read_with_library(kind: bytes, entry: str) -> Floats:
    """Read what is not a plain record: text, doubles, compression, ranges and pipes."""
    from kaldi_native_io import FloatMatrix, FloatVector

    reader = FloatMatrix if kind == MATRIX else FloatVector
    return np.array(reader.read(entry).numpy())


def _read_header(file: BinaryIO, offset: int) -> tuple[bytes, tuple[int, ...]]:
    """Read a record's token and shape. For a plain record, leave the file at its values.

    One that claims more than the file holds is refused before anything is allocated.
    """
    token, _, rest = os.pread(file.fileno(), 32, offset).partition(b" ")
    layout = LAYOUTS.get(token.removeprefix(BINARY_MARK))
    if layout is None:
        return token, ()
    shape = layout.header.unpack_from(rest)
    if min(shape) < 0 or offset + math.prod(shape) * layout.value_bytes > os.fstat(file.fileno()).st_size:
        raise ValueError(f"its header claims {' by '.join(map(str, shape))} values, more than the file holds")
    if token in (MATRIX, VECTOR):
        file.seek(offset + len(token) + 1 + layout.header.size)
    return token, shape
