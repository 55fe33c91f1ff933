"""`model.json`, which gives the kind and the format version of a stored directory."""

from pathlib import Path
from typing import Any

from bagvox.errors import BagvoxError
from bagvox.files import read_json, write_json

FORMAT_VERSION = 3  # earlier versions lack some fields, which the reader of each kind makes up for
DESCRIPTION = "model.json"


def write_description(directory: Path, kind: str, **fields: object) -> None:
    """Write a directory's model.json, in the present format version."""
    write_json(directory / DESCRIPTION, {"kind": kind, "format_version": FORMAT_VERSION, **fields})


def read_description(directory: Path, kind: str, oldest: int = 1) -> dict[str, Any]:
    """Read a directory's model.json. One of another kind, or of a format version before `oldest`, is refused."""
    path = directory / DESCRIPTION
    if not path.exists():
        raise BagvoxError(f"{directory} has no {DESCRIPTION}; expected a finished '{kind}' directory")
    description = read_json(path)
    if not isinstance(description, dict):
        description = {}
    version = description.get("format_version")
    if version in range(1, oldest):
        raise BagvoxError(f"{directory} is the work of an older bagvox; run its step again, into a new folder")
    if description.get("kind") != kind:
        raise BagvoxError(f"{path} does not describe a '{kind}' directory")
    if version not in range(1, FORMAT_VERSION + 1):
        raise BagvoxError(f"{path} has format version {version}, not {FORMAT_VERSION}; upgrade bagvox")
    return dict(description)
