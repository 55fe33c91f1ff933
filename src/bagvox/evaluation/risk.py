"""Upper bounds on the false-accept rate, by resampling people."""

import numpy as np
from scipy.special import ndtr, ndtri

from bagvox.arrays import Bools, Floats, Ints, batches
from bagvox.evaluation.intervals import MIN_PEOPLE, binomial_end, student_width
from bagvox.evaluation.thresholds import Thresholds

CANDIDATES = 160
PAIRS_PER_PRODUCT = 4096


def pair_numbers(left: Ints, right: Ints) -> tuple[Ints, Ints, Ints]:
    """The two people of each distinct pair, in either order, and the pair of each trial."""
    people = int(max(left.max(), right.max())) + 1
    keys = np.minimum(left, right).astype(np.int64) * people + np.maximum(left, right)
    pairs, index = np.unique(keys, return_inverse=True)
    return pairs // people, pairs % people, index


def resampled_sums(copies: Ints, first: Ints, second: Ints, values: Floats) -> Floats:
    """Sum the rows of `values`, one for each pair of people, once for each pairing of their copies."""
    total = np.zeros((len(copies), values.shape[1]))
    for part in batches(len(values), PAIRS_PER_PRODUCT):
        total += (copies[:, first[part]].astype(np.float32) * copies[:, second[part]]) @ values[part].astype(np.float32)
    return total


def find_thresholds(scores: Floats, targets: Bools, left: Ints, right: Ints, copies: Ints) -> Thresholds:
    """Bound the false-accept rate at thresholds from the median nontarget score up to the highest.

    As for the intervals, the bound is the larger of a percentile of the resamples and an exact binomial bound.
    The strictest threshold has no false accept here, so its bound is the rule of three, over pairs of people.
    """
    impostors = scores[~targets]
    first, second, pair = pair_numbers(left[~targets], right[~targets])
    allowed = np.unique(np.r_[0, np.geomspace(1, max(len(impostors) // 2, 1), CANDIDATES).astype(int)])
    candidates = np.unique(np.sort(impostors)[::-1][allowed[allowed < len(impostors)]])
    # For each pair of people: all its trials, and then those above each threshold.
    counts = np.zeros((len(first), len(candidates) + 1), np.float32)
    np.add.at(counts, (pair, np.searchsorted(candidates, impostors)), 1)
    counts = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
    rates = counts[:, 1:].sum(axis=0, dtype=np.float64) / len(impostors)
    sums = resampled_sums(copies, first, second, counts)

    people, bounds, supported = len(np.union1d(first, second)), np.ones(len(candidates)), 1.0
    if people >= MIN_PEOPLE and (valid := sums[:, 0] > 0).any():
        resampled, width = sums[valid, 1:] / sums[valid, :1], student_width(people, 0.95)
        supported = min(3 / len(first), 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            sizes = np.fmin(rates * (1 - rates) / (resampled.std(axis=0) * width / ndtri(0.95)) ** 2, len(impostors))
        bounds = np.maximum(np.quantile(resampled, ndtr(width), axis=0), binomial_end(rates, sizes, 0.95))
        bounds = np.maximum.accumulate(bounds[::-1])[::-1]
        supported = max(supported, bounds[-1])
    misses = np.searchsorted(np.sort(scores[targets]), candidates, side="right") / targets.sum()
    return Thresholds(candidates.tolist(), (100 * bounds).tolist(), (100 * misses).tolist(), float(100 * supported))
