"""Lists of speaker vectors: `xvector.scp` and `ivector.scp`."""

from pathlib import Path

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError, Problems
from bagvox.kaldi.archive import make_absolute, read_vector
from bagvox.kaldi.tables import Table, read_table

LISTS = ("xvector.scp", "ivector.scp")


def vector_list(place: Path) -> Path | None:
    """The list in a folder, if it has one. A file is its own list."""
    found = [place] if place.is_file() else [place / name for name in LISTS if (place / name).exists()]
    if len(found) > 1:
        raise BagvoxError(f"{place} has both {' and '.join(LISTS)}; keep one of them there")
    return found[0] if found else None


def read_vector_list(place: Path) -> Table:
    """Each utterance's entry, with an absolute path."""
    if not (path := vector_list(place)):
        raise BagvoxError(f"{place} is not a list of vectors, nor a folder with {' or '.join(LISTS)}")
    table = read_table(path, problems := Problems(), "utterance vector...")
    if not table and not problems:
        problems.add(path, None, "empty; it needs a line for each utterance")
    problems.raise_if_any()
    make_absolute(table, path.parent)
    return table


def read_sized(entry: str, size: int) -> Floats:
    if len(vector := read_vector(entry)) != size:
        raise BagvoxError(f"{entry} has {len(vector)} values, and the other vectors have {size}; extract all alike")
    return vector


def read_vectors(place: Path, size: int) -> Floats:
    return np.array([read_sized(entry, size) for entry in read_vector_list(place).values()])
