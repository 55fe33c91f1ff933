"""95% intervals by resampling people, since one person's trials succeed and fail together."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from bagvox.arrays import Floats, Ints
from bagvox.seeds import stream

MIN_PEOPLE = 5  # with fewer, an interval is the whole range


def resample_people(people: int, resamples: int, seed: int) -> Ints:
    """How many copies of each person [resamples, people] each resample holds."""
    rng = stream(seed, "people")
    draws = (rng.integers(people, size=people) for _ in range(resamples))
    return np.stack([np.bincount(draw, minlength=people).astype(np.int16) for draw in draws])


@dataclass(frozen=True)
class Estimate:
    """A figure, and its value in each resample. Figures from the same resamples subtract in pairs."""

    value: float
    resampled: Floats  # NaN where a resample cannot give the figure
    people: int  # who contribute to it
    step: float  # how far one more error would move it
    limits: tuple[float, float]

    def __sub__(self, other: "Estimate") -> "Estimate":
        limits = (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0])
        return Estimate(self.value - other.value, self.resampled - other.resampled, self.people, self.step, limits)

    def interval(self) -> tuple[float, float]:
        """Percentiles of the resamples, widened as Student's t widens a normal interval.

        Resampling cannot show an error that never occurred, so the interval also reaches at least three
        errors to each side of the figure (the rule of three).
        """
        values = self.resampled[~np.isnan(self.resampled)]
        if self.people < MIN_PEOPLE or not len(values):
            return self.limits
        tail = ndtr(math.sqrt(self.people / (self.people - 1)) * stdtrit(self.people - 1, 0.025))
        low, high = np.quantile(values, [tail, 1 - tail])
        low, high = min(low, self.value - 3 * self.step), max(high, self.value + 3 * self.step)
        return float(max(low, self.limits[0])), float(min(high, self.limits[1]))


def mean_estimate(estimates: list[Estimate]) -> Estimate:
    """The mean of figures from the same resamples."""
    first = estimates[0]
    value = float(np.mean([estimate.value for estimate in estimates]))
    resampled = np.mean([estimate.resampled for estimate in estimates], axis=0)
    return Estimate(value, resampled, first.people, first.step, first.limits)
