"""Scoring adapted mixtures on each frame's few best UBM components.

The components are chosen once for a test. Frames are then grouped by component, and one product for each
component scores 16 models or replicates at a time, one in each lane.
"""

from collections.abc import Sequence

import numpy as np

from bagvox.arrays import Floats, Ints
from bagvox.lanes import LANES, aligned, exp, fma, inline, kernel, load, maximum, splat, store
from bagvox.models.gmm import Gmm

FRAMES_PER_PASS = 16384  # bounds the memory, unless a single test is longer
TILE = LANES * LANES


def select_components(ubm: Gmm, frames: Floats, top: int) -> tuple[Ints, float]:
    """Each frame's best components [frames, top], and the mean log-likelihood a frame on just those."""
    selected = np.empty((len(frames), min(top, ubm.size)), np.int32)
    total = sum(_select(densities, selected[place]) for place, _, densities in ubm.blocks(frames))
    return selected, total / max(len(frames), 1)


def pack(models: Sequence[Gmm]) -> Floats:
    """The terms of up to 16 models side by side: [components, 2D + 1, 16]."""
    packed = aligned((*models[0].terms.shape, LANES))
    for start in range(0, len(packed), 64):  # in pieces that stay in the cache
        packed[start : start + 64, :, : len(models)] = np.stack(
            [model.terms[start : start + 64] for model in models], axis=2
        )
    return packed


def mean_log_likelihoods(packed: Floats, frames: Floats, selected: Ints, spans: Ints) -> Floats:
    """[tests, 16], for the tests whose frames run from `spans[:, 0]` up to `spans[:, 1]`."""
    result = np.empty((len(spans), LANES))
    lengths = spans[:, 1] - spans[:, 0]
    passes = np.cumsum(lengths) // FRAMES_PER_PASS
    for number in np.unique(passes):
        tests = np.flatnonzero(passes == number)
        rows = np.concatenate([np.arange(start, end) for start, end in spans[tests]])
        densities = np.empty((len(rows), selected.shape[1], LANES), np.float32)
        _log_densities(packed, frames, selected, rows, densities)
        result[tests] = _average_frames(densities, lengths[tests])
    return result


@kernel
def _select(densities: Floats, selected: Ints) -> float:
    """A lane of a tile holds 16 components. Only the few lanes with the highest peaks are searched."""
    width, top = densities.shape[1], selected.shape[1]
    tiled = width - width % TILE
    peaks, best = np.empty(tiled // LANES, np.float32), np.empty(top, np.float32)
    lanes, total = np.empty(top, np.int32), 0.0
    for frame in range(len(densities)):
        row, chosen = densities[frame], selected[frame]
        for tile in range(0, tiled, TILE):
            peak = load(row, tile)
            for place in range(tile + LANES, tile + TILE, LANES):
                peak = maximum(peak, load(row, place))
            store(peaks, tile // LANES, peak)
        best[:], lanes[:], chosen[:] = -np.inf, 0, 0
        for lane in range(len(peaks)):
            _offer(best, lanes, peaks[lane], lane)
        # Nothing below the weakest of these peaks can be among the best.
        best[:] = np.nextafter(best[top - 1], np.float32(-np.inf))
        for lane in lanes[: len(peaks)]:
            first = lane // LANES * TILE + lane % LANES
            for component in range(first, first + TILE, LANES):
                _offer(best, chosen, row[component], component)
        for component in range(tiled, width):
            _offer(best, chosen, row[component], component)
        rest = 0.0
        for rank in range(top):
            rest += np.exp(best[rank] - best[0])
        total += best[0] + np.log(rest)
    return total


@inline
def _offer(best: Floats, names: Ints, value: float, name: int) -> None:
    """Keep the highest values, in falling order, and their names."""
    rank = len(best) - 1
    if value > best[rank]:
        while rank and value > best[rank - 1]:
            best[rank], names[rank] = best[rank - 1], names[rank - 1]
            rank -= 1
        best[rank], names[rank] = value, name


@kernel
def _log_densities(packed: Floats, frames: Floats, selected: Ints, rows: Ints, out: Floats) -> None:
    """Fill out[i, rank, lane] for frame rows[i], visiting each component's parameters once."""
    components, top, dimensions = len(packed), selected.shape[1], frames.shape[1]
    # A counting sort of the (frame, rank) pairs by component.
    ends = np.zeros(components + 1, np.int64)
    for row in rows:
        for rank in range(top):
            ends[selected[row, rank] + 1] += 1
    for component in range(components):
        ends[component + 1] += ends[component]
    sources, slots = np.empty(len(rows) * top, np.uint32), np.empty(len(rows) * top, np.uint32)
    for i in range(len(rows)):
        for rank in range(top):
            component = selected[rows[i], rank]
            sources[ends[component]], slots[ends[component]] = rows[i], i * top + rank
            ends[component] += 1

    for component in range(components):
        base, last = component * (2 * dimensions + 1) * LANES, ends[component] - 1
        for p in range(ends[component - 1] if component else 0, last + 1, 4):
            q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
            fp, fq, fr, fs = sources[p], sources[q], sources[r], sources[s]
            a = b = c = e = load(packed, base + 2 * dimensions * LANES)
            for d in range(dimensions):
                linear = load(packed, base + d * LANES)
                square = load(packed, base + (dimensions + d) * LANES)
                xp, xq = splat(frames[fp, d]), splat(frames[fq, d])
                xr, xs = splat(frames[fr, d]), splat(frames[fs, d])
                a, b = fma(fma(square, xp, linear), xp, a), fma(fma(square, xq, linear), xq, b)
                c, e = fma(fma(square, xr, linear), xr, c), fma(fma(square, xs, linear), xs, e)
            store(out, slots[p] * LANES, a)
            store(out, slots[q] * LANES, b)
            store(out, slots[r] * LANES, c)
            store(out, slots[s] * LANES, e)


@kernel
def _average_frames(densities: Floats, lengths: Ints) -> Floats:
    """Log-sum-exp over ranks, averaged over each test's frames."""
    top = densities.shape[1]
    means = np.zeros((len(lengths), LANES))
    partial = np.empty(2 * LANES, np.float32)
    # A frame's sum lies between 1 and `top`, so this many multiply without overflow and share one logarithm.
    run = int(80 / np.log(top + 10))
    start = 0
    for test in range(len(lengths)):
        end = start + lengths[test]
        for first in range(start, end, run):
            peaks, product = splat(0.0), splat(1.0)
            for frame in range(first, min(first + run, end)):
                peak = load(densities, frame * top * LANES)
                for rank in range(1, top):
                    peak = maximum(peak, load(densities, (frame * top + rank) * LANES))
                total = splat(0.0)
                for rank in range(top):
                    total = total + exp(load(densities, (frame * top + rank) * LANES) - peak)
                peaks, product = peaks + peak, product * total
            store(partial, 0, peaks)
            store(partial, LANES, product)
            for lane in range(LANES):
                means[test, lane] += (partial[lane] + np.log(np.float64(partial[LANES + lane]))) / lengths[test]
        start = end
    return means
