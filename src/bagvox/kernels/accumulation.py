"""The E step: both matrix products and the softmax between them, in one compiled pass.

BLAS spends a third of its time packing these thin matrices. Here the components stay in panels throughout.
"""

import numpy as np

from bagvox.arrays import Floats, Ints, batches
from bagvox.kernels.calling import inline, kernel
from bagvox.kernels.lanes import LANES, aligned, exp, highest, load, maximum, splat, store
from bagvox.kernels.panels import PANEL, ROWS, multiply, to_panels

FRAMES_PER_BLOCK = 32 * ROWS
FRAMES_PER_SUM = 20 * FRAMES_PER_BLOCK  # added in float32, before they join the float64 total


def component_panels(terms: Floats) -> Floats:
    """Of [components, 2D + 1], filled up with components that are never likely."""
    panels = to_panels(terms)
    in_the_last = len(terms) - (len(panels) - 1) * PANEL
    panels[-1, -1, in_the_last:] = -1e30
    return panels


def accumulate(panels: Floats, frames: Floats, weights: Floats | Ints, squares: bool = True) -> tuple[Floats, float]:
    """The sums of [x, x^2, 1] or of [x, 1] for [rows of weights, components of all panels], and the log-likelihood."""
    count, depth, _ = panels.shape
    width = depth if squares else frames.shape[1] + 1
    recent, totals = (
        aligned(len(weights), count, width + -width % ROWS, PANEL),
        np.zeros((len(weights), count, PANEL, width)),
    )
    powers = aligned(2, FRAMES_PER_BLOCK, (depth + ROWS) // LANES * LANES + LANES)
    work = (
        powers,
        aligned(count, FRAMES_PER_BLOCK, PANEL),
        aligned(FRAMES_PER_BLOCK, LANES),
        aligned(2, FRAMES_PER_BLOCK),
    )
    lists, log_likelihood = np.arange(2 * max(depth, FRAMES_PER_BLOCK)).reshape(2, -1), 0.0
    for place in batches(len(frames), FRAMES_PER_SUM):
        block, rows = (np.ascontiguousarray(each, np.float32) for each in (frames[place], weights[:, place]))
        log_likelihood += _accumulate(panels, block, rows, work, lists, recent, totals)
    return totals.reshape(len(weights), -1, width), log_likelihood


@kernel
def _accumulate(
    panels: Floats,
    frames: Floats,
    weights: Floats,
    work: tuple[Floats, ...],
    lists: Ints,
    recent: Floats,
    totals: Floats,
) -> float:
    """`lists[0]` counts from zero. `recent` must be zeros, and is left so."""
    both, densities, lanes, scales = work
    powers, weighted, every, drawn = both[0], both[1], lists[0], lists[1]
    dimension, width, pitch, log_likelihood = frames.shape[1], totals.shape[3], both.shape[2], 0.0
    for start in range(0, len(frames), FRAMES_PER_BLOCK):
        count = min(FRAMES_PER_BLOCK, len(frames) - start)
        for t in range(count):
            for d in range(dimension):
                powers[t, d], powers[t, dimension + d] = frames[start + t, d], frames[start + t, d] ** 2
            powers[t, 2 * dimension] = 1
            store(lanes, t * LANES, splat(-np.inf))
        for panel in range(len(panels)):
            multiply(powers, pitch, 1, count, every[: 2 * dimension + 1], panels[panel], densities[panel], False)
            for place in range(0, count * PANEL, LANES):
                frame = place // PANEL * LANES
                store(lanes, frame, maximum(load(densities[panel], place), load(lanes, frame)))
        log_likelihood += _exponentiate(densities, count, lanes, scales[0], scales[1])

        for row in range(len(weights)):
            found = 0
            for t in range(count):
                share = weights[row, start + t] / scales[1, t]
                for place in range(t * pitch, t * pitch + width, LANES):
                    store(weighted, place, splat(share) * load(powers, place))
                weighted[t, width - 1], drawn[found] = share, t
                found += share != 0
            for panel in range(len(panels)):
                multiply(weighted, 1, pitch, width, drawn[:found], densities[panel], recent[row, panel], True)

    for row, panel in np.ndindex(len(weights), len(panels)):
        for k in range(recent.shape[2]):
            for lane in range(PANEL if k < width else 0):
                totals[row, panel, lane, k] += recent[row, panel, k, lane]
            for lane in range(PANEL):
                recent[row, panel, k, lane] = 0
    return log_likelihood


@inline
def _exponentiate(densities: Floats, count: int, lanes: Floats, peaks: Floats, sums: Floats) -> float:
    """Turn log densities into densities over each frame's highest, which is among its `lanes`."""
    for t in range(count):
        peaks[t] = highest(load(lanes, t * LANES))
        store(lanes, t * LANES, splat(0.0))
    for panel in range(len(densities)):
        own = densities[panel]
        for place in range(0, count * PANEL, LANES):
            value, frame = exp(load(own, place) - splat(peaks[place // PANEL])), place // PANEL * LANES
            store(own, place, value)
            store(lanes, frame, load(lanes, frame) + value)
    log_likelihood = 0.0
    for t in range(count):
        total = np.float32(0)
        for lane in range(LANES):
            total += lanes[t, lane]
        sums[t] = total
        log_likelihood += peaks[t] + np.log(np.float64(total))
    return log_likelihood
