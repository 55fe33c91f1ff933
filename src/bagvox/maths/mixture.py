"""Diagonal Gaussian mixtures and their sufficient statistics.

Statistics are one array [..., components, 2D + 1]: each component's posterior-weighted sums of
[x, x^2, 1]. Those of several stretches of speech simply add.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bagvox.arrays import Floats, Ints

KINDS_OF_SOUND = 8  # a component's neighbours are one in so many of all


@dataclass(frozen=True, eq=False)
class Gmm:
    """A Gaussian mixture with diagonal covariances, over frames of D dimensions."""

    weights: Floats  # [components]
    means: Floats  # [components, D]
    variances: Floats  # [components, D]

    @property
    def size(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def terms(self) -> Floats:
        """Float32 [components, 2D + 1], whose product with [x, x^2, 1] is log(weight * density)."""
        precisions = 1 / self.variances
        linear = self.means * precisions
        normaliser = (np.log(2 * np.pi * self.variances) + self.means * linear).sum(axis=1)
        constant = np.log(self.weights) - normaliser / 2
        return np.hstack([linear, -precisions / 2, constant[:, None]], dtype=np.float32)

    @cached_property
    def panels(self) -> Floats:
        """The terms, laid out as the kernels take them."""
        from bagvox.kernels.accumulation import component_panels

        return component_panels(self.terms)

    def statistics(self, frames: Floats, weights: Floats | Ints | None = None) -> tuple[Floats, float]:
        """Return the statistics [rows, components, 2D + 1] of frames [count, D], and their total log-likelihood.

        Each row of `weights` [rows, count] says how much each frame counts. Without weights there is one row, which
        counts every frame once.
        """
        from bagvox.kernels.accumulation import accumulate

        if weights is None:
            weights = np.ones((1, len(frames)))
        padded, log_likelihood = accumulate(self.panels, frames, weights)
        return padded[:, : self.size], log_likelihood

    def first_statistics(self, frames: Floats) -> Floats:
        """Return the sums of x and 1 alone [components, D + 1], which are less work than all the statistics."""
        from bagvox.kernels.accumulation import accumulate

        padded, _ = accumulate(self.panels, frames, np.ones((1, len(frames))), squares=False)
        return padded[0, : self.size]

    def narrowness(self, counts: Floats | Ints) -> float:
        """Measure how much some speech keeps to few sounds, given the count of its frames in each component.

        It is the Kullback-Leibler divergence of the counts from the weights, after both are spread over neighbours.
        """
        shares = (counts + 1e-3) @ self._neighbours
        shares /= shares.sum()
        expected_shares = self.weights @ self._neighbours
        return float(shares @ np.log(shares / expected_shares))

    @cached_property
    def _neighbours(self) -> Floats:
        """A matrix that spreads each component's count over its nearest, since one voice, too, has its favourites."""
        norms = np.square(self.means).sum(axis=1)
        distances = norms[:, None] + norms - 2 * self.means @ self.means.T
        count = self.size // KINDS_OF_SOUND
        is_near = distances <= np.partition(distances, count)[:, [count]]
        return np.asarray(is_near / is_near.sum(axis=1, keepdims=True))


def split_statistics(statistics: Floats) -> tuple[Floats, Floats, Floats]:
    """Split statistics into the counts [..., components, 1], and the sums of x and of x^2 [..., components, D]."""
    dimension = statistics.shape[-1] // 2
    return statistics[..., -1:], statistics[..., :dimension], statistics[..., dimension:-1]
