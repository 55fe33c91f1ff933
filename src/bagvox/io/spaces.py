"""The members of a supervector system on disk, as a run and its exported model both keep them."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.features.frontend import FrontEnd
from bagvox.files import digest
from bagvox.io.stored import read_arrays, write_arrays
from bagvox.models.gmm import Gmm
from bagvox.models.supervector import Scoring, Space

ARRAYS = ("centre", "directions", "shrinkage", "cohort", "people")


def space_file(directory: Path, member: int) -> Path:
    return directory / f"member.{member + 1}.npz"


def voices_file(directory: Path, member: int) -> Path:
    return directory / f"enrolled.{member + 1}.npz"


def space_id(directory: Path, frontends: list[dict[str, Any]], scoring: dict[str, Any]) -> str:
    """A digest of all that decides a voiceprint and a score."""
    files = [digest(space_file(directory, member)) for member in range(len(frontends))]
    return hashlib.sha256(repr((frontends, scoring, files)).encode()).hexdigest()[:16]


def is_whole(directory: Path, description: dict[str, Any]) -> bool:
    """Are the members' files those that the description was written with?"""
    try:
        return bool(description["space_id"] == space_id(directory, description["frontends"], description["scoring"]))
    except FileNotFoundError:
        return False


def write_space(path: Path, space: Space) -> None:
    write_arrays(path, asdict(space.ubm) | {name: getattr(space, name) for name in ARRAYS})


def read_space(directory: Path, description: dict[str, Any], member: int) -> Space:
    arrays = {"people": np.empty(0, int)} | read_arrays(space_file(directory, member))  # version 1 has no people
    ubm = Gmm(arrays.pop("weights"), arrays.pop("means"), arrays.pop("variances"))
    return Space(FrontEnd.from_dict(description["frontends"][member]), ubm, Scoring(**description["scoring"]), **arrays)
