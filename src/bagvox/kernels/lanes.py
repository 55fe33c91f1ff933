"""A vector of sixteen float32 numbers, its *lanes*, as one value in kernels.

The NumPy bodies here say what each operation means. In compiled code, `instructions` puts vector instructions in their
place, and tests/test_kernels.py compares the two. No lane's arithmetic sees another's, so a result does not depend on
what shares its vector. An offset counts floats from the start of an array, whatever its shape.
"""

import math
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.kernels.caching import processor
from bagvox.kernels.helpers import inline

LANES = 16
WIDE_REGISTERS = "+avx512f" in processor().features  # whether one register holds all the lanes

Lanes = Any  # they can be added, subtracted and multiplied


def aligned(*shape: int) -> Floats:
    """Make float32 zeros that start on a cache line, so that no load of lanes straddles two. Kernels cannot call it."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES, np.float32)
    bytes_to_skip = -memory.ctypes.data % (LANES * memory.itemsize)
    start = bytes_to_skip // memory.itemsize
    return memory[start : start + size].reshape(shape)


def load(array: Floats, offset: Any) -> Lanes:
    """Read the 16 floats that start at an offset."""
    return array.ravel()[offset : offset + LANES].copy()


def store(array: Floats, offset: Any, value: Lanes) -> None:
    """Write the 16 floats that start at an offset."""
    array.ravel()[offset : offset + LANES] = value


def transpose(source: Floats, step: Any, target: Floats) -> None:
    """Take 16 runs of 16 floats, `step` apart, and store the first of each, then the second of each, and so on."""
    runs = [load(source, lane * step) for lane in range(LANES)]
    target.ravel()[: LANES**2] = np.column_stack(runs).ravel()


def prefetch(array: Floats, offset: Any) -> None:
    """Hint that this place will soon be read. That is harmless beyond the end of the array."""


def splat(number: Any) -> Lanes:
    """Put one number in every lane."""
    return np.full(LANES, number, np.float32)


def splat_at(array: Floats, offset: Any) -> Lanes:
    """Put the float at an offset in every lane."""
    return splat(array.flat[offset])


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Multiply and add. A processor that can fuse the two rounds only once, where NumPy rounds twice."""
    return a * b + c


def where_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(a < b, then, otherwise)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where_less(a, b, a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where_less(b, a, a, b)


def highest(a: Lanes) -> Any:
    """Return the highest of the 16 lanes, as one number. None of them may be NaN."""
    return a.max()


def root(a: Lanes) -> Lanes:
    return np.sqrt(a)


def rounded(a: Lanes) -> Lanes:
    """Round to the nearest whole numbers, and halves to even ones."""
    return np.rint(a)


def power_of_two(exponents: Lanes) -> Lanes:
    """Return 2^n for whole numbers n from -126 to 127."""
    return np.ldexp(splat(1.0), exponents.astype(np.int32))


@inline
def exp(x: Lanes) -> Lanes:
    """Return e^x for x <= 0, to float32 accuracy. Results stop at e^-60, clear of the slow subnormal numbers."""
    x = maximum(x, splat(-60.0))
    # e^x = 2^doublings * e^rest, where the rest is small enough for seven terms of the Taylor series.
    doublings = rounded(x * splat(1 / math.log(2)))
    rest = fma(doublings, splat(-math.log(2)), x)
    series = fma(rest, splat(1 / 720), splat(1 / 120))
    series = fma(rest, series, splat(1 / 24))
    series = fma(rest, series, splat(1 / 6))
    series = fma(rest, series, splat(1 / 2))
    series = fma(rest, series, splat(1.0))
    series = fma(rest, series, splat(1.0))
    return series * power_of_two(doublings)
