"""Models on disk: copying one, and keeping those that a run replaces, since speaker stores still need them."""

import shutil
from pathlib import Path
from typing import Any

from bagvox.files import digest, read_json, replacing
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
    kept, mark = model.parent / EARLIER_MODELS / str(description["space_id"]), digest(model / DESCRIPTION)
    if (kept / DESCRIPTION).exists() and digest(kept / DESCRIPTION) != mark:  # the same voices, another calibration
        kept = kept.with_name(f"{kept.name}.{mark[:8]}")
    copy_members(model, kept, description)
    _copy(model / DESCRIPTION, kept / DESCRIPTION)
    return kept


def find_earlier(space_id: str, model: Path) -> Path | None:
    """The latest kept model with this id, beside the given one."""
    found = list((model.parent / EARLIER_MODELS).glob(f"{space_id}*/{DESCRIPTION}"))
    return max(found, key=lambda path: path.stat().st_mtime_ns).parent if found else None


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, replacing(target) as copy:
        shutil.copyfileobj(original, copy)
