"""The members of a supervector system on disk, as a run and its exported model both keep them."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.features.frontend import FrontEnd
from bagvox.io.stored import read_arrays, write_arrays
from bagvox.models.gmm import Gmm
from bagvox.models.supervector import Scoring, Space, Voices

ARRAYS = ("centre", "directions", "shrinkage", "cohort")


def space_file(directory: Path, member: int) -> Path:
    return directory / f"member.{member + 1}.npz"


def voices_file(directory: Path, member: int) -> Path:
    return directory / f"enrolled.{member + 1}.npz"


def write_space(path: Path, space: Space) -> None:
    write_arrays(path, asdict(space.ubm) | {name: getattr(space, name) for name in ARRAYS})


def read_space(directory: Path, description: dict[str, Any], member: int) -> Space:
    arrays = read_arrays(space_file(directory, member), "weights", "means", "variances", *ARRAYS)
    ubm = Gmm(arrays.pop("weights"), arrays.pop("means"), arrays.pop("variances"))
    return Space(FrontEnd.from_dict(description["frontends"][member]), ubm, Scoring(**description["scoring"]), **arrays)


def join_voices(parts: Sequence[Voices]) -> Voices:
    return Voices(np.concatenate([part.vectors for part in parts]), np.hstack([part.cohort for part in parts]))
