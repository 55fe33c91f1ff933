"""Training a background mixture by expectation-maximisation: its size, its start, its passes and its M step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError, require
from bagvox.seeds import stream
from bagvox.systems.maths.mixture import Gmm, split_statistics

FRAMES_PER_SHARD = 50_000
MIN_OCCUPANCY = 3.0  # frames; a component with fewer is given up
SPLIT_OFFSET = 0.2  # standard deviations


@dataclass(frozen=True, kw_only=True)
class EmOptions:
    num_gauss: int
    min_frames_per_gauss: int
    num_iters: int
    num_full_iters: int
    subsample: int
    variance_floor: float

    def __post_init__(self) -> None:
        require(self.num_gauss >= 1, "num-gauss must be at least 1")
        require(self.min_frames_per_gauss >= 1, "min-frames-per-gauss must be at least 1")
        require(self.num_iters >= 1, "num-iters must be at least 1")
        require(self.num_full_iters >= 1, "num-full-iters must be at least 1")
        require(self.subsample >= 1, "subsample must be at least 1")
        require(0 < self.variance_floor <= 1, "variance-floor must be above 0 and at most 1")

    def rows(self, iteration: int, frames: int, size: int) -> slice:
        """The frames of a pass. Early passes take every n-th, if that leaves ten for each component."""
        early = iteration <= self.num_iters - self.num_full_iters and frames >= 10 * self.subsample * size
        return slice(iteration % self.subsample, None, self.subsample) if early else slice(None)

    def passes(self, frames: int, size: int) -> float:
        """How often a frame is seen, on average."""
        return sum(1 / (self.rows(number + 1, frames, size).step or 1) for number in range(self.num_iters))


def train(shards: Sequence[Floats], options: EmOptions, seed: int, *names: str) -> Gmm:
    """On shards of frames in memory. The recipe takes the same steps on files, in jobs."""
    count = sum(map(len, shards))
    size = supported_size(options.num_gauss, count, options.min_frames_per_gauss)
    gmm, floor = start(shards, count, size, options, stream(seed, *names))
    for iteration in range(1, options.num_iters + 1):
        statistics = np.sum([gmm.statistics(each[options.rows(iteration, count, size)])[0][0] for each in shards], 0)
        gmm = maximise(statistics, floor, stream(seed, *names, iteration))
    return gmm


def start(
    shards: Iterable[Floats], count: int, size: int, options: EmOptions, rng: np.random.Generator
) -> tuple[Gmm, Floats]:
    """The first mixture and the variance floor, from `count` frames in all."""
    picks = np.sort(rng.choice(count, size, replace=False))
    picked, sums, squares, first = [], 0.0, 0.0, 0
    for frames in (shard.astype(np.float64) for shard in shards):
        picked.append(frames[picks[(picks >= first) & (picks < first + len(frames))] - first])
        sums, squares, first = sums + frames.sum(axis=0), squares + (frames**2).sum(axis=0), first + len(frames)
    variance = np.asarray(squares / count - (sums / count) ** 2)
    if variance.min() < 1e-9:
        raise BagvoxError(f"feature {variance.argmin() + 1} never varies in the background; is it speech?")
    return initial_gmm(np.concatenate(picked), variance), options.variance_floor * variance


def supported_size(wanted: int, frames: int, frames_per_component: int) -> int:
    """Halve the number of components until each has `frames_per_component` frames on average."""
    size = wanted
    while size > 1 and size * frames_per_component > frames:
        size //= 2
    return size


def initial_gmm(picked_frames: Floats, variance: Floats) -> Gmm:
    """Equal weights, the picked frames as means, and the data's variance everywhere."""
    size = len(picked_frames)
    return Gmm(np.full(size, 1 / size), picked_frames.astype(np.float64), np.tile(variance, (size, 1)))


def maximise(statistics: Floats, variance_floor: Floats, rng: np.random.Generator) -> Gmm:
    """The most likely mixture with floored variances. Starved components take half of the heaviest."""
    counts, first, second = split_statistics(statistics)
    counts = np.maximum(counts, 1e-10)
    means = first / counts
    variances = np.maximum(second / counts - means**2, variance_floor)
    occupancy = counts[:, 0]
    for starved in np.flatnonzero(occupancy < MIN_OCCUPANCY):
        heaviest = occupancy.argmax()
        if occupancy[heaviest] < 2 * MIN_OCCUPANCY:
            break
        offset = SPLIT_OFFSET * np.sqrt(variances[heaviest]) * rng.standard_normal(means.shape[1])
        means[starved], means[heaviest] = means[heaviest] + offset, means[heaviest] - offset
        variances[starved] = variances[heaviest]
        occupancy[[starved, heaviest]] = occupancy[heaviest] / 2
    return Gmm(occupancy / occupancy.sum(), means, variances)


def join(parts: Sequence[Gmm]) -> Gmm:
    """One mixture in which each part has an equal share, as the GMM paper joins its two sexes."""
    return Gmm(
        np.concatenate([part.weights for part in parts]) / len(parts),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.variances for part in parts]),
    )
