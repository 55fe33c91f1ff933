"""Breiman's three-class waveform problem (VQ paper, section III), and its exact Bayes classifier."""

import numpy as np
from scipy.special import log_ndtr

from bagvox.arrays import Floats, Ints

# Three triangular waves [3, 21] of height 6, with their peaks at 7, 15 and 11.
TRIANGLES = np.maximum(6.0 - np.abs(np.arange(1, 22) - np.array([[7], [15], [11]])), 0)
PAIRS = np.array([[0, 1], [0, 2], [1, 2]])  # the two triangles that each class mixes


def generate(count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Draw points [count, 21] and their classes [count].

    A point is u * h_a + (1 - u) * h_b + unit noise, where h_a and h_b are its class's triangles and the share u is
    uniform (equations 8 to 10).
    """
    classes = rng.integers(len(PAIRS), size=count)
    shares = rng.random((count, 1))
    first, second = TRIANGLES[PAIRS[classes].T]
    points = shares * first + (1 - shares) * second + rng.standard_normal(first.shape)
    return points, classes


def log_densities(points: Floats) -> Floats:
    """Return log p(x | class) [points, 3]."""
    return np.column_stack([_log_density(points, first, second) for first, second in TRIANGLES[PAIRS]])


def _log_density(points: Floats, first: Floats, second: Floats) -> Floats:
    """Return the log density [points] of the class that mixes two triangles.

    The integral over u in equation 16 has a closed form, in the distances along and across the line between them.
    """
    length = np.linalg.norm(first - second)
    offsets = points - second
    along = offsets @ (first - second) / length
    across_squared = (offsets**2).sum(axis=1) - along**2

    # log(Phi(length - along) - Phi(-along)), folded about the middle so that it never cancels.
    from_middle = np.abs(along - length / 2)
    upper = log_ndtr(length / 2 - from_middle)
    lower = log_ndtr(-length / 2 - from_middle)
    log_mass = upper + np.log1p(-np.exp(lower - upper))

    log_normaliser = (points.shape[1] - 1) / 2 * np.log(2 * np.pi)
    return np.asarray(log_mass - np.log(length) - across_squared / 2 - log_normaliser)
