"""Digests of what a piece of work depends on."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from bagvox.files import digest
from bagvox.program import versions

PACKAGE = Path(__file__).parent
KINDS = PACKAGE / "systems"


def fingerprint(*values: object) -> str:
    """Return a digest of plain data, dataclasses, paths and arrays. Anything else raises a TypeError."""
    text = json.dumps(values, default=_as_plain_data, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def installation() -> str:
    """Return a digest of the package's code and data, and of the versions of the libraries that figures depend on.

    The kinds of system are left out, so that editing one does not outdate the features. See `systems.kind_code`.
    """
    libraries = versions()
    del libraries["python"]
    files: list[Path] = []
    for pattern in ("*.py", "*.npz", "*.html"):
        files += [path for path in PACKAGE.rglob(pattern) if path.parent != KINDS]
    return fingerprint(libraries, contents_of(files))


def contents_of(files: Iterable[Path]) -> list[str]:
    """Return digests that change when these files do, but not when they are moved."""
    return sorted(map(digest, files))


def _as_plain_data(value: Any) -> object:
    """Stand in for a value that JSON cannot hold."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "dtype") and not value.dtype.hasobject:  # an array, told without importing numpy
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    raise TypeError(f"a {type(value).__name__} has no fingerprint")
