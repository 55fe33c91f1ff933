"""Names for the array types used throughout, and ways to go through long lists."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = Mapping[str, NDArray[Any]]

Item = TypeVar("Item")


class Lazy(Sequence[Item]):
    """`function` of each key, called whenever that item is read.

    `bulk`, if given, takes many keys and gives their items' arrays joined, without a step in Python for each.
    """

    def __init__(
        self, function: Callable[[Any], Item], keys: Sequence[Any] | Ints, bulk: Callable[[Any], Arrays] | None = None
    ) -> None:
        self.function, self.keys, self.bulk = function, keys, bulk

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, place: Any) -> Any:
        keys = self.keys[place]
        return Lazy(self.function, keys, self.bulk) if isinstance(place, slice) else self.function(keys)

    def __iter__(self) -> Iterator[Item]:
        return map(self.function, self.keys)


def in_bulk(items: Sequence[Any]) -> Arrays | None:
    return items.bulk(items.keys) if isinstance(items, Lazy) and items.bulk else None


def picked(items: Sequence[Item], places: Ints) -> Sequence[Item]:
    """Without reading them."""
    if isinstance(items, Lazy) and isinstance(items.keys, np.ndarray):
        return Lazy(items.function, items.keys[places], items.bulk)
    return Lazy(items.__getitem__, places.tolist())


def stacked(items: Sequence[Arrays]) -> Arrays:
    """Items of the same shapes, as one array of each name with a row for each."""
    if (arrays := in_bulk(items)) is not None:
        return arrays
    each = list(items)
    return {name: np.stack([item[name] for item in each]) for name in each[0]}


def unstacked(arrays: Arrays) -> Sequence[Arrays]:
    """The inverse."""

    def rows(keys: Any) -> Arrays:
        if np.ndim(keys) and len(keys) and (np.diff(keys) == 1).all():
            keys = slice(keys[0], keys[-1] + 1)  # which needs no copy
        return {name: array[keys] for name, array in arrays.items()}

    return Lazy(rows, np.arange(len(next(iter(arrays.values()), ()))), rows)


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def order_of(keys: NDArray[Any]) -> Ints:
    """A stable `np.argsort`. Sorting whole numbers with their places in the low bits is several times as fast."""
    bits = len(keys).bit_length()
    if keys.dtype.kind != "i" or not len(keys) or max(int(keys.max()), -int(keys.min())).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed = keys.astype(np.int64) << bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def present(index: Ints) -> Ints:
    """`np.unique` for numbers that count things."""
    return np.flatnonzero(np.bincount(index))


def group_rows(index: Ints) -> dict[int, Ints]:
    """The places at which each value of `index` occurs."""
    order = order_of(index)
    values, starts = np.unique(index[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))


def unit_rows(vectors: Floats) -> Floats:
    """Each row at unit length. Zeros stay as they are."""
    return np.asarray(vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[:, None], 1e-12))


def middle_of(ranked: Floats) -> Floats:
    """The median along the last axis, which is in order. `np.median` would select again, and is slow to load."""
    count = ranked.shape[-1]
    return np.asarray((ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2)
