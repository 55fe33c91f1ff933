"""Models on disk: copying one, and keeping those that a run replaces, since speaker stores still need them."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from bagvox.files import read_json, replacing
from bagvox.io.spaces import is_whole, space_file
from bagvox.io.stored import DESCRIPTION

EARLIER_MODELS = "earlier_models"  # beside a run's model


def copy_members(source: Path, target: Path, description: dict[str, Any]) -> None:
    for member in range(len(description["frontends"])):
        _copy(space_file(source, member), space_file(target, member))


def keep_earlier(model: Path, new_id: str) -> Path | None:
    """Copy a model that one with another id is about to replace, and return the copy's place.

    Nothing is moved or deleted: both folders may hold users' own files.
    """
    if not (model / DESCRIPTION).exists():
        return None
    description = read_json(model / DESCRIPTION)
    if description["space_id"] == new_id or not is_whole(model, description):
        return None
    kept = model.parent / EARLIER_MODELS / str(description["space_id"])
    if (kept / DESCRIPTION).exists() and _calibration(read_json(kept / DESCRIPTION)) != _calibration(description):
        kept = kept.with_name(f"{kept.name}.{_calibration(description)}")
    copy_members(model, kept, description)
    _copy(model / DESCRIPTION, kept / DESCRIPTION)
    return kept


def find_earlier(space_id: str, model: Path) -> Path | None:
    """The latest kept model with this id, beside the given one."""
    found = list((model.parent / EARLIER_MODELS).glob(f"{space_id}*/{DESCRIPTION}"))
    return max(found, key=lambda path: path.stat().st_mtime_ns).parent if found else None


def _calibration(description: dict[str, Any]) -> str:
    """A mark that tells apart models with the same members."""
    parts = [description.get(name) for name in ("table", "guard", "false_accept")]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)
