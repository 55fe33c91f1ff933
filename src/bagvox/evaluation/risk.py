"""Upper bounds on the false-accept rate, by resampling people."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bagvox.arrays import Floats, Ints, batches
from bagvox.evaluation.intervals import MIN_PEOPLE, binomial_end, student_width
from bagvox.evaluation.thresholds import Thresholds

CANDIDATES = 160  # about this many thresholds are tried
PAIRS_PER_PRODUCT = 4096


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs of people who meet in some trials, on whichever side."""

    first: Ints  # [pairs]: the person with the lower number
    second: Ints  # [pairs]: the other person
    of_trial: Ints  # [trials]: the number of each trial's pair

    def __len__(self) -> int:
        return len(self.first)

    @property
    def people(self) -> int:
        """The number of people who are in any pair."""
        return len(np.union1d(self.first, self.second))


def find_pairs(left: Ints, right: Ints) -> Pairs:
    """Number the pairs of people, given the person on each side of each trial."""
    people = int(max(left.max(), right.max())) + 1
    keys = np.minimum(left, right).astype(np.int64) * people + np.maximum(left, right)
    distinct, of_trial = np.unique(keys, return_inverse=True)
    return Pairs(distinct // people, distinct % people, of_trial)


def resampled_sums(copies: Ints, first: Ints, second: Ints, values: Floats) -> Floats:
    """Sum `values` [pairs, columns] in each resample, counting a pair once for each pairing of its people's copies.

    `copies` is [resamples, people], and the result is [resamples, columns].
    """
    total = np.zeros((len(copies), values.shape[1]))
    for batch in batches(len(values), PAIRS_PER_PRODUCT):
        pairings = copies[:, first[batch]].astype(np.float32) * copies[:, second[batch]]
        total += pairings @ values[batch].astype(np.float32)
    return total


def find_thresholds(impostors: Floats, pairs: Pairs, copies: Ints) -> Thresholds:
    """Bound the false-accept rate at thresholds from the median nontarget score up to the highest.

    `pairs` are those of the trials with these scores. The strictest threshold has no false accept here, so its bound is
    the rule of three, over pairs of people.
    """
    candidates = _candidate_thresholds(impostors)
    # For each pair of people: all its trials, and then those above each threshold.
    counts = np.zeros((len(pairs), len(candidates) + 1), np.float32)
    np.add.at(counts, (pairs.of_trial, np.searchsorted(candidates, impostors)), 1)
    counts = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
    rates = counts[:, 1:].sum(axis=0, dtype=np.float64) / len(impostors)
    sums = resampled_sums(copies, pairs.first, pairs.second, counts)

    bounds: Floats = np.ones(len(candidates))
    supported = 1.0
    has_trials = sums[:, 0] > 0
    if pairs.people >= MIN_PEOPLE and has_trials.any():
        resampled = sums[has_trials, 1:] / sums[has_trials, :1]
        bounds = _upper_bounds(rates, resampled, pairs.people, len(impostors))
        rule_of_three = min(3 / len(pairs), 1)
        supported = max(rule_of_three, bounds[-1])
    return Thresholds(candidates.tolist(), (100 * bounds).tolist(), float(100 * supported))


def _candidate_thresholds(impostors: Floats) -> Floats:
    """Pick rising thresholds among the nontarget scores, whose numbers of false accepts are spaced geometrically."""
    half = max(len(impostors) // 2, 1)
    false_accepts = np.unique(np.r_[0, np.geomspace(1, half, CANDIDATES).astype(int)])
    highest_first = np.sort(impostors)[::-1]
    return np.unique(highest_first[false_accepts[false_accepts < len(impostors)]])


def _upper_bounds(rates: Floats, resampled: Floats, people: int, trials: int) -> Floats:
    """Return one-sided 95% bounds on rates [thresholds], given their values [resamples, thresholds].

    As for the intervals, a bound is the larger of a percentile of the resamples and an exact binomial bound.
    No threshold gets a lower bound than a stricter one has.
    """
    width = student_width(people, 0.95)
    with np.errstate(invalid="ignore", divide="ignore"):
        variances = (resampled.std(axis=0) * width / ndtri(0.95)) ** 2
        sample_sizes = np.fmin(rates * (1 - rates) / variances, trials)
    percentiles = np.quantile(resampled, ndtr(width), axis=0)
    bounds = np.maximum(percentiles, binomial_end(rates, sample_sizes, 0.95))
    return np.asarray(np.maximum.accumulate(bounds[::-1])[::-1])
