"""Digests of what a piece of work depends on."""

import dataclasses
import hashlib
import json
from pathlib import PurePath
from typing import Any

from bagvox import __version__


def fingerprint(*values: object) -> str:
    """A digest of plain data, dataclasses, paths and arrays, and of the version of bagvox. All else is refused."""
    return hashlib.sha256(json.dumps([__version__, values], default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "dtype") and not value.dtype.hasobject:  # an array, told without importing numpy
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    raise TypeError(f"a {type(value).__name__} has no fingerprint")
