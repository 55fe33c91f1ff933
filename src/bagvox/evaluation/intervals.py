"""95% intervals by resampling people, since one person's trials succeed and fail together."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

from bagvox.arrays import Floats, Ints
from bagvox.seeds import stream

MIN_PEOPLE = 5  # with fewer, an interval is the whole range


def resample_people(people: int, resamples: int, seed: int) -> Ints:
    """Draw people with replacement, and return the copies of each person in each resample [resamples, people]."""
    rng = stream(seed, "people")
    copies = np.empty((resamples, people), np.int16)
    for row in copies:
        row[:] = np.bincount(rng.integers(people, size=people), minlength=people)
    return copies


def student_width(people: int, level: float) -> float:
    """Return how many of the resamples' standard deviations reach a one-sided level, with this few people."""
    return float(math.sqrt(people / (people - 1)) * stdtrit(people - 1, level))


def binomial_end(rate: Any, size: Any, level: float) -> Any:
    """Return Clopper and Pearson's bound on a rate, or on an array of rates, in a sample of this size.

    It is the upper bound for a level above a half, and otherwise the lower one.
    """
    errors = rate * size
    successes = (1 - rate) * size
    if level > 0.5:
        return betaincinv(errors + 1, successes, level)
    return betaincinv(errors, successes + 1, level)


@dataclass(frozen=True)
class Estimate:
    """A figure, and its value in each resample. Figures from the same resamples subtract in pairs."""

    value: float
    resampled: Floats  # NaN where a resample cannot give the figure
    people: int  # how many people contribute to it
    step: float  # how far one more error would move it
    limits: tuple[float, float]  # the lowest and the highest value that it could have
    whole: float = 0  # 100 for a rate in percent, 1 for a fraction, and 0 for anything else, such as a difference
    # For identification: in each resample, the part of its swing that both people of a confusion have contributed.
    doubled: Floats | None = None
    source: str = ""  # a fingerprint of the scores behind it, if it is one system's

    def __sub__(self, other: Estimate) -> Estimate:
        if self.source and self.source == other.source:
            return Estimate(0, np.zeros_like(self.resampled), self.people, 0, (0, 0))
        limits = (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0])
        doubled = None
        if self.doubled is not None and other.doubled is not None:
            doubled = self.doubled - other.doubled
        value = self.value - other.value
        resampled = self.resampled - other.resampled
        return Estimate(value, resampled, self.people, self.step, limits, doubled=doubled)

    def interval(self) -> tuple[float, float]:
        """Return the 95% interval. It spans three, each of which mends a fault of the others on few people.

        1. Percentiles of the resamples, widened as Student's t widens a normal interval.
        2. For a rate, the exact binomial interval at the sample size that the resamples' spread implies. A
           sample that happens to lack the hard speakers shows both few errors and little spread.
        3. Three errors to each side (the rule of three): resampling cannot show an error that never occurred.

        An identification rate also allows for one more person who is never identified. A difference of two such rates
        comes from close calls, whose luck the resamples count for both people, so one of those counts is taken out.
        """
        values = self.resampled[~np.isnan(self.resampled)]
        if self.people < MIN_PEOPLE or not len(values):
            return self.limits
        if self.doubled is not None and not self.whole:
            values = self._counted_once(values, self.doubled)

        width = student_width(self.people, 0.975)
        ends = list(np.quantile(values, ndtr([-width, width])))
        ends += self._binomial_ends(values, width)
        ends += [self.value - 3 * self.step, self.value + 3 * self.step]
        if self.doubled is not None and self.whole:
            ends.append(self.value - self.whole / self.people)
        lowest, highest = self.limits
        return float(max(min(ends), lowest)), float(min(max(ends), highest))

    def _counted_once(self, values: Floats, doubled: Floats) -> Floats:
        """Narrow the resampled values by the variance that was counted twice, but by at most half of their own."""
        variance = values.var()
        if not variance:
            return values
        kept_share = max(float(1 - np.nanvar(doubled) / variance), 0.5)
        return self.value + (values - self.value) * math.sqrt(kept_share)

    def _binomial_ends(self, values: Floats, width: float) -> list[float]:
        """Return the ends of the exact binomial interval, or nothing if this is no rate or the values do not vary."""
        if not 0 < self.value < self.whole:
            return []
        spread = values.std() / self.whole
        if not spread:
            return []
        rate = self.value / self.whole
        size = rate * (1 - rate) / (spread * width / ndtri(0.975)) ** 2
        return [self.whole * binomial_end(rate, size, level) for level in (0.025, 0.975)]


def mean_estimate(estimates: list[Estimate]) -> Estimate:
    """Return the mean of figures from the same resamples."""
    value = float(np.mean([estimate.value for estimate in estimates]))
    resampled = np.mean([estimate.resampled for estimate in estimates], axis=0)
    parts = [estimate.doubled for estimate in estimates if estimate.doubled is not None]
    doubled = np.mean(parts, axis=0) if parts else None
    return replace(estimates[0], value=value, resampled=resampled, doubled=doubled, source="")


def range_estimate(estimates: list[Estimate]) -> Estimate:
    """Return the highest figure minus the lowest.

    The interval holds for all pairs of the figures at once, since the data chose these two.
    """
    first = estimates[0]
    value = float(np.ptp([estimate.value for estimate in estimates]))
    swings = np.ptp([estimate.resampled - estimate.value for estimate in estimates], axis=0)
    width = first.limits[1] - first.limits[0]
    return Estimate(value, np.r_[value - swings, value + swings], first.people, first.step, (-width, width))
