"""Half-precision arrays, as models store them, in double-precision arithmetic. NumPy is slow to convert them."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from bagvox.arrays import Floats, Ints, batches
from bagvox.kernels.calling import kernel

LEAST_ROWS = 8


def widened(array: Floats, out: Floats | None = None) -> Floats:
    """As float64, from any precision."""
    out = np.empty(array.shape) if out is None else out
    if array.dtype == np.float16:
        _look_up(np.require(array.view(np.uint16), requirements=["C", "A"]).ravel(), _values(), out.reshape(-1))
    else:
        out[:] = array
    return out


def in_blocks(array: Floats, rows: int) -> Iterator[tuple[slice, Floats]]:
    """Its rows as float64, about so many at a time. Each block overwrites the last, so that a few stay in the cache."""
    space = np.empty((min(rows := max(rows, LEAST_ROWS), len(array)), array.shape[1]))
    return ((place, widened(array[place], space[: len(array[place])])) for place in batches(len(array), rows))


def products(left: Floats, right: Floats) -> Floats:
    """`left @ right.T`"""
    if len(left) > len(right):
        return products(right, left).T
    wide, result = widened(left), np.empty((len(left), len(right)))
    for place, block in in_blocks(right, 2 * len(left)):
        result[:, place] = wide @ block.T
    return result


@cache
def _values() -> Floats:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@kernel
def _look_up(bits: Ints, values: Floats, out: Floats) -> None:
    for n in range(len(bits)):
        out[n] = values[bits[n]]
