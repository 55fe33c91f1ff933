"""The scores of an ensemble's members, from which each system's scores and votes are taken."""

from pathlib import Path

import numpy as np

from bagvox.array_files import write_array
from bagvox.arrays import Floats
from bagvox.descriptions import read_description, write_description
from bagvox.errors import BagvoxError
from bagvox.program import shown
from bagvox.systems import System
from bagvox.trials.trial_list import Trials, as_loaded, as_stored

MEMBERS = "members.npy"


def write_members(directory: Path, trials: Trials, scores: Floats, **fields: object) -> None:
    write_array(directory / MEMBERS, as_stored(scores))
    write_description(directory, "scoring", trials=trials.digest(), **fields)


def read_members(directory: Path, trials: Trials, system: System) -> Floats:
    """The scores [trials, members] of the first members, as many as the system has."""
    description = read_description(directory, "scoring")
    count = system.members * len(system.parts())
    scores = np.load(directory / MEMBERS, mmap_mode="r")
    if description["trials"] != trials.digest() or scores.shape[1] < count:
        raise BagvoxError(f"{shown(directory)} was scored for other trials, or fewer replicates; score it again")
    return as_loaded(scores[:, :count])
