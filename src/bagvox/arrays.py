"""Names for the array types used throughout, and ways to go through long lists."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Arrays = Mapping[str, NDArray[Any]]  # by name


class Lazy[Item](Sequence[Item]):
    """A list whose items are `function` of each key. It is called whenever an item is read, and nothing is kept.

    `bulk`, if given, takes many keys and returns their items as `stacked` would, without a step in Python for each.
    """

    def __init__(
        self, function: Callable[[Any], Item], keys: Sequence[Any] | Ints, bulk: Callable[[Any], Arrays] | None = None
    ) -> None:
        self.function = function
        self.keys = keys
        self.bulk = bulk

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return Lazy(self.function, self.keys[place], self.bulk)
        return self.function(self.keys[place])

    def __iter__(self) -> Iterator[Item]:
        return map(self.function, self.keys)


def in_bulk(items: Sequence[Any]) -> Arrays | None:
    """Return the items as `stacked` does if their list has a quick way to that, and None if it has not."""
    if isinstance(items, Lazy) and items.bulk:
        return items.bulk(items.keys)
    return None


def picked[Item](items: Sequence[Item], places: Ints) -> Sequence[Item]:
    """Select items by index, without reading them from disk."""
    if isinstance(items, Lazy) and isinstance(items.keys, np.ndarray):
        return Lazy(items.function, items.keys[places], items.bulk)
    return Lazy(items.__getitem__, places.tolist())


def stacked(items: Sequence[Arrays]) -> Arrays:
    """Join items whose arrays have the same names and shapes into one array [items, ...] of each name."""
    stacks = in_bulk(items)
    if stacks is not None:
        return stacks
    loaded = list(items)  # a lazy list is read only once
    return {name: np.stack([item[name] for item in loaded]) for name in loaded[0]}


def unstacked(arrays: Arrays) -> Sequence[Arrays]:
    """View named arrays [items, ...] as a list of items. This undoes `stacked`."""

    def select(rows: Any) -> Arrays:
        """Take one row, or an array of rows."""
        are_consecutive = np.ndim(rows) and len(rows) and (np.diff(rows) == 1).all()
        if are_consecutive:
            rows = slice(rows[0], rows[-1] + 1)  # which needs no copy
        return {name: array[rows] for name, array in arrays.items()}

    first_array = next(iter(arrays.values()), ())
    return Lazy(select, np.arange(len(first_array)), select)


def batches(count: int, size: int) -> list[slice]:
    """Return slices that cut `count` items into batches of `size`. The last batch may be smaller."""
    return [slice(start, start + size) for start in range(0, count, size)]


def order_of(keys: NDArray[Any]) -> Ints:
    """Return what a stable `np.argsort` would.

    Whole numbers are sorted with their places packed into the low bits, if those fit. That is several times as fast.
    """
    if keys.dtype.kind != "i" or not len(keys):
        return np.argsort(keys, kind="stable")
    place_bits = len(keys).bit_length()
    key_bits = max(int(keys.max()), -int(keys.min())).bit_length()
    if key_bits + place_bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys.astype(np.int64) << place_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << place_bits) - 1
    return packed


def present(index: Ints) -> Ints:
    """Return the distinct values of an index, in order. They must not be negative. It is quicker than `np.unique`."""
    return np.flatnonzero(np.bincount(index))


def group_rows(index: Ints) -> dict[int, Ints]:
    """Return the places at which each value of `index` occurs. Both the values and the places are in order."""
    order = order_of(index)
    values, starts = np.unique(index[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))


def unit_rows(vectors: Floats) -> Floats:
    """Scale each of the vectors [rows, dimensions] to unit length. A row of zeros stays as it is."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths[:, None], 1e-12))


def middle_of(ranked: Floats) -> Floats:
    """Return the median along the last axis, which must be sorted. `np.median` would select again, and loads slowly."""
    count = ranked.shape[-1]
    return np.asarray((ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2)
