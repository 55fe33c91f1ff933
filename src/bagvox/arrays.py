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
    """`function` of each key, called whenever that item is read."""

    def __init__(self, function: Callable[[Any], Item], keys: Sequence[Any] | Ints) -> None:
        self._function, self._keys = function, keys

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, place: Any) -> Any:
        keys = self._keys[place]
        return Lazy(self._function, keys) if isinstance(place, slice) else self._function(keys)

    def __iter__(self) -> Iterator[Item]:
        return map(self._function, self._keys)


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def group_rows(index: Ints) -> dict[int, Ints]:
    """The places at which each value of `index` occurs."""
    order = np.argsort(index, kind="stable")
    values, starts = np.unique(index[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))


def unit_rows(vectors: Floats) -> Floats:
    """Each row at unit length. Zeros stay as they are."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))
