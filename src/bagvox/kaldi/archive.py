"""Kaldi's binary float matrices and vectors, in archives and in models."""

import math
import os
import re
import struct
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bagvox.arrays import Floats
from bagvox.audio.pipes import command_state
from bagvox.errors import BagvoxError
from bagvox.files import stamp

BINARY_MARK = b"\0B"
# For each kind of object: where its header has the sizes, and the bytes of one value.
LAYOUTS = {
    b"FM": ("<xixi", 4), b"DM": ("<xixi", 8), b"FV": ("<xi", 4), b"DV": ("<xi", 8),
    b"CM": ("<8xii", 1), b"CM2": ("<8xii", 2), b"CM3": ("<8xii", 1),
}  # fmt: skip
MATRIX, VECTOR = BINARY_MARK + b"FM", BINARY_MARK + b"FV"  # how a plain record starts


def encode(array: Floats, double: bool = False) -> bytes:
    """A matrix or a vector as it stands in a model."""
    sizes = b"".join(struct.pack("<bi", 4, size) for size in array.shape)
    kind = (b"D" if double else b"F") + (b"M " if array.ndim == 2 else b"V ")
    return kind + sizes + array.astype("<f8" if double else "<f4").tobytes()


def decode(model: bytes) -> list[tuple[bytes, Floats]]:
    """The values of each matrix and vector in a binary or a text model, with the token before it, if any."""
    if not model.startswith(BINARY_MARK):
        found = re.findall(rb"(?:<(\w+)>)?\s*\[([^]]*)]", model)
        return [(token, np.array(body.split(), float)) for token, body in found]
    header, position = re.compile(rb"(?:<(\w+)> )*([FD])([MV]) "), len(BINARY_MARK)
    objects: list[tuple[bytes, Floats]] = []
    while match := header.match(model, position):
        layout = struct.Struct(LAYOUTS[match[2] + match[3]][0])
        count = math.prod(layout.unpack_from(model, match.end()))
        values = np.frombuffer(model, "<f4" if match[2] == b"F" else "<f8", count, match.end() + layout.size)
        objects.append((match[1], values.astype(np.float64)))
        position = match.end() + layout.size + values.nbytes
    return objects


def append(archive: BinaryIO, key: str, array: Floats) -> int:
    """Add a record, and return the offset that an scp file gives for it. Kaldi's only empty matrix is 0 by 0."""
    offset = archive.tell() + len(key.encode()) + 1
    values = np.asarray(array if array.size else np.empty((0,) * array.ndim), np.float32)
    write = _kaldi_io().write_mat if array.ndim == 2 else _kaldi_io().write_vec_flt
    write(archive, values, key.encode().decode("latin1"))  # it writes keys as Latin-1, and Kaldi's are UTF-8
    return offset


def append_compressed(archive: BinaryIO, key: str, matrix: Floats) -> int:
    """The same with a byte for each value, in Kaldi's form CM. Each column's range is divided evenly."""
    if len(matrix) <= 8:
        return append(archive, key, matrix)
    columns = np.ascontiguousarray(matrix.T)
    lows, highs = columns.min(axis=1), columns.max(axis=1)
    least, step = float(lows.min()), max(float(highs.max() - lows.min()), 1) / 65000
    # In steps above the least. Kaldi draws straight lines between the bytes 0, 64, 192 and 255.
    starts = np.floor((lows - least) / step)
    spacings = np.maximum(np.ceil((highs - least) / step - starts), 255) / 255
    marks = np.rint(starts[:, None] + spacings[:, None] * [0, 64, 192, 255]).astype("<u2")
    values = np.rint((columns - (least + step * starts)[:, None]) / (step * spacings)[:, None]).clip(0, 255)
    header = BINARY_MARK + b"CM " + struct.pack("<ffii", least, 65535 * step, *matrix.shape)
    return append_record(archive, key, header + marks.tobytes() + values.astype(np.uint8).tobytes())


def append_record(archive: BinaryIO, key: str, record: bytes) -> int:
    """The same for the bytes of a record, without its key."""
    archive.write(f"{key} ".encode())
    offset = archive.tell()
    archive.write(record)
    return offset


@cache
def _kaldi_io() -> Any:
    """Importing it adds to PATH, and prints a warning unless KALDI_ROOT is a folder. So it gets its own environment."""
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
    """The file in an scp value such as `feats.ark:12[0:99]`."""
    file, _, offset = entry.rpartition(":")
    return file if file and offset.isdecimal() else re.sub(r"(:\d+)?(\[[\d:,]*\])?$", "", entry)


def locate(name: str, directory: Path) -> str:
    """Kaldi's relative paths start at the recipe's directory, which lies above its data and experiments.

    So the folders from the list's own upwards are tried, and then the working directory.
    """
    if Path(name).is_absolute():
        return name
    places = (base / name for base in (directory, *directory.parents))
    return str(next(filter(Path.exists, places), Path(name).absolute()))


def make_absolute(scp: dict[str, str], directory: Path) -> None:
    """Change the values of a list that lies in this directory."""
    files = {key: entry_file(entry) for key, entry in scp.items() if entry[0] != "/" and entry[-1] != "|"}
    places = {file: locate(file, directory) for file in set(files.values())}
    scp.update({key: places[file] + scp[key][len(file) :] for key, file in files.items()})


def entries_state(entries: Iterable[str]) -> dict[str, object]:
    """What changes when the files behind these scp values do."""
    # An archive's entries differ only in their offsets, so one stands for all.
    alike = {stem + "0" if (stem := entry.rstrip("0123456789")).endswith(":") else entry for entry in entries}
    return {file: command_state(file) if file.endswith("|") else stamp(file) for file in map(entry_file, alike)}


def read_matrix(entry: str) -> Floats:
    """The matrix that an scp value names: plain or compressed, with or without a range, or a pipe."""
    return _read(MATRIX, entry)


def read_vector(entry: str) -> Floats:
    """The same for a vector. As for a matrix, a range includes its end, which may lie a little beyond the last row."""
    if not (ranged := re.fullmatch(r"(.*)\[(?:(\d+):(\d+)|:)(?:,[\d:]+)?]", entry)):
        return _read(VECTOR, entry)
    vector = _read(VECTOR, ranged[1])
    first, last = (int(ranged[2]), int(ranged[3])) if ranged[2] else (0, len(vector))
    if ranged[2] and not (first <= last <= len(vector) + 2 and first < len(vector)):
        raise BagvoxError(f"{entry}: that range is not within its {len(vector)} values")
    return vector[first : last + 1]


def _read(kind: bytes, entry: str) -> Floats:
    try:
        if entry.endswith("|"):
            array = _by_library(kind, entry)
        else:
            name = entry_file(entry)
            with open(name, "rb", buffering=0) as file:  # noqa: PTH123 - called for each of a million vectors
                token, sizes = _read_header(file, int(entry[len(name) :].partition("[")[0][1:] or 0))
                if token == kind and not entry.endswith("]"):  # then the values are as NumPy holds them
                    array = np.empty(sizes, "<f4")
                    if array.size and file.readinto(array.data) != array.nbytes:
                        raise ValueError("the file ends within it")
                else:  # by descriptor, since the library would take a "|" in the name for a pipe
                    array = _by_library(kind, f"/dev/fd/{file.fileno()}{entry[len(name) :]}")
    except OSError as error:
        raise BagvoxError(f"{entry}: {error.strerror}") from None
    except (RuntimeError, MemoryError, ValueError, struct.error) as error:
        reason = " ".join(str(error).rpartition("[E] ")[2].split())
        raise BagvoxError(f"{entry}: not readable as a Kaldi archive entry ({reason})") from None
    if not np.isfinite(array).all():
        raise BagvoxError(f"{entry}: holds values that are not finite numbers")
    return array


def _by_library(kind: bytes, entry: str) -> Floats:
    """Text, doubles, compression, ranges and pipes."""
    from kaldi_native_io import FloatMatrix, FloatVector

    return np.array((FloatMatrix if kind == MATRIX else FloatVector).read(entry).numpy())


def _read_header(file: BinaryIO, offset: int) -> tuple[bytes, tuple[int, ...]]:
    """A record's token and sizes. One that claims more than the file holds is refused before anything is allocated."""
    token, _, rest = os.pread(file.fileno(), 32, offset).partition(b" ")
    if not (layout := LAYOUTS.get(token.removeprefix(BINARY_MARK))):
        return token, ()
    sizes = struct.unpack_from(layout[0], rest)
    if min(sizes) < 0 or offset + math.prod(sizes) * layout[1] > os.fstat(file.fileno()).st_size:
        raise ValueError(f"its header claims {' by '.join(map(str, sizes))} values, more than the file holds")
    if token in (MATRIX, VECTOR):
        file.seek(offset + len(token) + 1 + struct.calcsize(layout[0]))
    return token, sizes
