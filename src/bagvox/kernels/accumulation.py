"""The E step for large mixtures: both matrix products and the softmax between them, in one compiled pass.

BLAS spends a third of its time packing these thin matrices. Here the components stay in panels throughout.
"""

import numpy as np

from bagvox.arrays import Floats, batches
from bagvox.kernels.lanes import LANES, WIDE_REGISTERS, aligned, exp, fma, kernel, load, maximum, splat, store

# A tile of the products is 6 rows by one panel, which takes twelve registers on AVX2 and on AVX-512.
ROWS = 6
PANEL = 2 * LANES if WIDE_REGISTERS else LANES
FRAMES_PER_BLOCK = 32 * ROWS
FRAMES_PER_SUM = 20 * FRAMES_PER_BLOCK  # added in float32, before they join the float64 total


def to_panels(terms: Floats) -> Floats:
    """[components, 2D + 1] as [panels, 2D + 1, PANEL], filled up with components that are never likely."""
    padded = np.pad(terms, ((0, -len(terms) % PANEL), (0, 0)))
    padded[len(terms) :, -1] = -1e30
    panels = aligned((len(padded) // PANEL, terms.shape[1], PANEL))
    panels[:] = padded.reshape(-1, PANEL, terms.shape[1]).transpose(0, 2, 1)
    return panels


def accumulate(panels: Floats, frames: Floats, weights: Floats) -> tuple[Floats, float]:
    """Statistics [rows of weights, components of all panels, 2D + 1], and the total log-likelihood."""
    count, width = len(panels), panels.shape[1]
    shape = len(weights), count, width + -width % ROWS, PANEL
    totals, recent, densities = np.zeros(shape), aligned(shape), aligned((count, FRAMES_PER_BLOCK, PANEL))
    log_likelihood = 0.0
    for place in batches(len(frames), FRAMES_PER_SUM):
        block, rows = (np.array(each, np.float32, order="C") for each in (frames[place], weights[:, place]))
        log_likelihood += _accumulate(panels, block, rows, densities, recent)
        totals += recent
        recent[:] = 0
    return totals[:, :, :width].transpose(0, 1, 3, 2).reshape(len(weights), -1, width), log_likelihood


@kernel
def _accumulate(panels: Floats, frames: Floats, weights: Floats, densities: Floats, totals: Floats) -> float:
    dimension, width = frames.shape[1], totals.shape[2]
    powers = np.zeros((FRAMES_PER_BLOCK, width), np.float32)
    across, down = np.zeros(FRAMES_PER_BLOCK * width, np.float32), np.zeros(FRAMES_PER_BLOCK * width, np.float32)
    lanes = np.empty((FRAMES_PER_BLOCK, LANES), np.float32)
    peaks, sums = np.empty(FRAMES_PER_BLOCK, np.float32), np.empty(FRAMES_PER_BLOCK, np.float32)
    log_likelihood = 0.0
    for start in range(0, len(frames), FRAMES_PER_BLOCK):
        count, depth = min(FRAMES_PER_BLOCK, len(frames) - start), 2 * dimension + 1
        for t in range(count):
            for d in range(dimension):
                powers[t, d], powers[t, dimension + d] = frames[start + t, d], frames[start + t, d] ** 2
            powers[t, 2 * dimension] = 1
            for k in range(depth):
                across[(t // ROWS * depth + k) * ROWS + t % ROWS] = powers[t, k]

        lanes[:] = -np.inf
        for panel in range(len(panels)):
            own = densities[panel]
            _multiply(across, count, depth, panels[panel], own, False)
            for place in range(0, count * PANEL, LANES):
                frame = place // PANEL * LANES
                store(lanes, frame, maximum(load(own, place), load(lanes, frame)))
        for t in range(count):
            peaks[t] = lanes[t, 0]
            for lane in range(LANES):
                peaks[t], lanes[t, lane] = max(peaks[t], lanes[t, lane]), 0
        for panel in range(len(panels)):
            own = densities[panel]
            for place in range(0, count * PANEL, LANES):
                value, frame = exp(load(own, place) - splat(peaks[place // PANEL])), place // PANEL * LANES
                store(own, place, value)
                store(lanes, frame, load(lanes, frame) + value)
        for t in range(count):
            sums[t] = 0
            for lane in range(LANES):
                sums[t] += lanes[t, lane]
            log_likelihood += peaks[t] + np.log(np.float64(sums[t]))

        for row in range(len(weights)):
            for t in range(count):
                share = weights[row, start + t] / sums[t]
                for k in range(width):
                    down[(k // ROWS * count + t) * ROWS + k % ROWS] = share * powers[t, k]
            for panel in range(len(panels)):
                _multiply(down, width, count, densities[panel], totals[row, panel], True)
    return log_likelihood


@kernel
def _multiply(left: Floats, rows: int, depth: int, right: Floats, out: Floats, add: bool) -> None:
    """out[rows, PANEL] = left @ right[depth, PANEL], or += that. `left` is flat [rows / 6, depth, 6]."""
    for tile in range(0, rows, ROWS):
        a = b = c = d = e = f = g = h = i = j = m = n = splat(0.0)
        for k in range(depth):
            at, low = np.uint64(tile * depth + k * ROWS), load(right, k * PANEL)
            u, v, w = splat(left[at]), splat(left[at + np.uint64(1)]), splat(left[at + np.uint64(2)])
            x, y, z = splat(left[at + np.uint64(3)]), splat(left[at + np.uint64(4)]), splat(left[at + np.uint64(5)])
            a, b, c = fma(u, low, a), fma(v, low, b), fma(w, low, c)
            d, e, f = fma(x, low, d), fma(y, low, e), fma(z, low, f)
            if PANEL > LANES:
                high = load(right, k * PANEL + LANES)
                g, h, i = fma(u, high, g), fma(v, high, h), fma(w, high, i)
                j, m, n = fma(x, high, j), fma(y, high, m), fma(z, high, n)
        place = tile * PANEL
        for first, second in ((a, g), (b, h), (c, i), (d, j), (e, m), (f, n)):
            store(out, place, load(out, place) + first if add else first)
            if PANEL > LANES:
                store(out, place + LANES, load(out, place + LANES) + second if add else second)
            place += PANEL
