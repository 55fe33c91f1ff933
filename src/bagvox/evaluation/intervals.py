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
    """How many copies of each person [resamples, people] each resample holds."""
    rng, copies = stream(seed, "people"), np.empty((resamples, people), np.int16)
    for row in copies:
        row[:] = np.bincount(rng.integers(people, size=people), minlength=people)
    return copies


def student_width(people: int, level: float) -> float:
    """How many of the resamples' standard deviations reach a one-sided level, with this few people."""
    return float(math.sqrt(people / (people - 1)) * stdtrit(people - 1, level))


def binomial_end(rate: Any, size: Any, level: float) -> Any:
    """Clopper and Pearson's bound on a rate, or on each of an array: the upper one for a level above a half."""
    return betaincinv(rate * size + (level > 0.5), (1 - rate) * size + (level < 0.5), level)


@dataclass(frozen=True)
class Estimate:
    """A figure, and its value in each resample. Figures from the same resamples subtract in pairs."""

    value: float
    resampled: Floats  # NaN where a resample cannot give the figure
    people: int  # who contribute to it
    step: float  # how far one more error would move it
    limits: tuple[float, float]
    whole: float = 0  # 100 for a rate in percent, 1 for a fraction, and 0 for anything else, such as a difference
    # For identification: in each resample, the part of its swing that both people of a confusion have contributed.
    doubled: Floats | None = None
    source: str = ""  # a fingerprint of the scores behind it, if it is one system's

    def __sub__(self, other: "Estimate") -> "Estimate":
        if self.source and self.source == other.source:
            return Estimate(0, np.zeros_like(self.resampled), self.people, 0, (0, 0))
        limits = (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0])
        doubled = None if self.doubled is None or other.doubled is None else self.doubled - other.doubled
        value, resampled = self.value - other.value, self.resampled - other.resampled
        return Estimate(value, resampled, self.people, self.step, limits, doubled=doubled)

    def interval(self) -> tuple[float, float]:
        """The span of three intervals, each of which mends a fault of the others on few people.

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
        if self.doubled is not None and not self.whole and (variance := values.var()):
            values = self.value + (values - self.value) * math.sqrt(max(1 - np.nanvar(self.doubled) / variance, 0.5))
        width = student_width(self.people, 0.975)
        ends = [*np.quantile(values, ndtr([-width, width])), self.value - 3 * self.step, self.value + 3 * self.step]
        if self.doubled is not None and self.whole:
            ends.append(self.value - self.whole / self.people)
        if 0 < self.value < self.whole and (spread := values.std() / self.whole):
            rate = self.value / self.whole
            size = rate * (1 - rate) / (spread * width / ndtri(0.975)) ** 2
            ends += [self.whole * binomial_end(rate, size, level) for level in (0.025, 0.975)]
        return float(max(min(ends), self.limits[0])), float(min(max(ends), self.limits[1]))


def mean_estimate(estimates: list[Estimate]) -> Estimate:
    """The mean of figures from the same resamples."""
    value = float(np.mean([estimate.value for estimate in estimates]))
    resampled = np.mean([estimate.resampled for estimate in estimates], axis=0)
    parts = [estimate.doubled for estimate in estimates if estimate.doubled is not None]
    doubled = np.mean(parts, axis=0) if parts else None
    return replace(estimates[0], value=value, resampled=resampled, doubled=doubled, source="")


def range_estimate(estimates: list[Estimate]) -> Estimate:
    """The highest figure minus the lowest. The interval holds for all pairs at once, since the data chose these."""
    first, values = estimates[0], np.array([estimate.value for estimate in estimates])
    swings = np.ptp([estimate.resampled - estimate.value for estimate in estimates], axis=0)
    value, width = float(np.ptp(values)), first.limits[1] - first.limits[0]
    return Estimate(value, np.r_[value - swings, value + swings], first.people, first.step, (-width, width))
