"""The ROC's convex hull under many weightings of people. Each lane sums the trials of one resample."""

import numpy as np

from bagvox.arrays import Floats, Ints, batches
from bagvox.kernels.calling import helper, inline, kernel
from bagvox.kernels.lanes import LANES, aligned, fma, load, splat, store

TRIALS_PER_SUM = 1024  # so few that their counts add up exactly in float32


def hull_figures(
    own: Ints, pairs: tuple[Ints, Ints], corners: Ints, copies: Ints, weights: tuple[float, float]
) -> Floats:
    """The EER, minDCF and minCllr [3, rows of `copies`].

    `own` has the person of each target trial and `pairs` those of each nontarget trial, in the order of their scores.
    Each of the `corners` [count, 2] has the number of nontargets and of targets below a threshold.
    """
    figures = np.full((len(copies), 3), np.nan)
    counts, hulls = aligned(copies.shape[1], LANES), np.empty((LANES, len(corners) + 1, 2))
    for rows in batches(len(copies), LANES):
        counts[:, : len(copies[rows])], hulls[:, 0] = copies[rows].T, 0
        work = aligned(LANES), np.zeros((2, LANES)), np.ones(LANES, int)
        _trace(own, pairs, corners, counts, hulls, work, (float(weights[0]), float(weights[1])), figures[rows])
    return figures.T


@kernel
def _trace(
    own: Ints,
    pairs: tuple[Ints, Ints],
    corners: Ints,
    counts: Floats,
    hulls: Floats,
    work: tuple[Floats, Floats, Ints],
    weights: tuple[float, float],
    figures: Floats,
) -> None:
    """A monotone chain through the points (nontargets rejected, targets missed)."""
    (left, right), (partial, totals, sizes), rejected, missed = pairs, work, 0, 0
    for corner in range(len(corners)):
        while rejected < corners[corner, 0]:
            total, end = splat(0.0), min(rejected + TRIALS_PER_SUM, corners[corner, 0])
            for trial in range(np.uint64(rejected), np.uint64(end)):
                total = fma(load(counts, left[trial] * LANES), load(counts, right[trial] * LANES), total)
            rejected = end
            _add(total, partial, totals[0])
        while missed < corners[corner, 1]:
            total, end = splat(0.0), min(missed + TRIALS_PER_SUM, corners[corner, 1])
            for trial in range(np.uint64(missed), np.uint64(end)):
                total = total + load(counts, own[trial] * LANES)
            missed = end
            _add(total, partial, totals[1])
        for lane in range(len(figures)):
            hull, size, x, y = hulls[lane], sizes[lane], totals[0, lane], totals[1, lane]
            while size > 1:
                run, rise = hull[size - 1, 0] - hull[size - 2, 0], hull[size - 1, 1] - hull[size - 2, 1]
                if run * (y - hull[size - 2, 1]) > rise * (x - hull[size - 2, 0]):
                    break
                size -= 1
            hull[size, 0], hull[size, 1], sizes[lane] = x, y, size + 1
    for lane in range(len(figures)):
        if totals[0, lane] and totals[1, lane]:
            figures[lane, 0], figures[lane, 1], figures[lane, 2] = _figures(hulls[lane, : sizes[lane]], weights)


@inline
def _add(total: Floats, partial: Floats, totals: Floats) -> None:
    store(partial, 0, total)
    for lane in range(LANES):
        totals[lane] += partial[lane]


@helper
def _figures(hull: Floats, weights: tuple[float, float]) -> tuple[float, float, float]:
    eer, cost, cllr, last_miss, last_gap = np.nan, weights[1], 0.0, 0.0, -1.0
    for vertex in range(1, len(hull)):
        miss, accept = hull[vertex, 1] / hull[-1, 1], 1 - hull[vertex, 0] / hull[-1, 0]
        cost = min(cost, weights[0] * miss + weights[1] * accept)
        if last_gap < 0 <= miss - accept:
            eer = last_miss + (miss - last_miss) * last_gap / (last_gap - (miss - accept))
        # Along one edge, the best likelihood ratio is the ratio of the two kinds' shares in it.
        own, other = miss - last_miss, (hull[vertex, 0] - hull[vertex - 1, 0]) / hull[-1, 0]
        if own and other:
            cllr += (own * np.log2(1 + other / own) + other * np.log2(1 + own / other)) / 2
        last_miss, last_gap = miss, miss - accept
    return eer, cost, cllr
