"""Thresholds with a stated false-accept risk. Scores above a threshold are accepted. Rates are in percent."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Thresholds:
    """Rising thresholds, the upper 95% bound of each one's false-accept rate, and its measured miss rate."""

    scores: list[float]
    bounds: list[float]
    misses: list[float]
    supported: float  # the lowest rate that the data can vouch for

    def place(self, rate: float) -> int:
        """The lowest threshold whose bound meets the rate, or else the strictest."""
        return min(int(np.searchsorted(-np.array(self.bounds), -rate)), len(self.bounds) - 1)

    def at(self, rate: float) -> float:
        return self.scores[self.place(rate)]
