"""Training a background mixture by expectation-maximisation: its size, its start and its M step."""

from collections.abc import Sequence

import numpy as np

from bagvox.arrays import Floats
from bagvox.models.gmm import Gmm, split_statistics

MIN_OCCUPANCY = 3.0  # frames; a component with fewer is given up
SPLIT_OFFSET = 0.2  # standard deviations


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
