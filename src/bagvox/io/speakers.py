"""The directory of adapted speakers: the UBM, and each speaker's statistics and draws.

Models are rebuilt from these when they are scored, which is far smaller than storing every replicate.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bagvox.io.stored import read_arrays, write_arrays
from bagvox.models.enrolment import Replicates
from bagvox.settings.systems import GmmSystem


def scheme(system: GmmSystem) -> str:
    """The name under which the replicates that a system needs are stored."""
    return system.resample + ("_restarted" if system.restart_segments else "")


def speaker_file(directory: Path, index: int) -> Path:
    """Files are numbered in the order of `speakers` in model.json, since a name may hold any character."""
    return directory / "statistics" / f"{index + 1}.npz"


def write_speaker(path: Path, frames: int, schemes: Mapping[str, Replicates]) -> None:
    arrays = {"frames": np.array(frames)}
    for name, replicates in schemes.items():
        arrays[f"{name}.statistics"] = replicates.statistics
        arrays[f"{name}.draws"] = replicates.draws
    write_arrays(path, arrays)


def read_frame_count(path: Path) -> int:
    return int(read_arrays(path, "frames")["frames"])


def read_replicates(path: Path, name: str) -> Replicates:
    statistics, draws = read_arrays(path, f"{name}.statistics", f"{name}.draws").values()
    return Replicates(statistics, draws)
