"""Named arrays in .npz files."""

import os
import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bagvox.errors import BagvoxError
from bagvox.files import replacing


def write_arrays(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    named: dict[str, Any] = dict(arrays)
    with replacing(path) as file:
        np.savez(file, **named)


def read_arrays(path: Path, *names: str) -> dict[str, Any]:
    """The named arrays of an .npz file, or all of them."""
    try:
        with np.load(path) as arrays:
            return {name: arrays[name] for name in names or arrays.files}
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise BagvoxError(f"{path}: damaged ({error})") from None


def map_arrays(path: Path, *names: str) -> dict[str, Any]:
    """The same without reading them, for a file that `write_arrays` wrote. What is used of them is read then."""
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file:
            members = [archive.getinfo(f"{name}.npy") for name in names] or archive.infolist()
            whole = np.memmap(file, mode="r")  # once, since each mapping counts as an open file
            return {each.filename.removesuffix(".npy"): _member(file, whole, each.header_offset) for each in members}
    except (zipfile.BadZipFile, struct.error, KeyError, TypeError, ValueError) as error:
        raise BagvoxError(f"{path}: damaged ({error})") from None


def check_arrays(path: Path) -> None:
    """Against their checksums, which mapping them does not look at."""
    try:
        with zipfile.ZipFile(path) as archive:
            if name := archive.testzip():
                raise zipfile.BadZipFile(f"{name} does not match its checksum")
    except (zipfile.BadZipFile, EOFError) as error:
        raise BagvoxError(f"{path}: damaged ({error})") from None


def _member(file: BinaryIO, whole: NDArray[np.uint8], offset: int) -> NDArray[Any]:
    file.seek(offset)
    file.seek(sum(struct.unpack("<26xHH", file.read(30))), os.SEEK_CUR)  # past the member's name and extra field
    np.lib.format.read_magic(file)
    shape, by_columns, kind = np.lib.format.read_array_header_1_0(file)
    if kind.hasobject:
        raise ValueError("it holds Python objects")
    return np.ndarray(shape, kind, whole, file.tell(), order="F" if by_columns else "C")


def write_array(path: Path, array: ArrayLike) -> None:
    """An .npy file, which readers can map into memory."""
    with replacing(path) as file:
        np.save(file, array)
