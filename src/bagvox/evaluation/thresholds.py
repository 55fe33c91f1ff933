"""Thresholds with a stated false-accept risk. Scores above a threshold are accepted. Rates are in percent."""

from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Bools, Floats


@dataclass(frozen=True)
class Thresholds:
    """Rising thresholds, and the upper 95% bound of each one's false-accept rate."""

    scores: list[float]
    bounds: list[float]
    supported: float  # the lowest rate that the data can vouch for

    def place(self, rate: float) -> int:
        """Return the index of the lowest threshold whose bound meets the rate, or else that of the strictest."""
        too_lax = int(np.searchsorted(-np.array(self.bounds), -rate))
        return min(too_lax, len(self.bounds) - 1)

    def at(self, rate: float) -> float:
        """Return the threshold for a false-accept rate."""
        return self.scores[self.place(rate)]


def least_cost_threshold(scores: Floats, targets: Bools, miss_weight: float, false_accept_weight: float) -> float:
    """Find the threshold at which these trials cost least. It lies halfway between two scores, or is infinite."""
    values, ranks = np.unique(scores, return_inverse=True)
    misses = np.cumsum(np.bincount(ranks[targets], minlength=len(values))) / targets.sum()
    rejections = np.cumsum(np.bincount(ranks[~targets], minlength=len(values))) / (~targets).sum()
    costs = np.r_[false_accept_weight, miss_weight * misses + false_accept_weight * (1 - rejections)]
    thresholds = np.r_[-np.inf, (values[:-1] + values[1:]) / 2, np.inf]
    return float(thresholds[costs.argmin()])
