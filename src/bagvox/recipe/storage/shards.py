"""Long lists of items in files that many jobs can map into memory. An item is some named arrays.

A shard is one .npz file with a stretch of the list. For each name, `values.<name>` has all its items' arrays end to
end, and `edges.<name>` has the row at which each item starts, and then the row at which the last one ends.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bagvox.array_files import map_arrays, write_arrays
from bagvox.arrays import Arrays, Ints, Lazy, group_rows, in_bulk

VALUES = "values."
EDGES = "edges."
MAPPED_BYTES = 2**29  # mapping a shard again costs page faults, and keeping all would fill a job's memory
MAPPED_FILES = 160  # each mapped shard counts as an open file, of which macOS allows 256


def write_shard(path: Path, groups: Sequence[Sequence[Arrays]]) -> None:
    """Write the items of all the groups, in order, as one shard."""
    pieces: dict[str, list[Any]] = defaultdict(list)
    lengths: dict[str, list[int]] = defaultdict(list)
    for group in groups:
        stacks = in_bulk(group)
        if stacks is None:
            for item in group:
                for name, array in item.items():
                    pieces[name].append(array)
                    lengths[name].append(len(array))
        else:
            for name, stack in stacks.items():  # [items, rows, ...]
                pieces[name].append(stack.reshape(-1, *stack.shape[2:]))
                lengths[name] += [stack.shape[1]] * len(stack)
    arrays = {}
    for name in pieces:
        arrays[VALUES + name] = np.concatenate(pieces[name])
        arrays[EDGES + name] = np.cumsum([0, *lengths[name]])
    write_arrays(path, arrays)


def read_shards(paths: Sequence[Path], sizes: Sequence[int]) -> Sequence[Arrays]:
    """Return the items of these shards as one list, which reads them when asked. `sizes` counts each shard's items."""
    firsts = np.cumsum([0, *sizes])

    def read_item(number: int) -> Arrays:
        shard = int(firsts.searchsorted(number, "right")) - 1
        return _open(paths[shard]).item(number - firsts[shard])

    def read_stacked(numbers: Ints) -> Arrays:
        """Read many items as one array [items, ...] of each name. All the items must have the same shapes."""
        example = read_item(numbers[0])
        stacks = {name: np.empty((len(numbers), *array.shape), array.dtype) for name, array in example.items()}
        for shard, places in group_rows(firsts.searchsorted(numbers, "right") - 1).items():
            for name, values in _open(paths[shard]).values.items():
                items = values.reshape(sizes[shard], *example[name].shape)
                stacks[name][places] = items[numbers[places] - firsts[shard]]
        return stacks

    return Lazy(read_item, np.arange(firsts[-1]), read_stacked)


@dataclass(frozen=True)
class _Shard:
    """A shard that is mapped into memory."""

    values: Arrays
    edges: Arrays
    size_in_bytes: int

    @classmethod
    def map(cls, path: Path) -> _Shard:
        arrays = map_arrays(path)
        values = {name.removeprefix(VALUES): array for name, array in arrays.items() if name.startswith(VALUES)}
        edges = {name: arrays[EDGES + name] for name in values}
        return cls(values, edges, sum(array.nbytes for array in values.values()))

    def item(self, number: int) -> Arrays:
        arrays = {}
        for name, edges in self.edges.items():
            arrays[name] = self.values[name][edges[number] : edges[number + 1]]
        return arrays


_mapped: dict[Path, _Shard] = {}  # the shard that has gone unused for longest comes first


def _open(path: Path) -> _Shard:
    """Map a shard unless it is still mapped, and let go of others to make room for it."""
    shard = _mapped.pop(path, None)
    if shard is None:
        while _is_full():
            del _mapped[next(iter(_mapped))]
        shard = _Shard.map(path)
    _mapped[path] = shard
    return shard


def _is_full() -> bool:
    return len(_mapped) > MAPPED_FILES or sum(shard.size_in_bytes for shard in _mapped.values()) > MAPPED_BYTES
