"""Vector quantisation: k-means on weighted frames, and the distortion of a codebook.

Kernels hold 16 frames in a vector, so any number of codewords or dimensions runs at full width.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bagvox.arrays import Floats, Ints, group_rows
from bagvox.kernels.lanes import LANES, Lanes, aligned, fma, inline, kernel, load, minimum, splat, store, where_less

MAX_ITERATIONS = 1000  # only guards against a cycle caused by rounding
FRAMES_PER_PASS = 2048  # they stay in the cache while the codebooks go by


def train_codebook(frames: Floats, weights: Floats | Ints, size: int, rng: np.random.Generator) -> Floats:
    """A codebook [size, dimensions]: k-means++ seeding, then Lloyd's iteration until no frame changes cell.

    A frame of weight 3 counts as three copies, which is how a bootstrap draw is given.
    """
    drawn = weights > 0
    centre = frames[drawn].mean(axis=0, dtype=np.float64)
    points = np.ascontiguousarray(frames[drawn] - centre, np.float32)
    blocks, masses = _interleave(points), weights[drawn].astype(np.float64)
    codebook = _seed(points, blocks, masses, rng.random(size))
    _lloyd(points, blocks, masses, codebook)
    return np.asarray(codebook + centre, np.float32)


def mean_distortions(tests: Sequence[Floats], codebooks: Floats) -> Floats:
    """[tests, codebooks]: the mean squared distance from a test's frames to their nearest codewords."""
    lengths, books = np.array([len(frames) for frames in tests]), np.ascontiguousarray(codebooks, np.float32)
    sums = np.empty((len(tests), len(books)))
    for group in group_rows(np.cumsum(lengths) // FRAMES_PER_PASS).values():
        points, edges = np.concatenate([tests[n] for n in group], dtype=np.float32), np.r_[0, np.cumsum(lengths[group])]
        squares = np.square(points, dtype=np.float64)
        norms = [[squares[start:end].sum()] for start, end in pairwise(edges.tolist())]
        sums[group] = _sum_nearest(_interleave(points), edges, books) + norms
    return np.asarray(sums / lengths[:, None])


def _interleave(points: Floats) -> Floats:
    """[frames, dimensions] as [blocks, dimensions, 16], padded with zeros."""
    count, dimensions = points.shape
    whole, rest = divmod(count, LANES)
    blocks = aligned((whole + bool(rest), dimensions, LANES))
    blocks[:whole] = points[: whole * LANES].reshape(whole, LANES, dimensions).transpose(0, 2, 1)
    blocks[whole:, :, :rest] = points[whole * LANES :].T
    return blocks


@kernel
def _fill_terms(codebook: Floats, terms: Floats) -> None:
    """Rows [-2c, |c|^2], so that a row times [x, 1] is |x - c|^2 - |x|^2. Spare rows repeat the last."""
    size, dimensions = codebook.shape
    for row in range(len(terms)):
        norm = 0.0
        for d in range(dimensions):
            value = codebook[min(row, size - 1), d]
            terms[row, d] = -2 * value
            norm += value * value
        terms[row, dimensions] = norm


@inline
def _new_terms(size: int, dimensions: int) -> Floats:
    return np.empty((-(-size // 8) * 8, dimensions + 1), np.float32)


@inline
def _eight_distances(blocks: Floats, block: int, terms: Floats, k: int) -> tuple[Lanes, ...]:
    """From 16 frames to codewords k to k + 7. Eight independent sums keep the vector unit busy."""
    last = blocks.shape[1]
    a, b = splat(terms[k, last]), splat(terms[k + 1, last])
    c, e = splat(terms[k + 2, last]), splat(terms[k + 3, last])
    f, g = splat(terms[k + 4, last]), splat(terms[k + 5, last])
    h, i = splat(terms[k + 6, last]), splat(terms[k + 7, last])
    for d in range(last):
        x = load(blocks, (block * last + d) * LANES)
        a, b = fma(x, splat(terms[k, d]), a), fma(x, splat(terms[k + 1, d]), b)
        c, e = fma(x, splat(terms[k + 2, d]), c), fma(x, splat(terms[k + 3, d]), e)
        f, g = fma(x, splat(terms[k + 4, d]), f), fma(x, splat(terms[k + 5, d]), g)
        h, i = fma(x, splat(terms[k + 6, d]), h), fma(x, splat(terms[k + 7, d]), i)
    return a, b, c, e, f, g, h, i


@kernel
def _sum_nearest(blocks: Floats, edges: Ints, codebooks: Floats) -> Floats:
    sums = np.zeros((len(edges) - 1, len(codebooks)))
    terms = _new_terms(codebooks.shape[1], codebooks.shape[2])
    nearest = np.empty(len(blocks) * LANES, np.float32)
    for index in range(len(codebooks)):
        _fill_terms(codebooks[index], terms)
        for block in range(len(blocks)):
            best = splat(np.inf)
            for k in range(0, len(terms), 8):
                for distance in _eight_distances(blocks, block, terms, k):
                    best = minimum(distance, best)
            store(nearest, block * LANES, best)
        for test in range(len(sums)):
            total = 0.0
            for least in nearest[edges[test] : edges[test + 1]]:
                total += least
            sums[test, index] = total
    return sums


@kernel
def _assign(blocks: Floats, terms: Floats, cells: Floats) -> None:
    """Each frame's nearest codeword, the first of equals, as a float."""
    for block in range(len(blocks)):
        best, cell, number = splat(np.inf), splat(0.0), splat(0.0)
        for k in range(0, len(terms), 8):
            for distance in _eight_distances(blocks, block, terms, k):
                cell = where_less(distance, best, number, cell)
                best = minimum(distance, best)
                number = number + splat(1.0)
        store(cells, block * LANES, cell)


@kernel
def _seed(points: Floats, blocks: Floats, masses: Floats, uniforms: Floats) -> Floats:
    """k-means++: pick each codeword in proportion to weight times squared distance from those before."""
    count, dimensions = points.shape
    codebook = np.empty((len(uniforms), dimensions), np.float32)
    nearest = np.ones(len(blocks) * LANES, np.float32)
    running = np.empty(count)
    for k in range(len(uniforms)):
        total = 0.0
        for frame in range(count):
            total += masses[frame] * nearest[frame]
            running[frame] = total
        picked = min(np.searchsorted(running, uniforms[k] * total, side="right"), count - 1)
        for d in range(dimensions):
            codebook[k, d] = points[picked, d]
        for block in range(len(blocks)):
            distance = splat(0.0)
            for d in range(dimensions):
                gap = load(blocks, (block * dimensions + d) * LANES) - splat(codebook[k, d])
                distance = fma(gap, gap, distance)
            store(nearest, block * LANES, minimum(distance, load(nearest, block * LANES)) if k else distance)
    return codebook


@kernel
def _lloyd(points: Floats, blocks: Floats, masses: Floats, codebook: Floats) -> None:
    """Improve the codebook in place. Cells' sums change only by the frames that move."""
    size, dimensions = codebook.shape
    terms = _new_terms(size, dimensions)
    cells = np.empty(len(blocks) * LANES, np.float32)
    previous = np.full(len(points), size, np.float32)  # all frames start in a spare cell
    sums, totals = np.zeros((size + 1, dimensions)), np.zeros(size + 1)
    members = np.zeros(size + 1, np.int64)
    for _ in range(MAX_ITERATIONS):
        _fill_terms(codebook, terms)
        _assign(blocks, terms, cells)
        moved = False
        for frame in range(len(points)):
            if cells[frame] != previous[frame]:
                old, new, mass = int(previous[frame]), int(cells[frame]), masses[frame]
                previous[frame], moved = cells[frame], True
                members[old], members[new] = members[old] - 1, members[new] + 1
                totals[old], totals[new] = totals[old] - mass, totals[new] + mass
                for d in range(dimensions):
                    sums[old, d] -= mass * points[frame, d]
                    sums[new, d] += mass * points[frame, d]
        if not moved:
            return
        for k in range(size):
            if members[k]:
                for d in range(dimensions):
                    codebook[k, d] = sums[k, d] / totals[k]
        _refill(points, masses, previous, members, codebook)


@kernel
def _refill(points: Floats, masses: Floats, cells: Floats, members: Ints, codebook: Floats) -> None:
    """Move the codeword of each empty cell onto one of the worst quantised frames."""
    size, dimensions = codebook.shape
    errors = np.zeros(0)
    for k in range(size):
        if members[k]:
            continue
        if not len(errors):
            errors = np.zeros(len(points))
            for frame in range(len(points)):
                for d in range(dimensions):
                    errors[frame] += masses[frame] * (points[frame, d] - codebook[int(cells[frame]), d]) ** 2
        worst = np.argmax(errors)
        if errors[worst] > 0:  # else there are fewer distinct frames than codewords
            errors[worst] = 0
            for d in range(dimensions):
                codebook[k, d] = points[worst, d]
