"""Breiman's three-class waveform problem (VQ paper, section III), and its exact Bayes classifier."""

import numpy as np
from scipy.special import log_ndtr

from bagvox.arrays import Floats, Ints

TRIANGLES = np.maximum(6.0 - np.abs(np.arange(1, 22) - np.array([[7], [15], [11]])), 0)
PAIRS = np.array([[0, 1], [0, 2], [1, 2]])  # the two triangles that each class mixes


def generate(count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Points u * h_a + (1 - u) * h_b + unit noise, and their classes (equations 8 to 10)."""
    classes, shares = rng.integers(len(PAIRS), size=count), rng.random((count, 1))
    first, second = TRIANGLES[PAIRS[classes].T]
    return shares * first + (1 - shares) * second + rng.standard_normal(first.shape), classes


def log_densities(points: Floats) -> Floats:
    """log p(x | class) [points, 3]. The integral over u in equation 16 has a closed form."""
    columns = []
    for first, second in TRIANGLES[PAIRS]:
        length = np.linalg.norm(first - second)
        offsets = points - second
        along = offsets @ (first - second) / length
        across = (offsets**2).sum(axis=1) - along**2
        # log(Phi(length - along) - Phi(-along)), folded about the middle so that it never cancels.
        outside = np.abs(along - length / 2)
        upper, lower = log_ndtr(length / 2 - outside), log_ndtr(-length / 2 - outside)
        inside = upper + np.log1p(-np.exp(lower - upper))
        columns.append(inside - np.log(length) - across / 2 - (points.shape[1] - 1) / 2 * np.log(2 * np.pi))
    return np.column_stack(columns)
