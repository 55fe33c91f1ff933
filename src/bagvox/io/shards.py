"""Lists of named arrays in files that many jobs can map into memory. Arrays of one name lie end to end."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from bagvox.arrays import Arrays
from bagvox.io.stored import read_arrays, write_array, write_arrays


def write_shard(index: Path, items: Sequence[Arrays]) -> None:
    """The index is written last."""
    for number, name in enumerate(items[0]):
        write_array(index.with_suffix(f".{number}.npy"), np.concatenate([item[name] for item in items]))
    write_arrays(index, {name: np.cumsum([len(item[name]) for item in items]) for name in items[0]})


@lru_cache(32)  # mapping again costs page faults, and keeping all would fill a job's memory
def read_shard(index: Path) -> list[Arrays]:
    columns = {
        name: np.split(np.asarray(np.load(index.with_suffix(f".{number}.npy"), mmap_mode="r")), ends[:-1])
        for number, (name, ends) in enumerate(read_arrays(index).items())
    }
    return [dict(zip(columns, arrays, strict=True)) for arrays in zip(*columns.values(), strict=True)]
