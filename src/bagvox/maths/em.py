"""Training a background mixture by expectation-maximisation: its size, its start, its passes and its M step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bagvox.arrays import Floats
from bagvox.errors import BagvoxError, require
from bagvox.maths.mixture import Gmm, split_statistics
from bagvox.seeds import stream

FRAMES_PER_SHARD = 50_000
MIN_OCCUPANCY = 3.0  # frames; a component with fewer is given up
SPLIT_OFFSET = 0.2  # standard deviations


@dataclass(frozen=True, kw_only=True)
class EmOptions:
    """How a mixture is trained."""

    num_gauss: int  # the number of components, if there are frames enough
    min_frames_per_gauss: int
    num_iters: int
    num_full_iters: int  # so many of the last passes take every frame
    subsample: int  # the passes before them take one frame in so many
    variance_floor: float  # as a share of the data's variance

    def __post_init__(self) -> None:
        require(self.num_gauss >= 1, "num-gauss must be at least 1")
        require(self.min_frames_per_gauss >= 1, "min-frames-per-gauss must be at least 1")
        require(self.num_iters >= 1, "num-iters must be at least 1")
        require(self.num_full_iters >= 1, "num-full-iters must be at least 1")
        require(self.subsample >= 1, "subsample must be at least 1")
        require(0 < self.variance_floor <= 1, "variance-floor must be above 0 and at most 1")

    def rows(self, iteration: int, frames: int, size: int) -> slice:
        """Choose the frames of a pass, counted from 1, for a mixture of `size` components.

        Early passes take every n-th frame, if that leaves ten for each component.
        """
        is_early = iteration <= self.num_iters - self.num_full_iters
        has_enough_frames = frames >= 10 * self.subsample * size
        if is_early and has_enough_frames:
            return slice(iteration % self.subsample, None, self.subsample)
        return slice(None)

    def passes(self, frames: int, size: int) -> float:
        """Return how often training sees a frame, on average."""
        steps = [self.rows(iteration, frames, size).step or 1 for iteration in range(1, self.num_iters + 1)]
        return sum(1 / step for step in steps)


def train(shards: Sequence[Floats], options: EmOptions, seed: int, *names: str) -> Gmm:
    """Train on shards [frames, D] in memory. The recipe takes the same steps on files, in jobs.

    The seed and the names choose the random streams.
    """
    count = sum(map(len, shards))
    size = supported_size(options.num_gauss, count, options.min_frames_per_gauss)
    gmm, variance_floor = start(shards, count, size, options, stream(seed, *names))
    for iteration in range(1, options.num_iters + 1):
        rows = options.rows(iteration, count, size)
        by_shard = []
        for shard in shards:
            statistics, _ = gmm.statistics(shard[rows])
            by_shard.append(statistics[0])
        gmm = maximise(np.sum(by_shard, axis=0), variance_floor, stream(seed, *names, iteration))
    return gmm


def start(
    shards: Iterable[Floats], count: int, size: int, options: EmOptions, rng: np.random.Generator
) -> tuple[Gmm, Floats]:
    """Return the first mixture and the variance floor [D], from one reading of shards that hold `count` frames."""
    picks = np.sort(rng.choice(count, size, replace=False))
    picked_frames = []
    sums = np.zeros(1)
    squares = np.zeros(1)
    shard_start = 0
    for shard in shards:
        frames = shard.astype(np.float64)
        shard_end = shard_start + len(frames)
        picks_here = picks[(picks >= shard_start) & (picks < shard_end)]
        picked_frames.append(frames[picks_here - shard_start])
        sums = sums + frames.sum(axis=0)
        squares = squares + (frames**2).sum(axis=0)
        shard_start = shard_end
    variance = np.asarray(squares / count - (sums / count) ** 2)
    if variance.min() < 1e-9:
        raise BagvoxError(f"feature {variance.argmin() + 1} never varies in the background; is it speech?")
    return initial_gmm(np.concatenate(picked_frames), variance), options.variance_floor * variance


def supported_size(wanted: int, frames: int, frames_per_component: int) -> int:
    """Halve the number of components until each has `frames_per_component` frames on average."""
    size = wanted
    while size > 1 and size * frames_per_component > frames:
        size //= 2
    return size


def initial_gmm(picked_frames: Floats, variance: Floats) -> Gmm:
    """Make a mixture with equal weights, the picked frames as means, and the data's variance everywhere."""
    size = len(picked_frames)
    return Gmm(np.full(size, 1 / size), picked_frames.astype(np.float64), np.tile(variance, (size, 1)))


def maximise(statistics: Floats, variance_floor: Floats, rng: np.random.Generator) -> Gmm:
    """Take the M step: the most likely mixture with floored variances, for statistics [components, 2D + 1].

    A component that is starved of frames takes half of the heaviest one.
    """
    counts, sums, squares = split_statistics(statistics)
    counts = np.maximum(counts, 1e-10)
    means = sums / counts
    variances = np.maximum(squares / counts - means**2, variance_floor)
    occupancy = counts[:, 0]
    for starved in np.flatnonzero(occupancy < MIN_OCCUPANCY):
        heaviest = occupancy.argmax()
        if occupancy[heaviest] < 2 * MIN_OCCUPANCY:
            break
        offset = SPLIT_OFFSET * np.sqrt(variances[heaviest]) * rng.standard_normal(means.shape[1])
        means[starved] = means[heaviest] + offset
        means[heaviest] -= offset
        variances[starved] = variances[heaviest]
        occupancy[[starved, heaviest]] = occupancy[heaviest] / 2
    return Gmm(occupancy / occupancy.sum(), means, variances)


def join(parts: Sequence[Gmm]) -> Gmm:
    """Make one mixture in which each part has an equal share, as the GMM paper joins its two sexes."""
    return Gmm(
        np.concatenate([part.weights for part in parts]) / len(parts),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.variances for part in parts]),
    )
