"""The ROC's convex hull under many weightings of people. Each lane sums the trials of one resample.

A point of the ROC is here a pair of counts: the nontargets that a threshold rejects, and the targets that it misses.
"""

from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints, batches
from bagvox.kernels.calling import kernel
from bagvox.kernels.helpers import helper, inline
from bagvox.kernels.lanes import LANES, Lanes, aligned, fma, load, splat, store

TRIALS_PER_SUM = 1024  # so few that their counts add up exactly in float32


class _People(NamedTuple):
    """Who is in each trial, in the order of the scores."""

    target: Ints
    nontarget_first: Ints
    nontarget_second: Ints


class _CostWeights(NamedTuple):
    miss: float
    false_accept: float


class _Hulls(NamedTuple):
    """The hulls of 16 resamples, as far as they have been traced."""

    vertices: Floats  # [LANES, room for vertices, 2]
    sizes: Ints  # [LANES]: the number of vertices
    rejected: Floats  # [LANES]: the weighted count of the nontargets so far
    missed: Floats  # [LANES]: that of the targets
    scratch: Floats  # [LANES]: for reading the lanes of a vector one by one


def hull_figures(
    targets: Ints, pairs: tuple[Ints, Ints], corners: Ints, copies: Ints, weights: tuple[float, float]
) -> Floats:
    """Return the EER, minDCF and minCllr [3, resamples], or NaN where a resample lacks one kind of trial.

    `targets` has the person of each target trial and `pairs` those of each nontarget trial, in the order of their
    scores. Each of the `corners` [count, 2] has the number of nontargets and of targets below a threshold. `copies`
    [resamples, people] says how often each person is present. The `weights` are those of a miss and a false accept.
    """
    people = _People(targets, *pairs)
    cost_weights = _CostWeights(*map(float, weights))
    figures = np.full((len(copies), 3), np.nan)
    copies_by_lane = aligned(copies.shape[1], LANES)
    vertices = np.empty((LANES, len(corners) + 1, 2))
    for rows in batches(len(copies), LANES):
        batch = copies[rows]
        copies_by_lane[:, : len(batch)] = batch.T
        vertices[:, 0] = 0  # every hull starts at the origin
        hulls = _Hulls(vertices, np.ones(LANES, int), np.zeros(LANES), np.zeros(LANES), aligned(LANES))
        _trace(people, corners, copies_by_lane, hulls, cost_weights, figures[rows])
    return figures.T


@kernel
def _trace(
    people: _People, corners: Ints, copies: Floats, hulls: _Hulls, weights: _CostWeights, figures: Floats
) -> None:
    """Trace the hulls by a monotone chain through the corners, and fill `figures` [resamples, 3]."""
    nontargets_done = 0
    targets_done = 0
    for corner in range(len(corners)):
        while nontargets_done < corners[corner, 0]:
            end = min(nontargets_done + TRIALS_PER_SUM, corners[corner, 0])
            count = splat(0.0)
            for trial in range(np.uint64(nontargets_done), np.uint64(end)):
                first_copies = load(copies, people.nontarget_first[trial] * LANES)
                second_copies = load(copies, people.nontarget_second[trial] * LANES)
                count = fma(first_copies, second_copies, count)
            _add_lanes(count, hulls.scratch, hulls.rejected)
            nontargets_done = end
        while targets_done < corners[corner, 1]:
            end = min(targets_done + TRIALS_PER_SUM, corners[corner, 1])
            count = splat(0.0)
            for trial in range(np.uint64(targets_done), np.uint64(end)):
                count = count + load(copies, people.target[trial] * LANES)
            _add_lanes(count, hulls.scratch, hulls.missed)
            targets_done = end
        for lane in range(len(figures)):
            hull = hulls.vertices[lane]
            hulls.sizes[lane] = _extend(hull, hulls.sizes[lane], hulls.rejected[lane], hulls.missed[lane])

    for lane in range(len(figures)):
        if hulls.rejected[lane] and hulls.missed[lane]:
            _read_figures(hulls.vertices[lane, : hulls.sizes[lane]], weights, figures[lane])


@inline
def _add_lanes(vector: Lanes, scratch: Floats, totals: Floats) -> None:
    """Add a float32 vector to float64 totals."""
    store(scratch, 0, vector)
    for lane in range(LANES):
        totals[lane] += scratch[lane]


@inline
def _extend(hull: Floats, size: int, x: float, y: float) -> int:
    """Add a point to a hull of `size` vertices, drop those that it leaves inside, and return the new size."""
    while size > 1:
        run = hull[size - 1, 0] - hull[size - 2, 0]
        rise = hull[size - 1, 1] - hull[size - 2, 1]
        if run * (y - hull[size - 2, 1]) > rise * (x - hull[size - 2, 0]):
            break
        size -= 1
    hull[size, 0] = x
    hull[size, 1] = y
    return size + 1


@helper
def _read_figures(hull: Floats, weights: _CostWeights, figures: Floats) -> None:
    """Write the EER, minDCF and minCllr of one hull [vertices, 2] into `figures`."""
    nontargets = hull[-1, 0]
    targets = hull[-1, 1]
    # At the origin, every trial is accepted.
    eer = np.nan
    cost = weights.false_accept
    cllr = 0.0
    last_miss_rate = 0.0
    last_gap = -1.0
    for vertex in range(1, len(hull)):
        miss_rate = hull[vertex, 1] / targets
        false_accept_rate = 1 - hull[vertex, 0] / nontargets
        cost = min(cost, weights.miss * miss_rate + weights.false_accept * false_accept_rate)

        gap = miss_rate - false_accept_rate
        if last_gap < 0 <= gap:
            eer = last_miss_rate + (miss_rate - last_miss_rate) * last_gap / (last_gap - gap)

        # Along one edge, the best likelihood ratio is the ratio of the two kinds' shares in it.
        target_share = miss_rate - last_miss_rate
        nontarget_share = (hull[vertex, 0] - hull[vertex - 1, 0]) / nontargets
        if target_share and nontarget_share:
            target_bits = target_share * np.log2(1 + nontarget_share / target_share)
            nontarget_bits = nontarget_share * np.log2(1 + target_share / nontarget_share)
            cllr += (target_bits + nontarget_bits) / 2

        last_miss_rate = miss_rate
        last_gap = gap
    figures[0] = eer
    figures[1] = cost
    figures[2] = cllr
