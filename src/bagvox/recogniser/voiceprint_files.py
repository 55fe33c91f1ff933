"""The file of a saved voiceprint: an .npz archive of arrays, one of which is a description in JSON."""

import json
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bagvox.array_files import make_blob, read_blob
from bagvox.audio.opening import copy_stream, open_source
from bagvox.audio.sources import Source
from bagvox.errors import BagvoxError
from bagvox.files import replacing

KIND = "voiceprint"
FORMAT_VERSION = 1
DESCRIPTION = "description"

type File = str | os.PathLike[str] | BinaryIO


def write_voiceprint_file(target: File, description: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Write to an open file, or to a path that only its owner can then read."""
    description = {"kind": KIND, "format_version": FORMAT_VERSION, "arrays": list(arrays), **description}
    blob = make_blob({DESCRIPTION: np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays})
    if isinstance(target, str | os.PathLike):
        with replacing(Path(target), 0o600) as file:
            file.write(blob)
        return
    try:
        target.write(blob)
    except AttributeError, TypeError:
        raise BagvoxError("a voiceprint is saved to a path, or to a file opened with 'wb'") from None


def read_voiceprint_file(source: File | bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the description and the arrays. An open file is read from its start, if it can seek."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "the data")
    try:
        arrays = read_blob(_contents(source))
        description = json.loads(arrays.pop(DESCRIPTION).tobytes())
        version = description["format_version"]
        is_whole = description["kind"] == KIND and description["arrays"] == list(arrays)
    except BagvoxError, MemoryError:
        raise
    except Exception:  # the errors of zipfile and NumPy on damaged bytes have no narrower base
        is_whole = False
    if not is_whole:
        raise BagvoxError(f"{name} is damaged, or is not a saved voiceprint; make the voiceprint again from its audio")
    if version != FORMAT_VERSION:
        raise BagvoxError(f"{name} has format version {version}, not {FORMAT_VERSION}; upgrade bagvox")
    return description, arrays


def _contents(source: File | bytes) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        with open_source(Source(os.fspath(source))) as file:
            return file.read()
    return copy_stream(source).read()
