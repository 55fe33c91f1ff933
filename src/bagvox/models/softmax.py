"""Turning a block of log-densities into posteriors, in one pass over each row while it is in the cache."""

import numpy as np

from bagvox.arrays import Floats
from bagvox.lanes import LANES, exp, kernel, load, maximum, splat, store


@kernel
def exponentiate(densities: Floats, peaks: Floats, sums: Floats) -> None:
    """Replace each row by exp(row - its peak), and give its peak and its sum. The width is a multiple of 32."""
    width, lanes = densities.shape[1], np.empty(LANES, np.float32)
    for row in range(len(densities)):
        first = second = splat(-np.inf)
        for place in range(row * width, (row + 1) * width, 2 * LANES):
            first, second = maximum(first, load(densities, place)), maximum(second, load(densities, place + LANES))
        store(lanes, 0, maximum(first, second))
        peaks[row] = lanes[0]
        for lane in range(1, LANES):
            peaks[row] = max(peaks[row], lanes[lane])
        peak, total = splat(peaks[row]), splat(0.0)
        for place in range(row * width, (row + 1) * width, LANES):
            value = exp(load(densities, place) - peak)
            store(densities, place, value)
            total = total + value
        store(lanes, 0, total)
        sums[row] = 0
        for lane in range(LANES):
            sums[row] += lanes[lane]
