"""Sixteen float32 lanes as one value in kernels.

These definitions say what each operation means. In compiled code, `compiling` puts vector instructions in their place.
No lane's arithmetic sees another's, so a result does not depend on what shares its vector.
"""

import math
from typing import Any

import numpy as np

from bagvox.arrays import Floats
from bagvox.kernels.caching import processor
from bagvox.kernels.calling import inline

LANES = 16
WIDE_REGISTERS = "+avx512f" in processor().features  # whether one register holds all the lanes

Lanes = Any  # they can be added, subtracted and multiplied


def aligned(*shape: int) -> Floats:
    """Float32 zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + size].reshape(shape)


def load(array: Floats, offset: Any) -> Lanes:
    """The offset counts floats from the array's start."""
    return array.ravel()[offset : offset + LANES].copy()


def store(array: Floats, offset: Any, value: Lanes) -> None:
    array.ravel()[offset : offset + LANES] = value


def transpose(source: Floats, step: Any, target: Floats) -> None:
    """Take 16 runs of 16 floats, `step` apart, and store the first of each, then the second of each, and so on."""
    target.ravel()[: LANES**2] = np.column_stack([load(source, lane * step) for lane in range(LANES)]).ravel()


def prefetch(array: Floats, offset: Any) -> None:
    """A hint that this place will soon be read. It is harmless beyond the end."""


def splat(number: Any) -> Lanes:
    return np.full(LANES, number, np.float32)


def splat_at(array: Floats, offset: Any) -> Lanes:
    return splat(array.flat[offset])


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    return a * b + c


def where_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(a < b, then, otherwise)


def highest(a: Lanes) -> Any:
    """Of all the lanes."""
    return a.max()


def root(a: Lanes) -> Lanes:
    return np.sqrt(a)


def rounded(a: Lanes) -> Lanes:
    return np.rint(a)


def power_of_two(whole: Lanes) -> Lanes:
    return np.exp2(whole)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where_less(a, b, a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where_less(b, a, a, b)


@inline
def exp(x: Lanes) -> Lanes:
    """e^x for x <= 0, to float32 accuracy. Results stop at e^-60, clear of the slow subnormal numbers."""
    x = maximum(x, splat(-60.0))
    doublings = rounded(x * splat(1 / math.log(2)))
    rest = fma(doublings, splat(-math.log(2)), x)
    series = fma(rest, splat(1 / 720), splat(1 / 120))
    series = fma(rest, fma(rest, series, splat(1 / 24)), splat(1 / 6))
    series = fma(rest, fma(rest, series, splat(1 / 2)), splat(1.0))
    return fma(rest, series, splat(1.0)) * power_of_two(doublings)
