"""Vector quantisation: k-means on weighted frames, and the distortion of a codebook.

Kernels hold a *block* of 16 frames in a vector, so any number of codewords or dimensions runs at full width. A
codeword's *cell* is the set of frames that are nearest to it. Indices are made unsigned in inner loops, which spares
numba's check for negative ones.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints, group_rows
from bagvox.kernels.calling import kernel
from bagvox.kernels.helpers import helper, inline
from bagvox.kernels.lanes import (
    LANES,
    Lanes,
    aligned,
    fma,
    load,
    maximum,
    minimum,
    root,
    splat,
    splat_at,
    store,
    where_less,
)

MAX_ITERATIONS = 1000  # only guards against a cycle caused by rounding
ROUNDING = 1e-5  # more than float32 can be out in a squared distance, as a share of its terms
FRAMES_PER_PASS = 2048  # they stay in the cache while the codebooks go by
GROUP = 8  # codewords that are measured at once; so many independent sums keep the vector unit busy

# After the weighted sums of its frames, a cell's row has these two columns.
MASS = -2
COUNT = -1


class _Cells(NamedTuple):
    """Which frames belong to which codeword. All frames start in a spare cell, after those of the codewords."""

    of_frame: Ints  # [frames]
    sums: Floats  # [codewords + 1, dimensions + 2]


class _Queue(NamedTuple):
    """The frames that one iteration looks at, and what it finds for them, in the order of `frames`."""

    frames: Ints
    blocks: Floats  # [blocks, dimensions, LANES]: room to gather them in
    nearest: Floats  # the number of the nearest codeword
    margins: Floats  # how much further the next codeword is, at least


def train_codebook(frames: Floats, weights: Floats | Ints, size: int, rng: np.random.Generator) -> Floats:
    """Train a codebook [size, dimensions]: k-means++ seeding, then Lloyd's iteration until no frame changes cell.

    A frame of weight 3 counts as three copies, which is how a bootstrap draw is given.
    """
    drawn = np.flatnonzero(weights)
    points = frames.take(drawn, axis=0).astype(np.float32, copy=False)
    masses = weights[drawn].astype(np.float64)
    count, dimensions = points.shape
    centre = np.zeros(dimensions)
    _centre(points, centre)
    blocks = _interleave(points)
    codebook = np.empty((size, dimensions), np.float32)
    _seed(points, blocks, masses, rng.random(size), aligned(len(blocks) * LANES), np.empty(count), codebook)
    _improve(points, blocks, masses, codebook)
    return np.asarray(codebook + centre, np.float32)


def mean_distortions(tests: Sequence[Floats], codebooks: Floats) -> Floats:
    """Return the mean squared distance [tests, codebooks] from a test's frames to their nearest codewords."""
    lengths = np.array([len(frames) for frames in tests])
    codebooks = np.ascontiguousarray(codebooks, np.float32)
    terms = _new_terms(*codebooks.shape[1:])
    sums = np.empty((len(tests), len(codebooks)))
    for batch in group_rows(np.cumsum(lengths) // FRAMES_PER_PASS).values():
        points = np.concatenate([tests[test] for test in batch], dtype=np.float32)
        edges = np.r_[0, np.cumsum(lengths[batch])]
        blocks = _interleave(points)
        partial_sums = np.empty((len(batch), len(codebooks)))
        _sum_nearest(blocks, edges, codebooks, terms, aligned(len(blocks) * LANES), partial_sums)
        squares = np.square(points, dtype=np.float64)
        norms = np.array([squares[start:end].sum() for start, end in pairwise(edges.tolist())])
        sums[batch] = partial_sums + norms[:, None]
    return np.asarray(sums / lengths[:, None])


def _interleave(points: Floats) -> Floats:
    """Lay out [frames, dimensions] as [blocks, dimensions, 16], padded with zeros."""
    count, dimensions = points.shape
    whole, rest = divmod(count, LANES)
    blocks = aligned(math.ceil(count / LANES), dimensions, LANES)
    blocks[:whole] = points[: whole * LANES].reshape(whole, LANES, dimensions).transpose(0, 2, 1)
    blocks[whole:, :, :rest] = points[whole * LANES :].T
    return blocks


def _new_terms(size: int, dimensions: int) -> Floats:
    """Make room [groups, dimensions + 1, GROUP] for `_fill_terms`, with spare codewords that are never the nearest."""
    terms = aligned(math.ceil(size / GROUP), dimensions + 1, GROUP)
    terms[:, -1] = 1e30
    return terms


def _improve(points: Floats, blocks: Floats, masses: Floats, codebook: Floats) -> None:
    """Run Lloyd's iteration on a codebook, in place."""
    count, dimensions = points.shape
    size = len(codebook)
    cells = _Cells(of_frame=np.full(count, size), sums=np.zeros((size + 1, dimensions + 2)))
    nearest, margins = aligned(2, len(blocks) * LANES)
    queue = _Queue(np.empty(count, int), aligned(*blocks.shape), nearest, margins)
    due = np.zeros(count, np.float32)
    errors = np.empty(count)
    _lloyd(points, blocks, masses, codebook, _new_terms(size, dimensions), cells, queue, due, errors)


@kernel
def _centre(points: Floats, centre: Floats) -> None:
    """Find the points' mean in `centre`, which must be zeros, and subtract it from them."""
    for frame in range(len(points)):
        for d in range(len(centre)):
            centre[d] += points[frame, d]
    for d in range(len(centre)):
        centre[d] /= len(points)
    for frame in range(len(points)):
        for d in range(len(centre)):
            points[frame, d] -= centre[d]


@helper
def _fill_terms(codebook: Floats, terms: Floats) -> None:
    """Write [-2c, |c|^2] for each codeword c. That times [x, 1] is the *partial distance* |x - c|^2 - |x|^2."""
    size, dimensions = codebook.shape
    for k in range(size):
        norm = 0.0
        for d in range(dimensions):
            terms[k // GROUP, d, k % GROUP] = -2 * codebook[k, d]
            norm += codebook[k, d] * codebook[k, d]
        terms[k // GROUP, dimensions, k % GROUP] = norm


@inline
def _partial_distances(block: Floats, terms: Floats) -> tuple[Lanes, ...]:
    """Measure from a block of frames to a group of codewords. The sums are spelt out, to keep them in registers."""
    norms = GROUP * len(block)
    sums = (
        splat_at(terms, norms),
        splat_at(terms, norms + 1),
        splat_at(terms, norms + 2),
        splat_at(terms, norms + 3),
        splat_at(terms, norms + 4),
        splat_at(terms, norms + 5),
        splat_at(terms, norms + 6),
        splat_at(terms, norms + 7),
    )
    for d in range(len(block)):
        x = load(block, d * LANES)
        offset = GROUP * d
        sums = (
            fma(x, splat_at(terms, offset), sums[0]),
            fma(x, splat_at(terms, offset + 1), sums[1]),
            fma(x, splat_at(terms, offset + 2), sums[2]),
            fma(x, splat_at(terms, offset + 3), sums[3]),
            fma(x, splat_at(terms, offset + 4), sums[4]),
            fma(x, splat_at(terms, offset + 5), sums[5]),
            fma(x, splat_at(terms, offset + 6), sums[6]),
            fma(x, splat_at(terms, offset + 7), sums[7]),
        )
    return sums


@kernel
def _sum_nearest(blocks: Floats, edges: Ints, codebooks: Floats, terms: Floats, nearest: Floats, sums: Floats) -> None:
    """Sum the least partial distances into `sums` [tests, codebooks]. A test's frames lie between two `edges`."""
    for index in range(len(codebooks)):
        _fill_terms(codebooks[index], terms)
        for block in range(len(blocks)):
            best = splat(np.inf)
            for group in range(len(terms)):
                for distance in _partial_distances(blocks[block], terms[group]):
                    best = minimum(distance, best)
            store(nearest, block * LANES, best)
        for test in range(len(sums)):
            total = 0.0
            for least in nearest[edges[test] : edges[test + 1]]:
                total += least
            sums[test, index] = total


@kernel
def _seed(
    points: Floats, blocks: Floats, masses: Floats, uniforms: Floats, nearest: Floats, running: Floats, codebook: Floats
) -> None:
    """Pick each codeword in proportion to weight times squared distance from those before (k-means++).

    `nearest` is room for those distances, and `running` for the running total of the chances.
    """
    count, dimensions = points.shape
    for k in range(len(uniforms)):
        total = 0.0
        for frame in range(count):
            if k == 0:
                total += masses[frame]
            else:
                total += masses[frame] * nearest[frame]
            running[frame] = total
        picked = _first_above(running, uniforms[k] * total)
        for d in range(dimensions):
            codebook[k, d] = points[picked, d]

        for block in range(len(blocks)):
            distance = splat(0.0)
            for d in range(dimensions):
                gap = load(blocks, (block * dimensions + d) * LANES) - splat(codebook[k, d])
                distance = fma(gap, gap, distance)
            if k > 0:
                distance = minimum(distance, load(nearest, block * LANES))
            store(nearest, block * LANES, distance)


@inline
def _first_above(rising: Floats, threshold: float) -> int:
    """Find by bisection the first value above a threshold, or else the last."""
    low = 0
    high = len(rising) - 1
    while low < high:
        middle = (low + high) // 2
        if rising[middle] > threshold:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _lloyd(
    points: Floats,
    blocks: Floats,
    masses: Floats,
    codebook: Floats,
    terms: Floats,
    cells: _Cells,
    queue: _Queue,
    due: Floats,
    errors: Floats,
) -> None:
    """Improve the codebook in place, until no frame changes cell.

    A frame cannot change cell before the codewords have travelled as far as its margin (Hamerly, 2010). So it is looked
    at only when they have travelled as far as its entry in `due`, and the result is that of looking at all.
    """
    travelled = 0.0
    for _ in range(MAX_ITERATIONS):
        _fill_terms(codebook, terms)
        count = _assign_due_frames(points, blocks, terms, due, travelled, queue)
        any_moved = False
        for place in range(count):
            frame = np.uint64(queue.frames[place])
            due[frame] = travelled + queue.margins[place]
            old_cell = cells.of_frame[frame]
            new_cell = int(queue.nearest[place])
            if new_cell != old_cell:
                cells.of_frame[frame] = new_cell
                _move_frame(points[frame], masses[frame], cells.sums[old_cell], cells.sums[new_cell])
                any_moved = True
        if not any_moved:
            return
        _move_to_centroids(cells.sums, codebook)
        _refill_empty_cells(points, masses, cells, codebook, errors)
        travelled += _two_longest_moves(codebook, terms)


@inline
def _assign_due_frames(
    points: Floats, blocks: Floats, terms: Floats, due: Floats, travelled: float, queue: _Queue
) -> int:
    """Queue the frames that are due, find their nearest codewords and margins, and return how many were queued."""
    count = 0
    for frame in range(len(points)):
        queue.frames[np.uint64(count)] = frame
        count += due[frame] <= travelled

    if 5 * count > 2 * len(points):  # then gathering them would cost more than it saves
        for frame in range(len(points)):
            queue.frames[frame] = frame
        _assign(blocks, terms, queue.nearest, queue.margins)
        return len(points)

    for place in range(count):
        point = points[np.uint64(queue.frames[place])]
        block = queue.blocks[place // LANES]
        for d in range(len(point)):
            block[d, np.uint64(place % LANES)] = point[d]
    block_count = (count + LANES - 1) // LANES
    _assign(queue.blocks[:block_count], terms, queue.nearest, queue.margins)
    return count


@helper
def _assign(blocks: Floats, terms: Floats, nearest: Floats, margins: Floats) -> None:
    """Find each frame's nearest codeword, the first of equals, and how much further the next is, at least."""
    zero = splat(0.0)
    for block in range(len(blocks)):
        best = splat(np.inf)
        second = splat(np.inf)
        best_codeword = zero
        codeword = zero
        for group in range(len(terms)):
            for distance in _partial_distances(blocks[block], terms[group]):
                best_codeword = where_less(distance, best, codeword, best_codeword)
                second = minimum(maximum(distance, best), second)
                best = minimum(distance, best)
                codeword = codeword + splat(1.0)
        store(nearest, block * LANES, best_codeword)

        norm = zero
        for d in range(blocks.shape[1]):
            x = load(blocks[block], d * LANES)
            norm = fma(x, x, norm)
        error = (norm + norm + second) * splat(ROUNDING)
        second_at_least = root(maximum(norm + second - error, zero))
        best_at_most = root(maximum(norm + best + error, zero))
        store(margins, block * LANES, second_at_least - best_at_most)


@inline
def _move_frame(point: Floats, mass: float, old_sums: Floats, new_sums: Floats) -> None:
    """Move a frame from one cell's sums to another's."""
    old_sums[MASS] -= mass
    new_sums[MASS] += mass
    old_sums[COUNT] -= 1
    new_sums[COUNT] += 1
    for d in range(len(point)):
        old_sums[d] -= mass * point[d]
        new_sums[d] += mass * point[d]


@inline
def _move_to_centroids(sums: Floats, codebook: Floats) -> None:
    size, dimensions = codebook.shape
    for k in range(size):
        if sums[k, COUNT]:
            for d in range(dimensions):
                codebook[k, d] = sums[k, d] / sums[k, MASS]


@helper
def _refill_empty_cells(points: Floats, masses: Floats, cells: _Cells, codebook: Floats, errors: Floats) -> None:
    """Move the codeword of each empty cell onto one of the worst quantised frames."""
    size, dimensions = codebook.shape
    is_measured = False
    for k in range(size):
        if cells.sums[k, COUNT]:
            continue
        if not is_measured:
            _measure_errors(points, masses, cells.of_frame, codebook, errors)
            is_measured = True
        worst = 0
        for frame in range(len(points)):
            if errors[frame] > errors[worst]:
                worst = frame
        if errors[worst] > 0:  # else there are fewer distinct frames than codewords
            errors[worst] = 0
            for d in range(dimensions):
                codebook[k, d] = points[worst, d]


@inline
def _measure_errors(points: Floats, masses: Floats, cell_of_frame: Ints, codebook: Floats, errors: Floats) -> None:
    """Fill `errors` with each frame's weighted squared distance from its codeword."""
    for frame in range(len(points)):
        errors[frame] = 0
        for d in range(codebook.shape[1]):
            errors[frame] += masses[frame] * (points[frame, d] - codebook[cell_of_frame[frame], d]) ** 2


@helper
def _two_longest_moves(codebook: Floats, terms: Floats) -> float:
    """Return the sum of the two longest moves that codewords have made since the terms were filled."""
    longest = 0.0
    second = 0.0
    for k in range(len(codebook)):
        squared_move = 0.0
        for d in range(codebook.shape[1]):
            squared_move += (codebook[k, d] + 0.5 * terms[k // GROUP, d, k % GROUP]) ** 2
        second = max(second, min(longest, squared_move))
        longest = max(longest, squared_move)
    return math.sqrt(longest) + math.sqrt(second)
