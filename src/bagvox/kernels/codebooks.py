"""Vector quantisation: k-means on weighted frames, and the distortion of a codebook.

Kernels hold 16 frames in a vector, so any number of codewords or dimensions runs at full width.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bagvox.arrays import Floats, Ints, group_rows
from bagvox.kernels.calling import helper, inline, kernel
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


def train_codebook(frames: Floats, weights: Floats | Ints, size: int, rng: np.random.Generator) -> Floats:
    """A codebook [size, dimensions]: k-means++ seeding, then Lloyd's iteration until no frame changes cell.

    A frame of weight 3 counts as three copies, which is how a bootstrap draw is given.
    """
    drawn = np.flatnonzero(weights)
    points, masses = frames.take(drawn, axis=0).astype(np.float32, copy=False), weights[drawn].astype(np.float64)
    centre, codebook = np.zeros(points.shape[1]), np.empty((size, points.shape[1]), np.float32)
    _centre(points, centre)
    blocks = _interleave(points)
    _seed(points, blocks, masses, rng.random(size), aligned(len(blocks) * LANES), np.empty(len(points)), codebook)
    _improve(points, blocks, masses, codebook)
    return np.asarray(codebook + centre, np.float32)


def mean_distortions(tests: Sequence[Floats], codebooks: Floats) -> Floats:
    """[tests, codebooks]: the mean squared distance from a test's frames to their nearest codewords."""
    lengths, books = np.array([len(frames) for frames in tests]), np.ascontiguousarray(codebooks, np.float32)
    sums, terms = np.empty((len(tests), len(books))), _new_terms(*books.shape[1:])
    for group in group_rows(np.cumsum(lengths) // FRAMES_PER_PASS).values():
        points, edges = np.concatenate([tests[n] for n in group], dtype=np.float32), np.r_[0, np.cumsum(lengths[group])]
        squares, blocks = np.square(points, dtype=np.float64), _interleave(points)
        norms, own = [[squares[start:end].sum()] for start, end in pairwise(edges.tolist())], sums[group]
        _sum_nearest(blocks, edges, books, terms, aligned(len(blocks) * LANES), own)
        sums[group] = own + norms
    return np.asarray(sums / lengths[:, None])


def _interleave(points: Floats) -> Floats:
    """[frames, dimensions] as [blocks, dimensions, 16], padded with zeros."""
    count, dimensions = points.shape
    whole, rest = divmod(count, LANES)
    blocks = aligned(whole + bool(rest), dimensions, LANES)
    blocks[:whole] = points[: whole * LANES].reshape(whole, LANES, dimensions).transpose(0, 2, 1)
    blocks[whole:, :, :rest] = points[whole * LANES :].T
    return blocks


def _new_terms(size: int, dimensions: int) -> Floats:
    """For `_fill_terms`, with spare codewords that are never the nearest."""
    terms = aligned(-(-size // 8), dimensions + 1, 8)
    terms[:, -1] = 1e30
    return terms


def _improve(points: Floats, blocks: Floats, masses: Floats, codebook: Floats) -> None:
    (count, dimensions), size = points.shape, len(codebook)
    cells = np.full(count, size), np.zeros((size + 1, dimensions + 2))  # all frames start in a spare cell
    queue = np.empty(count, int), np.zeros(count, np.float32), aligned(*blocks.shape), aligned(2, len(blocks) * LANES)
    _lloyd(points, blocks, masses, codebook, _new_terms(size, dimensions), cells, queue, np.empty(count))


@kernel
def _centre(points: Floats, centre: Floats) -> None:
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
    """[-2c, |c|^2] for eight codewords side by side. That times [x, 1] is |x - c|^2 - |x|^2."""
    size, dimensions = codebook.shape
    for k in range(size):
        norm = 0.0
        for d in range(dimensions):
            terms[k // 8, d, k % 8] = -2 * codebook[k, d]
            norm += codebook[k, d] * codebook[k, d]
        terms[k // 8, dimensions, k % 8] = norm


@inline
def _eight_distances(block: Floats, terms: Floats) -> tuple[Lanes, ...]:
    """From 16 frames to eight codewords. Eight independent sums keep the vector unit busy."""
    at = 8 * len(block)
    a, b, c, e = splat_at(terms, at), splat_at(terms, at + 1), splat_at(terms, at + 2), splat_at(terms, at + 3)
    f, g, h, i = splat_at(terms, at + 4), splat_at(terms, at + 5), splat_at(terms, at + 6), splat_at(terms, at + 7)
    for d in range(len(block)):
        x, at = load(block, d * LANES), 8 * d
        a, b = fma(x, splat_at(terms, at), a), fma(x, splat_at(terms, at + 1), b)
        c, e = fma(x, splat_at(terms, at + 2), c), fma(x, splat_at(terms, at + 3), e)
        f, g = fma(x, splat_at(terms, at + 4), f), fma(x, splat_at(terms, at + 5), g)
        h, i = fma(x, splat_at(terms, at + 6), h), fma(x, splat_at(terms, at + 7), i)
    return a, b, c, e, f, g, h, i


@kernel
def _sum_nearest(blocks: Floats, edges: Ints, codebooks: Floats, terms: Floats, nearest: Floats, sums: Floats) -> None:
    for index in range(len(codebooks)):
        _fill_terms(codebooks[index], terms)
        for block in range(len(blocks)):
            best = splat(np.inf)
            for eight in range(len(terms)):
                for distance in _eight_distances(blocks[block], terms[eight]):
                    best = minimum(distance, best)
            store(nearest, block * LANES, best)
        for test in range(len(sums)):
            total = 0.0
            for least in nearest[edges[test] : edges[test + 1]]:
                total += least
            sums[test, index] = total


@helper
def _assign(blocks: Floats, terms: Floats, cells: Floats, margins: Floats) -> None:
    """Each frame's nearest codeword, the first of equals, as a float; and how much further the next is, at least."""
    for block in range(len(blocks)):
        best, second, cell, number, norm = splat(np.inf), splat(np.inf), splat(0.0), splat(0.0), splat(0.0)
        for eight in range(len(terms)):
            for distance in _eight_distances(blocks[block], terms[eight]):
                cell = where_less(distance, best, number, cell)
                second, best = minimum(maximum(distance, best), second), minimum(distance, best)
                number = number + splat(1.0)
        for d in range(blocks.shape[1]):
            norm = fma(load(blocks[block], d * LANES), load(blocks[block], d * LANES), norm)
        error = (norm + norm + second) * splat(ROUNDING)
        store(cells, block * LANES, cell)
        store(
            margins,
            block * LANES,
            root(maximum(norm + second - error, splat(0.0))) - root(maximum(norm + best + error, splat(0.0))),
        )


@kernel
def _seed(
    points: Floats, blocks: Floats, masses: Floats, uniforms: Floats, nearest: Floats, running: Floats, codebook: Floats
) -> None:
    """k-means++: pick each codeword in proportion to weight times squared distance from those before."""
    count, dimensions = points.shape
    for k in range(len(uniforms)):
        total, picked, last = 0.0, 0, count - 1
        for frame in range(count):
            total += masses[frame] * nearest[frame] if k else masses[frame]
            running[frame] = total
        while picked < last:
            middle = (picked + last) // 2
            picked, last = (picked, middle) if running[middle] > uniforms[k] * total else (middle + 1, last)
        for d in range(dimensions):
            codebook[k, d] = points[picked, d]
        for block in range(len(blocks)):
            distance = splat(0.0)
            for d in range(dimensions):
                gap = load(blocks, (block * dimensions + d) * LANES) - splat(codebook[k, d])
                distance = fma(gap, gap, distance)
            store(nearest, block * LANES, minimum(distance, load(nearest, block * LANES)) if k else distance)


@kernel
def _lloyd(
    points: Floats,
    blocks: Floats,
    masses: Floats,
    codebook: Floats,
    terms: Floats,
    cells: tuple[Ints, Floats],
    queue: tuple[Ints, Floats, Floats, Floats],
    errors: Floats,
) -> None:
    """Improve the codebook in place. Each cell has the sums of its frames, its mass and its count.

    A frame cannot change cell before the codewords have travelled as far as its margin (Hamerly, 2010). So it is looked
    at only when it is `due`, and the result is that of looking at all.
    """
    (cell_of, sums), (waiting, due, gathered, found) = cells, queue
    dimensions, travelled = codebook.shape[1], 0.0
    for _ in range(MAX_ITERATIONS):
        count, moved = 0, False
        for frame in range(len(points)):
            waiting[np.uint64(count)] = frame
            count += due[frame] <= travelled
        _fill_terms(codebook, terms)
        if 5 * count > 2 * len(points):  # then gathering them would cost more than it saves
            count = len(points)
            for frame in range(count):
                waiting[frame] = frame
            _assign(blocks, terms, found[0], found[1])
        else:
            for n in range(count):
                point, block = points[np.uint64(waiting[n])], gathered[n // LANES]
                for d in range(dimensions):
                    block[d, np.uint64(n % LANES)] = point[d]
            _assign(gathered[: -(-count // LANES)], terms, found[0], found[1])
        for n in range(count):
            at = np.uint64(waiting[n])
            due[at], old, new = travelled + found[1, n], cell_of[at], int(found[0, n])
            if new != old:
                cell_of[at], moved, mass, left, joined = new, True, masses[at], sums[old], sums[new]
                left[-2], joined[-2], left[-1], joined[-1] = (
                    left[-2] - mass,
                    joined[-2] + mass,
                    left[-1] - 1,
                    joined[-1] + 1,
                )
                for d in range(dimensions):
                    left[d] -= mass * points[at, d]
                    joined[d] += mass * points[at, d]
        if not moved:
            return
        for k in range(len(codebook)):
            for d in range(dimensions if sums[k, -1] else 0):
                codebook[k, d] = sums[k, d] / sums[k, -2]
        _refill(points, masses, cell_of, sums, codebook, errors)
        travelled += _two_longest_moves(codebook, terms)


@helper
def _two_longest_moves(codebook: Floats, terms: Floats) -> float:
    """Their sum, since the terms were filled."""
    first, second = 0.0, 0.0
    for k in range(len(codebook)):
        move = 0.0
        for d in range(codebook.shape[1]):
            move += (codebook[k, d] + 0.5 * terms[k // 8, d, k % 8]) ** 2
        first, second = max(first, move), max(second, min(first, move))
    return math.sqrt(first) + math.sqrt(second)


@helper
def _refill(points: Floats, masses: Floats, cell_of: Ints, sums: Floats, codebook: Floats, errors: Floats) -> None:
    """Move the codeword of each empty cell onto one of the worst quantised frames."""
    (size, dimensions), measured = codebook.shape, False
    for k in range(size):
        if sums[k, -1]:
            continue
        worst = 0
        for frame in range(len(points)):
            if not measured:
                errors[frame] = 0
                for d in range(dimensions):
                    errors[frame] += masses[frame] * (points[frame, d] - codebook[cell_of[frame], d]) ** 2
            worst = frame if errors[frame] > errors[worst] else worst
        measured = True
        if errors[worst] > 0:  # else there are fewer distinct frames than codewords
            errors[worst] = 0
            for d in range(dimensions):
                codebook[k, d] = points[worst, d]
