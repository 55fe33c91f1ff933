"""Scoring adapted mixtures on each frame's few best UBM components.

The components are chosen once for a test. Frames are then grouped by component, and one product for each
component scores 16 models or replicates at a time, one in each lane.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bagvox.arrays import Floats, Ints, batches, group_rows
from bagvox.kernels.calling import kernel
from bagvox.kernels.helpers import helper, inline
from bagvox.kernels.lanes import LANES, Lanes, aligned, exp, fma, highest, load, maximum, prefetch, splat, store
from bagvox.kernels.panels import PANEL, ROWS, fill_powers, multiply

FRAMES_PER_PASS = 16384  # bounds the memory, unless a single test is longer
FRAMES_PER_BLOCK = 9 * ROWS  # their densities stay in the cache
COMPONENTS_PER_PIECE = 64  # when models are packed, so many stay in the cache
TILE = LANES * LANES  # components


class Mixture(Protocol):
    """What scoring needs of a diagonal Gaussian mixture."""

    @property
    def size(self) -> int:
        """The number of components."""

    @property
    def terms(self) -> Floats:
        """Float32 [components, 2D + 1], whose product with a frame's [x, x^2, 1] is its log densities."""

    @property
    def panels(self) -> Floats:
        """The terms, laid out by `accumulation.component_panels`."""


class _Block(NamedTuple):
    """Room for the log densities of one block of frames."""

    powers: Floats  # [frames, 2D + 1]: [x, x^2, 1]
    terms: Ints  # 0, 1, ..., 2D
    densities: Floats  # [panels, frames, PANEL]


class _Tournament(NamedTuple):
    """One frame's log densities, with the maxima that lead quickly to the highest."""

    densities: Floats  # [tiles, rows, LANES]
    tile_peaks: Floats  # [tiles, LANES]: the highest over the rows of each tile
    lane_peaks: Floats  # [LANES]: the highest over all tiles


class _Visits(NamedTuple):
    """The selected pairs of a frame and a component, sorted by component."""

    ends: Ints  # [components + 1]: where each component's pairs end
    frames: Ints  # [pairs]
    slots: Ints  # [pairs]: frame * top + rank


def select_components(ubm: Mixture, frames: Floats, top: int) -> tuple[Ints, float]:
    """Return each frame's best components [frames, top], and the mean log-likelihood of a frame on just those."""
    panel_count, term_count, _ = ubm.panels.shape
    block = _Block(
        powers=np.ones((FRAMES_PER_BLOCK, term_count), np.float32),
        terms=np.arange(term_count),
        densities=aligned(panel_count, FRAMES_PER_BLOCK, PANEL),
    )
    tiles = math.ceil(ubm.size / TILE)
    tournament = _Tournament(np.full((tiles, LANES, LANES), -np.inf, np.float32), aligned(tiles, LANES), aligned(LANES))
    selected = np.empty((len(frames), min(top, ubm.size)), np.int32)
    total = _select_all(ubm.panels, ubm.size, np.ascontiguousarray(frames, np.float32), block, tournament, selected)
    return selected, total / max(len(frames), 1)


def pack(models: Sequence[Mixture]) -> Floats:
    """Put the terms of up to 16 models side by side: [components, 2D + 1, 16]."""
    packed = aligned(*models[0].terms.shape, LANES)
    for rows in batches(len(packed), COMPONENTS_PER_PIECE):
        packed[rows, :, : len(models)] = np.stack([model.terms[rows] for model in models], axis=2)
    return packed


def mean_log_likelihoods(packed: Floats, frames: Sequence[Floats], selected: Sequence[Ints]) -> Floats:
    """Score packed models, given each test's frames and their selected components. The result is [tests, 16]."""
    result = np.empty((len(frames), LANES))
    lengths = np.array([len(test_frames) for test_frames in frames], int)
    for tests in group_rows(np.cumsum(lengths) // FRAMES_PER_PASS).values():
        joined_frames = np.concatenate([frames[test] for test in tests])
        components = np.concatenate([selected[test] for test in tests])
        visits = _Visits(np.zeros(len(packed) + 1, int), *np.empty((2, components.size), np.uint32))
        densities = np.empty((*components.shape, LANES), np.float32)
        _log_densities(packed, joined_frames, components, visits, densities)
        means = np.zeros((len(tests), LANES))
        _average_frames(densities, lengths[tests], aligned(2 * LANES), means)
        result[tests] = means
    return result


@kernel
def _select_all(
    panels: Floats, size: int, frames: Floats, block: _Block, tournament: _Tournament, selected: Ints
) -> float:
    """Fill `selected` [frames, top], and return the total log-likelihood on those components."""
    powers, terms, densities = block
    total = 0.0
    for start in range(0, len(frames), FRAMES_PER_BLOCK):
        count = min(FRAMES_PER_BLOCK, len(frames) - start)
        fill_powers(frames[start : start + count], powers)
        for panel in range(len(panels)):
            multiply(powers, len(terms), 1, count, terms, panels[panel], densities[panel], add=False)
        total += _select_in_block(densities, size, tournament, selected[start : start + count])
    return total


@helper
def _select_in_block(densities: Floats, size: int, tournament: _Tournament, selected: Ints) -> float:
    total = 0.0
    for frame in range(len(selected)):
        _start_tournament(densities, frame, tournament)
        peak = np.float32(0)
        sum_over_peak = 0.0
        for rank in range(selected.shape[1]):
            component, log_density = _take_winner(tournament)
            selected[frame, rank] = min(component, size - 1)
            if rank == 0:
                peak = log_density
            sum_over_peak += np.exp(log_density - peak)
        total += peak + np.log(sum_over_peak)
    return total


@inline
def _start_tournament(block_densities: Floats, frame: int, tournament: _Tournament) -> None:
    """Enter one frame's log densities, and find their peaks."""
    densities, tile_peaks, lane_peaks = tournament
    for panel in range(len(block_densities)):
        for offset in range(0, PANEL, LANES):
            store(densities, panel * PANEL + offset, load(block_densities[panel], frame * PANEL + offset))
    overall_peak = splat(-np.inf)
    for tile in range(len(densities)):
        peak = load(densities, tile * TILE)
        for row in range(1, LANES):
            peak = maximum(load(densities, tile * TILE + row * LANES), peak)
        store(tile_peaks, tile * LANES, peak)
        overall_peak = maximum(peak, overall_peak)
    store(lane_peaks, 0, overall_peak)


@inline
def _take_winner(tournament: _Tournament) -> tuple[int, np.float32]:
    """Return the best component and its log density, and take it out of the tournament.

    It is found through the best lane, that lane's best tile, and that tile's best row.
    """
    densities, tile_peaks, lane_peaks = tournament
    best = highest(load(lane_peaks, 0))
    best_lane = 0
    for lane in range(LANES):
        if lane_peaks[lane] == best:
            best_lane = lane
    best_tile = 0
    for tile in range(len(densities)):
        if tile_peaks[tile, best_lane] == best:
            best_tile = tile
    best_row = 0
    for row in range(LANES):
        if densities[best_tile, row, best_lane] == best:
            best_row = row

    densities[best_tile, best_row, best_lane] = -np.inf
    runner_up = np.float32(-np.inf)
    for row in range(LANES):
        runner_up = max(runner_up, densities[best_tile, row, best_lane])
    tile_peaks[best_tile, best_lane] = runner_up
    for tile in range(len(densities)):
        runner_up = max(runner_up, tile_peaks[tile, best_lane])
    lane_peaks[best_lane] = runner_up
    return best_tile * TILE + best_row * LANES + best_lane, best


@kernel
def _log_densities(packed: Floats, frames: Floats, selected: Ints, visits: _Visits, out: Floats) -> None:
    """Fill `out` [frames, top, LANES], visiting each component's parameters once."""
    _sort_by_component(selected, visits)
    start = 0
    for component in range(len(packed)):
        end = visits.ends[component]
        for first in range(start, end, 4):
            _prefetch_visits(frames, visits, first + 8, out)
            # Where fewer than four visits are left, the last is repeated.
            four = (first, min(first + 1, end - 1), min(first + 2, end - 1), min(first + 3, end - 1))
            _score_four_visits(packed[component], frames, visits, four, out)
        start = end


@inline
def _sort_by_component(selected: Ints, visits: _Visits) -> None:
    """Fill `visits`, whose `ends` must be zeros, by a counting sort."""
    frame_count, top = selected.shape
    ends = visits.ends
    for frame in range(frame_count):
        for rank in range(top):
            ends[selected[frame, rank] + 1] += 1
    for component in range(len(ends) - 1):
        ends[component + 1] += ends[component]
    # Each entry is where its component's pairs start. It moves to their end as they are placed.
    for frame in range(frame_count):
        for rank in range(top):
            component = selected[frame, rank]
            visits.frames[ends[component]] = frame
            visits.slots[ends[component]] = frame * top + rank
            ends[component] += 1


@inline
def _prefetch_visits(frames: Floats, visits: _Visits, first: int, out: Floats) -> None:
    """Ask early for the memory of four visits, since their frames lie scattered."""
    dimension = frames.shape[1]
    for visit in range(first, min(first + 4, len(visits.frames))):
        for d in range(0, dimension + LANES - 1, LANES):
            prefetch(frames, visits.frames[visit] * dimension + d)
        prefetch(out, visits.slots[visit] * LANES)


@inline
def _score_four_visits(terms: Floats, frames: Floats, visits: _Visits, four: tuple[int, ...], out: Floats) -> None:
    """Score four frames on one component's terms [2D + 1, LANES]. Independent sums keep the vector unit busy."""
    dimension = frames.shape[1]
    frame_0 = frames[visits.frames[four[0]]]
    frame_1 = frames[visits.frames[four[1]]]
    frame_2 = frames[visits.frames[four[2]]]
    frame_3 = frames[visits.frames[four[3]]]
    sum_0 = sum_1 = sum_2 = sum_3 = load(terms, 2 * dimension * LANES)
    for d in range(dimension):
        linear = load(terms, d * LANES)
        quadratic = load(terms, (dimension + d) * LANES)
        sum_0 = _add_quadratic(quadratic, linear, splat(frame_0[d]), sum_0)
        sum_1 = _add_quadratic(quadratic, linear, splat(frame_1[d]), sum_1)
        sum_2 = _add_quadratic(quadratic, linear, splat(frame_2[d]), sum_2)
        sum_3 = _add_quadratic(quadratic, linear, splat(frame_3[d]), sum_3)
    store(out, visits.slots[four[0]] * LANES, sum_0)
    store(out, visits.slots[four[1]] * LANES, sum_1)
    store(out, visits.slots[four[2]] * LANES, sum_2)
    store(out, visits.slots[four[3]] * LANES, sum_3)


@inline
def _add_quadratic(quadratic: Lanes, linear: Lanes, x: Lanes, total: Lanes) -> Lanes:
    """Return quadratic * x^2 + linear * x + total."""
    return fma(fma(quadratic, x, linear), x, total)


@kernel
def _average_frames(densities: Floats, lengths: Ints, scratch: Floats, means: Floats) -> None:
    """Take the log-sum-exp of `densities` [frames, top, LANES] over ranks, and average it over each test's frames."""
    top = densities.shape[1]
    # A frame's sum lies between 1 and `top`, so this many multiply without overflow and share one logarithm.
    frames_per_logarithm = int(80 / np.log(top + 10))
    start = 0
    for test in range(len(lengths)):
        end = start + lengths[test]
        for first in range(start, end, frames_per_logarithm):
            peak_sum = splat(0.0)
            product = splat(1.0)
            for frame in range(first, min(first + frames_per_logarithm, end)):
                peak, sum_over_peak = _sum_ranks(densities, frame)
                peak_sum = peak_sum + peak
                product = product * sum_over_peak
            store(scratch, 0, peak_sum)
            store(scratch, LANES, product)
            for lane in range(LANES):
                log_likelihood = scratch[lane] + np.log(np.float64(scratch[LANES + lane]))
                means[test, lane] += log_likelihood / lengths[test]
        start = end


@inline
def _sum_ranks(densities: Floats, frame: int) -> tuple[Lanes, Lanes]:
    """Return a frame's highest log density, and the sum of its densities over the highest."""
    top = densities.shape[1]
    peak = load(densities, frame * top * LANES)
    for rank in range(1, top):
        peak = maximum(peak, load(densities, (frame * top + rank) * LANES))
    total = splat(0.0)
    for rank in range(top):
        total = total + exp(load(densities, (frame * top + rank) * LANES) - peak)
    return peak, total
