"""Lists of named arrays in files that many jobs can map into memory. Arrays of one name lie end to end."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bagvox.array_files import read_arrays, write_array, write_arrays
from bagvox.arrays import Arrays, Ints, Lazy, group_rows, in_bulk

MAPPED_BYTES = 2**29  # mapping a shard again costs page faults, and keeping all would fill a job's memory
MAPPED_FILES = 160  # each counts as an open file, of which macOS allows 256

_mapped: dict[Path, tuple[Arrays, Arrays]] = {}  # each shard's values and their edges, the longest unused first


def write_shard(index: Path, groups: Sequence[Sequence[Arrays]]) -> None:
    """Of the items of all the groups. The index is written last."""
    parts: list[tuple[Arrays, dict[str, list[int]]]] = []
    for group in groups:
        if (arrays := in_bulk(group)) is not None:
            lengths = {name: [each.shape[1]] * len(each) for name, each in arrays.items()}
            parts.append(({name: each.reshape(-1, *each.shape[2:]) for name, each in arrays.items()}, lengths))
        else:
            parts += ((item, {name: [len(each)] for name, each in item.items()}) for item in group)
    for number, name in enumerate(names := list(parts[0][0])):
        write_array(index.with_suffix(f".{number}.npy"), np.concatenate([values[name] for values, _ in parts]))
    write_arrays(index, {name: np.cumsum([0, *(n for _, own in parts for n in own[name])]) for name in names})


def read_shards(indexes: Sequence[Path], sizes: Sequence[int]) -> Sequence[Arrays]:
    """The items of shards that have so many each."""
    firsts = np.cumsum([0, *sizes])

    def one(number: int) -> Arrays:
        shard = int(firsts.searchsorted(number, "right")) - 1
        (values, edges), row = _open(indexes[shard]), number - firsts[shard]
        return {name: array[edges[name][row] : edges[name][row + 1]] for name, array in values.items()}

    def many(numbers: Ints) -> Arrays:
        arrays = {name: np.empty((len(numbers), *each.shape), each.dtype) for name, each in one(numbers[0]).items()}
        for shard, places in group_rows(firsts.searchsorted(numbers, "right") - 1).items():
            for name, values in _open(indexes[shard])[0].items():
                rows = values.reshape(sizes[shard], *arrays[name].shape[1:])
                arrays[name][places] = rows[numbers[places] - firsts[shard]]
        return arrays

    return Lazy(one, np.arange(firsts[-1]), many)


def _open(index: Path) -> tuple[Arrays, Arrays]:
    if not (shard := _mapped.pop(index, None)):
        while _is_full():
            del _mapped[next(iter(_mapped))]
        edges = read_arrays(index)
        files = {name: index.with_suffix(f".{number}.npy") for number, name in enumerate(edges)}
        shard = {name: np.asarray(np.load(file, mmap_mode="r")) for name, file in files.items()}, edges
    _mapped[index] = shard
    return shard


def _is_full() -> bool:
    sizes = [each.nbytes for values, _ in _mapped.values() for each in values.values()]
    return sum(sizes) > MAPPED_BYTES or len(sizes) > MAPPED_FILES
