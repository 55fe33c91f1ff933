"""Exported models on disk: their members' files, and keeping those that a run replaces, which stores still need."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from bagvox.descriptions import DESCRIPTION
from bagvox.errors import BagvoxError
from bagvox.extractors.onnx_files import network_files, read_network
from bagvox.features.frontend import FrontEnd
from bagvox.files import digest, read_json, replacing
from bagvox.systems import System, find_kind
from bagvox.systems.interface import PRESENTATION
from bagvox.systems.stored import StoredScorer

EARLIER_MODELS = "earlier_models"  # beside a run's model
NETWORK = "network.onnx"  # a model's own copy


def member_file(directory: Path, part: int) -> Path:
    return directory / f"member.{part + 1}.npz"


def describe_scoring(system: System, seed: int) -> dict[str, Any]:
    """The "scoring" of model.json."""
    options = {name: value for name, value in vars(system).items() if name not in PRESENTATION and name[0] != "_"}
    # Files serve only in fitting, and their places mean nothing where the model goes.
    options |= {name: None for name, value in options.items() if isinstance(value, Path)}
    options["seed"] = seed
    return {name: list(value) if isinstance(value, tuple) else value for name, value in options.items()}


def with_network(frontend: FrontEnd, file: Path | str) -> FrontEnd:
    return replace(frontend, network=frontend.network and replace(frontend.network, file=str(file)))


def stored_scorers(directory: Path, description: dict[str, Any], network: Path | None = None) -> list[StoredScorer]:
    frontends = [
        with_network(FrontEnd.from_dict(each), network or directory / NETWORK) for each in description["frontends"]
    ]
    options: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in description["scoring"].items()
    }
    if "kind" not in options:  # 0.1 exported one kind only, and kept just what scoring needs
        options |= {"kind": "supervector", "ubms": ("ubm",) * len(frontends), "rank": 0, "seed": 0}
    if not (kind := find_kind(options["kind"])):
        raise BagvoxError(f"{directory} is a model of the kind {options['kind']!r}, which is not installed here")
    seed = options.pop("seed")
    system = kind(name=description["system"], **options)
    states = [member_file(directory, n) if description.get("fitted", True) else None for n in range(len(frontends))]
    return [StoredScorer(system, each, state, seed) for each, state in zip(frontends, states, strict=True)]


def model_id(directory: Path, description: dict[str, Any]) -> str:
    """A digest of all that decides a voiceprint and a score. model.json has it as "space_id".

    The ready model has it as "contents", and keeps its "space_id" when its guard is learnt anew.
    """
    files = [digest(member_file(directory, part)) for part in range(len(description["frontends"]))]
    return hashlib.sha256(repr((description["frontends"], description["scoring"], files)).encode()).hexdigest()[:16]


def is_whole(directory: Path, description: dict[str, Any]) -> bool:
    """Are the members' files those that the description was written with?"""
    try:
        return bool(description.get("contents", description["space_id"]) == model_id(directory, description))
    except FileNotFoundError:
        return False


def copy_members(source: Path, target: Path, description: dict[str, Any], network: Path | None = None) -> None:
    if "probe" in description:
        copy_network(network or source / NETWORK, target / NETWORK)
    for part in range(len(description["frontends"])):
        copy_file(member_file(source, part), member_file(target, part))


def keep_earlier(model: Path, new_id: str) -> Path | None:
    """Copy a model that one with another id is about to replace, and return the copy's place.

    Nothing is moved or deleted: both folders may hold users' own files.
    """
    if not (model / DESCRIPTION).exists():
        return None
    description = read_json(model / DESCRIPTION)
    if description["space_id"] == new_id or not is_whole(model, description):
        return None
    if "probe" in description and not (model / NETWORK).exists():
        return None
    kept = model.parent / EARLIER_MODELS / str(description["space_id"])
    if (kept / DESCRIPTION).exists() and _calibration(read_json(kept / DESCRIPTION)) != _calibration(description):
        kept = kept.with_name(f"{kept.name}.{_calibration(description)}")
    copy_members(model, kept, description)
    copy_file(model / DESCRIPTION, kept / DESCRIPTION)
    return kept


def find_earlier(space_id: str, model: Path) -> Path | None:
    """The latest kept model with this id, beside the given one."""
    found = list((model.parent / EARLIER_MODELS).glob(f"{space_id}*/{DESCRIPTION}"))
    return max(found, key=lambda path: path.stat().st_mtime_ns).parent if found else None


def _calibration(description: dict[str, Any]) -> str:
    """A mark that tells apart models with the same members."""
    parts = [description.get(name) for name in ("table", "guard", "false_accept")]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def copy_file(source: Path, target: Path) -> None:
    """The copy of a private file is private."""
    with source.open("rb") as original, replacing(target, permissions_of(source)) as copy:
        shutil.copyfileobj(original, copy)


def copy_network(source: Path, target: Path) -> None:
    """As one file, with any weights that the source keeps beside it."""
    with replacing(target, permissions_of(*network_files(source))) as copy:
        copy.write(read_network(source))


def permissions_of(*sources: Path) -> int:
    """For a copy that nobody may read who could not read all of these."""
    mode = 0o666
    for source in sources:
        mode &= source.stat().st_mode
    return mode | 0o200
