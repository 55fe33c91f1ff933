"""Scoring adapted mixtures on each frame's few best UBM components.

The components are chosen once for a test. Frames are then grouped by component, and one product for each
component scores 16 models or replicates at a time, one in each lane.
"""

from collections.abc import Sequence

import numpy as np

from bagvox.arrays import Floats, Ints, batches, group_rows
from bagvox.kernels.calling import helper, kernel
from bagvox.kernels.lanes import LANES, aligned, exp, fma, highest, load, maximum, prefetch, splat, store
from bagvox.kernels.panels import PANEL, ROWS, multiply
from bagvox.systems.maths.mixture import Gmm

FRAMES_PER_PASS = 16384  # bounds the memory, unless a single test is longer
FRAMES_PER_BLOCK = 9 * ROWS  # their densities stay in the cache
TILE = LANES * LANES


def select_components(ubm: Gmm, frames: Floats, top: int) -> tuple[Ints, float]:
    """Each frame's best components [frames, top], and the mean log-likelihood a frame on just those."""
    selected = np.empty((len(frames), min(top, ubm.size)), np.int32)
    tiles, depth = -(-ubm.size // TILE), ubm.panels.shape[1]
    products = np.ones((FRAMES_PER_BLOCK, depth), np.float32), aligned(len(ubm.panels), FRAMES_PER_BLOCK, PANEL)
    work = np.full((tiles, LANES, LANES), -np.inf, np.float32), aligned(tiles, LANES), aligned(LANES)
    frames = np.ascontiguousarray(frames, np.float32)
    total = _select_all(ubm.panels, frames, np.arange(depth), products, work, ubm.size, selected)
    return selected, total / max(len(frames), 1)


def pack(models: Sequence[Gmm]) -> Floats:
    """The terms of up to 16 models side by side: [components, 2D + 1, 16]."""
    packed = aligned(*models[0].terms.shape, LANES)
    for rows in batches(len(packed), 64):  # in pieces that stay in the cache
        packed[rows, :, : len(models)] = np.stack([model.terms[rows] for model in models], axis=2)
    return packed


def mean_log_likelihoods(packed: Floats, frames: Sequence[Floats], selected: Sequence[Ints]) -> Floats:
    """[tests, 16], given each test's frames and their selected components."""
    result, lengths = np.empty((len(frames), LANES)), np.array([len(each) for each in frames], int)
    for tests in group_rows(np.cumsum(lengths) // FRAMES_PER_PASS).values():
        joined, components = (np.concatenate([each[n] for n in tests]) for each in (frames, selected))
        densities, means = np.empty((*components.shape, LANES), np.float32), np.zeros((len(tests), LANES))
        sorting = np.zeros(len(packed) + 1, int), *np.empty((2, components.size), np.uint32)
        _log_densities(packed, joined, components, sorting, densities)
        _average_frames(densities, lengths[tests], aligned(2 * LANES), means)
        result[tests] = means
    return result


@kernel
def _select_all(
    panels: Floats,
    frames: Floats,
    terms: Ints,
    products: tuple[Floats, Floats],
    work: tuple[Floats, Floats, Floats],
    size: int,
    selected: Ints,
) -> float:
    (powers, densities), dimension, total = products, frames.shape[1], 0.0
    for start in range(0, len(frames), FRAMES_PER_BLOCK):
        count = min(FRAMES_PER_BLOCK, len(frames) - start)
        for t in range(count):
            for d in range(dimension):
                powers[t, d], powers[t, dimension + d] = frames[start + t, d], frames[start + t, d] ** 2
        for panel in range(len(panels)):
            multiply(powers, len(terms), 1, count, terms, panels[panel], densities[panel], False)
        total += _select(densities, selected[start : start + count], work, size)
    return total


@helper
def _select(densities: Floats, selected: Ints, work: tuple[Floats, Floats, Floats], size: int) -> float:
    """A tournament: the best lane, that lane's best tile, and that tile's best component. The winner then leaves."""
    row, tile_peaks, lane_peaks = work
    tiles, top, total = len(row), selected.shape[1], 0.0
    for frame in range(len(selected)):
        for panel in range(len(densities)):
            for place in range(0, PANEL, LANES):
                store(row, panel * PANEL + place, load(densities[panel], frame * PANEL + place))
        overall = splat(-np.inf)
        for tile in range(tiles):
            peak = load(row, tile * TILE)
            for place in range(1, LANES):
                peak = maximum(load(row, tile * TILE + place * LANES), peak)
            store(tile_peaks, tile * LANES, peak)
            overall = maximum(peak, overall)
        store(lane_peaks, 0, overall)

        first, rest = np.float32(0), 0.0
        for rank in range(top):
            best, lane, tile, place = highest(load(lane_peaks, 0)), 0, 0, 0
            for other in range(LANES):
                lane = other if lane_peaks[other] == best else lane
            for other in range(tiles):
                tile = other if tile_peaks[other, lane] == best else tile
            for other in range(LANES):
                place = other if row[tile, other, lane] == best else place
            selected[frame, rank] = min(tile * TILE + place * LANES + lane, size - 1)
            first = first if rank else best
            rest += np.exp(best - first)
            row[tile, place, lane] = runner_up = np.float32(-np.inf)
            for other in range(LANES):
                runner_up = max(runner_up, row[tile, other, lane])
            tile_peaks[tile, lane] = runner_up
            for other in range(tiles):
                runner_up = max(runner_up, tile_peaks[other, lane])
            lane_peaks[lane] = runner_up
        total += first + np.log(rest)
    return total


@kernel
def _log_densities(packed: Floats, frames: Floats, selected: Ints, sorting: tuple[Ints, ...], out: Floats) -> None:
    """Fill out[frame, rank, lane], visiting each component's parameters once."""
    components, top, dimensions = len(packed), selected.shape[1], frames.shape[1]
    # A counting sort of the (frame, rank) pairs by component.
    ends, sources, slots = sorting
    for row in range(len(frames)):
        for rank in range(top):
            ends[selected[row, rank] + 1] += 1
    for component in range(components):
        ends[component + 1] += ends[component]
    for row in range(len(frames)):
        for rank in range(top):
            component = selected[row, rank]
            sources[ends[component]], slots[ends[component]] = row, row * top + rank
            ends[component] += 1

    for component in range(components):
        base, last = component * (2 * dimensions + 1) * LANES, ends[component] - 1
        for p in range(ends[component - 1] if component else 0, last + 1, 4):
            q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
            for ahead in range(p + 8, min(p + 12, len(sources))):  # the frames lie scattered
                for d in range(0, dimensions + LANES - 1, LANES):
                    prefetch(frames, sources[ahead] * dimensions + d)
                prefetch(out, slots[ahead] * LANES)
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
def _average_frames(densities: Floats, lengths: Ints, partial: Floats, means: Floats) -> None:
    """Log-sum-exp over ranks, averaged over each test's frames."""
    top = densities.shape[1]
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
