"""Half-precision arrays, as models store them, in double-precision arithmetic. NumPy is slow to convert them."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from bagvox.arrays import Floats, Ints, batches
from bagvox.kernels.calling import kernel

LEAST_ROWS = 8  # in a block


def widened(array: Floats, out: Floats | None = None) -> Floats:
    """Convert an array of any precision to float64, in `out` if that is given."""
    if out is None:
        out = np.empty(array.shape)
    if array.dtype == np.float16:
        bits = np.require(array.view(np.uint16), requirements=["C", "A"])
        _look_up(bits.ravel(), _values_by_bits(), out.reshape(-1))
    else:
        out[:] = array
    return out


def in_blocks(array: Floats, rows: int) -> Iterator[tuple[slice, Floats]]:
    """Yield a matrix as float64, about so many rows at a time, each block after the slice that says where it is.

    Each block overwrites the last, so that the memory stays in the cache.
    """
    rows = max(rows, LEAST_ROWS)
    buffer = np.empty((min(rows, len(array)), array.shape[1]))
    for place in batches(len(array), rows):
        block = array[place]
        yield place, widened(block, buffer[: len(block)])


def products(left: Floats, right: Floats) -> Floats:
    """Return `left @ right.T` in float64. The matrix with more rows is converted only a block at a time."""
    if len(left) > len(right):
        return products(right, left).T
    wide_left = widened(left)
    result = np.empty((len(left), len(right)))
    for place, block in in_blocks(right, 2 * len(left)):
        result[:, place] = wide_left @ block.T
    return result


@cache
def _values_by_bits() -> Floats:
    """Return the value of every float16, in the order of their bit patterns."""
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@kernel
def _look_up(bits: Ints, values: Floats, out: Floats) -> None:
    for index in range(len(bits)):
        out[index] = values[bits[index]]
